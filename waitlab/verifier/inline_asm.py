"""What the text of inline assembly plainly says: waits, barriers and arithmetic."""

import re
from typing import NamedTuple

from waitlab import isa
from waitlab.isa import Counter, Target, registers, waits
from waitlab.program import Instruction

_TEXT = re.compile(r'&(?:"([^"]*)"|([\w.$-]+))')
_ESCAPE = re.compile(r"\\([0-9A-Fa-f]{2})")
_COMMENT = re.compile(r"/\*.*?\*/|(?:;|//)[^\n]*|^[ \t]*#[^\n]*", re.DOTALL | re.MULTILINE)
_FIELD = re.compile(r"(\w+) *\( *(\d+) *\)")
_NUMBER = re.compile(r"(?:null *, *)?(0x[0-9a-f]+|\d+)")
_REGISTER = re.compile(r"(?<![\w$])([vsa])(?:(\d+)|\[(\d+)(?::(\d+))?\])(?![\w\[])")
_BANKS = {"v": ("vgpr", 1024), "s": ("sgpr", 106), "a": ("agpr", 256)}
_FIELDS = {"vmcnt": Counter.LOAD, "lgkmcnt": Counter.DS, "expcnt": Counter.EXP}
_EXPERT_WAITS = ("s_waitcnt_depctr", "s_wait_alu")


class Statement(NamedTuple):
    text: str
    opcode: isa.Opcode | None  # None for vector arithmetic, whose mnemonics the table does not all have
    counts: dict[Counter, int] | None = None  # if it is a wait that can be read
    reads: int = 0  # the registers that the text names itself, as opposed to through an operand
    writes: int = 0


def statements(instruction: Instruction, target: Target) -> list[Statement]:
    found = _TEXT.search(instruction.text)
    if found is None:
        return [Statement(instruction.text, isa.opcode(""))]
    text = _ESCAPE.sub(lambda code: chr(int(code[1], 16)), found[1] or found[2] or "")
    lines = (line.strip() for line in _COMMENT.sub("", text).lower().splitlines())
    return [_statement(line, target) for line in lines if line]


def _statement(text: str, target: Target) -> Statement:
    mnemonic, rest = [*text.split(maxsplit=1), ""][:2]
    if mnemonic in _EXPERT_WAITS:
        return Statement(text, None, {})
    op = isa.opcode(mnemonic.upper())
    if mnemonic == "s_barrier_signal":
        op = isa.opcode("S_BARRIER_SIGNAL_IMM")
    if op.name in waits.HARD:
        return Statement(text, op, _counts(op.name, rest, target))
    # No vector ALU mnemonic reaches memory; the indexed moves hide which registers they touch.
    arithmetic = mnemonic.startswith("v_") and not mnemonic.startswith(("v_movrel", "v_swaprel"))
    return Statement(text, None if arithmetic else op, None, _named(rest), _named(rest.partition(",")[0]))


def _counts(name: str, operands: str, target: Target) -> dict[Counter, int] | None:
    if number := _NUMBER.fullmatch(operands):
        return waits.decode(name, int(number[1], 16 if "x" in number[1] else 10), target)
    fields = _FIELD.findall(operands)
    if fields and not _FIELD.sub("", operands).strip(" \t&,") and all(key in _FIELDS for key, _ in fields):
        return {_FIELDS[key]: int(count) for key, count in fields}
    return None


def _named(operands: str) -> int:
    mask = sum(registers.units(name) for name in ("vcc", "exec", "m0") if name in operands)
    for letter, single, first, last in _REGISTER.findall(operands):
        bank, size = _BANKS[letter]
        for index in range(int(single or first), min(int(single or last or first) + 1, size)):
            mask |= registers.units(f"{bank}{index}")
    return mask
