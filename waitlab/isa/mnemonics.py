"""How assembly spells LLVM 22's opcodes. data/build_mnemonics.py regenerates the table."""

import re
from functools import cache, lru_cache, partial
from typing import NamedTuple

from waitlab.isa.opcodes import table

_table = partial(table, "mnemonics22")
_ENCODING = re.compile(r"(.*?)((?:_e32|_e64)?(?:_dpp|_sdwa)?)")


class Slot(NamedTuple):
    """A place in the list of operands that assembly writes."""

    position: int  # among the opcode's operands; -1 for a fixed word, such as `off` or the `vcc` of a carry
    accepts: str  # v: VGPR, a: AGPR, s: scalar register, c: VCC, i: constant, o: `off`
    width: int  # of a register, in 16-bit units
    msb: int  # which field of s_set_vgpr_msb extends a VGPR here; -1 for none


class Form(NamedTuple):
    """One way to write an opcode."""

    opcode: str
    generation: int
    encoding: str  # the suffix of the mnemonic, such as "_e64"
    slots: tuple[Slot, ...]
    keywords: frozenset[str]  # the modifiers that select this opcode, such as `offen`
    modifiers: dict[str, int]  # the position of the operand that each of these sets
    copies: tuple[tuple[int, int], ...]  # an operand that is not written, and the one it is tied to


def split_encoding(mnemonic: str) -> tuple[str, str]:
    """`v_add_f32_e64` as `v_add_f32` and `_e64`."""
    found = _ENCODING.fullmatch(mnemonic)
    return (found[1], found[2]) if found else (mnemonic, "")


@lru_cache(maxsize=1 << 12)
def forms(mnemonic: str, generation: int) -> tuple[Form, ...] | None:
    """The forms of a mnemonic without its suffix, the plainest first. None if no processor has it.

    A dual-issue pair is one mnemonic, `x::y`. Names from other generations count where the opcode exists in
    this one, since the assembler takes `global_load_dword` for `global_load_b32`.
    """
    entries = _table()["mnemonics"].get(mnemonic)
    if entries is None:
        return None
    own = [entry for entry in entries if entry[1] == generation]
    return tuple(_form(*entry) for entry in own or (e for e in entries if e[0] in _opcodes(generation)))


def _form(opcode: str, generation: int, shape: int) -> Form:
    encoding, slots, keywords, modifiers, copies = _table()["shapes"][shape]
    places = tuple(Slot(*slot) for slot in slots)
    return Form(
        opcode, generation, encoding, places, frozenset(keywords), modifiers, tuple(map(tuple, copies))
    )


@cache
def _opcodes(generation: int) -> frozenset[str]:
    return frozenset(
        name for entries in _table()["mnemonics"].values() for name, own, _ in entries if own == generation
    )


def half(opcode: str) -> str:
    """`_lo16` or `_hi16` for an opcode that moves only that half of its data register, or else nothing."""
    return str(_table()["halves"].get(opcode, ""))


def elf_processor(machine: int) -> str | None:
    """The processor that the low byte of a code object's ELF flags stands for."""
    name: str | None = _table()["elf_machines"].get(str(machine))
    return name
