"""What must finish before an instruction. Nothing here changes the scoreboard."""

from collections.abc import Iterator
from operator import or_

from waitlab.engine import events
from waitlab.engine.fixups import has_dynamic_vgprs
from waitlab.engine.memory import MemoryLog
from waitlab.engine.rules import Rules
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
from waitlab.engine.steps import CACHE_INVALIDATES, PROGRAM_ENDS, RETURNS, Step, ends_geometry
from waitlab.isa import Counter, Opcode, registers
from waitlab.program import Function, Instruction

Reasons = dict[Counter, Reason]


def drain(function: Function, *, stores: bool = False) -> Counts:
    """A wait for everything but XCNT, and for stores only if asked."""
    skipped = {X, Counter.ASYNC, Counter.TENSOR}
    skipped |= set() if stores else {STORE}
    skipped |= set() if function.expert_scheduling else {VA_VDST, VM_VSRC}
    return {counter: 0 for counter in function.target.limits if counter not in skipped}


def counts_of(reasons: Reasons) -> Counts:
    counts = {}
    for counter, reason in reasons.items():  # in Python 3.11 a comprehension costs twice as much
        counts[counter] = reason.wanted
    return counts


def stricter(reasons: Reasons, more: Reasons) -> Reasons:
    """On each counter, the reason for the lower count."""
    return reasons | {c: new for c, new in more.items() if c not in reasons or new.wanted < reasons[c].wanted}


def by_registers(instruction: Instruction, step: Step, board: Scoreboard) -> tuple[Reasons, int]:
    """The waits that an instruction's operands need, and the units that were checked against VMEM loads."""
    defs, uses = step.scan(instruction) if step.inexact else (instruction.defs, instruction.uses)
    touched = defs | uses
    in_order = step.overwrites and defs and not board.on_other_paths(defs, step.paths)
    loaded = uses if in_order else touched  # loads by the same return path write in order
    found: Reasons = {}
    for counter, queue in board.queues.items():
        if not queue.units & touched and counter is not VA_VDST:
            continue
        if counter is LOAD or counter is SAMPLE or counter is BVH:
            units = loaded
        elif counter is DS:
            units = touched & registers.VECTOR if board.target.split_counters else touched
        elif counter is X or counter is VM_VSRC:
            units = defs
        elif counter is VA_VDST:
            if not step.valu and (reason := _on_valu(defs, touched, board)):
                found[counter] = reason
            continue
        elif counter is KM:
            units = touched ^ touched & registers.VECTOR
        else:
            units = (touched if queue.kinds & events.LDS_DIRECT else defs) & registers.VECTOR
        if reason := board.demand(counter, units):
            found[counter] = reason
    if board.scc_stamp and defs & registers.SCC and (reason := _scc_on_xcnt(board)):
        found[X] = min(found.get(X, reason), reason, key=lambda each: each.wanted)
    if step.whole and board.rules.separate_halves:
        loaded = or_(*step.scan(instruction, widen=False)) & loaded
    return found, loaded


def _on_valu(defs: int, touched: int, board: Scoreboard) -> Reason | None:
    """The wait for VALU instructions that may still write any of `touched`, or read any of `defs`."""
    reason = board.demand(VA_VDST, touched | defs << events.SOURCES)
    return reason and reason._replace(units=(reason.units | reason.units >> events.SOURCES) & touched)


def with_rules(
    found: Reasons,
    instruction: Instruction,
    step: Step,
    board: Scoreboard,
    log: MemoryLog,
    function: Function,
) -> Reasons:
    """`found`, and what the instruction must wait for besides its registers."""
    for counter, reason in _by_rules(instruction, step, board, log, function):
        if reason is not None and (counter not in found or reason.wanted <= found[counter].wanted):
            found = found | {counter: reason}
    return found


def _by_rules(
    instruction: Instruction, step: Step, board: Scoreboard, log: MemoryLog, function: Function
) -> Iterator[tuple[Counter, Reason | None]]:
    op, target = instruction.opcode, function.target
    if op.name in CACHE_INVALIDATES:
        yield LOAD, Reason(0, "cache-invalidate")
    if step.scanned:
        if instruction.defs & registers.EXEC and board.kinds(EXP) & ~events.LDS_DIRECT:
            yield EXP, Reason(0, "exec")
        if events.always_gds(op) and (gds := board.queues.get(DS)) and gds.units & events.LAST_GDS:
            age = gds.issued - gds.newest(events.LAST_GDS)[0]
            yield DS, Reason(min(age, target.limits[DS] - 1), "gds")
        if log.follows_scalar_load(instruction):
            yield target.scalar_counter, Reason(0, "scalar-load")
        if board.pending_copies:
            yield LOAD, board.demand(LOAD, log.lds_slots_met(instruction, step, board), "lds-dma")
    elif op.name in RETURNS:
        for counter in drain(function):
            if counter is not LOAD or not target.split_counters or board.kinds(LOAD) & events.READ:
                yield counter, Reason(0, "return")
    elif op.call:
        # The callee waits for everything on entry, so only the jump's own registers matter.
        for operand in filter(None, map(instruction.named, ("src0", "dst"))):
            yield target.scalar_counter, board.demand(target.scalar_counter, operand.units)
            if operand.is_def and board.rules.xcnt_at_calls:
                yield X, board.demand(X, operand.units)
    elif op.name in PROGRAM_ENDS and board.rules.wait_around_fixups and has_dynamic_vgprs(function):
        yield KM, board.demand(KM, registers.SCC)  # S_ALLOC_VGPR will go here, and writes it
    elif ends_geometry(instruction, function):
        yield LOAD, Reason(0, "gs-done")
    # LLVM 22 omits gfx1250 from the targets that need no wait before a barrier.
    forgotten = "gfx1250-insts" in target.features and not board.rules.gfx1250_backs_off
    if op.name == "S_BARRIER" and (target.drains_at_barrier or forgotten):
        for counter in drain(function, stores=True):
            yield counter, Reason(0, "barrier")


def _scc_on_xcnt(board: Scoreboard) -> Reason | None:
    """Copies a fault of LLVM 22: it looks up SCC's position in the KM queue in the XCNT queue too."""
    queue = board.queues.get(X)
    if queue is None or not queue.done < board.scc_stamp <= queue.issued:
        return None
    count = 0 if board.unordered(X) else min(queue.issued - board.scc_stamp, board.target.limits[X] - 1)
    return Reason(count, "scc")


def after(op: Opcode, step: Step, function: Function, rules: Rules) -> Reasons:
    """What must finish directly after an instruction."""
    if "precise-memory" in function.target.features and (step.loads or step.stores):
        counts = drain(function, stores=step.stores and not op.atomic_return)
        skipped = (VA_VDST, VM_VSRC) if rules.precise_memory_without_depctr else ()
        return {counter: Reason(0, "precise-memory") for counter in counts if counter not in skipped}
    return {DS: Reason(0, "gds")} if events.always_gds(op) else {}
