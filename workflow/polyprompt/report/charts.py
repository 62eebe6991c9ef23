"""Figures of cells: bars, dots for many categories, and lines with a second axis."""

from collections.abc import Sequence
from itertools import cycle, product
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from polyprompt.numbers.number import Drawing, Number, Position, position
from polyprompt.report.captions import name_of
from polyprompt.report.notes import NOT_RUN, SUBSTITUTE_MARK
from polyprompt.report.sheet import GRID, LINE, TYPE, Sheet, inches, limits, lines, stripe, wrap
from polyprompt.study.artifacts import Dimension, Figure

_PUBLISHED: dict[str, Any] = {
    "marker": "D",
    "color": "black",
    "markerfacecolor": "white",
    "markeredgewidth": 0.7,
    "linestyle": "",
    "markersize": 3.5,
    "clip_on": False,
    "zorder": 4,
}
_RIGHT_COLOUR = "#555555"
# On the right axis, a point's shape says how it compares with direct.
_SHAPES = {"below direct": "o", "above direct": "^"}
# So that series differ in grey, too. Their number is prime, so they do not repeat together with the colours.
_MARKERS = "os^vPXD<>p*"
_HATCHES = (None, "////", "....", "xxxx")
_AXIS = 0.55  # inches for an axis's figures and label
_MOST_ROWS = 30


def marker_of(index: int) -> str:
    return _MARKERS[index % len(_MARKERS)]


class Chart:
    """The panels of a figure of cells, and its series."""

    def __init__(self, drawing: Drawing, figure: Figure, numbers: Sequence[Number], sheet: Sheet) -> None:
        self.drawing, self.figure, self.numbers, self.sheet = drawing, figure, numbers, sheet
        self.series = drawing.positions(numbers, figure.series)
        # An axis names the metric.
        titled = [name for name in figure.panels if name != "metric"]
        self.panels = [
            (name_of(drawing, titled, position(own[0], titled)), own)
            for _, own in drawing.groups(numbers, figure.panels)
        ]
        # Where all are substitutes, the footer says so for all.
        self._is_mixed = {"measured", "substitute"} <= {number.status for number in numbers}

    def index(self, number: Number) -> int:
        return self.series.index(position(number, self.figure.series))

    def colour(self, index: int) -> str:
        return self.figure.colours[index % len(self.figure.colours)]

    def mark(self, number: Number) -> str:
        return SUBSTITUTE_MARK * (self._is_mixed and number.status == "substitute")

    def place(self, number: Number, places: Sequence[Position], span: float) -> float:
        """Its category's place. The series spread over `span` around it."""
        shift = (self.index(number) - (len(self.series) - 1) / 2) * span / len(self.series)
        return places.index(position(number, self.figure.x)) + shift

    def names(self, dimensions: Sequence[Dimension], places: Sequence[Position]) -> list[str]:
        """Each says if nothing of it was run, since only published values or a gap then stand there."""
        ran = {position(number, dimensions) for number in self.numbers if number.value is not None}
        names = ((name_of(self.drawing, dimensions, place), place in ran or not ran) for place in places)
        return [name if has_run else f"{name} ({NOT_RUN})" for name, has_run in names]

    def metric(self, numbers: Sequence[Number]) -> str:
        return ", ".join(title for title, _ in self.drawing.groups(numbers, ["metric"]))

    def like(self, numbers: Sequence[Number], keys: Sequence[str] = ("metric",)) -> list[Number]:
        """Those of all panels that share a scale with these."""
        own = {position(number, keys) for number in numbers}
        return [number for number in self.numbers if position(number, keys) in own]

    def series_keys(self, **look: Any) -> list[Artist]:
        return [
            Line2D(
                [], [], color=self.colour(index), marker=marker_of(index), markersize=4, label=name, **look
            )
            for index, name in enumerate(self.names(self.figure.series, self.series))
        ]

    def titles(self, width: float) -> tuple[list[str], float]:
        """And the height that they need."""
        titles = [wrap(title, width, TYPE) for title, _ in self.panels]
        return titles, 0.16 * lines(titles) * any(titles)


def draw(drawing: Drawing, figure: Figure, numbers: Sequence[Number], sheet: Sheet) -> None:
    chart = Chart(drawing, figure, numbers, sheet)
    keys = {"bars": _bars, "dots": _dots, "lines": _lines}[figure.kind](chart)
    if any(number.published is not None for number in numbers):
        keys.append(Line2D([], [], label="published value", **_PUBLISHED))
    sheet.legend(keys)


def _extent(numbers: Sequence[Number], from_zero: bool = False) -> tuple[float, float]:
    return limits(
        (value for n in numbers for value in (n.value, n.ci_low, n.ci_high, n.published)), from_zero
    )


def _categories(names: Sequence[str], pitch: float) -> tuple[list[str], dict[str, Any], float]:
    """Labels for categories that stand `pitch` inches apart, how to set them, and the height that they need."""
    labels = [wrap(name, pitch - 0.06) for name in names]
    if lines(labels) <= 4 and max(map(inches, labels)) < pitch - 0.03:
        return labels, {}, LINE * lines(labels)
    longest = max(map(inches, names))
    if pitch < 0.22:
        return list(names), {"rotation": 90}, longest
    return list(names), {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}, 0.65 * longest + LINE


def _not_run(axes: Axes, x: float) -> None:
    place = axes.get_xaxis_transform()
    axes.text(x, 0.02, NOT_RUN, transform=place, rotation=90, ha="center", va="bottom", color="#666666")


def _bars(chart: Chart) -> list[Artist]:
    figure, sheet, count = chart.figure, chart.sheet, len(chart.series)
    places = [chart.drawing.positions(own, figure.x) for _, own in chart.panels]
    most = max(map(len, places))
    across = sheet.across(len(chart.panels), _AXIS + max(1.3, most * max(0.55, 0.15 * count)))
    pitch = (sheet.width / across - _AXIS - 0.1) / most
    ticks = [_categories(chart.names(figure.x, own), pitch) for own in places]
    texts = {n.id: n.text(n.value) + chart.mark(n) for n in chart.numbers if n.value is not None}
    # Values stand in a row at the foot of the bars, where no whisker or mark can reach them.
    longest, room = max(map(inches, texts.values()), default=0), 0.84 * pitch / count
    turn, foot = (0, LINE) if longest + 0.03 < room else (90, longest) if room > 0.105 else (None, 0)
    titles, top = chart.titles(sheet.width / across - _AXIS)
    all_axes = sheet.grid(len(titles), across, 1.6 + top + foot + max(height for *_, height in ticks))
    looks: list[dict[str, Any]] = [
        {"facecolor": colour, "hatch": hatch, "edgecolor": "white", "linewidth": 0}
        for _, (hatch, colour) in zip(chart.series, cycle(product(_HATCHES, figure.colours)))
    ]
    for axes, title, (_, numbers), own, (labels, style, _) in zip(
        all_axes, titles, chart.panels, places, ticks, strict=True
    ):
        values = {}
        for number in numbers:
            x = chart.place(number, own, 0.84)
            if number.published is not None:
                axes.plot(x, number.published, **_PUBLISHED)
            if number.value is None:
                _not_run(axes, x)
                continue
            values[x] = texts[number.id]
            axes.bar(x, number.value, 0.78 / count, **looks[chart.index(number)])
            if number.ci_low is not None and number.ci_high is not None:
                axes.plot([x, x], [number.ci_low, number.ci_high], color="black", linewidth=0.8)
        axes.set(title=title, ylabel=chart.metric(numbers), xlim=(-0.5, len(own) - 0.5))
        axes.set_ylim(_extent(chart.like(numbers), from_zero=True))
        axes.set_xticks(range(len(own)), labels, **style)
        axes.tick_params(axis="x", length=0, pad=5 + 72 * foot)
        if turn is not None:
            axes.xaxis.remove_overlapping_locs = False
            axes.set_xticks(list(values), list(values.values()), minor=True)
            axes.tick_params(axis="x", which="minor", length=0, pad=3, rotation=turn, labelcolor="#555555")
        axes.grid(axis="y", color=GRID, linewidth=0.5)
    names = chart.names(figure.series, chart.series)
    return [Patch(label=name, **look) for name, look in zip(names, looks, strict=True)]


def _dots(chart: Chart) -> list[Artist]:
    figure, sheet = chart.figure, chart.sheet
    parts = [(title, own, chart.drawing.positions(own, figure.x)) for title, own in chart.panels]
    every = chart.drawing.positions(chart.numbers, figure.x)
    if len(every) <= 1.25 * max(len(places) for *_, places in parts):
        parts = [(title, own, every) for title, own, _ in parts]
    if len(parts) == 1 and len(parts[0][2]) > _MOST_ROWS and sheet.width > 5:
        (title, own, places), half = parts[0], -(-len(parts[0][2]) // 2)
        parts = [(title, own, places[:half]), (title, own, places[half:])]
    is_alike = all(places == parts[0][2] for *_, places in parts)
    across = sheet.across(len(parts), 2 if is_alike else 3)
    room = min(2.2, 0.42 * sheet.width / (1 if is_alike else across))
    labels = [[wrap(name, room) for name in chart.names(figure.x, places)] for *_, places in parts]
    width = (sheet.width - max(inches(label) for own in labels for label in own)) / across - 0.2
    titles = [wrap(title, width, TYPE) for title, *_ in parts]
    metrics = [wrap(chart.metric(own), width, TYPE) for _, own, _ in parts]
    rows = max(map(len, labels))
    pitch = max(
        0.04 + (0.058 if rows > 20 else 0.095) * len(chart.series), 0.025 + LINE * max(map(lines, labels))
    )
    height = rows * pitch + 0.3 + 0.15 * (lines(metrics) + lines(titles) * any(titles))
    for index, axes in enumerate(sheet.grid(len(parts), across, height)):
        _, numbers, places = parts[index]
        for number in numbers:
            if position(number, figure.x) in places:
                _dot(axes, chart, number, chart.place(number, places, 0.8))
        stripe(axes, labels[index], rows, is_labelled=not is_alike or index % across == 0)
        axes.set(title=titles[index], xlabel=metrics[index], xlim=_extent(chart.like(numbers)))
        axes.locator_params(axis="x", nbins=4 if width < 2.2 else 6)
        if all(number.value is None for number in numbers):
            axes.tick_params(
                axis="x", bottom=False, labelbottom=any(n.published is not None for n in numbers)
            )
            axes.text(0.5, 0.5, NOT_RUN, transform=axes.transAxes, ha="center", color="#666666")
    return chart.series_keys(linestyle="")


def _dot(axes: Axes, chart: Chart, number: Number, y: float) -> None:
    index = chart.index(number)
    if number.ci_low is not None and number.ci_high is not None:
        axes.plot([number.ci_low, number.ci_high], [y, y], color=chart.colour(index), linewidth=0.7)
    if number.value is not None:
        axes.plot(number.value, y, marker_of(index), markersize=2.6, color=chart.colour(index), clip_on=False)
    if number.published is not None:
        # Around our dot, which it would hide where the two agree.
        colour = chart.colour(index) if len(chart.series) > 1 else "black"
        look: dict[str, Any] = _PUBLISHED | {"color": colour, "markersize": 4.6, "zorder": 1.8}
        axes.plot(number.published, y, **look)


def _lines(chart: Chart) -> list[Artist]:
    figure, sheet = chart.figure, chart.sheet
    places = [_ordered(chart, own) for _, own in chart.panels]
    most, margins = max(map(len, places)), _AXIS * (2 if figure.right else 1)
    across = sheet.across(len(places), margins + max(1.3, 0.36 * most))
    width = sheet.width / across - margins
    ticks = [_categories(chart.names(figure.x, own), width / len(own)) for own in places]
    titles, top = chart.titles(width + 0.4)
    all_axes = sheet.grid(len(titles), across, 1.7 + top + max(height for *_, height in ticks))
    for axes, title, (_, numbers), own, (labels, style, _) in zip(
        all_axes, titles, chart.panels, places, ticks, strict=True
    ):
        on_right = [number for number in numbers if number.place["metric"] == figure.right]
        on_left = [number for number in numbers if number.place["metric"] != figure.right]
        shift = 0.07 * bool(on_right)
        for _, series in chart.drawing.groups(on_left, figure.series):
            _line(axes, chart, series, own, -shift)
        ran = {chart.index(number) for number in on_left if number.value is not None}
        gaps = (n for n in on_left if n.value is None and (chart.index(n) in ran or not ran))
        for x in {chart.place(number, own, 0.7 * bool(ran)) for number in gaps}:
            _not_run(axes, x)
        axes.set(title=title, ylim=_extent(chart.like(on_left)), xlim=(-0.5, len(own) - 0.5))
        axes.set_ylabel(wrap(chart.metric(on_left), 1.5, TYPE))
        axes.set_xticks(range(len(own)), labels, **style)
        axes.grid(axis="y", color=GRID, linewidth=0.5)
        if any(number.value is not None or number.published is not None for number in on_right):
            right = axes.twinx()
            right.spines["right"].set_visible(True)
            for _, series in chart.drawing.groups(on_right, figure.series):
                _line(right, chart, series, own, shift)
            # Such as the share of active neurons, which cannot be compared between models.
            scale = ("metric", "model") if "model" in figure.panels else ("metric",)
            right.set_ylim(_extent(chart.like(on_right, scale)))
            right.set_ylabel(wrap(chart.metric(on_right), 1.5, TYPE), color=_RIGHT_COLOUR)
    return _line_keys(chart)


def _ordered(chart: Chart, numbers: Sequence[Number]) -> list[Position]:
    figure, places = chart.figure, chart.drawing.positions(numbers, chart.figure.x)
    by = (n for n in numbers if figure.sort and n.place["metric"] == figure.right)
    order = {position(number, figure.x): number.value for number in by if number.value is not None}
    return sorted(places, key=lambda place: order.get(place, float("-inf")))


def _comparison(chart: Chart, number: Number) -> str | None:
    if number.place["metric"] != chart.figure.right or not number.delta:
        return None
    return "below direct" if number.delta < 0 else "above direct"


def _line(
    axes: Axes, chart: Chart, numbers: Sequence[Number], places: Sequence[Position], shift: float
) -> None:
    index, is_right = chart.index(numbers[0]), numbers[0].place["metric"] == chart.figure.right
    colour, marker = (_RIGHT_COLOUR, "s") if is_right else (chart.colour(index), marker_of(index))
    points = []
    for number in numbers:
        x = chart.place(number, places, 0 if is_right else 0.16) + shift
        if number.published is not None:
            axes.plot(x, number.published, **_PUBLISHED)
        if number.value is not None:
            points.append((x, number.value))
            shape = _SHAPES.get(_comparison(chart, number) or "", marker)
            axes.plot(x, number.value, shape, color=colour, markersize=4, clip_on=False)
        if number.ci_low is not None and number.ci_high is not None:
            axes.plot([x, x], [number.ci_low, number.ci_high], color=colour, linewidth=0.7)
    if points:
        axes.plot(*zip(*sorted(points), strict=True), "--" if is_right else "-", color=colour, linewidth=1.1)


def _line_keys(chart: Chart) -> list[Artist]:
    keys = chart.series_keys()
    on_right = [n for n in chart.numbers if n.place["metric"] == chart.figure.right and n.value is not None]
    if not on_right:
        return keys
    if not chart.figure.series:
        keys[0].set_label(chart.metric([n for n in chart.numbers if n.place["metric"] != chart.figure.right]))
    look: dict[str, Any] = {"color": _RIGHT_COLOUR, "markersize": 4}
    keys.append(
        Line2D([], [], linestyle="--", marker="s", label=f"{chart.metric(on_right)} (right axis)", **look)
    )
    shown = {_comparison(chart, number) for number in on_right}
    return keys + [
        Line2D([], [], linestyle="", marker=shape, label=name, **look)
        for name, shape in _SHAPES.items()
        if name in shown
    ]
