"""What must finish before an instruction. Nothing here changes the scoreboard."""

from waitlab.engine import events
from waitlab.engine.memory import MemoryLog
from waitlab.engine.scoreboard import (
    BVH,
    DS,
    EXP,
    KM,
    LOAD,
    SAMPLE,
    STORE,
    VA_VDST,
    VM_VSRC,
    Counts,
    Reason,
    Scoreboard,
    X,
)
from waitlab.engine.steps import CACHE_INVALIDATES, PROGRAM_ENDS, RETURNS, Step
from waitlab.isa import Counter, registers
from waitlab.program import Function, Instruction

Reasons = dict[Counter, Reason]

_GS_DONE = 3


def drain(function: Function, *, stores: bool = False) -> Counts:
    """A wait for everything but XCNT, and for stores only if asked."""
    skipped = {X, Counter.ASYNC, Counter.TENSOR}
    skipped |= set() if stores else {STORE}
    skipped |= set() if function.expert_scheduling else {VA_VDST, VM_VSRC}
    return {counter: 0 for counter in function.target.limits if counter not in skipped}


def scans_operands(instruction: Instruction, function: Function) -> bool:
    op = instruction.opcode
    return not (op.call or op.name in _UNSCANNED or _ends_geometry(instruction, function))


_UNSCANNED = frozenset((*RETURNS, *PROGRAM_ENDS, "S_BARRIER_WAIT"))


def _ends_geometry(instruction: Instruction, function: Function) -> bool:
    return (
        instruction.opcode.name in ("S_SENDMSG", "S_SENDMSGHALT")
        and function.target.generation < 11
        and (instruction.value("simm16") or 0) & 15 == _GS_DONE
    )


def waited_for_loads(step: Step, board: Scoreboard) -> int:
    """The vector units that must wait for VMEM loads. A load may overwrite one that took the same path."""
    overwrites = step.overwrites
    if overwrites and not any(
        units & overwrites for path, units in enumerate(board.paths) for own in step.paths if own != path
    ):
        return step.uses & registers.VECTOR
    return (step.uses | step.defs) & registers.VECTOR


def demands(step: Step, board: Scoreboard, log: MemoryLog, function: Function, scanned: bool) -> Reasons:
    instruction = step.instruction
    op, target = instruction.opcode, function.target
    found: Reasons = {}

    def need(counter: Counter, reason: Reason | None) -> None:
        if reason is not None and (counter not in found or reason.wanted < found[counter].wanted):
            found[counter] = reason

    if op.name in CACHE_INVALIDATES:
        need(LOAD, Reason(0, "cache-invalidate"))
    if scanned:
        if instruction.defs & registers.EXEC and board.kinds(EXP) & ~events.LDS_DIRECT:
            need(EXP, Reason(0, "exec"))
        if events.always_gds(op) and (gds := board.queues.get(DS)) and gds.units & events.LAST_GDS:
            age = gds.issued - gds.newest(events.LAST_GDS)[0]
            need(DS, Reason(min(age, target.limits[DS] - 1), "gds"))
        if instruction.memory:
            if log.follows_scalar_load(instruction):
                need(target.scalar_counter, Reason(0, "scalar-load"))
            if board.watched & events.ANY_LDS:
                need(LOAD, board.demand(LOAD, log.lds_slots_met(step, board), "lds-dma"))
        if (step.defs | step.uses) & board.watched:
            for counter, units in _register_demands(step, board):
                need(counter, board.demand(counter, units))
        if step.defs & registers.SCC and board.scc_stamp:
            need(X, _scc_on_xcnt(board))
    elif op.name in RETURNS:
        for counter in drain(function):
            if counter is not LOAD or not target.split_counters or board.kinds(LOAD) & events.READ:
                need(counter, Reason(0, "return"))
    elif op.call:
        # The callee waits for everything on entry, so only the jump's own registers matter.
        for operand in filter(None, map(instruction.named, ("src0", "dst"))):
            need(target.scalar_counter, board.demand(target.scalar_counter, operand.units))
    elif _ends_geometry(instruction, function):
        need(LOAD, Reason(0, "gs-done"))
    if op.name == "S_BARRIER" and target.drains_at_barrier:
        for counter in drain(function, stores=True):
            need(counter, Reason(0, "barrier"))
    return found


def _register_demands(step: Step, board: Scoreboard) -> list[tuple[Counter, int]]:
    touched = step.defs | step.uses
    vector, loaded = touched & registers.VECTOR, waited_for_loads(step, board)
    wanted = []
    for counter, queue in board.queues.items():
        if not queue.units & touched:
            continue
        if counter in (LOAD, SAMPLE, BVH):
            wanted.append((counter, loaded))
        elif counter is DS:
            wanted.append((DS, vector if board.target.split_counters else touched))
        elif counter is KM:
            wanted.append((KM, touched & ~registers.VECTOR))
        elif counter is EXP:
            wanted.append((EXP, vector if queue.kinds & events.LDS_DIRECT else vector & step.defs))
        elif counter in (X, VM_VSRC):
            wanted.append((counter, step.defs))
        elif counter is VA_VDST and not step.instruction.opcode.valu:
            wanted.append((VA_VDST, vector))
    return wanted


def _scc_on_xcnt(board: Scoreboard) -> Reason | None:
    """LLVM 22 compares SCC's stamp, which counts KM events, with XCNT's range."""
    queue = board.queues.get(X)
    if queue is None or not queue.done < board.scc_stamp <= queue.issued:
        return None
    count = 0 if board.unordered(X) else min(queue.issued - board.scc_stamp, board.target.limits[X] - 1)
    return Reason(count, "scc")


def after(step: Step, function: Function) -> Reasons:
    """What must finish directly after an instruction."""
    op = step.instruction.opcode
    if "precise-memory" in function.target.features and (step.loads or step.stores):
        counts = drain(function, stores=step.stores and not op.atomic_return)
        return dict.fromkeys(counts, Reason(0, "precise-memory"))
    return {DS: Reason(0, "gds")} if events.always_gds(op) else {}
