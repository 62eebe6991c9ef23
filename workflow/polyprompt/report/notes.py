"""What a table or figure must say on its face: stand-ins, gaps and irregular items."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from os.path import commonpath

from polyprompt.numbers.number import Number
from polyprompt.report.flags import counted
from polyprompt.study.artifacts import ALL_ITEMS

NOT_RUN = "not-run"
SUBSTITUTE_MARK = "†"
SUBSTITUTE_NOTE = f"{SUBSTITUTE_MARK} Substitute, not a reproduction"
_MOST_RUNS_NAMED = 6
_STANDS_IN = " stands in for "


def baselines_of(numbers: Sequence[Number]) -> str:
    """The method that they are tested against."""
    return " or ".join(dict.fromkeys(number.against for number in numbers))


def caveats(numbers: Sequence[Number]) -> list[str]:
    def reasons(status: str) -> list[str]:
        return list(
            dict.fromkeys(note for number in numbers if number.status == status for note in number.notes)
        )

    notes = []
    if substitutes := reasons("substitute"):
        notes.append(f"{SUBSTITUTE_NOTE}: {'; '.join(merged(substitutes))}.")
    if missing := reasons("not-run"):
        notes.append(f"not-run: {'; '.join(missing)}.")
    if manner := {number.run for number in numbers if number.manner}:
        notes.append(
            f"In {len(manner)} of these runs, the gap to {baselines_of(numbers)} is one of manner and not of quality: "
            "see the column 'manner' of numbers.csv."
        )
    if any(number.upper_bound for number in numbers):
        notes.append(
            "NatLan on the data set's own translation is an upper bound: no translator was used, so it shows "
            "what a perfect one could give."
        )
    if any(number.replicates for number in numbers):
        notes.append("A value is the mean over its replicates. numbers.csv has their spread.")
    return [*notes, *_flag_counts(numbers)]


def _flag_counts(numbers: Sequence[Number]) -> Iterator[str]:
    runs = _each_answer_once(numbers)
    sizes = {run: sum(number.n or 0 for number in own) for run, own in runs.items()}
    counts = {run: sum((Counter(n.flags) for n in own), Counter[str]()) for run, own in runs.items()}
    flagged = [run for run in runs if counts[run]]
    if len(flagged) > _MOST_RUNS_NAMED:
        yield (
            f"Of the {sum(sizes.values()):,} answers of these {len(runs):,} runs, "
            f"{counted(sum(counts.values(), Counter[str]()))}. numbers.csv counts them by run."
        )
        return
    for run in flagged:
        shared = commonpath([name.rpartition("/")[0] for name in runs])
        yield f"Of the {sizes[run]:,} answers of {run.removeprefix(f'{shared}/')}, {counted(counts[run])}."


def _each_answer_once(numbers: Sequence[Number]) -> dict[str, list[Number]]:
    """For each run, a number that covers all its items, or else one for each subset."""
    by_run: dict[str, dict[str, Number]] = {number.run: {} for number in numbers if number.run}
    for number in sorted(numbers, key=lambda number: (bool(number.flags), number.n or 0)):
        if number.run:
            by_run[number.run][number.place["subset"] or ALL_ITEMS] = number
    return {run: [own[ALL_ITEMS]] if ALL_ITEMS in own else list(own.values()) for run, own in by_run.items()}


def merged(notes: Sequence[str]) -> list[str]:
    """One clause per stand-in, however many models it replaces."""
    replaced = defaultdict(list)
    for note in notes:
        stand_in, _, original = note.partition(_STANDS_IN)
        replaced[stand_in].append(original)
    return [f"{key}{_STANDS_IN}{', '.join(names)}" if all(names) else key for key, names in replaced.items()]
