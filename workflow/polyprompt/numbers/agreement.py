"""Reproduced against published values, for scores and for gains over the baseline."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from polyprompt.numbers.number import Number
from polyprompt.study.methods import DIRECT

SCORE = "score"
# Times depend on the hardware.
_NOT_COMPARABLE = ("seconds", "seconds_increase_pct")


@dataclass(frozen=True)
class Gap:
    id: str
    kind: str
    metric: str
    status: str
    published: float
    ours: float


def gaps(numbers: Sequence[Number]) -> list[Gap]:
    """Largest first. A number that several tables show counts once."""
    found = {(gap.id.partition("/")[2], gap.kind): gap for gap in reversed(list(_gaps(numbers)))}
    return sorted(found.values(), key=lambda gap: (-abs(gap.ours - gap.published), gap.id))


def _gaps(numbers: Sequence[Number]) -> Iterator[Gap]:
    by_run = {(n.artifact, n.run, n.place["metric"], n.place["subset"]): n for n in numbers}
    for number in numbers:
        metric = number.place["metric"]
        if not number.run or number.value is None or number.published is None or metric in _NOT_COMPARABLE:
            continue
        yield Gap(number.id, SCORE, metric, number.status, number.published, number.value)
        direct = by_run.get((number.artifact, number.baseline or "", metric, number.place["subset"]))
        if direct and direct.value is not None and direct.published is not None:
            gains = round(number.published - direct.published, 6), number.value - direct.value
            yield Gap(number.id, _gain_over(number.against), metric, number.status, *gains)


def _gain_over(baseline: str) -> str:
    return f"gain over {baseline}"


def kinds_in(found: Iterable[str]) -> list[str]:
    """Scores come first, and then at least one kind of gain."""
    return [SCORE, *(sorted(set(found) - {SCORE}) or [_gain_over(DIRECT)])]


def read_gaps(path: Path) -> dict[str, list[dict[str, str]]]:
    """The rows of the summary's CSV file, by kind."""
    with path.open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    return {
        kind: [row for row in rows if row["kind"] == kind] for kind in kinds_in(row["kind"] for row in rows)
    }
