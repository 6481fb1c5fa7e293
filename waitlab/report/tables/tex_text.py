"""Plain text in LaTeX: how to spell it so that it prints as typed, and about how wide it will be."""

import re
import unicodedata
from functools import cache

_SPELLINGS = {
    **{char: f"\\{char}" for char in "&%#_{}"},
    "$": r"$\$$",  # the text symbol comes from a bitmap font in a small installation
    **{char: f"{{{char}}}" for char in "[]*"},  # after \\ or a rule they would be read as arguments
    "\\": r"\textbackslash{}",
    "~": r"\texttt{\textasciitilde}",
    "^": r"\texttt{\textasciicircum}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\texttt{\char18}",
    "\N{EN DASH}": "--",
    "\N{EM DASH}": "---",
    "\N{NO-BREAK SPACE}": "~",
    "\N{LEFT SINGLE QUOTATION MARK}": "`",
    "\N{RIGHT SINGLE QUOTATION MARK}": "'",
    "\N{LEFT DOUBLE QUOTATION MARK}": "``",
    "\N{RIGHT DOUBLE QUOTATION MARK}": "''",
    "\N{MINUS SIGN}": "$-$",
    "\N{MULTIPLICATION SIGN}": r"$\times$",
    "\N{MICRO SIGN}": r"$\mu$",
    "…": r"\ldots{}",
    "≤": r"$\leq$",
    "≥": r"$\geq$",
    "±": r"$\pm$",
    "→": r"$\rightarrow$",
    "∞": r"$\infty$",
    "ß": r"\ss{}",
    "ø": r"\o{}",
    "æ": r"\ae{}",
}
_ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0304\u0308\u030a\u030c\u0327", "`'^~=\"rvc", strict=True))
_GREEK_CAPITALS = "Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega"
_LIGATURE = re.compile(r"([-',])(?=\1)")

# Points a character at 8 pt, roughly. It only has to tell which columns fit; TeX does the measuring.
_NARROW, _USUAL, _WIDE = 3.0, 4.5, 7.1


def escape(text: str) -> str:
    return "".join(_spell(piece) for piece in _LIGATURE.sub("\\1\0", unicodedata.normalize("NFC", text)))


@cache
def _spell(char: str) -> str:
    if char == "\0":
        return "{}"
    if char in _SPELLINGS or " " <= char <= "~":
        return _SPELLINGS.get(char, char)
    if char.isspace():
        return " "
    letter, *accents = list(unicodedata.normalize("NFD", char))
    if letter.isascii() and len(accents) == 1 and accents[0] in _ACCENTS:
        return f"\\{_ACCENTS[accents[0]]}{{{letter}}}"
    if greek := re.fullmatch(r"GREEK (SMALL|CAPITAL) LETTER (\w+)", unicodedata.name(char, "")):
        name = greek[2].lower().replace("lamda", "lambda")
        if "\N{GREEK SMALL LETTER ALPHA}" <= char <= "\N{GREEK SMALL LETTER OMEGA}" and name != "omicron":
            return f"$\\{name}$"
        if greek[1] == "CAPITAL" and name.capitalize() in _GREEK_CAPITALS.split():
            return f"$\\{name.capitalize()}$"
    return f"{{[}}U+{ord(char):04X}{{]}}"  # pdflatex has no glyph for it


def number(text: str) -> str:
    """Escaped, with a true minus."""
    return re.sub(r"^-(?=\d)", "$-$", escape(text))


def breakable(text: str) -> str:
    """Escaped, and free to break inside a long name, with no hyphen added."""

    def word(each: str) -> str:
        pieces = re.findall(r"(?:[^_/.(=]{0,11}[_/.(=]|.{1,8})[,;:)]*", each) if len(each) > 14 else [each]
        return r"\allowbreak{}".join(map(escape, pieces))

    return " ".join(map(word, text.split(" ")))


def width(text: str) -> float:
    """An estimate in points, at the size that tables are set in."""
    return sum(map(_width, text))


@cache
def _width(char: str) -> float:
    if char in "fijlt .,:-()":
        return _NARROW
    if char.isascii() and not char.isupper() and char not in "mw%&@#+<=>":
        return _USUAL
    return _WIDE * (7 if "U+" in _spell(char) else 1)


def wrap(text: str, room: float) -> list[str]:
    """Lines of at most `room` points. A word that is longer gets a line to itself."""
    lines: list[str] = []
    for word in text.split():
        if lines and width(f"{lines[-1]} {word}") <= room:
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    return lines
