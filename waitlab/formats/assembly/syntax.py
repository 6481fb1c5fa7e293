"""The words of an instruction: registers, constants and modifiers."""

import re
from functools import lru_cache
from typing import NamedTuple

from waitlab.formats.faults import BadSyntax
from waitlab.isa import registers

# Modifiers that stand alone. All others are NAME:VALUE, but for a16 and scc, which look like registers.
KEYWORDS = frozenset({
    "offen", "idxen", "addr64", "lds", "tfe", "lwe", "gds", "swz", "scale_offset",
    "glc", "slc", "dlc", "sc0", "sc1", "nt", "nv",
    "unorm", "da", "r128", "d16", "done", "compr", "vm", "row_en",
    "clamp", "high", "row_mirror", "row_half_mirror", "matrix_a_reuse", "matrix_b_reuse",
})  # fmt: skip

SYMBOL = r'"[^"\n]*"|(?!\d)[\w.$]+'

_WORD = re.compile(
    r"(?:\"[^\"]*+\"|[^\s,()\[\]]|\[(?:[^\[\]]|\[[^\[\]]*+\])*+\]|\((?:[^()]|\([^()]*+\))*+\))++"
)
_SIMPLE = re.compile(r'(?:[^()\[\]"]++|\[[\d:]++\])*+')  # no bracket or quote holds a comma or a blank
_MODIFIER = re.compile(r"(\w+):(.*)")
_SOURCE_MODIFIERS = re.compile(r"(?:[-|]|(?:abs|neg|sext)\(\s*)*+(.*?)[|)]*")
_INDEX = r"\s*(0|[1-9]\d{0,8})\s*"  # within brackets it is an expression, where 010 is eight
_NUMBERED = re.compile(rf"(v|s|a|acc|ttmp)(?:(\d{{1,9}})|\[{_INDEX}(?::{_INDEX})?\])(?:\.([lh]))?", re.ASCII)
_INTEGER = re.compile(
    r"[-+]?(?:0x[0-9a-f]{1,16}|0b[01]{1,64}|(0[0-7]{1,22})|0|[1-9][0-9]{0,19})", re.IGNORECASE
)
_FLOAT = re.compile(r"-?\d+\.\d*(?:e[-+]?\d+)?")
_NAME = re.compile(rf"(?<![\w.$@])(?:{SYMBOL})")
_QUOTED = re.compile(r'"[^"]*"')
_PLAIN_LIST = re.compile(r'(?:hwreg|sendmsg|gpr_idx|swizzle|lit|lit64)\([-\w\s,".]*\)|\[[\w\s,]*\]')
_ADDRESS = re.compile(r"(?:lit(?:64)?)?\(*[a-z_.$](?:[\w.$@)+&>-]|(?<=[-+(])\()*")

_BANKS = {"v": "vgpr", "s": "sgpr", "a": "agpr", "acc": "agpr", "ttmp": "ttmp"}
_INLINE = ("scc", "vccz", "execz", "shared_base", "shared_limit", "private_base", "private_limit")
_PAIRS = {name: name for name in ("vcc", "exec", "xnack_mask", "tba", "tma")} | {"flat_scratch": "flat_scr"}
# MIR's names for the registers that have no number.
_SPECIAL = {
    **{name + half: mir + half for name, mir in _PAIRS.items() for half in ("", "_lo", "_hi")},
    **{
        prefix + name: f"src_{name}" for name in (*_INLINE, "pops_exiting_wave_id") for prefix in ("", "src_")
    },
    **{name: name for name in ("m0", "lds_direct", "src_flat_scratch_base_lo", "src_flat_scratch_base_hi")},
    "src_lds_direct": "lds_direct",
    "null": "sgpr_null",
}


class Word(NamedTuple):
    """An operand as written. `kind` is one of the letters of `waitlab.isa.mnemonics.Slot.accepts`."""

    text: str
    kind: str
    width: int = 0  # in 16-bit units
    bank: str = ""  # of a numbered register; else MIR's name for a special one
    first: int = -1
    half: str = ""

    def register(self, offset: int = 0) -> tuple[str, int]:
        """MIR's name for the register `offset` places further on, and its units."""
        if self.first < 0:
            return self.bank, registers.units(self.bank)
        numbers = range(self.first + offset, self.first + offset + (self.width + 1) // 2)
        name = "_".join(f"{self.bank}{number}" for number in numbers) + self.half
        try:
            return name, registers.units(name)
        except KeyError:
            raise BadSyntax(f"there is no register {self.text}") from None


class Modifier(NamedTuple):
    name: str
    value: str


def integer(text: str) -> int | None:
    """The value of an integer literal."""
    found = _INTEGER.fullmatch(text)
    return None if found is None else int(text, 8 if found[1] else 0)


def split(text: str) -> list[str]:
    """The words of `text`. Commas and blanks part them alike, except within brackets."""
    bare = _QUOTED.sub("", text)
    if bare.count("[") != bare.count("]") or bare.count("(") != bare.count(")"):
        raise BadSyntax("brackets do not match")
    return _WORD.findall(text)


@lru_cache(maxsize=1 << 15)
def classify(text: str) -> Word | Modifier | tuple[Word, ...]:
    """What one word is. A list such as `[v0, v4]` gives its members."""
    lower = text.lower()
    bare = _SOURCE_MODIFIERS.fullmatch(lower)
    name = bare[1] if bare else lower
    if numbered := _NUMBERED.fullmatch(name):
        return _numbered(text, *numbered.groups())
    if name in _SPECIAL:
        kind = "c" if name in ("vcc", "vcc_lo") else "s"
        return Word(text, kind, 4 if name in _PAIRS else 2, _SPECIAL[name])
    if lower == "off":
        return Word(text, "o", 0, "noreg")
    if lower in KEYWORDS:
        return Modifier(lower, "1")
    if modifier := _MODIFIER.fullmatch(lower):
        return Modifier(modifier[1], modifier[2])
    if name.startswith("["):
        return _members(name)
    if "[" in name and '"' not in name:
        raise BadSyntax(f"cannot read the register '{text[:60]}'")
    return Word(text, "i")


def names_in(text: str) -> list[str]:
    """The symbols in an expression."""
    return [name.strip('"') for name in _NAME.findall(text)]


def is_reserved(name: str) -> bool:
    """Whether an operand of this name would be read as a register or a modifier."""
    lower = name.lower()
    return lower in _SPECIAL or lower in KEYWORDS or lower == "off" or _NUMBERED.fullmatch(lower) is not None


@lru_cache(maxsize=1 << 12)
def plain_names(text: str) -> tuple[str, ...]:
    """The symbols in a constant. Raises BadSyntax unless it is spelt as compilers spell one.

    Anything else may be part of an expression that blanks have split, or may hide a register.
    """
    lower = text.lower()
    bare = found[1] if (found := _SOURCE_MODIFIERS.fullmatch(lower)) else lower
    if _INTEGER.fullmatch(bare) or _FLOAT.fullmatch(bare):
        return ()
    names = names_in(text)
    is_address = _ADDRESS.fullmatch(_QUOTED.sub("x", lower)) and not any(map(_NUMBERED.fullmatch, names))
    if not (is_address or _PLAIN_LIST.fullmatch(lower)):
        raise BadSyntax(f"cannot read the operand '{text[:60]}'")
    return tuple(names)


def read_words(text: str) -> list[Word | Modifier | tuple[Word, ...]]:
    """Each word of `text`, classified."""
    parts = text.replace(",", " ").split() if _SIMPLE.fullmatch(text) else split(text)
    return list(map(classify, parts))


def _numbered(
    text: str, bank: str, single: str | None, first: str, last: str | None, half: str | None
) -> Word:
    start = int(single or first)
    count = int(last) - start + 1 if last else 1
    if not 1 <= count <= 32 or (half and count > 1):
        raise BadSyntax(f"there is no register {text}")
    kind = "s" if bank == "ttmp" else bank[0]
    suffix = {"l": "_lo16", "h": "_hi16", None: ""}[half]
    return Word(text, kind, 1 if half else 2 * count, _BANKS[bank], start, suffix)


def _members(text: str) -> tuple[Word, ...]:
    parts = split(text[1:-1]) if text.endswith("]") and "[[" not in text else []
    members = [word for word in map(classify, parts) if isinstance(word, Word) and word.kind != "i"]
    if not members or len(members) < len(parts):
        raise BadSyntax(f"cannot read the list of registers '{text[:60]}'")
    return tuple(members)


def join(members: tuple[Word, ...]) -> Word:
    """The one register that a list such as `[s0, s1]` stands for."""
    head = members[0]
    if any(
        (word.bank, word.first, word.width) != (head.bank, head.first + i, 2)
        for i, word in enumerate(members)
    ):
        raise BadSyntax("the registers of a list must follow one another")
    return head._replace(text=f"[{','.join(word.text for word in members)}]", width=2 * len(members))
