"""Every figure can be printed: its type is legible, nothing collides, and like panels share a scale."""

import random
from itertools import product

import numpy as np
import pytest

from polyprompt.numbers.number import DIMENSIONS, PLAIN_KINDS, Drawing, Number, Numbers, Panel, Trace
from polyprompt.records import layout
from polyprompt.report import captions
from polyprompt.report.notes import SUBSTITUTE_NOTE
from polyprompt.report.sheet import WIDTHS
from polyprompt.study.artifacts import Figure
from printed import drawn, faults, texts_of
from studies import plan_of

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def number(place, value, **facts):
    place = dict.fromkeys(DIMENSIONS, "") | {"metric": "accuracy"} | place
    given = {
        "status": "measured",
        "published": None,
        "ci_low": max(0, value - 9),
        "ci_high": min(100, value + 9),
    }
    return Number(id=str(place), artifact="", place=place, notes=[], value=value, **given | facts)


def figure_of(numbers=(), plots=(), **keys):
    labels = {
        name: [(value, value) for value in dict.fromkeys(n.place[name] for n in numbers)]
        for name in DIMENSIONS
    }
    figure = Figure(title="The title", select={"experiments": "e"}, **keys)
    return Drawing("f", "figure-f", figure, labels), Numbers(numbers=list(numbers), panels=list(plots))


def panels_like(kind, count):
    """Of the size and with the words that a whole run gives."""
    ranks, rng = list(range(1, 4_000_000, 40_000)), np.random.default_rng(0)
    fired = "steps at which the unit fired"
    curves = [
        Trace(label=f"pmi-{k} 5-shot", style="line", x=ranks, y=[k * 9e4 / rank**0.2 for rank in ranks])
        for k in range(1, 6)
    ]
    x, y = rng.integers(8, size=(2, 52)) / 7
    names = [f"Environmental Impact Assessment Engineer {letter}" for letter in map(chr, range(192, 244))]
    case = (
        "natlan right, direct wrong, google-mt wrong; mostly formulas: 1,046 of 1,346 questions\nid\ndistance"
    )
    ticks = [f"{group}\n(n = 1,046)" for group in ("both right", "only natlan", "only direct", "neither")]
    points = Trace(label="natlan", style="points", x=x, y=y, texts=names)
    heat = Trace(label=fired, style="map", x=[0, 57344], y=[0, 70], grid=[[0, 41000], [1, 2]])
    panel = {
        "activation-curves": Panel(
            title="", x_label="rank among the top 1% of units", y_label=fired, traces=curves
        ),
        "activation-map": Panel(
            title="Bloomz-176B WMT22 pmi-6", x_label="unit", y_label="layer", traces=[heat]
        ),
        "gains": Panel(title="", x_label="scaled gain of google-mt", show_texts=True, traces=[points]),
        "state-map": Panel(title="", x_label="t-SNE 1", y_label="t-SNE 2", traces=[points]),
        "state-cases": Panel(
            title=case, y_label="absolute difference", traces=[Trace(style="spikes", x=x, y=y)]
        ),
        "state-distances": Panel(title="direct against natlan", x_ticks=ticks, traces=[points]),
    }[kind]
    return [panel] * count


@pytest.mark.slow
@pytest.mark.parametrize("paper", ["pmi", "natlan"])
def test_every_figure_of_a_paper_fits_a_column_or_a_page(paper):
    plan, rng, found, seen = plan_of(paper), random.Random(0), {}, set()
    for job in plan.jobs.values():
        if job.stage != "draw_figure":
            continue
        drawing, figure = job.spec, job.spec.artifact
        cells = plan.jobs[plan.folder / layout.numbers(drawing.id)].spec.cells
        if (shape := (figure.kind, figure.diagram, figure.layers, figure.x, len(cells))) in seen:
            continue
        seen.add(shape)
        numbers = [
            number(c.place, rng.uniform(0, 100), status="substitute", published=c.published) for c in cells
        ]
        count = {"activation-map": 2, "state-cases": 4, "state-distances": 2}.get(
            figure.kind, 1 + figure.layers
        )
        panels = [] if figure.kind in PLAIN_KINDS else panels_like(figure.kind, count)
        canvas = drawn(drawing, Numbers(numbers=numbers, panels=panels))
        width, height = canvas.get_size_inches()
        texts = [text.get_text() for text in texts_of(canvas)]
        own = faults(canvas) + [
            fault
            for fault, holds in {
                "its width": width in WIDTHS.values(),
                "its height": height < 8.2,
                "a title on its face": figure.title not in " ".join(texts).replace("\n", " "),
                "the mark of a substitute": (SUBSTITUTE_NOTE in texts) == bool(cells),
            }.items()
            if not holds
        ]
        found |= {drawing.name: own} if own else {}
    assert (found, len(seen) > 7) == ({}, True)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["bars", "dots", "lines", "differences"])
@pytest.mark.parametrize(("width", "places", "series", "panels"), [("column", 3, 2, 1), (None, 11, 4, 3)])
def test_labels_keep_apart_and_like_panels_share_a_scale_within_0_to_100(kind, width, places, series, panels):
    numbers = [
        number(
            {"direction": f"language {x}", "model": f"A model's name {m}", "method": f"method-{p}"},
            value := [0, 100, 55.5, 56][(x + m) % 4] / (p + 1),
            published=value,
            **{"delta": value - 30, "delta_low": value - 40, "delta_high": value - 20},
        )
        for x, m, p in product(range(places), range(series), range(panels))
    ]
    keys = {"x": "direction", "series": "model", "panels": "method"}
    canvas = drawn(*figure_of(numbers, kind=kind, width=width, **keys))
    assert faults(canvas) == []
    ((low, high),) = {a.get_ylim() if kind in ("bars", "lines") else a.get_xlim() for a in canvas.axes}
    assert low < -40 < 80 < high if kind == "differences" else (low, high) == (0, 100)


def test_a_bars_value_stands_at_its_foot_and_a_substitute_among_others_is_marked():
    numbers = [number({"method": "a"}, 50, published=51), number({"method": "b"}, 0.5, status="substitute")]
    (axes,) = drawn(*figure_of(numbers, x="method")).axes
    labels = axes.get_xticklabels(minor=True)
    assert [(label.get_position()[0], label.get_text()) for label in labels] == [(0, "50.0"), (1, "0.5†")]
    assert all(label.get_window_extent().y1 < axes.bbox.y0 for label in labels)


def test_the_legend_and_the_notes_explain_only_what_is_there():
    def explained(**facts):
        numbers = [
            number({"method": "pmi-1", "metric": metric}, 50, **facts)
            for metric in ("comet", "activation_pct")
        ]
        figure = figure_of(numbers, kind="lines", x="method", panels=[], right="activation_pct")
        return [text.get_text() for text in drawn(*figure).legends[0].texts][2:], captions.notes(*figure)

    assert explained(ci_low=None, ci_high=None) == ([], [])
    assert explained(delta=-1, published=49) == (
        ["below direct", "published value"],
        ["Whiskers are 95% bootstrap intervals."],
    )


def test_a_curve_lists_its_runs_without_a_value_that_it_does_not_plot():
    run = number({"method": "direct", "metric": "activation_pct"}, 14.5)
    assert captions.listing(*figure_of([run], kind="activation-curves")).entries == [(run.id, "")]
    assert captions.listing(*figure_of([run], x="method")).entries == [(run.id, "14.5")]


def test_every_subject_can_be_found_among_points_that_coincide():
    (panel,) = panels_like("gains", 1)
    key, *labels = drawn(*figure_of(plots=[panel], kind="gains")).axes[0].texts
    named = dict(line.strip().split("  ") for line in key.get_text().splitlines())
    found = {named[one.strip()]: label.xy for label in labels for one in label.get_text().split(",")}
    (trace,) = panel.traces
    assert found == dict(zip(trace.texts, zip(trace.x, trace.y, strict=True), strict=True))


@pytest.mark.parametrize("colours", [{}, {"colours": ["blue", "red"]}])
def test_series_differ_when_the_colours_run_out(colours):
    traces = [Trace(label=name, style="points", x=[0], y=[0]) for name in "abcdefgh"]
    figure = figure_of(plots=[Panel(title="", traces=traces)], kind="state-map", **colours)
    looks = {
        (points.get_facecolor().tobytes(), points.get_paths()[0].vertices.tobytes())
        for points in drawn(*figure).axes[0].collections
    }
    assert len(looks) == len(traces)


@pytest.mark.parametrize("width", ["colum", 1, "5in", [5]])
def test_a_wrong_width_is_named(width):
    with pytest.raises(ValueError, match="expected column, page or a number of inches"):
        figure_of(x="model", width=width)
