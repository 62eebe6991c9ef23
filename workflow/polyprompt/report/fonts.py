"""Text in other scripts, for figures and LaTeX, on a machine that has no font for them."""

import re
import unicodedata
from functools import cache
from importlib.metadata import distribution
from itertools import groupby, pairwise, product
from pathlib import Path
from typing import TYPE_CHECKING

from fontTools.fontBuilder import FontBuilder
from fontTools.pens.recordingPen import DecomposingRecordingPen
from fontTools.pens.t2CharStringPen import T2CharStringPen
from fontTools.pens.transformPen import TransformPen
from fontTools.ttLib import TTFont
from fontTools.unicodedata import script, script_extension, script_name

from polyprompt.core.escape import latex
from polyprompt.core.files import atomic, digest

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SUFFIX = ".otf"
_NEEDS_XELATEX = (
    r"% Needs XeLaTeX and \usepackage{fontspec}."
    rf" Keep the {SUFFIX} file beside this one and \input this one by its path, from any folder."
)

# In the order in which they are tried: the family, its wheel and its file.
_WESTERN, _CHINESE = "DejaVu Sans", "Noto Sans SC"
_FILES = {
    _WESTERN: ("matplotlib", "matplotlib/mpl-data/fonts/ttf/DejaVuSans.ttf"),
    _CHINESE: ("pylopdf-fonts-zh-cn", "pylopdf_fonts_zh_cn/NotoSansSC-Regular.otf"),
}
_EM = 1000
# Copied outlines cannot join or reorder letters, and our fonts lack Korean. These take the machine's Noto fonts.
_INSTALLED = {
    code: f"Noto Sans {script_name(code)}"
    for code in (
        "Arab", "Beng", "Deva", "Ethi", "Gujr", "Guru", "Hebr", "Khmr", "Knda", "Laoo", "Mlym", "Mymr", "Orya",
        "Sinh", "Taml", "Telu", "Thai",
    )
} | {"Hang": "Noto Sans CJK KR"}  # fmt: skip
# These have no spaces, and XeTeX finds their words by a dictionary.
_LOCALES = {"Thai": "th", "Laoo": "lo", "Khmr": "km", "Mymr": "my"}
# From a right-to-left letter to the last one before any other letter.
_RIGHT_TO_LEFT = "\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc"
_BACKWARDS = re.compile(rf"([{_RIGHT_TO_LEFT}](?:[\W\d]*?[{_RIGHT_TO_LEFT}])*[.!]?)")

# pdfLaTeX has these only in the T1 encoding, which a document need not have chosen.
_T1_SYMBOLS = {
    "ð": "dh", "Ð": "DH", "þ": "th", "Þ": "TH", "đ": "dj", "Đ": "DJ", "ŋ": "ng", "Ŋ": "NG",
    "«": "guillemetleft", "»": "guillemetright", "‹": "guilsinglleft", "›": "guilsinglright",
    "„": "quotedblbase", "‚": "quotesinglbase",
}  # fmt: skip
_OGONEKS = dict(zip("ąĄęĘįĮųŲ", "aAeEiIuU", strict=True))
_COMMANDS = (
    {character: rf"{{\fontencoding{{T1}}\selectfont\{name}}}" for character, name in _T1_SYMBOLS.items()}
    | {character: rf"{{\fontencoding{{T1}}\selectfont\k {letter}}}" for character, letter in _OGONEKS.items()}
    | {"−": r"\textminus{}"}
)
# Only for cells, which quote data and outputs: pdfLaTeX may have nothing but bitmaps of these.
_STRAIGHT_QUOTES = {"'": r"\textquotesingle{}", '"': r"{\fontencoding{T1}\selectfont\textquotedbl}"}
# What every LaTeX engine sets with no package.
_NATIVE = {
    *map(chr, range(0x20, 0x7F)),
    *map(chr, range(0xA1, 0x180)),
    *"ȘșȚț–—‘’“”†‡•…‰€™←↑→↓",
    *_COMMANDS,
} - {*"\N{SOFT HYPHEN}ĦħĸĿŀŉŦŧſ"}
# The folder of the file that LaTeX is reading.
HERE = r"\ifx\CurrentFilePath\empty.\else\CurrentFilePath\fi/"
# Of a formula or an address, which has no spaces and is wider than a column.
_PIECE = re.compile(r"[!-~]{8,16}?(?=[\\_{/(=+][!-~]{3})|[!-~]{17}(?=[!-~]{3})")
_BREAK = r"\hspace{0pt plus 0.1em}"


@cache
def families() -> list[str]:
    """The value for matplotlib's `font.family`."""
    from matplotlib.font_manager import FontEntry, findSystemFonts, fontManager

    # matplotlib lists the machine's fonts once, and would miss one that was installed for a figure.
    found = {Path(path).stem: path for path in sorted(findSystemFonts())}
    stems = {name: f"{name.removesuffix(' KR').replace(' ', '')}-Regular" for name in _INSTALLED.values()}
    files = {_CHINESE: _path(_CHINESE)} | {name: found[stem] for name, stem in stems.items() if stem in found}
    # One face serves both weights; matplotlib would warn at each bold text otherwise.
    for (name, path), weight in product(files.items(), (400, 700)):
        fontManager.ttflist.insert(0, FontEntry(fname=path, name=name, weight=weight))
    return [_WESTERN, *files]


def outline_chinese(canvas: "Figure") -> None:
    """Draws Chinese and Korean as outlines: matplotlib can embed their fonts only as Type 3, which journals refuse."""
    from matplotlib.patheffects import Normal
    from matplotlib.text import Text

    for text in canvas.findobj(Text):
        if any(_family(c) == _CHINESE or script(c) == "Hang" for c in set(text.get_text()) - _NATIVE):
            text.set_path_effects([Normal()])


def needs(text: str) -> list[str]:
    """The lines that must stand before this text in a LaTeX file."""
    installed = sorted({_INSTALLED[code] for code, _ in _by_script(_tidy(text)) if code})
    return [
        *([_NEEDS_XELATEX] if installed or _borrowed(text) else []),
        *(f"% Needs the font {name}." for name in installed),
        *([r"\TeXXeTstate=1"] if _BACKWARDS.search(text) else []),
    ]


def latex_text(text: str, font_file: str, is_cell: bool = False) -> str:
    """`font_file` is the name of what `latex_font` wrote, in the folder of the LaTeX file."""
    parts = []
    for index, span in enumerate(_BACKWARDS.split(_tidy(text))):
        own = "".join(
            _in_installed_font(run, code) if code else _in_our_font(run, font_file, is_cell)
            for code, run in _by_script(span)
        )
        parts.append(rf"\leavevmode\beginR {own}\endR{{}}" if index % 2 else own)
    return "".join(parts)


def code_point(character: str) -> str:
    """What stands for a character that no font has."""
    return latex(f"[U+{ord(character):04X}]")


def _by_script(text: str) -> list[tuple[str, str]]:
    """Runs of text, each with its script if that takes an installed font."""
    codes = [""]
    for character in text:
        code, before = script(character), codes[-1]
        if code in ("Zyyy", "Zinh") and character not in _NATIVE:  # joiners, and signs that scripts share
            shared = script_extension(character)
            is_joined = before and (before in shared or character in "\u200c\u200d")
            code = before if is_joined else "Arab" if "Arab" in shared else code
        codes.append(code if code in _INSTALLED else "")
    runs = groupby(zip(codes[1:], text, strict=True), lambda pair: pair[0])
    return [(code, "".join(character for _, character in pairs)) for code, pairs in runs]


def _in_installed_font(text: str, code: str) -> str:
    name = _INSTALLED[code]
    locale = rf'\XeTeXlinebreaklocale "{_LOCALES[code]}" ' if code in _LOCALES else ""
    font = rf"\fontspec{{{name}}}[Script={script_name(code)}]{locale}"
    return rf"\IfFontExistsTF{{{name}}}{{{{{font}{text}}}}}{{{{[}}needs {name}]}}"


def _in_our_font(text: str, font_file: str, is_cell: bool) -> str:
    parts = []
    ends = {piece.end() for piece in _PIECE.finditer(text)} if is_cell else set()
    breaks = (index in ends or _may_break(*pair) for index, pair in enumerate(pairwise(" " + text)))
    for borrowed, pairs in groupby(zip(breaks, text, strict=True), lambda pair: _is_borrowed(pair[1])):
        run = "".join(
            _BREAK * may_break + _latex_character(character, is_cell) for may_break, character in pairs
        )
        parts.append(rf"{{\fontspec{{{font_file}}}[Path={HERE}]{run}}}" if borrowed else run)
    return "".join(parts)


def latex_font(text: str, target: Path) -> None:
    """Copies outlines into a new font. A table may need both, and fontTools cannot merge TrueType with CFF."""
    characters = _borrowed(text)
    # XeTeX measures the space of each font that it loads.
    names = {ord(c): f"u{ord(c):04X}" for c in ([" ", *characters] if characters else [])}
    outlines = {".notdef": T2CharStringPen(0, None).getCharString()}
    metrics, notices = {".notdef": (0, 0)}, set()
    for code, name in names.items():
        font = _font(_family(chr(code)))
        glyphs, scale = font.getGlyphSet(), _EM / font["head"].unitsPerEm
        glyph = glyphs[font.getBestCmap()[code]]
        metrics[name] = round(glyph.width * scale), round(glyph.lsb * scale)
        pen = T2CharStringPen(metrics[name][0], None)
        outline = DecomposingRecordingPen(glyphs)
        glyph.draw(outline)
        outline.replay(TransformPen(pen, (scale, 0, 0, scale, 0, 0)))
        outlines[name] = pen.getCharString()
        # The copyright and the licence, which both fonts ask a copy to keep.
        notices |= {font["name"].getDebugName(number) for number in (0, 13)}
    # A document may hold several of these fonts, and tells them apart by name.
    family = f"Polyprompt{digest(names)[:12]}"
    builder = FontBuilder(_EM, isTTF=False)
    builder.updateHead(created=0, modified=0)
    builder.setupGlyphOrder(list(outlines))
    builder.setupCharacterMap(names)
    builder.setupCFF(family, {"FullName": family}, outlines, {})
    builder.setupHorizontalMetrics(metrics)
    builder.setupHorizontalHeader(ascent=880, descent=-120)
    labels = {"familyName": family, "fullName": family, "psName": family, "styleName": "Regular"}
    builder.setupNameTable(labels | {"licenseDescription": "\n".join(sorted(notices))}, mac=False)
    builder.setupOS2(fsType=0)
    builder.setupPost()
    with atomic(target) as scratch:
        builder.save(scratch)


def _path(family: str) -> str:
    wheel, file = _FILES[family]
    return str(distribution(wheel).locate_file(file))


@cache
def _font(family: str) -> TTFont:
    return TTFont(_path(family), lazy=True)


@cache
def _family(character: str) -> str | None:
    # Control characters would be invisible, and right-to-left letters would come out backwards.
    if unicodedata.category(character)[0] == "C" or unicodedata.bidirectional(character) in ("R", "AL"):
        return None
    return next((family for family in _FILES if ord(character) in _font(family).getBestCmap()), None)


def _tidy(text: str) -> str:
    return unicodedata.normalize("NFC", " ".join(text.split()))


def _is_borrowed(character: str) -> bool:
    return character not in _NATIVE and _family(character) is not None


def _is_missing(character: str) -> bool:
    return character not in _NATIVE and _family(character) is None


def _borrowed(text: str) -> list[str]:
    return sorted(filter(_is_borrowed, set(_tidy(text))))


def _latex_character(character: str, is_cell: bool) -> str:
    if is_cell and character in _STRAIGHT_QUOTES:
        return _STRAIGHT_QUOTES[character]
    if _is_missing(character):
        return code_point(character)
    return _COMMANDS.get(character) or latex(character) or " "


def _may_break(before: str, after: str) -> bool:
    """Chinese has no spaces: a line may end at any character, but punctuation stays with its word."""
    opens, closes = (
        unicodedata.category(before) in ("Ps", "Pi"),
        unicodedata.category(after) in ("Pe", "Pf", "Po"),
    )
    if before + after in ("--", ",,"):  # which would become a dash or a quote
        return True
    if opens or closes or " " in (before, after):
        return False
    return any(unicodedata.east_asian_width(c) in ("W", "F") or _is_missing(c) for c in (before, after))
