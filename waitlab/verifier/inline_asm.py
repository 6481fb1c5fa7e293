"""What the text of inline assembly plainly says: waits, barriers and arithmetic."""

import re
from typing import NamedTuple

from waitlab import isa
from waitlab.isa import Counter, Opcode, Target, mnemonics, registers, waits
from waitlab.program import Instruction
from waitlab.verifier import modes

_TEXT = re.compile(r'&(?:"([^"]*)"|([\w.$-]+))')
_ESCAPE = re.compile(r"\\([0-9A-Fa-f]{2})")
_COMMENT = re.compile(r"/\*.*?\*/|(?:;|//)[^\n]*|^[ \t]*#[^\n]*", re.DOTALL | re.MULTILINE)
_FIELD = re.compile(r"(\w+) *\( *(0|[1-9]\d*) *\)")
_NUMBER = re.compile(r"(?:null *, *)?(0x[0-9a-f]+|0|[1-9]\d*)")
_INDEX = r"\s*(0|[1-9]\d*)\s*"  # in brackets, a leading zero would make it octal
_REGISTER = re.compile(rf"(?<![\w$])(v|s|a|acc|ttmp)(?:(\d+)(?![\w$])|\s*\[{_INDEX}(?::{_INDEX})?\])")
# What is left of a register whose number is an expression, or is pasted together from an operand.
_UNTOLD = re.compile(r"(?<![\w$])(?:v|s|a|acc|ttmp)\s*\[|[\w}]\$|\$\{[^}]*\}\w")
_FIRST_OPERAND = re.compile(r"\s*(\[[^\]]*\]|[^,]*)")
_HARDWARE_FIELD = re.compile(r"hwreg\(\s*(\w+)\s*(?:,\s*(\d+)\s*,\s*(\d+)\s*)?\)")
_BANKS = {
    "v": ("vgpr", 1024),
    "s": ("sgpr", 106),
    "a": ("agpr", 256),
    "acc": ("agpr", 256),
    "ttmp": ("ttmp", 16),
}
_FIELDS = {"vmcnt": Counter.LOAD, "lgkmcnt": Counter.DS, "expcnt": Counter.EXP}
_EXPERT_FIELDS = {"depctr_va_vdst": Counter.VA_VDST, "depctr_vm_vsrc": Counter.VM_VSRC}
_SPELLINGS = {"s_wait_alu": "S_WAITCNT_DEPCTR", "s_barrier_signal": "S_BARRIER_SIGNAL_IMM"}


class Statement(NamedTuple):
    text: str
    opcode: Opcode
    counts: dict[Counter, int] | None = None  # if it is a wait that can be read
    reads: int = 0  # the registers that the text names itself, as opposed to through an operand
    writes: int = 0
    understood: bool = True  # false if it may touch other registers than those, or set a mode


def statements(instruction: Instruction, target: Target) -> list[Statement]:
    found = _TEXT.search(instruction.text)
    if found is None:
        return [Statement(instruction.text, isa.opcode(""))]
    text = _ESCAPE.sub(lambda code: chr(int(code[1], 16)), found[1] or found[2] or "")
    lines = (line.strip() for line in _COMMENT.sub("", text).lower().splitlines())
    return [_statement(line, target) for line in lines if line]


def _statement(text: str, target: Target) -> Statement:
    mnemonic, rest = [*text.split(maxsplit=1), ""][:2]
    op = _opcode(mnemonic, target)
    if op.name in waits.HARD:
        return Statement(text, op, _counts(op.name, rest, target))
    understood = not _UNTOLD.search(_REGISTER.sub(" ", f" {rest}"))
    if op.name in modes.SET_REGISTER:
        understood &= _leaves_modes_alone(rest, target)
    reads = _named(rest) | (registers.VCC if "vcc" in op.implicit_uses else 0)
    if "swap" in mnemonic or "::" in rest or op.def_count > 1 or "_co_" in mnemonic:
        writes = reads  # it has several results
    else:
        writes = _named(_FIRST_OPERAND.findall(rest)[0])
    return Statement(text, op, None, reads, writes, understood)


def _opcode(mnemonic: str, target: Target) -> Opcode:
    if not mnemonic.startswith("v_"):
        return isa.opcode(_SPELLINGS.get(mnemonic, mnemonic.upper()))
    if mnemonic.startswith(("v_movrel", "v_swaprel")):  # these hide which registers they touch
        return isa.opcode("")
    # No vector ALU mnemonic reaches memory, so one that the table lacks is arithmetic like any other.
    forms = mnemonics.forms(mnemonics.split_encoding(mnemonic)[0], target.generation)
    return isa.opcode(forms[0].opcode if forms else "V_MOV_B32_e32")


def _leaves_modes_alone(operands: str, target: Target) -> bool:
    """Whether an `s_setreg` is sure to change neither expert scheduling nor VSKIP."""
    field = _HARDWARE_FIELD.match(operands)
    if field is None:
        return target.generation in (10, 11)
    name = field[1].removeprefix("hw_reg_").removeprefix("wave_")
    register = int(name) if name.isdecimal() else modes.HARDWARE_REGISTERS.get(name, 0)
    return not modes.controlled_bits(
        target, register, min(int(field[2] or 0), 32), min(int(field[3] or 32), 32)
    )


def _counts(name: str, operands: str, target: Target) -> dict[Counter, int] | None:
    if number := _NUMBER.fullmatch(operands):
        return waits.decode(name, int(number[1], 0), target)
    fields = _FIELD.findall(operands)
    if not fields or _FIELD.sub("", operands).strip(" \t&,"):
        return None
    if name == "S_WAITCNT_DEPCTR":  # its other fields are for hazards that are not checked
        return {_EXPERT_FIELDS[key]: int(count) for key, count in fields if key in _EXPERT_FIELDS}
    if all(key in _FIELDS for key, _ in fields):
        return {_FIELDS[key]: int(count) for key, count in fields}
    return None


def _named(operands: str) -> int:
    mask = sum(registers.units(name) for name in ("vcc", "exec", "m0") if name in operands)
    for letter, single, first, last in _REGISTER.findall(operands):
        bank, size = _BANKS[letter]
        for index in range(int(single or first), min(int(single or last or first) + 1, size)):
            mask |= registers.units(f"{bank}{index}")
    return mask
