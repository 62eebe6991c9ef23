"""Metrics as statistics per segment, and a value from their sum. That makes resampling cheap."""

import unicodedata
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import chain
from typing import Any, Literal, Self

from langcodes import Language

from polyprompt.core.items import Fields
from polyprompt.scoring import rouge, sari, spans
from polyprompt.study.plugins import Registry
from polyprompt.study.tasks import TASKS

Statistics = list[list[float]]
COSTS = ("tokens_per_item", "seconds_per_item")
WITH_WEIGHTS = ("count_activations", "read_states", "time_runs")  # the stages that load the model
_SEGMENTS_AT_ONCE = 250  # their n-grams fit in a processor's cache
_UNSPACED_SCRIPTS = (
    "Hans",
    "Hant",
    "Hani",
    "Jpan",
    "Thai",
    "Laoo",
    "Khmr",
    "Mymr",
    "Tibt",
    "Yiii",
    "Lana",
    "Talu",
)


def is_spaced(language: str) -> bool:
    """Whether spaces separate its words."""
    return Language.get(language).maximize().script not in _UNSPACED_SCRIPTS


@dataclass(frozen=True)
class Segments:
    """What a metric gets of one run: each item's output as it was read, its references and its fields."""

    outputs: Sequence[str]
    references: Sequence[Sequence[str]]  # one list per segment
    language: str  # of the outputs
    task: str = "translation"
    originals: Sequence[Fields] = ()
    verdicts: Sequence[bool | None] = ()  # whether each answer is right, or None where there is none
    flags: Sequence[Collection[str]] = ()
    is_lenient: bool = False
    was_normalised: bool = False
    spaced: bool | None = None  # by default, as the language is

    def __post_init__(self) -> None:
        if len(self.outputs) != len(self.references):
            raise ValueError(f"{len(self.outputs)} outputs, but references for {len(self.references)}")

    @property
    def by_characters(self) -> bool:
        return not (is_spaced(self.language) if self.spaced is None else self.spaced)

    @property
    def tokenizer(self) -> str:
        """For Chinese and Japanese, the WMT22 organisers' choice, and for Korean sacreBLEU's."""
        other = "char" if self.by_characters else "13a"
        return {"zh": "zh", "ja": "char", "ko": "ko-mecab"}.get(self.language.partition("_")[0], other)

    def in_nfc(self) -> Self:
        """An accent is one character in some files and two in others, which must not count as a mismatch."""
        nfc = partial(unicodedata.normalize, "NFC")
        texts = chain(self.outputs, *self.references, *(fields.values() for fields in self.originals))
        if all(unicodedata.is_normalized("NFC", text) for text in texts):
            return self
        return replace(
            self,
            outputs=list(map(nfc, self.outputs)),
            references=[list(map(nfc, own)) for own in self.references],
            originals=[{name: nfc(text) for name, text in fields.items()} for fields in self.originals],
            was_normalised=True,
        )

    def signed(self, signature: str) -> str:
        return f"{signature}|unicode:NFC" if self.was_normalised else signature


Measure = Callable[[Segments], tuple[Statistics, str]]


def _percent(totals: Sequence[float]) -> float:
    return 100 * _mean(totals)


def _mean(totals: Sequence[float]) -> float:
    return totals[0] / totals[1] if totals[1] else 0.0


@dataclass(frozen=True)
class Metric:
    """A score that follows from statistics per item, summed over the items.

    Attributes:
        label: its name in tables and figures.
        measure: gives one row of numbers per item, and a signature that names its settings.
        value: the score, from the sum of the rows. By default, the first number as a percentage of the second.
        tasks: those that it suits. By default, a metric of another package suits all.
    """

    label: str
    measure: Measure | None = None  # None for a cost, and outside the stage `score`
    value: Callable[[Sequence[float]], float] = _percent
    tasks: tuple[str, ...] = ()
    higher_is_better: bool = True
    decimals: int = 1
    stage: str = "score"
    is_lenient: bool = False  # it reads answers leniently, whatever the study's parser
    leaves_out: Callable[[Segments], Iterable[bool]] = lambda _: ()
    of_translations: bool = False  # it applies only to runs whose parallel text a model made
    relative: bool = False  # it applies only to runs that have a `direct` to compare with
    increase_of: str | None = None  # it is this other metric's rise over `direct`, in percent

    @property
    def needs_weights(self) -> bool:
        return self.stage in WITH_WEIGHTS

    @property
    def needs_own_translations(self) -> bool:
        """Whether it compares a model's parallel text with the data set's own."""
        return self.of_translations and self.stage == "score_comet"

    @property
    def is_quality(self) -> bool:
        """Whether it says how good the answers are."""
        return self.higher_is_better and not (self.needs_weights or self.relative or self.of_translations)


def hypothesis(output: str) -> str:
    """An output as one line."""
    return " ".join(output.split())


@cache
def _sacrebleu(name: str, tokenizer: str = "13a") -> Any:
    from sacrebleu.metrics import BLEU, CHRF

    return BLEU(tokenize=tokenizer, force=True) if name == "bleu" else CHRF()


def _measure_sacrebleu(name: str, segments: Segments) -> tuple[Statistics, str]:
    from polyprompt.scoring import ngrams

    metric = _sacrebleu(name, segments.tokenizer)
    (metric.num_refs,) = {len(own) for own in segments.references}  # for the signature
    texts = [
        (hypothesis(output), *own) for output, own in zip(segments.outputs, segments.references, strict=True)
    ]
    statistics: Statistics = []
    for start in range(0, len(texts), _SEGMENTS_AT_ONCE):
        piece = texts[start : start + _SEGMENTS_AT_ONCE]
        statistics += (
            ngrams.bleu_statistics(piece, metric.tokenizer, metric.max_ngram_order)
            if name == "bleu"
            else ngrams.chrf_statistics(piece, METRICS[name].value, metric.char_order)
        )
    return statistics, segments.signed(metric.get_signature().format())


def _sacrebleu_value(name: str, totals: Sequence[float]) -> float:
    # exp(log(100)) is a little more than 100.
    return min(100.0, float(_sacrebleu(name)._compute_score_from_stats(list(totals)).score))


def _measure_sari(segments: Segments) -> tuple[Statistics, str]:
    sources = [fields["text"] for fields in segments.originals]
    tokenizer = segments.tokenizer if segments.by_characters or segments.language == "ko" else "13a"
    outputs = list(map(hypothesis, segments.outputs))
    statistics, signature = sari.statistics(sources, outputs, segments.references, tokenizer)
    return statistics, segments.signed(signature)


def _rouge(order: Literal["2", "L"], by_words: bool) -> Metric:
    def measure(segments: Segments) -> tuple[Statistics, str]:
        outputs = list(map(hypothesis, segments.outputs))
        statistics, signature = rouge.statistics(order, by_words, outputs, segments.references)
        return statistics, segments.signed(signature)

    return Metric(f"ROUGE-{order}{' by words' if by_words else ''}", measure)


def _span(score: spans.Score) -> Measure:
    def measure(segments: Segments) -> tuple[Statistics, str]:
        statistics, signature = spans.statistics(
            score, segments.outputs, segments.references, segments.language
        )
        return statistics, segments.signed(signature)

    return measure


def _share(holds: Callable[[Segments], Iterable[bool]], rule: str = "") -> Measure:
    def measure(segments: Segments) -> tuple[Statistics, str]:
        strict = {"option": "strict", "number": "last-number"}.get(
            TASKS[segments.task].answer, "leading-label"
        )
        parser = "any-language" if segments.is_lenient else strict
        return [[int(true), 1] for true in holds(segments)], rule or f"parser:{parser}"

    return measure


def _right(segments: Segments) -> Iterable[bool]:
    return map(bool, segments.verdicts)


def _invalid(segments: Segments) -> Iterable[bool]:
    return (verdict is None for verdict in segments.verdicts)


def _flagged(flag: str, segments: Segments) -> Iterable[bool]:
    return (flag in flags for flags in segments.flags)


def _fault(label: str, flag: str) -> Metric:
    measure = _share(partial(_flagged, flag), "of:translations")
    return Metric(label, measure, higher_is_better=False, of_translations=True)


def _activation(label: str, **options: Any) -> Metric:
    return Metric(label, stage="count_activations", **{"decimals": 2, **options})


def _shift(group: str) -> Metric:
    return Metric(f"State's distance from direct, {group}", value=_mean, stage="read_states", relative=True)


_OURS = {
    "bleu": Metric("BLEU", partial(_measure_sacrebleu, "bleu"), partial(_sacrebleu_value, "bleu")),
    "chrf": Metric("chrF", partial(_measure_sacrebleu, "chrf"), partial(_sacrebleu_value, "chrf")),
    "comet": Metric("COMET", stage="score_comet"),
    "translation_comet": Metric("COMET of the parallel text", stage="score_comet", of_translations=True),
    "sari": Metric("SARI", _measure_sari, sari.value),
    "rouge2": _rouge("2", by_words=False),
    "rougeL": _rouge("L", by_words=False),
    "rouge2_words": _rouge("2", by_words=True),
    "rougeL_words": _rouge("L", by_words=True),
    "f1": Metric("F1", _span(spans.f1)),
    "exact_match": Metric("Exact match", _span(spans.exact_match)),
    "accuracy": Metric("Accuracy", _share(_right)),
    "accuracy_lenient": Metric("Lenient accuracy", _share(_right, "parser:lenient"), is_lenient=True),
    "accuracy_unleaked": Metric(
        "Accuracy without leaks", _share(_right), leaves_out=partial(_flagged, "leaked_answer")
    ),
    "invalid": Metric("Invalid %", _share(_invalid), higher_is_better=False),
    "lost_option": _fault("Lost an option %", "lost_option"),
    "leaked_answer": _fault("Leaked an answer %", "leaked_answer"),
    "translation_cut": _fault("Hit the token limit %", "cut_translation"),
    "tokens_per_item": Metric("Tokens per item", higher_is_better=False, decimals=0),
    "seconds_per_item": Metric("Seconds per item", higher_is_better=False, decimals=4),
    "seconds": Metric("Seconds", stage="time_runs", higher_is_better=False),
    "seconds_increase_pct": Metric(
        "Time increase %", stage="time_runs", relative=True, increase_of="seconds"
    ),
    "bleu_increase_pct": Metric("BLEU increase %", relative=True, increase_of="bleu"),
    "activation_pct": _activation("Active %"),
    "activation_forced_pct": _activation("Active % on the reference"),
    "output_steps": _activation("Steps per item", value=_mean, decimals=1),
    "top_per_step": _activation("Top 1% firing per step %"),
    "tail_per_step": _activation("Other 99% firing per step %"),
    "top_overlap": _activation("Top 1% shared with direct %", relative=True),
    "shift_both_right": _shift("both right"),
    "shift_corrected": _shift("corrected"),
    "shift_still_wrong": _shift("both wrong"),
}


def _plugin_fault(_: str, metric: Metric) -> str | None:
    is_plain = callable(metric.measure) and metric.stage == "score" and not metric.increase_of
    return None if is_plain else "it needs a function as `measure`, and sets no `stage` or `increase_of`"


METRICS = Registry(Metric, _OURS, _plugin_fault)


def fits(metric: str, task: str) -> bool:
    """Whether the task names the metric, or another package's metric the task."""
    if metric in metrics_for(task):
        return bool(METRICS.known(metric))
    return bool(METRICS.plugins(metric)) and task in (METRICS[metric].tasks or (task,))


@cache
def metrics_for(task: str) -> tuple[str, ...]:
    """Those that the task names, and ours that suit any task."""
    own = (*TASKS[task].default_metrics, *TASKS[task].other_metrics)
    return (
        *own,
        *COSTS,
        *(
            name
            for name, metric in METRICS.items()
            if (metric.needs_weights and metric.stage != "read_states") or metric.increase_of in own
        ),
    )
