"""The waits of final code that no policy may loosen, since each may stand for a fence that cannot be seen."""

from collections.abc import Iterable, Iterator

from waitlab.formats.assembly.listing import PRELOAD_ENTRY
from waitlab.isa import Counter, Target, waits
from waitlab.program import Block, Function, Instruction, Operand, immediate, register
from waitlab.program.per_function import PerFunction
from waitlab.program.sites import is_late
from waitlab.verifier import Finding
from waitlab.verifier.ordering import ordering_of

# The kernel's author places the first two, and the hazard recogniser shares the third.
_NOT_THE_PASSES = frozenset({"S_WAIT_ASYNCCNT", "S_WAIT_TENSORCNT", "S_WAITCNT_DEPCTR"})
_ARRIVALS = (
    "S_BARRIER",
    *(f"S_BARRIER_SIGNAL{kind}_{id}" for kind in ("", "_ISFIRST") for id in ("IMM", "M0")),
)
_FLOORS: PerFunction[Function | None] = PerFunction()


def floors(function: Function, whole: frozenset[str] = frozenset()) -> Function | None:
    """`function` with only its floors, each directly before the instruction that it is for.

    In the blocks named in `whole`, every wait is a floor. None if some of the function cannot be followed,
    for then no wait is known to be only a register's.
    """
    return _FLOORS.get(function, (function.content, whole), lambda: _floors(function, whole))


def raised(bare: Function, findings: Iterable[Finding]) -> Function:
    """`bare` with one more floor for each of `findings` that a wait can mend."""
    target = bare.target
    counters = {target.counter_name(each): each for each in target.limits if each in waits.SINGLE}
    more: dict[int, list[Instruction]] = {}
    for each in findings:
        if each.consumer is not None and each.needed is not None and each.counter in counters:
            counts = {counters[each.counter]: each.needed}
            more.setdefault(each.consumer.id, []).extend(_waits(counts, each.consumer, target))
    return bare.with_blocks(
        block.with_instructions(new for each in block.instructions for new in (*more.get(each.id, ()), each))
        for block in bare.blocks
    )


def has_no_waits(function: Function) -> bool:
    return not any(
        each.is_wait and each.opcode.name not in _NOT_THE_PASSES for each in function.instructions()
    )


def _floors(function: Function, whole: frozenset[str]) -> Function | None:
    target = function.target
    ordering = ordering_of(function)
    if not ordering.is_complete:
        return None
    # A compiler deletes a fence's wait where it is idle. A soft wait stands in, for when it is not.
    fences = {
        each: _soft_waits([counter for counter in _fenced(each, target) if counter in idle], each, target)
        for each, idle in ordering.idle.items()
    }
    if has_no_waits(function):
        fences |= _unwritten_fences(function)
    whole |= {block.name for block in _preload_header(function)}

    def kept(block: Block) -> Iterator[Instruction]:
        standing: list[Instruction] = []
        for instruction in block.instructions:
            if is_late(instruction, function):
                yield instruction
            elif not instruction.is_wait:
                yield from (*standing, *fences.get(instruction, ()), instruction)
                standing.clear()
            elif block.name in whole or not _is_inserted_by_the_pass(instruction, target):
                standing.append(instruction)
            elif orders := {
                counter: count
                for counter, count in instruction.counts(target).items()
                if (instruction, counter) in ordering.waits
            }:
                standing.append(_with_counts(instruction, orders, target))
        yield from standing

    # The solver gives no waits to a block that it does not reach, so such a block keeps its own.
    return function.with_blocks(
        block.with_instructions(kept(block)) if at in function.cfg.rank else block
        for at, block in enumerate(function.blocks)
    )


def _preload_header(function: Function) -> tuple[Block, ...]:
    """What a later pass adds to load, for old firmware, the arguments that newer firmware preloads."""
    names = [block.name for block in function.blocks]
    entry = function.attributes.get(PRELOAD_ENTRY)
    return function.blocks[: names.index(entry)] if entry in names else ()


def _is_inserted_by_the_pass(wait: Instruction, target: Target) -> bool:
    """Whether the solver could put this wait back. One whose count is in a register it could not."""
    name = wait.opcode.name
    if name == "S_WAITCNT_VSCNT" and "lds-branch-vmem-war-hazard" in target.features:
        return False  # the hazard recogniser puts these around branches, whatever is in flight
    if name in waits.WITH_REGISTER:
        return bool(wait.counts(target))
    return name not in _NOT_THE_PASSES and not (name == "S_WAITCNT" and target.split_counters)


def _with_counts(wait: Instruction, counts: dict[Counter, int], target: Target) -> Instruction:
    """`wait` for those of its counters that are in `counts`."""
    if counts == wait.counts(target):
        return wait
    if wait.opcode.name == "S_WAITCNT":
        return wait.with_wait("S_WAITCNT", waits.encode("S_WAITCNT", counts, target))
    ((counter, count),) = counts.items()  # one half of a combined wait
    return wait.with_wait(waits.SINGLE[counter], count)


def _fenced(instruction: Instruction, target: Target) -> tuple[Counter, ...]:
    """The counters that a fence before `instruction` waits on."""
    name = instruction.opcode.name
    if name.startswith("S_BARRIER") and name not in _ARRIVALS:
        return ()
    if name in _ARRIVALS and target.generation < 10 and "tgsplit" not in target.features:
        return (Counter.DS,)  # the waves of a workgroup share one vector cache
    return tuple(each for each in (Counter.LOAD, Counter.DS, Counter.STORE) if each in target.limits)


def _soft_waits(counters: Iterable[Counter], before: Instruction, target: Target) -> list[Instruction]:
    """Waits for 0 that the solver deletes if it finds them idle."""
    return _waits(dict.fromkeys(counters, 0), before, target, "_soft")


def _waits(
    counts: dict[Counter, int], before: Instruction, target: Target, suffix: str = ""
) -> list[Instruction]:
    def wait(name: str, value: int, *first: Operand) -> Instruction:
        return Instruction.make(name + suffix, *first, immediate(value), line=before.line)

    if target.split_counters:
        return [wait(waits.SINGLE[counter], count) for counter, count in counts.items()]
    made = []
    packed: dict[Counter, int] = {each: count for each, count in counts.items() if each != Counter.STORE}
    if packed:
        made.append(wait("S_WAITCNT", waits.encode("S_WAITCNT", packed, target)))
    if Counter.STORE in counts:
        made.append(wait("S_WAITCNT_VSCNT", counts[Counter.STORE], register("sgpr_null", undef=True)))
    return made


def _unwritten_fences(function: Function) -> dict[Instruction, list[Instruction]]:
    """For a kernel whose author left out every wait: what goes before each barrier and LDS access.

    A barrier is taken for `__syncthreads()`, and any LDS access may meet any copy into LDS.
    """
    target, opcodes = function.target, {each.opcode for each in function.instructions()}
    copies = [("S_WAIT_ASYNCCNT", immediate(0))] * any(op.async_cnt for op in opcodes)
    copies += [("S_WAIT_TENSORCNT", immediate(0))] * any(op.tensor_cnt for op in opcodes)
    direct = any(op.lds_dma and not op.async_cnt for op in opcodes)
    fences = {}
    for instruction in function.instructions():
        op, line = instruction.opcode, instruction.line
        is_barrier = op.name in _ARRIVALS
        if is_barrier or (direct and op.ds):
            fences[instruction] = [Instruction.make(waits.LDS_DIRECT, line=line)] * direct
        if is_barrier:
            fences[instruction] += [Instruction.make(*each, line=line) for each in copies]
            fences[instruction] += _soft_waits(_fenced(instruction, target), instruction, target)
    return fences
