"""Operands that assembly spells in words: wait counts, hardware registers, messages and export targets."""

import re

from waitlab.formats.assembly.syntax import integer
from waitlab.formats.faults import BadSyntax
from waitlab.isa import Counter, Opcode, Target, waits

MODE, SCHED_MODE = 1, 26  # hardware registers

_FIELD = re.compile(r"\b(\w++)\s*+\(([^()]*+)\)")
_CALL = re.compile(r"(?:hwreg|sendmsg)\((.*)\)")
_EXPORT = re.compile(r"([a-z_]+)(\d{0,2})")

_HARDWARE_REGISTERS = {"hw_reg_mode": MODE, "hw_reg_wave_mode": MODE, "hw_reg_wave_sched_mode": SCHED_MODE}
_MESSAGES = {
    "msg_interrupt": 1,
    "msg_gs": 2,
    "msg_hs_tessfactor": 2,
    "msg_gs_done": 3,
    "msg_dealloc_vgprs": 3,
    "msg_gs_alloc_req": 9,
}
_EXPORT_TARGETS = {"mrt": 0, "mrtz": 8, "null": 9, "pos": 12, "prim": 20, "dual_src_blend": 21, "param": 32}
COUNTERS = {"vmcnt": Counter.LOAD, "expcnt": Counter.EXP, "lgkmcnt": Counter.DS}


def wait(name: str, text: str, target: Target) -> int:
    """The immediate of `s_waitcnt` or `s_wait_alu`, given as a number or as fields such as `vmcnt(1)`."""
    if integer(text) is not None:
        return count(text)
    text = text.lower()
    if _FIELD.sub("", text).strip(" \t&,") or not _FIELD.search(text):
        raise BadSyntax(f"cannot read the wait '{text[:60]}'" if text else "the wait has no count")
    fields = {field: number(value.strip()) for field, value in _FIELD.findall(text)}
    if name == "S_WAITCNT_DEPCTR":
        return _depctr(fields)
    limits = waits.decode(name, -1, target)
    counts = {}
    for field, value in fields.items():
        counter = COUNTERS.get(field.removesuffix("_sat"))
        if counter is None:
            raise BadSyntax(f"s_waitcnt has no counter '{field}'")
        if value < 0 or (value > limits[counter] and not field.endswith("_sat")):
            raise BadSyntax(f"{field} goes from 0 to {limits[counter]} on {target.name}")
        counts[counter] = min(value, limits[counter])
    return waits.encode(name, counts, target)


def _depctr(fields: dict[str, int]) -> int:
    counts = {field.removeprefix("depctr_"): value for field, value in fields.items()}
    idle = waits.decode_depctr(-1)
    for field, value in counts.items():
        if not 0 <= value <= idle.get(field, -1):
            raise BadSyntax(f"s_wait_alu cannot wait for depctr_{field}({value})")
    return waits.encode_depctr(counts)


def number(text: str) -> int:
    """An integer whose value matters."""
    value = integer(text)
    if value is None:
        raise BadSyntax(f"expected a number, found '{text[:60]}'")
    return value


def count(text: str) -> int:
    """The 16-bit operand of a wait."""
    value = number(text)
    if not -0x8000 <= value <= 0xFFFF:
        raise BadSyntax(f"{text} does not fit in 16 bits")
    return value & 0xFFFF


def constant(op: Opcode, text: str) -> int | None:
    """The value of a constant operand of `op`; None for a float, a symbol or a name of no use to waits."""
    text = text.lower()
    value = integer(text[text.index("(") + 1 : -1] if text.startswith(("lit(", "lit64(")) else text)
    if value is not None:
        return value
    if op.export and (found := _EXPORT.fullmatch(text)) and found[1] in _EXPORT_TARGETS:
        return _EXPORT_TARGETS[found[1]] + int(found[2] or 0)
    call = _CALL.fullmatch(text)
    if call is None:
        return None
    name, *rest = (part.strip() for part in call[1].split(","))
    if text.startswith("sendmsg"):
        return _MESSAGES.get(name, integer(name))
    register = _HARDWARE_REGISTERS.get(name, integer(name))
    if register is None or len(rest) not in (0, 2):
        return None
    if rest and not (number(rest[0]) in range(32) and number(rest[1]) in range(1, 33)):
        raise BadSyntax(f"{text[:60]} is not within the register")
    offset, size = map(number, rest) if rest else (0, 32)
    return register | offset << 6 | (size - 1) << 11


def hardware_bits(simm16: int) -> tuple[int, int, int]:
    """What the operand of `s_setreg` selects: the register, its lowest bit, and a mask of the bits."""
    offset, size = simm16 >> 6 & 31, (simm16 >> 11 & 31) + 1
    return simm16 & 63, offset, ((1 << size) - 1) << offset
