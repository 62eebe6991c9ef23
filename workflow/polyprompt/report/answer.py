"""The answer in words: for each model and data set, which method beats `direct`, how surely, and at what cost."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from polyprompt.numbers.answer import (
    BESIDE,
    by_run,
    groups_of,
    is_control,
    labels_of,
    languages_in,
    names_of,
    run_of,
)
from polyprompt.numbers.number import Drawing, Number, Numbers
from polyprompt.report.flags import counted, manner_text
from polyprompt.report.notes import SUBSTITUTE_MARK, caveats
from polyprompt.scoring.metrics import COSTS, METRICS
from polyprompt.scoring.power import POWER
from polyprompt.scoring.resampling import SIGNIFICANCE

_SECONDS, _UNKNOWN = "seconds_per_item", "unknown"
_VERDICTS = {"best": "better", "gain": "better", "loss": "worse", None: "no evidence"}
_METHOD = (
    "p is a two-sided paired randomisation test, with Holm's correction for the methods in its group. A verdict "
    f"needs p below {SIGNIFICANCE}. There is none where the runs differ in how often they were unread, cut, refused "
    "or leaked, and that explains the gap.",
    "Cost includes the translator's work, and leaves out loading and training. Seconds are those of the job that "
    "first generated each output, even if it now came from the store. They are apportioned: a job's time is "
    "shared among its requests by their length. The metric 'seconds' times each run alone.",
)

_AGREEING = (
    "Brackets hold the differences that this test cannot rule out, so they exclude 0 only where p is significant. "
    "Their confidence is 95% or more."
)
_UNCORRECTED = "Brackets hold the 95% bootstrap interval of each difference, with no correction."
_MEANS = (
    "In a mean, each language weighs the same, and the translations of an item are resampled together. A method "
    "that lacks a language is compared on the others. The verdicts on single languages are not corrected for "
    "their number."
)
_REPLICATES = (
    "Replicates, such as seeds or templates, count as one method. Its score and verdict are of their mean, and SD "
    "is the standard deviation of their scores."
)
_POWER = f"A gain counts as one that could be shown if the test would find it {POWER:.0%} of the time."
UPPER_BOUND, REPLICATES, COULD_SHOW = "upper bound", "Replicates", "Could show"

# By run and metric.
_Lookup = Mapping[tuple[str, str], Number]


@dataclass(frozen=True)
class Row:
    method: str
    cells: list[tuple[str, str]]  # a number's id, and what is shown of it
    flagged: str
    verdict: str
    mark: str | None


@dataclass(frozen=True)
class Group:
    title: str
    headline: str
    header: list[str]
    rows: list[Row]


@dataclass(frozen=True)
class Answer:
    groups: list[Group]
    notes: list[str]


def add_text(drawing: Drawing, result: Numbers) -> None:
    """The rows and notes of the table's files."""
    lookup, columns = by_run(result.numbers), _columns(result.numbers, BESIDE)
    grouped = groups_of(result.numbers)
    groups = [_group(drawing, group, columns, lookup) for group in grouped]
    result.rows = [["Model and data", "Metric", *_header("Score", result.numbers, columns)]] + [
        [group.title, group.header[1], row.method, *(text for _, text in row.cells), row.flagged, row.verdict]
        for group in groups
        for row in group.rows
    ]
    # Under a table, a sentence for each language of a mean would fill the page.
    averaged = {part for number in result.numbers for part in number.parts}
    result.notes = [
        f"{group.title}. {group.headline}"
        for group, own in zip(groups, grouped, strict=True)
        if any(number.n for number in own) and averaged.isdisjoint(number.id for number in own)
    ] + _notes(result.numbers)


def lay_out(drawing: Drawing, numbers: Sequence[Number]) -> Answer:
    lookup, groups = by_run(numbers), []
    for group in groups_of(numbers):
        beside = [name for name in BESIDE if name in COSTS or (run_of(group[0]), name) in lookup]
        groups.append(_group(drawing, group, _columns(group, beside), lookup))
    return Answer(groups, [*_notes(numbers), *caveats(numbers)])


def _notes(numbers: Sequence[Number]) -> list[str]:
    needed = {
        _AGREEING: any(number.verdict_level for number in numbers),
        # A release before 0.3.0 stored no others.
        _UNCORRECTED: not any(number.verdict_level for number in numbers),
        _MEANS: any(number.parts for number in numbers),
        _REPLICATES: any(number.replicates for number in numbers),
        _POWER: any(map(_could_show, numbers)),
    }
    return [_METHOD[0], *(note for note, is_needed in needed.items() if is_needed), *_METHOD[1:]]


def _columns(numbers: Sequence[Number], beside: Sequence[str]) -> list[str]:
    """Those after p: the metrics beside the score, and the two that only some numbers fill."""
    return [name for name, show in _FURTHER.items() if any(map(show, numbers))] + list(beside)


def _group(drawing: Drawing, group: Sequence[Number], columns: Sequence[str], lookup: _Lookup) -> Group:
    header = _header(METRICS[group[0].place["metric"]].label, group, columns)
    rows = [_row(number, group, columns, lookup) for number in group]
    return Group(_title(drawing, group), _headline(group, lookup), header, rows)


def _header(metric: str, numbers: Sequence[Number], columns: Sequence[str]) -> list[str]:
    labels = (name if name in _FURTHER else METRICS[name].label for name in columns)
    return ["Method", metric, f"Against {_baseline(numbers)}", "p", *labels, "Flagged", "Verdict"]


def _baseline(numbers: Sequence[Number]) -> str:
    names = {number.against for number in numbers if number.delta is not None} or {numbers[0].against}
    return names.pop() if len(names) == 1 else "its baseline"


def _title(drawing: Drawing, group: Sequence[Number]) -> str:
    first = group[0]
    languages = [f"{languages_in(group)} languages"] if first.parts else []
    items = [f"{first.n:,} items"] if first.n else []
    return ", ".join([*labels_of(drawing, first), *languages, *items])


def _method(number: Number, group: Sequence[Number]) -> str:
    method, languages, translator, *variants = names_of(number)
    details = [languages, translator and f"by {translator}", *variants, UPPER_BOUND * number.upper_bound]
    if len(number.parts) < languages_in(group):
        details.append(f"{len(number.parts)} of {languages_in(group)} languages")
    return f"{method} ({', '.join(filter(None, details))})" if any(details) else method


def _value(number: Number | None) -> str:
    if number is None or number.value is None:
        return _UNKNOWN if number is None or number.place["metric"] in COSTS else "not-run"
    text = number.text(number.value)
    if number.place["metric"] == _SECONDS:
        # Two digits, since the time is apportioned, and so that a short one does not look free.
        text = np.format_float_positional(number.value, precision=2, fractional=False, trim="-")
    return text + (SUBSTITUTE_MARK if number.status == "substitute" else "")


def _gap(number: Number) -> str:
    if number.delta is None:
        return ""
    bounds = [_bound(number, bound) for bound in number.gap_bounds if bound is not None]
    return number.text(number.delta, "+") + (f" [{', '.join(bounds)}]" if bounds else "")


def _bound(number: Number, bound: float) -> str:
    """Only a bound that is 0 looks it, since that decides the verdict."""
    if not bound:
        return number.text(0)
    decimals = next(count for count in range(number.decimals, 20) if round(bound, count))
    return f"{bound:+.{decimals}f}"


def _replicates(number: Number) -> str:
    if number.spread is None or number.place["metric"] in BESIDE:
        return ""
    text = f"{len(number.replicates)}, SD {number.text(number.spread)}"
    gaps = number.replicate_deltas.values()
    return text + (f", gaps {number.text(min(gaps), '+')} to {number.text(max(gaps), '+')}" if gaps else "")


def _could_show(number: Number) -> str:
    if number.mark or not number.verdict_level:
        return ""
    text = "too few items" if number.detectable is None else number.text(number.detectable)
    if number.items_needed:
        text += f"; a gain of {number.wanted_gain:g} needs {number.items_needed:,} items"
    return text


_FURTHER = {REPLICATES: _replicates, COULD_SHOW: _could_show}


def _p(number: Number) -> str:
    return "" if number.p_value is None else f"{number.p_value:.3f}"


def _row(number: Number, group: Sequence[Number], columns: Sequence[str], lookup: _Lookup) -> Row:
    cells = [(number.id, show(number)) for show in (_value, _gap, _p)]
    for name in columns:
        if name in _FURTHER:
            cells.append((number.id, _FURTHER[name](number)))
        else:
            other = lookup.get((run_of(number), name))
            cells.append((other.id, _value(other)) if other and number.n else ("", ""))
    cells = [(name if text else "", text) for name, text in cells]
    flagged = counted(number.flags, in_short=True)
    return Row(_method(number, group), cells, flagged, _verdict(number), number.mark)


def _verdict(number: Number) -> str:
    if number.mark == "manner":
        return f"differs in manner: {manner_text(number.manner)}"
    return "" if number.p_value is None else _VERDICTS[number.mark]


def _headline(group: Sequence[Number], lookup: _Lookup) -> str:
    tested = [number for number in group if number.p_value is not None]
    reasons = dict.fromkeys(note for one in group if one.status == "not-run" for note in one.notes)
    if not tested and reasons:
        return f"Nothing is compared, since runs are missing: {'; '.join(reasons)}."
    if not tested:
        return "Nothing is compared: that needs direct and another method, with the same shots and decoding."
    methods = [number for number in tested if not is_control(number)]
    judged = [number for number in methods if number.mark != "manner"]
    sentences = [_judged(judged, group, lookup, are_all=len(judged) == len(methods))] if judged else []
    sentences += [
        f"The control {_method(number, group)} has {_gap(number)}, p = {_p(number)}."
        for number in tested
        if is_control(number) and number.mark != "manner"
    ]
    sentences += [
        f"The gap of {_method(number, group)}, {_gap(number)} {METRICS[number.place['metric']].label}, "
        f"is one of manner, and gets no verdict on quality: {manner_text(number.manner)}."
        for number in tested
        if number.mark == "manner"
    ]
    if any(number.status == "substitute" for number in group):
        sentences.append(f"These are substitutes{SUBSTITUTE_MARK}.")
    return " ".join(sentences)


def _judged(tested: Sequence[Number], group: Sequence[Number], lookup: _Lookup, are_all: bool) -> str:
    best = next((number for number in tested if number.mark == "best"), None)
    shown = best or max(tested, key=lambda number: number.delta or 0)
    method, baseline = _method(shown, group), shown.against
    facts = f"{_gap(shown)} {METRICS[shown.place['metric']].label}, p = {_p(shown)}"
    if best:
        sentences = [f"{method} is better than {baseline}: {facts}."]
    elif all(number.mark == "loss" for number in tested):
        which = "Every method" if are_all else "Every method with a verdict"
        sentences = [f"{which} is worse than {baseline}. The closest is {method}: {facts}."]
    else:
        sentences = [f"There is no evidence that a method is better than {baseline}."]
        sentences.append(f"The best of the others is {method}: {facts}.")
    if shown.upper_bound:
        sentences.append(
            f"This method's score is an {UPPER_BOUND}: it reads the data set's own translation, as if a translator "
            "made no mistake."
        )
    theirs = [run_of(n) for n in group if n.place["method"] == baseline and n.run == shown.baseline]
    tokens, seconds, base_tokens, base_seconds = (
        _value(lookup.get((run, metric))) for run in (run_of(shown), "".join(theirs[:1])) for metric in COSTS
    )
    if {tokens, seconds} != {_UNKNOWN}:
        sentences.append(
            f"Per item it costs {tokens} tokens and {seconds} seconds, against {base_tokens} and {base_seconds}"
            f" for {baseline}."
        )
    if best and (others := [_method(number, group) for number in tested if number.mark == "gain"]):
        sentences.append(f"Also better: {', '.join(others)}.")
    return " ".join([*sentences, *_power(shown)])


def _power(number: Number) -> Iterator[str]:
    if number.detectable is not None:
        yield f"These items could have shown a gain of {number.text(number.detectable)} or more."
    elif _could_show(number):
        yield "These items are too few to show any gain."
    if number.items_needed:
        each = " in each language" if number.parts else ""
        yield f"A gain of {number.wanted_gain:g} would need about {number.items_needed:,} items{each}."
