"""A forest plot: each method's paired difference from `direct`, with its interval and verdict."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from polyprompt.numbers.number import MEAN, Drawing, Number, Position, position
from polyprompt.report.captions import difference
from polyprompt.report.charts import Chart, marker_of
from polyprompt.report.notes import NOT_RUN, baselines_of
from polyprompt.report.sheet import LINE, TYPE, Sheet, inches, limits, lines, stripe, wrap
from polyprompt.study.artifacts import Figure

_DIFFERS = "significant"
_VERDICTS = {
    "best": _DIFFERS,
    "gain": _DIFFERS,
    "loss": _DIFFERS,
    "manner": "differs in manner",
    None: "no evidence",
}
_LOOKS: dict[str, dict[str, Any]] = {
    _DIFFERS: {},
    "no evidence": {"markerfacecolor": "white"},
    "differs in manner": {"fillstyle": "left", "markerfacecoloralt": "white"},
}
_LEAST_PLOT = 1.1  # inches


def draw(drawing: Drawing, figure: Figure, numbers: Sequence[Number], sheet: Sheet) -> None:
    drawing, numbers = _aligned(drawing, figure, numbers)
    chart = Chart(drawing, figure, numbers, sheet)
    places = drawing.positions(numbers, figure.x)
    labels = [wrap(name, 0.36 * sheet.width) for name in chart.names(figure.x, places)]
    room = sheet.width - max(map(inches, labels)) - 0.1
    across = sheet.across(len(chart.panels), (_LEAST_PLOT + 0.55) * sheet.width / room)
    # The interval is written out where there is room for it.
    for in_full in (True, False):
        texts = {n.id: difference(n, in_full).replace("-", "−") or NOT_RUN for n in numbers}
        width = room / across - max(map(inches, texts.values())) - 0.25
        if width > 1.4 * _LEAST_PLOT:
            break
    titles, top = chart.titles(width + 0.3)
    axis = [
        wrap(f"{chart.metric(own)}: difference from {baselines_of(own)}", width + 0.3, TYPE)
        for _, own in chart.panels
    ]
    pitch = 0.08 + LINE * max(len(chart.series), lines(labels))
    all_axes = sheet.grid(len(titles), across, len(places) * pitch + top + 0.3 + 0.15 * lines(axis))
    for index, (axes, (_, own)) in enumerate(zip(all_axes, chart.panels, strict=True)):
        ends = [value for n in chart.like(own) for value in (n.delta, *n.gap_bounds)]
        low, high = limits(ends, from_zero=True) if any(ends) else (-1, 1)
        margin = 0.07 * (high - low)  # so that the line at zero is not the frame
        axes.set(title=titles[index], xlabel=axis[index], xlim=(min(low, -margin), max(high, margin)))
        axes.locator_params(axis="x", nbins=max(5, int(width / 0.45)), steps=[1, 2, 5, 10])
        stripe(axes, labels, len(places), is_labelled=index % across == 0)
        if figure.x[0] == "direction" and (means := [place for place in places if place[0] == MEAN]):
            axes.axhline(len(means) - 0.5, color="#777777", linewidth=0.5)
        axes.axvline(0, color="black", linewidth=0.7)
        for number in own:
            _row(axes, chart, number, places, texts[number.id] + chart.mark(number))
    sheet.legend(_keys(chart))


def _aligned(drawing: Drawing, figure: Figure, numbers: Sequence[Number]) -> tuple[Drawing, list[Number]]:
    """A method stays in one panel, though its added languages or its translator go with the language or model."""
    copies = [number.model_copy(update={"place": dict(number.place)}) for number in numbers]
    for name, (_, own) in product(("parallel", "translator"), drawing.groups(copies, ["method"])):
        others = [other for other in figure.dimensions if other != name]
        if len({n.place[name] for n in own}) > 1 and len({position(n, others) for n in own}) == len(own):
            for number in own:
                number.place[name] = ""
    return replace(drawing, labels={name: [("", ""), *own] for name, own in drawing.labels.items()}), copies


def _row(axes: Axes, chart: Chart, number: Number, places: Sequence[Position], text: str) -> None:
    index, count = chart.index(number), len(chart.series)
    y = chart.place(number, places, LINE * count / (0.08 + LINE * count))
    beside = ("axes fraction", "data")
    axes.annotate(text, (1, y), (4, 0), beside, "offset points", va="center_baseline", annotation_clip=False)
    low, high = number.gap_bounds
    if low is not None and high is not None:
        axes.plot([low, high], [y, y], color=chart.colour(index), linewidth=1.2)
    if number.delta is not None:
        look = _LOOKS[_VERDICTS[number.mark]]
        axes.plot(number.delta, y, marker_of(index), color=chart.colour(index), markersize=4.5, **look)


def _keys(chart: Chart) -> list[Artist]:
    shown = {_VERDICTS[number.mark] for number in chart.numbers if number.delta is not None}
    colour = "#555555" if len(chart.series) > 1 else chart.colour(0)
    return chart.series_keys() + [
        Line2D([], [], color=colour, marker="o", markersize=4.5, linestyle="", label=verdict, **look)
        for verdict, look in _LOOKS.items()
        if verdict in shown
    ]
