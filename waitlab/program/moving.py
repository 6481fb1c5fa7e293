"""Moving an instruction within its block, where no dependence forbids it."""

from collections.abc import Sequence

from waitlab.errors import DependenceError, WaitlabError
from waitlab.isa import registers
from waitlab.program.instruction import Instruction
from waitlab.program.memory import may_overlap

_HINTS = frozenset({"S_NOP", "S_SETPRIO", "S_SLEEP", "SCHED_BARRIER", "SCHED_GROUP_BARRIER", "IGLP_OPT"})


def moved(
    instructions: Sequence[Instruction],
    instruction: Instruction,
    before: Instruction | None,
    use_scopes: bool,
) -> list[Instruction]:
    """`instructions` with one of them moved before another or, for None, to just before the terminators."""
    order = list(instructions)
    if before is not None and before not in order:
        raise WaitlabError(f"{instruction!r} can move only within its block, and {before!r} is not there")
    start = order.index(instruction)
    ends = next((at for at, each in enumerate(order) if each.opcode.terminator), len(order))
    to = ends if before is None else order.index(before)
    if to in (start, start + 1):
        return order
    if any(each.bundled for each in (*order[start : start + 2], *order[to : to + 1])):
        raise DependenceError(f"{instruction!r} cannot move into or out of a bundle")
    for other in order[to:start] if to < start else order[start + 1 : to]:
        if cause := dependence(instruction, other, use_scopes):
            raise DependenceError(f"{instruction!r} cannot pass {other!r}: {cause}")
    order.insert(to - (to > start), order.pop(start))
    return order


def dependence(a: Instruction, b: Instruction, use_scopes: bool = True) -> str:
    """Why two instructions may not change places; empty if they may."""
    if shared := (a.defs & (b.defs | b.uses) | a.uses & b.defs) & ~registers.NULL:
        return f"one writes {registers.describe(shared)}, which the other uses"
    if _is_fixed(a) or _is_fixed(b):
        return "one has effects that its operands do not show"
    if (_is_fence(a) and (_is_access(b) or _is_fence(b))) or (_is_fence(b) and _is_access(a)):
        return "one orders memory accesses"
    if _is_access(a) and _is_access(b) and (a.opcode.may_store or b.opcode.may_store):
        return "one may write memory that the other touches" if _may_meet(a, b, use_scopes) else ""
    return ""


def _is_access(instruction: Instruction) -> bool:
    return instruction.opcode.may_load or instruction.opcode.may_store


def _is_fence(instruction: Instruction) -> bool:
    """A copy into LDS counts as one, since the waits for it count the accesses that follow it."""
    op = instruction.opcode
    is_atomic = op.atomic_return or (op.atomic_no_return and op.may_load)
    return (
        is_atomic
        or instruction.is_wait
        or op.lds_dma
        or op.tensor_cnt
        or op.name.startswith("S_BARRIER")
        or any(access.ordered for access in instruction.memory)
    )


def _is_fixed(instruction: Instruction) -> bool:
    op = instruction.opcode
    hidden = op.side_effects and not (op.name in _HINTS or _is_access(instruction) or _is_fence(instruction))
    pinned = op.is_modal or op.call or op.terminator or op.name.startswith(("INLINEASM", "S_GETPC"))
    return hidden or pinned or not op.known


def _may_meet(a: Instruction, b: Instruction, use_scopes: bool) -> bool:
    for lds, other in ((a.opcode, b.opcode), (b.opcode, a.opcode)):
        if lds.ds and not (other.ds or other.ldsdir or (other.flat and other.lgkm_cnt)):
            return False
    return not (a.memory and b.memory) or any(
        (one.stores or other.stores) and may_overlap(one, other, use_scopes=use_scopes)
        for one in a.memory
        for other in b.memory
    )
