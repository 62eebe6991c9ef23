"""LaTeX for a paper: a table, bare and as a float, and a figure's float with its caption."""

import math
import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import accumulate, pairwise
from pathlib import Path
from unicodedata import east_asian_width

from polyprompt.core.files import write_text
from polyprompt.report import fonts
from polyprompt.report.grid import SIGNS, CellText, Grid, TextTable
from polyprompt.report.notes import NOT_RUN, SUBSTITUTE_NOTE

_COLOURS = {"loss": "1,0.85,0.85", "gain": "1,0.96,0.75", "best": "0.8,0.93,0.8"}
# Shrunk to a page of 16 cm, type of 10 pt still has 7.
_TEXT_WIDTH_CM = 22.8
# A table that is wider than this is turned on its side, and a taller one goes on in a further float.
_UPRIGHT_CM, _TALLEST_CM, _TALLEST_TURNED_CM = 24.5, 28, 23
_COLUMN_CM = 9
# A table that is wider than this shrinks so far that its small print and marks must start larger.
_TIGHT_CM, _TIGHT_TURNED_CM = 17, 25
_TIGHT = r"\tabcolsep=3pt\let\scriptsize\small\def\textsuperscript#1{\raisebox{.6ex}{\small#1}}%"
_LINE_CM = 0.48
_NOTE_CM = 0.003  # of height, for each letter of the notes
_LETTER_CM = 0.19
_GAP_CM = 0.28
_STEP_CM = 0.1
_LONGEST_WORD_CM = 3.2
_MARK_EM = 0.42


class _Writer:
    """Escapes text, and writes it with the font that holds the glyphs that LaTeX lacks."""

    def __init__(self, font: Path) -> None:
        self._font, self._seen = font, list[str]()

    def __call__(self, text: str, is_cell: bool = False) -> str:
        self._seen.append(text)
        return fonts.latex_text(text, self._font.name, is_cell)

    def write(self, files: Mapping[Path, Sequence[str]]) -> None:
        text = " ".join(self._seen)
        fonts.latex_font(text, self._font)
        for path, lines in files.items():
            write_text(
                path, "\n".join(["% Needs the study's preamble.tex.", *fonts.needs(text), *lines]) + "\n"
            )


def write_figure(
    title: str, notes: Sequence[str], label: str, is_wide: bool, pdf: str, floating: Path, font: Path
) -> None:
    escape, kind = _Writer(font), "figure*" if is_wide else "figure"
    caption = " ".join([title if title.endswith((".", "?", "!")) else f"{title}.", _joined(notes)])
    image = rf"\includegraphics{{{fonts.HERE}{pdf}}}"
    lines = [
        rf"\begin{{{kind}}}",
        r"\centering",
        rf"\adjustbox{{max width=\linewidth, max totalheight=0.85\textheight}}{{{image}}}",
        rf"\caption[{{{escape(title)}}}]{{{escape(caption)}}}\label{{{label}}}",
        rf"\end{{{kind}}}",
    ]
    escape.write({floating: lines})


def write_table(table: Grid | TextTable, label: str, bare: Path, floating: Path, font: Path) -> None:
    """The tabular alone, and in floats with its caption and notes."""
    escape = _Writer(font)
    if isinstance(table, Grid):
        widths = _grid_widths(table)
        heights = [_LINE_CM * (1 + max(len(t.brief) for t in row.texts) * 0.7) for row in table.rows]
        rows = partial(_grid, table, escape)
    else:
        widths = _text_widths(table)
        heights = [_text_height(row, widths) for row in table.rows]
        rows = partial(_text, table, widths, escape)
    width = sum(widths) + _GAP_CM * len(widths)
    kind, is_turned = "table*" if width > _COLUMN_CM else "table", width > _UPRIGHT_CM
    is_tight = isinstance(table, Grid) and width > (_TIGHT_TURNED_CM if is_turned else _TIGHT_CM)
    # The bare tabular has no notes, and must still say what it is. So must each part of a float.
    warning = [rf"\multicolumn{{{len(widths)}}}{{l}}{{\scriptsize {escape(SUBSTITUTE_NOTE)}.}} \\"]
    warning *= any(note.startswith(SUBSTITUTE_NOTE) for note in table.notes)
    notes, title = _joined(table.notes), escape(table.title)
    parts = _parts(heights, _TALLEST_TURNED_CM if is_turned else _TALLEST_CM, _NOTE_CM * len(notes))
    floats = []
    for part in parts:
        caption = rf"\caption{{{title}}}\label{{{label}}}\smallskip"
        if part is not parts[0]:
            caption = rf"\addtocounter{{table}}{{-1}}\caption[]{{{title} (continued)}}\smallskip"
        is_last = part is parts[-1]
        floats += [
            rf"\begin{{{kind}}}",
            r"\centering",
            r"\tabcolsep=4pt",
            # Long notes must fit the page too.
            r"\begin{adjustbox}{angle=90, max width=\linewidth}\begin{minipage}{0.96\textheight}\centering"
            if is_turned
            else r"\begin{adjustbox}{max totalheight=0.96\textheight}\begin{minipage}{\linewidth}\centering",
            caption,
            r"\begin{adjustbox}{max width=\linewidth, max totalheight=0.85\textheight}",
            *[_TIGHT] * is_tight,
            *rows(part),
            r"\bottomrule",
            *(() if is_last else warning),
            r"\end{tabular}",
            r"\end{adjustbox}",
            *[rf"\par\smallskip\parbox{{\linewidth}}{{\scriptsize {escape(notes)}}}"] * is_last,
            r"\end{minipage}\end{adjustbox}",
            rf"\end{{{kind}}}",
        ]
    whole = [*rows(range(len(heights))), r"\bottomrule", *warning, r"\end{tabular}"]
    escape.write({bare: whole, floating: floats})


def _parts(heights: Sequence[float], room: float, below: float) -> list[range]:
    """The rows of each float. They are about equally tall, and the last has room for what stands `below`."""
    total = sum(heights) + min(below, room / 2)
    share = total / math.ceil(total / room) if total else room
    pages = [
        int((end - height / 2) / share) for end, height in zip(accumulate(heights), heights, strict=True)
    ]
    starts = [at for at in range(1, len(pages)) if pages[at] != pages[at - 1]]
    return [range(*ends) for ends in pairwise([0, *starts, len(heights)])]


def _joined(notes: Sequence[str]) -> str:
    return re.sub("`([^`]*)`", r"‘\1’", " ".join(notes))


def _cm(text: str) -> float:
    """About how wide its longest line is."""
    return _LETTER_CM * max(sum(map(_letters, line)) for line in text.split("\n"))


def _letters(character: str) -> float:
    return 2 if east_asian_width(character) in "WF" else 1.45 if character.isupper() else 0.95


def _grid_widths(grid: Grid) -> list[float]:
    header = [*grid.row_titles, *("\n".join(_title_lines(labels[-1])) for labels in grid.columns)]
    rows = ([*row.labels, *("\n".join([t.main, *t.brief]) for t in row.texts)] for row in grid.rows)
    return [max(map(_cm, cells)) for cells in zip(header, *rows, strict=True)]


def _cell(text: CellText, marks: int, escape: _Writer) -> str:
    """Each cell of a column keeps room for so many marks, so that the digits line up."""
    main = escape(_with_minus(text.value))
    if text.bold:
        main = rf"\textbf{{{main}}}"
    if text.colour:
        main = rf"{{\fboxsep=1pt\kern-1pt\colorbox[rgb]{{{_COLOURS[text.colour]}}}{{{main}}}\kern-1pt}}"
    if marks and text.value not in ("", NOT_RUN):
        # Raised, an arrow would look like a dagger.
        raised, arrows = escape(text.marks), escape(SIGNS[text.colour]) if text.colour else ""
        own = rf"\textsuperscript{{{raised}}}" * bool(raised) + rf"{{\scriptsize {arrows}}}" * bool(arrows)
        main += rf"\makebox[{marks * _MARK_EM:.2f}em][l]{{{own}}}"
    small = "".join(rf"\\[-1ex]{{\scriptsize {escape(_with_minus(part))}}}" for part in text.brief)
    return rf"\begin{{tabular}}[t]{{@{{}}r@{{}}}}{main}{small}\end{{tabular}}" if small else main


def _title(label: str, escape: _Writer) -> str:
    """Of a column of numbers, in several lines if it is long."""
    lines = _title_lines(label)
    if len(lines) < 2:
        return escape(label)
    return rf"\parbox[b]{{{0.3 + max(map(_cm, lines)):.1f}cm}}{{\raggedleft\strut {escape(label)}}}"


def _title_lines(label: str) -> list[str]:
    return textwrap.wrap(label, 12, break_long_words=False, break_on_hyphens=False)


def _with_minus(text: str) -> str:
    return text if text[:1].isalpha() else text.replace("-", "−")


def _grid(grid: Grid, escape: _Writer, part: range) -> Iterator[str]:
    stub, levels = len(grid.row_titles), grid.header_levels
    marks = [
        max(len(t.main) - len(t.value) for t in texts)
        for texts in zip(*(row.texts for row in grid.rows), strict=True)
    ]
    yield rf"\begin{{tabular}}{{{'l' * stub}{'r' * len(grid.columns)}}}\toprule"
    for level in levels[:-1]:
        spans = (rf"\multicolumn{{{width}}}{{c}}{{{escape(label)}}}" for label, width in level)
        yield " & ".join([*[""] * stub, *spans]) + r" \\"
        ends = accumulate((width for _, width in level), initial=stub)
        yield " ".join(rf"\cmidrule(lr){{{start + 1}-{end}}}" for start, end in pairwise(ends))
    titles = (_title(label, escape) for label, _ in levels[-1])
    yield " & ".join([*map(escape, grid.row_titles), *titles]) + r" \\"
    has_groups = stub > 1 and any(row.new_from for row in grid.rows)
    for index, row in enumerate(grid.rows[part.start : part.stop]):
        if index == 0 or (row.new_from == 0 and has_groups):
            yield r"\midrule"
        cells = (_cell(text, count, escape) for text, count in zip(row.texts, marks, strict=True))
        yield " & ".join([*map(escape, row.shown_labels if index else row.labels), *cells]) + r" \\"


def _text_widths(table: TextTable) -> list[float]:
    """What each column's longest line needs. Where a page takes less, those with the longest texts get most."""
    least, most, amounts = [], [], []
    for title, *cells in zip(table.header, *table.rows, strict=True):
        words = " ".join([title, *cells]).split()
        least.append(0.3 + min(max(map(_cm, words), default=0), _LONGEST_WORD_CM))
        most.append(max(least[-1], 0.3 + max(map(_cm, cells), default=0)))
        amounts.append(max((_cm(" ".join(cell.split())) for cell in cells), default=0) ** 0.7)
    widths, room = least, _TEXT_WIDTH_CM - _GAP_CM * len(least) - sum(least)
    # With many columns, a line for each word would shrink the table more than some further width does.
    for _ in range(int(max(room, 2 * _LONGEST_WORD_CM) / _STEP_CM)):
        if open_columns := [index for index, width in enumerate(widths) if width < most[index]]:
            widths[max(open_columns, key=lambda index: amounts[index] / widths[index])] += _STEP_CM
    return widths


def _text_height(row: Sequence[str], widths: Sequence[float]) -> float:
    def lines(cell: str, width: float) -> int:
        letters = max(1, int(width / _LETTER_CM))
        return sum(
            max(len(textwrap.wrap(one, letters)), 1 + int(_cm(one) / width)) for one in cell.split("\n")
        )

    return 0.2 + _LINE_CM * max(map(lines, row, widths))


def _text(table: TextTable, widths: Sequence[float], escape: _Writer, part: range) -> Iterator[str]:
    yield rf"\begin{{tabular}}{{{'l' * len(widths)}}}\toprule"
    for index, row in enumerate([table.header, *table.rows[part.start : part.stop]]):
        cells = (
            r"\par ".join(rf"\strut {escape(line, is_cell=True)}" for line in cell.splitlines())
            for cell in row
        )
        boxes = (
            rf"\parbox[t]{{{width:.1f}cm}}{{\raggedright {cell}\strut}}"
            for width, cell in zip(widths, cells, strict=True)
        )
        yield " & ".join(boxes) + (r" \\ \midrule" if index == 0 else r" \\ \addlinespace")
