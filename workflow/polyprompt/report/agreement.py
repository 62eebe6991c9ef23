"""The summary stage: reproduced against published, for scores and for gains over the baseline."""

from collections.abc import Sequence
from dataclasses import astuple, fields
from pathlib import Path
from typing import Any

from polyprompt.core.escape import csv_text
from polyprompt.core.files import write_text
from polyprompt.numbers.agreement import Gap, gaps, kinds_in
from polyprompt.numbers.number import Drawing, Numbers, Panel, Trace, read_numbers
from polyprompt.records.job import Context
from polyprompt.report import figure
from polyprompt.scoring.metrics import METRICS
from polyprompt.study.artifacts import Figure

_FIGURE = Figure.model_construct(title="Our values against the published ones", kind="gains")
DRAWING = Drawing("summary", "figure-summary", _FIGURE, {})


def table_of(found: Sequence[Gap]) -> str:
    return csv_text([[field.name for field in fields(Gap)], *map(astuple, found)])


def plotted(files: tuple[Path, ...], folder: Path) -> str:
    return table_of(gaps(read_numbers(files, folder)))


def run(files: tuple[Path, ...], context: Context) -> dict[str, Any]:
    figure.save(lambda: figure.draw(DRAWING, shown(files, context.folder)), *context.outputs[:2])
    write_facts(files, context.folder, context.outputs)
    return {}


def write_facts(files: tuple[Path, ...], folder: Path, outputs: Sequence[Path]) -> None:
    """All but the images."""
    pdf, _, table, floating, font = outputs
    write_text(table, plotted(files, folder))
    figure.write_caption(DRAWING, shown(files, folder), pdf, floating, font)


def shown(files: tuple[Path, ...], folder: Path) -> Numbers:
    numbers = read_numbers(files, folder)
    found, panels = gaps(numbers), []
    for kind in kinds_in(gap.kind for gap in found):
        own = [gap for gap in found if gap.kind == kind]
        panel = Panel(
            title=kind[0].upper() + kind[1:],
            x_label="published",
            y_label="ours",
            message="not-run",
        )
        for metric in sorted({gap.metric for gap in own}):
            x, y = zip(*((gap.published, gap.ours) for gap in own if gap.metric == metric), strict=True)
            panel.traces.append(Trace(label=METRICS[metric].label, style="points", x=list(x), y=list(y)))
        if values := [value for gap in own for value in (gap.published, gap.ours)]:
            ends = [min(values), max(values)]
            panel.traces.append(Trace(label="equal", style="guide", x=ends, y=ends))
        panels.append(panel)
    return Numbers(
        numbers=[n.model_copy(update={"flags": {}}) for n in numbers if n.published is not None],
        panels=[panel for panel in panels if panel.traces] or panels[:1],
    )
