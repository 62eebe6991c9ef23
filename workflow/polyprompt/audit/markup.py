"""Reads the tables and paragraphs out of Markdown, LaTeX, CSV and HTML."""

import csv
import io
import re
from collections import defaultdict
from dataclasses import dataclass, field
from html.parser import HTMLParser
from itertools import groupby

from polyprompt.audit.facts import require
from polyprompt.core.escape import csv_cell
from polyprompt.report import fonts


@dataclass
class Cell:
    text: str = ""
    styles: set[str] = field(default_factory=set)  # `bold`, or any class in HTML
    number: str = ""  # the id that it opens, in HTML
    views: dict[str, str] = field(default_factory=lambda: defaultdict(str))  # what HTML shows on request


Rows = list[list[Cell]]


@dataclass
class Part:
    """A file, or a section of the page. A cell that spans columns stands in each."""

    tables: list[Rows] = field(default_factory=list)
    leads: list[str] = field(default_factory=list)  # in HTML, the paragraph before each table
    paragraphs: list[str] = field(default_factory=list)
    buttons: list[Cell] = field(default_factory=list)  # outside tables

    @property
    def rows(self) -> Rows:
        return [row for table in self.tables for row in table]


def of_rows(rows: list[list[str]], paragraphs: list[str]) -> Part:
    return Part([[list(map(Cell, row)) for row in rows]], paragraphs=paragraphs)


def of_csv(text: str) -> Part:
    csv.field_size_limit(max(len(text), csv.field_size_limit()))
    return of_rows([list(map(csv_cell, row)) for row in csv.reader(io.StringIO(text, newline=""))], [])


def of_markdown(text: str) -> Part:
    def cell(source: str) -> Cell:
        plain = re.sub(r"\\(.)|(<br>)|\*\*", lambda match: match[1] or ("\n" if match[2] else ""), source)
        return Cell(plain.strip(), {"bold"} if source.lstrip().startswith("**") else set())

    part = Part()
    for is_table, lines in groupby(text.split("\n"), lambda line: line.startswith("|")):
        if is_table:
            header, rule, *rows = lines
            require(re.fullmatch(r"[-|: ]+", rule), "the line under a table's header")
            sources = (
                re.findall(r"((?:\\.|[^\\|])*)\|", row[1:].rstrip("|") + "|") for row in (header, *rows)
            )
            part.tables.append([list(map(cell, row)) for row in sources])
        else:
            part.paragraphs += [cell(line).text for line in lines if line.strip()]
    return part


_LATEX_GAPS = r"\\\\\[-1ex\]|\\par\b ?"
_LATEX_LAYOUT = (
    r"\\IfFontExistsTF\{[^}]*\}|\{\{\[\}needs Noto [\w ]*\]\}|\\XeTeXlinebreaklocale \S+ "
    r"|\\leavevmode\\beginR |\\endR\b|\\makebox\[[\d.]+em\]\[l\]|\\kern-1pt|\\fboxsep=1pt|\\colorbox\[rgb\]\{[^}]*\}"
    r"|\\fontspec\{[^}]*\}\[[^\]]*\]|\\hspace\{0pt[^}]*\}|\\begin\{tabular\}\[t\]\{@\{\}r@\{\}\}|\\end\{tabular\}"
    r"|\\parbox(?:\[[tb]\])?\{[^}]*\}|\\multicolumn\{\d+\}\{\w\}"
    r"|\\(?:textbf|textsuperscript|tiny|scriptsize|strut|raggedright|raggedleft|smallskip)\b ?"
)


def of_latex(text: str, alphabet: str) -> Part:
    """`alphabet` holds the characters that may have been escaped. A command that we never write stays as text."""
    written = {
        re.sub(r"\\hspace\{0pt[^}]*\}", "", fonts.latex_text(character, "", is_cell=True)): character
        for character in sorted({*alphabet, *"#$%&_{}\\~^<>|`'\"[*→†↑↓−"})
    } | {fonts.code_point(character): character for character in set(alphabet) if not character.isascii()}
    escapes = [code for code, character in written.items() if code.strip() not in ("", character)]
    known = "|".join(map(re.escape, sorted(escapes, key=len, reverse=True)))
    tokens = re.compile(f"({known})|({_LATEX_GAPS})|{_LATEX_LAYOUT}|[{{}}]")

    def cell(source: str) -> Cell:
        plain = tokens.sub(lambda match: written[match[1]] if match[1] else "\n" if match[2] else "", source)
        return Cell(plain.strip(), {"bold"} if r"\textbf" in source else set())

    # A table that goes on in a further float repeats its header there.
    part, header = Part([[]]), "".join(text.partition(r"\toprule")[2].partition(r"\midrule")[:2])
    before, _, rest = text.partition(header) if header else (text, "", "")
    for line in (before + header + rest.replace(rf"\toprule{header}", "")).split("\n"):
        line = re.match(r"(?:\\.|[^\\%])*", line)[0]  # type: ignore[index]
        if (end := line.rfind(r" \\")) < 0 or r"{l}{\scriptsize" in line:
            part.paragraphs.append(cell(line).text)
            continue
        part.tables[0].append([])
        for source in re.split(r"(?<!\\)&", line[:end]):
            span = re.match(r" *\\multicolumn\{(\d{1,3})\}", source)
            part.tables[0][-1] += [cell(source)] * (int(span[1]) if span else 1)
    return part


class _Page(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.parts: dict[str, Part] = defaultdict(Part)
        self._part = self.parts[""]
        self._tables: list[Rows] = []
        self._cells: list[Cell] = []  # the open cells, paragraphs and buttons
        self._spans: list[str] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        given = {name: value or "" for name, value in reversed(attrs)}
        classes = given.get("class", "").split()
        if tag == "section":
            self._part = self.parts[given.get("id", "")]
        elif tag == "table":
            self._tables.append([])
            self._part.tables.append(self._tables[-1])
            self._part.leads.append("".join(self._part.paragraphs[-1:]))
        elif tag == "tr":
            self._tables[-1].append([])
        elif tag in ("td", "th"):
            self._cells.append(Cell())
            self._tables[-1][-1] += self._cells[-1:] * min(int(given.get("colspan", 1)), 1000)
        elif tag in ("p", "button") and not self._tables:
            self._cells.append(Cell())
        elif tag == "span":
            self._spans.append(next((name for name in classes if name in ("published", "difference")), ""))
        if self._cells:
            self._cells[-1].styles.update(classes)
            self._cells[-1].number = given.get("data-id", self._cells[-1].number)
            self.handle_data(" ")

    def handle_endtag(self, tag: str) -> None:
        if tag == "section":
            self._part = self.parts[""]
        elif tag == "table":
            self._tables.pop()
        elif tag in ("td", "th"):
            self._cells.pop()
        elif tag == "p" and not self._tables:
            self._part.paragraphs.append(self._cells.pop().text)
        elif tag == "button" and not self._tables:
            self._part.buttons.append(self._cells.pop())
        elif tag == "span":
            self._spans.pop()

    def handle_data(self, data: str) -> None:
        if self._cells and (view := "".join(self._spans)):
            self._cells[-1].views[view] += data
        elif self._cells:
            self._cells[-1].text += data


def of_html(text: str) -> dict[str, Part]:
    """By the id of each section. What lies outside them is under the empty name."""
    page = _Page()
    page.feed(text)
    return page.parts
