"""A table's numbers in rows and columns, as text that any format can show."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter

from polyprompt.numbers.number import Drawing, Number, Numbers, Position, position
from polyprompt.report.notes import NOT_RUN, SUBSTITUTE_MARK, baselines_of, caveats
from polyprompt.scoring.resampling import SIGNIFICANCE
from polyprompt.study.artifacts import Dimension, Table

# Colours also get a sign, for Markdown and for readers who cannot tell them apart.
SIGNS = {"loss": "↓", "gain": "↑", "best": "↑↑"}
_COLOUR_NOTES = {
    "loss": "↓ red: below direct.",
    "gain": "↑ yellow: above direct.",
    "best": "↑↑ green: the best.",
}
BEST_RUN = "Best run"
_INTERVALS = "Brackets hold 95% bootstrap intervals."
_HELD_OUT = "'Held out' chooses the best run on one half of the items, and scores it on the other."


@dataclass(frozen=True)
class CellText:
    value: str = ""
    marks: str = ""
    small: tuple[str, ...] = ()  # the interval, then remarks
    brief: tuple[str, ...] = ()  # those of `small` that the clean form keeps
    bold: bool = False
    colour: str | None = None  # a mark

    @property
    def main(self) -> str:
        return self.value + self.marks + (SIGNS[self.colour] if self.colour else "")


@dataclass(frozen=True)
class Row:
    labels: list[str]
    new_from: int  # the first label that differs from the row above
    numbers: list[Number | None]
    texts: list[CellText]

    @property
    def shown_labels(self) -> list[str]:
        return [label if index >= self.new_from else "" for index, label in enumerate(self.labels)]


@dataclass(frozen=True)
class TextTable:
    title: str
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    notes: list[str]


def _is_significant(number: Number) -> bool:
    return number.p_value is not None and number.p_value < SIGNIFICANCE


def _text_of(number: Number, value: float | None, sign: str = "") -> str:
    return "" if value is None else number.text(value, sign)


_DETAILS: dict[str, Callable[[Number], str]] = {
    "95% interval": lambda n: n.interval(n.ci_low, n.ci_high),
    "SD of replicates": lambda n: _text_of(n, n.spread),
    "Change from baseline": lambda n: (
        f"{_text_of(n, n.delta, '+')} {n.interval(n.delta_low, n.delta_high, '+')}".strip()
    ),
    "p": lambda n: "" if n.p_value is None else f"{n.p_value:.3f}",
    BEST_RUN: lambda n: ", ".join(n.chosen.values()),
    "Held out": lambda n: _text_of(n, n.held_out),
    "Paper": lambda n: "" if n.published is None else f"{n.published:.1f}",
}


class Grid:
    def __init__(self, drawing: Drawing, table: Table, numbers: Sequence[Number]) -> None:
        self._drawing, self._table, self._numbers = drawing, table, numbers
        self.title, self.caption = table.title, drawing.caption
        self.row_titles = [dimension.capitalize() for dimension in table.rows]
        columns, rows = self._lines(table.columns), self._lines(table.rows)
        self.columns = list(columns.values())
        self.column_titles = [" ".join(filter(None, labels)) for labels in self.columns]
        at = {(table.line_of(n.place, table.rows), table.line_of(n.place, table.columns)): n for n in numbers}
        self.rows: list[Row] = []
        above: Sequence[str] = ()
        for row, labels in rows.items():
            new_from = next((i for i, (a, b) in enumerate(zip(row, above, strict=False)) if a != b), 0)
            cells = [at.get((row, column)) for column in columns]
            self.rows.append(Row(labels, new_from, cells, list(map(self._text, cells))))
            above = row
        self.notes = list(filter(None, [self._legend(), table.note, *caveats(numbers)]))
        self.detail_notes = list(filter(None, [self._detail_legend()]))

    def _lines(self, dimensions: Sequence[Dimension]) -> dict[Position, list[str]]:
        """The rows or the columns, in order, with their labels."""
        drawing, table, lines = self._drawing, self._table, {}
        for values in drawing.positions(self._numbers, dimensions):
            own = zip(dimensions, values, drawing.label(dimensions, values), strict=True)
            labels = [table.labels.get(name, {}).get(value, label) for name, value, label in own]
            lines[table.line_of(dict(zip(dimensions, values, strict=True)), dimensions)] = labels
        return lines

    @property
    def header_levels(self) -> list[list[tuple[str, int]]]:
        """For each level of the header, its labels and how many columns each spans."""
        return [
            [(key[-1], len(list(span))) for key, span in groupby(self.columns, itemgetter(slice(depth + 1)))]
            for depth in range(len(self.columns[0]))
        ]

    @property
    def are_shared(self) -> list[bool]:
        """For each level of the row labels, whether it is the same in all rows."""
        return [len(set(labels)) == 1 for labels in zip(*(row.labels for row in self.rows), strict=True)]

    def details(self) -> TextTable:
        """One row for each number, with all that the clean form leaves out."""
        dimensions = self._table.dimensions
        numbers = [number for row in self.rows for number in row.numbers if number]
        facts = {title: show for title, show in _DETAILS.items() if any(map(show, numbers))}
        rows = [
            [
                *self._drawing.label(dimensions, position(number, dimensions)),
                self._text(number).main,
                *(show(number) for show in facts.values()),
            ]
            for number in numbers
        ]
        header = [*map(str.capitalize, dimensions), "Value", *facts]
        notes = [*self.notes, *([_HELD_OUT] if "Held out" in facts else [])]
        return TextTable(self.title, self.caption, header, rows, notes)

    @property
    def _coloured(self) -> bool:
        return bool(self._table.highlight and self._table.highlight.style == "colours")

    def _text(self, number: Number | None) -> CellText:
        if number is None:
            return CellText()
        if number.status == "quoted":
            return CellText(number.text(number.value or 0), "", ("(quoted)",), ("(quoted)",))
        published = [] if number.published is None else [f"(paper {number.published:.1f})"]
        if number.value is None:
            return CellText(NOT_RUN, "", tuple(published))
        colour = number.mark if self._coloured else None
        marks = "*" * _is_significant(number) + SUBSTITUTE_MARK * (number.status == "substitute")
        interval = list(filter(None, [number.interval(number.ci_low, number.ci_high)]))
        change = (
            [f"({number.text(number.delta, '+')})"] if self._table.change and number.delta is not None else []
        )
        choices = [f"({choice})" for choice in number.chosen.values()]
        held_out = [] if number.held_out is None else [f"(held out {number.text(number.held_out)})"]
        return CellText(
            number.text(number.value),
            marks,
            small=(*interval, *change, *choices, *held_out, *published),
            brief=(*(interval if self._table.intervals else ()), *change),
            bold=number.mark == "best" and not colour,
            colour=colour,
        )

    def _has(self, key: str) -> bool:
        return any(getattr(number, key) is not None for number in self._numbers)

    def _legend(self) -> str:
        texts, against = [text for row in self.rows for text in row.texts], baselines_of(self._numbers)
        parts = {
            _INTERVALS: self._table.intervals and self._has("ci_low"),
            f"* differs from {against} (paired test, p below {SIGNIFICANCE}).": any(
                "*" in t.marks for t in texts
            ),
            f"A signed number is the change from {against}.": self._table.change and self._has("delta"),
            "A best run is chosen on the test score.": self._has("held_out"),
            "Bold is the best of its group.": any(text.bold for text in texts),
            **{note: any(text.colour == mark for text in texts) for mark, note in _COLOUR_NOTES.items()},
        }
        return " ".join(text for text, applies in parts.items() if applies)

    def _detail_legend(self) -> str:
        parts = {
            _INTERVALS: not self._table.intervals and self._has("ci_low"),
            "A best run is named in parentheses.": any(number.chosen for number in self._numbers),
            _HELD_OUT: self._has("held_out"),
            "'paper' is the published value.": self._has("published"),
        }
        return " ".join(text for text, applies in parts.items() if applies)


def lay_out(drawing: Drawing, result: Numbers) -> Grid | TextTable:
    table = drawing.artifact
    assert isinstance(table, Table)
    if table.kind == "scores":
        return Grid(drawing, table, result.numbers)
    rows: Sequence[Sequence[str]] = result.rows or table.listing
    notes = list(filter(None, [*result.notes, table.note, *caveats(result.numbers)]))
    return TextTable(table.title, drawing.caption, rows[0], rows[1:], notes)
