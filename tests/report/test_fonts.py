import re
import shutil
import subprocess

import matplotlib as mpl
import pytest
from fontTools.ttLib import TTFont
from matplotlib.figure import Figure
from matplotlib.font_manager import findSystemFonts
from matplotlib.image import imread

from polyprompt.audit.markup import of_latex
from polyprompt.numbers.number import DIMENSIONS, Drawing, Number
from polyprompt.report import fonts
from polyprompt.report.grid import Grid, TextTable
from polyprompt.report.latex import write_table as write_latex
from polyprompt.study.artifacts import Table

CHINESE = "下列关于冰变成水的说法中，哪一项是正确的？（提示：温度不变）"
SIGNS = "①⑫αΩάіїⅢ∑≤⩽∵℃₂"
LATIN = "".join(map(chr, range(0x21, 0x250))) + "–—‘’‚“”„‹›†‡•…‰€™←↑→↓−"

needs_tex = pytest.mark.skipif(
    not all(map(shutil.which, ("xelatex", "pdflatex", "pdftotext"))), reason="no TeX or no poppler"
)


def text_of(pdf):
    done = subprocess.run(["pdftotext", "-raw", pdf, "-"], capture_output=True, text=True, check=True)
    assert done.stderr == ""
    return "".join(done.stdout.split())


def write_table(folder, name, text):
    fonts.latex_font(text, folder / f"{name}{fonts.SUFFIX}")
    cell = fonts.latex_text(text, f"{name}{fonts.SUFFIX}")
    caption = fonts.latex_text(text[:4], f"{name}{fonts.SUFFIX}")
    (folder / f"{name}.tex").write_text(
        "".join(f"{line}\n" for line in fonts.needs(text))
        + rf"\begin{{table}}\caption{{{caption}}}\begin{{adjustbox}}{{max width=\linewidth}}"
        rf"\begin{{tabular}}{{p{{5cm}}}}\toprule\raggedright {cell}\end{{tabular}}"
        rf"\end{{adjustbox}}\end{{table}}",
        encoding="utf-8",
    )


def compiled(engine, folder, body, *more):
    packages = ",".join(["booktabs,adjustbox", *more]) + ("" if engine == "pdflatex" else ",fontspec")
    (folder / "paper.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{{packages}}}\begin{{document}}{body}\end{{document}}"
    )
    command = [engine, "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout
    assert not re.findall(
        "Missing character.*|Overfull.*", (folder / "paper.log").read_text(errors="replace")
    )
    return text_of(folder / "paper.pdf")


@pytest.mark.slow
@needs_tex
@pytest.mark.parametrize("place", ["beside", "relative", "absolute"])
def test_chinese_tables_compile_wherever_the_document_is(tmp_path, place):
    tables = tmp_path / "my results" / "tables"
    write_table(tables, "table-2", CHINESE * 3)
    write_table(tables, "case_v1.5", f"{SIGNS} x_1 & 50% 🦀")
    prefix = {"beside": "", "relative": "my results/tables/", "absolute": f"{tables}/"}[place]
    body = rf"\listoftables\input{{{prefix}table-2.tex}}\input{{{prefix}case_v1.5.tex}}"
    # The second pass reads the captions back, for the list of tables.
    for _ in range(2):
        text = compiled("xelatex", tables if place == "beside" else tmp_path, body)
    assert CHINESE * 3 in text
    assert f"{SIGNS}x_1&50%[U+1F980]" in text


@pytest.mark.slow
@needs_tex
@pytest.mark.parametrize("engine", ["pdflatex", "xelatex"])
def test_whatever_needs_no_font_compiles_without_one(tmp_path, engine):
    text = " ".join(character for character in LATIN if not fonts.needs(character))
    assert set("äßçñłčșþðąę«„−→") <= set(text)
    write_table(tmp_path, "table", f"Latin {text}")
    (tmp_path / f"table{fonts.SUFFIX}").unlink()
    assert "Latin" in compiled(engine, tmp_path, r"\input{table}")


@pytest.mark.slow
@needs_tex
@pytest.mark.parametrize("engine", ["pdflatex", "xelatex"])
def test_signs_that_tex_would_curl_or_join_are_set_as_written(tmp_path, engine):
    text = """f'(x) f''(x) "a" 'b' `c` ``d'' !` ?` --e ---f ,,g <<h>>"""
    table = TextTable("T", "T", ["Output"], [[text]], ["Holm's correction."])
    write_latex(table, "t", *(tmp_path / name for name in ("bare.tex", "float.tex", "t.otf")))
    printed = compiled(engine, tmp_path, r"\input{float.tex}", "lmodern")
    assert text.replace(" ", "") in printed
    assert "Holm’scorrection" in printed
    assert of_latex((tmp_path / "float.tex").read_text(), "").rows[1][0].text == text


@pytest.mark.parametrize("character", ["🦀", "\x00", "\N{ZERO WIDTH SPACE}", "\ue000"])
def test_a_character_that_cannot_be_set_shows_its_code(character):
    assert fonts.latex_text(character, "f.otf") == f"{{[}}U+{ord(character):04X}]"
    assert not fonts.needs(character)


def test_spaces_between_scripts_survive_and_punctuation_stays_with_its_word():
    text = fonts.latex_text(" a  水（冰），b ", "f.otf")
    assert re.sub(r"\\fontspec.*?\]|[{}]", "", re.sub(r"\\hspace{.*?}", "|", text)) == "a 水|（冰），|b"


def test_the_font_holds_only_what_the_text_needs_and_never_varies(tmp_path):
    for name, text in {"one": "a水α水", "other": "α 水", "latin": "Grüße"}.items():
        fonts.latex_font(text, tmp_path / name)
    font = TTFont(tmp_path / "one")
    assert set(map(chr, font.getBestCmap())) == set(" 水α")
    assert "SIL Open Font License" in font["name"].getDebugName(13)
    assert (tmp_path / "one").read_bytes() == (tmp_path / "other").read_bytes()
    assert (tmp_path / "latin").stat().st_size < 1500


@needs_tex
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("text", "is_outlined"), [(CHINESE + SIGNS, True), ("Grüße,Київ", False)])
def test_a_figure_has_every_glyph_in_png_and_pdf(tmp_path, caplog, text, is_outlined):
    with mpl.rc_context({"font.family": fonts.families(), "pdf.fonttype": 42}):
        canvas = Figure(figsize=(10, 2))
        canvas.text(0, 0.3, text)
        canvas.text(0, 0.6, text, weight="bold")
        fonts.outline_chinese(canvas)
        for name in ("figure.png", "figure.pdf"):
            canvas.savefig(tmp_path / name, dpi=100)
    subprocess.run(
        ["pdftoppm", "-r", "100", "-singlefile", "-png", "figure.pdf", "pdf"], cwd=tmp_path, check=True
    )
    ink = [(1 - imread(tmp_path / name)[:, :, 0]).sum() for name in ("figure.png", "pdf.png")]
    assert ink[1] == pytest.approx(ink[0], rel=0.3)
    assert text_of(tmp_path / "figure.pdf") == ("" if is_outlined else text * 2)
    assert not caplog.records


OTHER_SCRIPTS = {"Thai": "น้ำแข็งกลายเป็นน้ำได้อย่างไร", "Bengali": "বরফ গলে কী হয়।", "Hebrew": "יש 12 ספרים"}


@pytest.mark.slow
@needs_tex
def test_other_scripts_take_the_machines_fonts_and_name_one_that_is_missing(tmp_path, monkeypatch):
    if "Noto Sans Bengali" not in subprocess.check_output(["fc-list", ":", "family"], text=True):
        pytest.skip("no Noto fonts")
    monkeypatch.setitem(fonts._INSTALLED, "Hang", "Noto Absent")
    write_table(
        tmp_path, "t", " and ".join(["Text", OTHER_SCRIPTS["Thai"] * 3, *OTHER_SCRIPTS.values(), "한국"])
    )
    assert "[needsNotoAbsent]" in compiled("xelatex", tmp_path, r"\input{t}")
    embedded = subprocess.check_output(["pdffonts", "paper.pdf"], cwd=tmp_path, text=True)
    assert all(f"NotoSans{name}" in embedded for name in OTHER_SCRIPTS)
    boxes = subprocess.check_output(["pdftotext", "-bbox", "paper.pdf", "-"], cwd=tmp_path, text=True)
    lefts = {frozenset(word): float(x) for x, word in re.findall(r'xMin="([\d.]+)".*>(.+)</word>', boxes)}
    first, second, third = (lefts[frozenset(word)] for word in OTHER_SCRIPTS["Hebrew"].split())
    assert first > second > third


@pytest.mark.filterwarnings("error")
def test_a_figure_takes_the_machines_fonts_for_other_scripts(tmp_path):
    if not any("NotoSansBengali" in path for path in findSystemFonts()):
        pytest.skip("no Noto fonts")
    with mpl.rc_context({"font.family": fonts.families(), "pdf.fonttype": 42}):
        canvas = Figure()
        canvas.text(0, 0.5, " ".join(OTHER_SCRIPTS.values()))
        canvas.savefig(tmp_path / "figure.pdf")
    content = (tmp_path / "figure.pdf").read_bytes()
    assert [name in content for name in (b"NotoSansThai", b"NotoSansBengali", b"Type3")] == [
        True,
        True,
        False,
    ]


@pytest.mark.slow
@needs_tex
@pytest.mark.parametrize(("columns", "rows"), [(3, 90), (12, 30)])
def test_a_tall_or_wide_table_keeps_its_type_readable(tmp_path, columns, rows):
    cells = [[f"r{row} says something" for _ in range(columns)] for row in range(rows)]
    table = TextTable("T", "T", [f"Title{n}" for n in range(columns)], cells, ["A note. " * 100])
    write_latex(table, "t", *(tmp_path / name for name in ("bare.tex", "float.tex", "t.otf")))
    page = r"\newgeometry{textwidth=16cm,textheight=24.7cm}"
    text = compiled("pdflatex", tmp_path, rf"{page}\input{{float.tex}}", "geometry")
    assert "Table1:T(continued)" in text
    words = subprocess.check_output(["pdftotext", "-bbox", "paper.pdf", "-"], cwd=tmp_path, text=True)
    boxes = re.findall(r'xMin="(.+)" yMin="(.+)" xMax="(.+)" yMax="(.+)">something<', words)
    assert len(boxes) == columns * rows
    # At 10 pt the word is 44.5 pt long.
    assert min(max(float(c) - float(a), float(d) - float(b)) for a, b, c, d in boxes) > 0.7 * 44.5
    read = of_latex((tmp_path / "float.tex").read_text(), "").rows
    assert [[cell.text for cell in row] for row in read] == [table.header, *cells]


@pytest.mark.slow
@needs_tex
@pytest.mark.parametrize("columns", [6, 8, 10, 12])
def test_the_small_print_of_a_table_that_shrinks_keeps_6_points(tmp_path, columns):
    places = [dict.fromkeys(DIMENSIONS, "") | {"method": "direct", "subset": f"s{n}"} for n in range(columns)]
    facts = {"status": "substitute", "notes": [], "published": None, "value": 50, "ci_low": 41, "ci_high": 59}
    numbers = [Number(id=place["subset"], artifact="", place=place, **facts) for place in places]
    labels = {name: [(place[name],) * 2 for place in places] for name in DIMENSIONS}
    table = Table(title="T", select={"experiments": "e"}, rows="method", columns="subset", intervals=True)
    grid = Grid(Drawing("t", "table-t", table, labels), table, numbers)
    write_latex(grid, "t", *(tmp_path / name for name in ("bare.tex", "float.tex", "t.otf")))
    page = r"\newgeometry{textwidth=16cm,textheight=24.7cm}"
    assert (
        compiled("pdflatex", tmp_path, rf"{page}\input{{float.tex}}", "geometry").count("[41.0,59.0]")
        == columns
    )
    command = ["pdftohtml", "-xml", "-stdout", "-zoom", "3", "paper.pdf"]
    sizes = re.findall(
        r'<fontspec [^>]*size="(\d+)"', subprocess.check_output(command, cwd=tmp_path, text=True)
    )
    assert min(map(int, sizes)) >= 3 * 6


def test_the_audit_reads_every_script_back():
    text = " ".join(
        [*OTHER_SCRIPTS.values(), "كم؟ 3، نعم", "한국", CHINESE, r"$\lim_{x\to0}\frac{\sin(xt)}{t}$"]
    )
    line = rf"{fonts.latex_text(text, 'f.otf', is_cell=True)} & b \\"
    assert of_latex(line, text).rows[0][0].text == text


@pytest.mark.slow
@needs_tex
def test_a_long_formula_stays_in_its_column(tmp_path):
    formula = r"$\lim_{x\rightarrow0}\frac{\int_{x^2}^x{\frac{\sin\left(xt\right)}{t}}\mathrm{d}t}{x^2}=$" * 3
    table = TextTable("T", "T", list("abcde"), [[CHINESE * 9, formula, "x" * 200, "word " * 90, "B"]], [])
    write_latex(table, "t", *(tmp_path / name for name in ("bare.tex", "float.tex", "t.otf")))
    assert CHINESE in compiled("xelatex", tmp_path, r"\input{float.tex}")
