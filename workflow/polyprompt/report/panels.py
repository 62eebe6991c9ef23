"""Draws the curves, point clouds and maps of an analysis."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import product, zip_longest

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import Bbox

from polyprompt.core.escape import csv_text
from polyprompt.numbers.number import Panel, Trace
from polyprompt.report.charts import marker_of
from polyprompt.report.sheet import LINE, TYPE, Sheet, inches, lines, stripe, wrap

_DASHES = ("-", (0, (4, 1.2)), (0, (1, 1)), (0, (5, 1, 1, 1)), (0, (2, 2)), (0, (8, 1.5)))
_NEIGHBOURS_WITHIN = 0.015  # of the points' range


def has_spikes(panel: Panel) -> bool:
    return any(trace.style == "spikes" for trace in panel.traces)


def draw(panels: Sequence[Panel], colours: Sequence[str], sheet: Sheet) -> None:
    across = 1 if any(map(has_spikes, panels)) else sheet.across(len(panels), 3)
    width = sheet.width / across - 0.7
    titles = [wrap(panel.title, width, TYPE) for panel in panels]
    height = _height(panels, width) + 0.15 * lines(titles) * any(titles)
    all_axes = sheet.grid(len(panels), across, height)
    coloured = (trace for panel in panels for trace in panel.traces if trace.style in ("line", "points"))
    labels = list(dict.fromkeys(trace.label for trace in coloured))
    highest = max((max(row) for panel in panels for trace in panel.traces for row in trace.grid), default=0)
    is_dense = any(len(trace.x) > 200 for panel in panels for trace in panel.traces)
    handles = []
    for axes, panel, title in zip(all_axes, panels, titles, strict=True):
        axes.set(title=title, xlabel=wrap(panel.x_label, width, TYPE))
        axes.set_ylabel(wrap(panel.y_label, height - 0.35 - 0.15 * lines(titles), TYPE))
        if not panel.traces:
            axes.set(xticks=[], yticks=[])
            axes.text(
                0.5, 0.5, wrap(panel.message, width), transform=axes.transAxes, ha="center", color="#666666"
            )
        for trace in panel.traces:
            if trace.style == "map":
                _draw_map(axes, trace, highest)
            else:
                index = labels.index(trace.label) if trace.label in labels else 0
                handles += _draw_trace(axes, trace, colours[index % len(colours)], index, is_dense)
        if panel.x_ticks:
            pitch = width / len(panel.x_ticks) - 0.05
            axes.set_xticks(range(len(panel.x_ticks)), [wrap(tick, pitch) for tick in panel.x_ticks])
            axes.set_xlim(-0.5, len(panel.x_ticks) - 0.5)
        if panel.y_ticks:
            stripe(axes, panel.y_ticks, len(panel.y_ticks))
            axes.invert_yaxis()
    _share_scales(all_axes, panels)
    sheet.legend(handles)
    named = [
        (axes, _write_key(axes, trace))
        for axes, panel in zip(all_axes, panels, strict=True)
        for trace in panel.traces
        if panel.show_texts and trace.texts
    ]
    sheet.settle()
    for axes, points in named:
        _number_points(axes, points)


def _height(panels: Sequence[Panel], width: float) -> float:
    """Of one panel, without its title."""
    if any(panel.show_texts for panel in panels):
        return max(3.3, *(0.5 + LINE * len(trace.texts) for panel in panels for trace in panel.traces))
    if any(map(has_spikes, panels)):
        return 1.35
    if not any(panel.traces for panel in panels):
        return 1.2
    is_cloud = any(
        trace.style == "points"
        for panel in panels
        for trace in panel.traces
        if not (panel.x_ticks or panel.y_ticks)
    )
    return max(min(width + 0.4, 4) if is_cloud else 2.1, *(0.5 + 0.14 * len(p.y_ticks) for p in panels))


def _share_scales(all_axes: Sequence[Axes], panels: Sequence[Panel]) -> None:
    """Panels that show the same amount get the same vertical scale, which does not go below zero."""
    like = defaultdict(list)
    for axes, panel in zip(all_axes, panels, strict=True):
        if panel.traces and (panel.x_ticks or all(t.style in ("line", "spikes") for t in panel.traces)):
            like[panel.y_label].append(axes)
    for group in like.values():
        top = max(axes.get_ylim()[1] for axes in group)
        bottom = max(0, min(axes.get_ylim()[0] for axes in group))
        for axes in group:
            axes.set_ylim(bottom, top)


def _write_key(axes: Axes, trace: Trace) -> list[tuple[float, float]]:
    """Names would cover each other, so points get numbers, from the top down. Returns them in that order."""
    points = sorted(zip(trace.y, trace.x, trace.texts, strict=True), key=lambda point: (-point[0], point[1]))
    key = "\n".join(f"{number:\N{FIGURE SPACE}>2}  {text}" for number, (_, _, text) in enumerate(points, 1))
    axes.annotate(key, (1, 1), (8, 0), "axes fraction", "offset points", va="top", linespacing=1.2)
    return [(x, y) for y, x, _ in points]


def _number_points(axes: Axes, points: Sequence[tuple[float, float]]) -> None:
    """Neighbours share a label, which takes the nearest place that is free."""
    reach_x, reach_y = (_NEIGHBOURS_WITHIN * (max(own) - min(own)) for own in zip(*points, strict=True))
    labels: dict[tuple[float, float], list[str]] = {}
    for number, (x, y) in enumerate(points, 1):
        near = (at for at in labels if abs(at[0] - x) <= reach_x and abs(at[1] - y) <= reach_y)
        labels.setdefault(next(near, (x, y)), []).append(str(number))
    # From here on, lengths are in points.
    axes.autoscale_view()
    scale = 72 / axes.figure.dpi
    frame, spots = Bbox(axes.bbox.get_points() * scale), axes.transData.transform(list(labels)) * scale
    taken = [Bbox.from_bounds(x - 2, y - 2, 4, 4) for x, y in spots]
    for (x, y), (place, numbers) in zip(spots, labels.items(), strict=True):
        text = wrap(", ".join(numbers), 0.6)
        width, height = 72 * inches(text) + 1.5, 8.6 * lines([text])
        boxes = [
            (
                gap,
                Bbox.from_bounds(
                    x + dx * (gap + width / 2) - width / 2,
                    y + dy * (gap + height / 2) - height / 2,
                    width,
                    height,
                ),
            )
            for gap, (dx, dy) in product(range(3, 60, 6), product((1, -1, 0), (0, 1, -1)))
        ]
        free = (
            (gap, box)
            for gap, box in boxes
            if frame.contains(*box.p0) and frame.contains(*box.p1) and not box.count_overlaps(taken)
        )
        gap, box = next(free, boxes[0])
        taken.append(box)
        offset = (box.x0 + width / 2 - x, box.y0 + height / 2 - y)
        leader = {"arrowstyle": "-", "linewidth": 0.4, "shrinkA": 0, "color": "#777777"} if gap > 3 else None
        axes.annotate(text, place, offset, "data", "offset points", leader, ha="center", va="center")


def _draw_map(axes: Axes, trace: Trace, highest: int) -> None:
    extent = (trace.x[0], trace.x[1], trace.y[0], trace.y[1])
    image = axes.imshow(trace.grid, "hot", origin="lower", aspect="auto", extent=extent, interpolation="none")
    image.set_clim(0, highest or 1)
    axes.yaxis.set_major_locator(MaxNLocator(6, integer=True))
    axes.xaxis.set_major_locator(MaxNLocator(4, integer=True))
    axes.figure.colorbar(image, ax=axes, label=wrap(trace.label, 1.7, TYPE), pad=0.02)


def _draw_trace(axes: Axes, trace: Trace, colour: str, index: int, is_dense: bool) -> list[Artist]:
    """Series differ in shape too, for print in grey and for when the colours run out."""
    if trace.style == "spikes":
        axes.vlines(trace.x, 0, trace.y, color=colour, linewidth=0.5 if is_dense else 1.5)
        axes.margins(x=0.005)
        return []
    if trace.style == "points":
        size, marker = 5 if is_dense else 12, marker_of(index)
        return [
            axes.scatter(
                trace.x, trace.y, size, colour, marker=marker, alpha=0.75, linewidths=0, label=trace.label
            )
        ]
    if trace.style == "line":
        axes.xaxis.set_major_locator(MaxNLocator(4, integer=True))
    looks = {
        "line": (colour, _DASHES[index % len(_DASHES)]),
        "outline": ("black", "-"),
        "guide": ("grey", "--"),
    }
    colour, dashes = looks[trace.style]
    return [*axes.plot(trace.x, trace.y, linestyle=dashes, color=colour, linewidth=1.1, label=trace.label)]


def as_csv(panels: Sequence[Panel]) -> str:
    return csv_text(
        [("panel", "series", "x", "y", "value", "item"), *(row for panel in panels for row in _rows(panel))]
    )


def _rows(panel: Panel) -> Iterator[tuple[object, ...]]:
    for trace in panel.traces:
        name = (panel.title, trace.label or panel.y_label or panel.x_label)
        if trace.grid:
            step = (trace.x[1] - trace.x[0]) / len(trace.grid[0])
            yield from (
                (*name, int(x * step), y, value, None)
                for y, row in enumerate(trace.grid)
                for x, value in enumerate(row)
            )
        else:
            yield from (
                (*name, x, y, None, text) for x, y, text in zip_longest(trace.x, trace.y, trace.texts)
            )
