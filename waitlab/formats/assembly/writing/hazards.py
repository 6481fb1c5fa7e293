"""How many wait states two instructions may need between them, where the hardware has no interlock.

These are upper bounds, checked against LLVM's hazard recognizer. They only ever limit how much of a distance
that the code already had is kept, so one that is too high costs a no-op at worst.
"""

import re
from functools import cache

from waitlab.isa import Opcode, Target, registers
from waitlab.program import Instruction

_M0 = registers.units("m0")
_ZERO_FLAGS = registers.units("src_vccz") | registers.units("src_execz")
_SHAPE = re.compile(r"_(\d+)X\d+X(\d+)_?([A-Z]+\d+)")
_WRITES_PART = re.compile(
    r"op_sel|dst_sel:(?!dword)|_sr_|mix(?:hi|lo)|cvt_scale|cvt_pk_[bf][fp]8", re.IGNORECASE
)
_LANES = ("V_READLANE", "V_READFIRSTLANE", "V_WRITELANE")


def reach(target: Target) -> int:
    """The most that `needed` gives."""
    return 20 if "mai-insts" in target.features else 5


def provided(instruction: Instruction, target: Target) -> int:
    """The wait states that `instruction` counts for."""
    if instruction.opcode.name == "S_NOP":
        return ((instruction.value("simm16") or 0) & 15) + 1
    # gfx10 has one such hazard left, and any wait settles it.
    return reach(target) if instruction.is_wait and target.generation == 10 else 1


def needed(first: Instruction, second: Instruction, target: Target) -> int:
    a, b = first.opcode, second.opcode
    if not (a.known and b.known):
        return reach(target)
    if target.generation == 10:
        return 3 * (b.name == "S_DENORM_MODE" and a.vmem and "ATOMIC_F" in a.name)
    if target.generation > 10:
        return int(a.name.startswith("S_SETREG") and b.name == "S_SET_VGPR_MSB")
    if a.salu:
        return _after_scalar(first, second)
    if a.matrix:
        return _after_matrix(first, second, target)
    is_wide_store = a.vmem and a.may_store and (data := first.named("vdata")) and data.units.bit_count() > 4
    if is_wide_store and b.valu and second.defs & first.uses & registers.VECTOR:
        return 1 + ("gfx940-insts" in target.features)
    if a.valu:
        return max(_after_scalar_result(first, second, target), _after_vector_result(first, second, target))
    return 2 * bool("dpp" in b.name and first.defs & second.uses & registers.VECTOR)


def _after_scalar(first: Instruction, second: Instruction) -> int:
    name, b = first.opcode.name, second.opcode
    if name.startswith(("S_SETREG", "S_SETVSKIP")):
        is_vector = b.valu or b.vmem or b.ds  # for the bit of MODE that skips them
        return 2 * (b.name.startswith(("S_SETREG", "S_GETREG", "S_RFE")) or (is_vector and _may_skip(first)))
    # Assembly does not tell the forms of an LDS operation that read M0 from those that do not.
    uses_m0 = b.gws or "ADDTID" in b.name or (b.ds and second.value("gds")) or b.name == "S_TTRACEDATA"
    reads_m0 = uses_m0 or (second.uses & _M0 and not b.ds) or "lds_direct" in second.text
    return int(bool(first.defs & _M0 and reads_m0))


def _may_skip(setter: Instruction) -> bool:
    selector = setter.value("simm16")
    offset, size = (selector or 0) >> 6 & 31, ((selector or 0) >> 11 & 31) + 1
    return selector is not None and selector & 63 == 1 and offset <= 28 < offset + size


def _after_scalar_result(first: Instruction, second: Instruction, target: Target) -> int:
    """After a vector instruction that writes an SGPR, VCC or EXEC."""
    written, b = first.defs & registers.SCALAR, second.opcode
    if not written or not (b.valu or b.vmem):
        return 0
    if second.uses & _ZERO_FLAGS or (b.vmem and written & second.uses):
        return 5
    if written & registers.EXEC and "dpp" in b.name:
        return 5
    if b.name.startswith((*_LANES, "V_DIV_FMAS", "V_PERMLANE")) or b.mai:
        return 4 * bool(written & (second.uses | registers.EXEC))
    return 2 * bool("gfx940-insts" in target.features and written & second.uses)


def _after_vector_result(first: Instruction, second: Instruction, target: Target) -> int:
    a, b, features = first.opcode, second.opcode, target.features
    written = registers.whole(first.defs & registers.VECTOR)
    is_read = bool(written & second.uses)
    if not is_read and not written & second.defs:
        return 0
    is_memory = b.vmem or b.ds or b.export
    states = [2 * (is_read and ("dpp" in b.name or b.matrix or b.name.startswith("V_PERMLANE")))]
    if "gfx90a-insts" in features:
        states.append(3 * a.dot)
    elif "mai-insts" in features:  # gfx908 moves to and from AGPRs through the matrix unit
        states.append(3 if a.mai else 2 * (b.mai or is_memory))
    if "gfx940-insts" in features:
        is_forwarded = a.trans or b.name.startswith(_LANES) or _WRITES_PART.search(first.text)
        states.append(int(bool(b.valu and is_forwarded)))
    elif "gfx90a-insts" in features:
        states.append(2 * (is_read and is_memory))  # if a matrix operation on doubles comes between
    return max(states)


def _after_matrix(first: Instruction, second: Instruction, target: Target) -> int:
    a, b = first.opcode, second.opcode
    passes, is_double = _passes(a, "gfx940-insts" in target.features), "F64" in a.name
    result = first.defs & registers.VECTOR
    if b.matrix:
        factors = second.operands[1].units | second.operands[2].units
        accumulates = second.defs == first.defs and second.uses & result == result and not factors & result
        if accumulates and a is b and passes > 2 and not is_double:
            return 0
    if result & (second.uses | second.defs):
        return 19 if is_double else passes + 3 + ("gfx950-insts" in target.features)
    accumulator = first.operands[3].units
    if accumulator & second.defs & registers.VECTOR and not b.matrix:
        return passes - 1
    return 2 * (is_double and "F64" in b.name)


@cache
def _passes(op: Opcode, is_fast: bool) -> int:
    """How many passes a matrix operation takes, at most. From gfx940, the deep ones take half as many."""
    shape = _SHAPE.search(op.name)
    if shape is None:
        return 16
    size, depth, kind = int(shape[1]), int(shape[2]), shape[3]
    is_deep = size * depth >= (128 if kind == "XF32" else 256) and "F8F6F4" not in op.name
    return size // (4 if is_fast and is_deep else 2)
