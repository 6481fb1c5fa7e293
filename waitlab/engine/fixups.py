"""What LLVM's pass emits besides the waits that the solver chooses."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice, takewhile
from operator import attrgetter

from waitlab.engine import events
from waitlab.engine.rules import Rules
from waitlab.engine.scoreboard import BVH, DS, EXP, KM, LOAD, SAMPLE, VA_VDST, VM_VSRC, X
from waitlab.engine.spelling import WaitBuilder, at_line, before
from waitlab.engine.steps import PROGRAM_ENDS, accesses
from waitlab.isa import Opcode, registers, waits
from waitlab.program import Block, Function, Instruction, Operand, immediate, register
from waitlab.program.per_function import PerFunction

_SCHED_MODE = 2074  # hwreg(HW_REG_WAVE_SCHED_MODE, 0, 2)
_EXPERT_MODE = 2
_DEALLOC_VGPRS = 3
_SCOPE_SE = 8
_SOFT_XCNT = "S_WAIT_XCNT_soft"
_MADE: PerFunction[Instruction] = PerFunction()
_USES_MORE: PerFunction[bool] = PerFunction()


def prepare(function: Function, rules: Rules) -> Function:
    """`function` as LLVM changes it before the fixed point."""
    if waits_on_entry(function, rules):
        function = _with_entry_waits(function, rules)
    if rules.xcnt_once_for_atomics and X in function.target.limits:
        rewrite = partial(_without_repeated_xcnt, function, rules)
        function = _rewritten(function, function.cfg.order, rewrite)
    return function


def waits_on_entry(function: Function, rules: Rules) -> bool:
    """A callee cannot know what its caller left in flight, so it begins by waiting for all of it."""
    return not (function.is_entry or (rules.no_waits_in_naked and "naked" in function.attributes))


def _without_repeated_xcnt(function: Function, rules: Rules, block: Block) -> Sequence[Instruction]:
    """Drop an atomic's soft XCNT wait if it follows another, with no non-LDS load or store between."""
    instructions, repeated, follows_atomic = block.instructions, set(), False
    if not any(each.opcode.name == _SOFT_XCNT for each in instructions):
        return instructions
    for position, instruction in enumerate(instructions[1:], 1):
        if instruction.bundled:  # LLVM looks only at the head of a bundle
            continue
        op, previous = instruction.opcode, instructions[position - 1]
        members = takewhile(attrgetter("bundled"), islice(instructions, position + 1, None))
        loads, stores = accesses(instruction, list(members))
        if loads != stores and not (op.ds or events.reaches_lds(instruction, function, rules)):
            follows_atomic = False
        if loads and stores and _may_be_atomic(op) and previous.opcode.name == _SOFT_XCNT:
            repeated |= {previous} if follows_atomic else set()
            follows_atomic = True
    return [each for each in instructions if each not in repeated]


def _may_be_atomic(op: Opcode) -> bool:
    """LLVM's maybeAtomic flag: all but a few of the opcodes that both load and store have it."""
    unflagged = op.export or op.tensor_cnt or (op.smem and not op.lgkm_cnt) or op.name in waits.ALL
    return op.may_load and op.may_store and not (unflagged or op.meta)


def _with_entry_waits(function: Function, rules: Rules) -> Function:
    target = function.target
    counters = [LOAD, DS, EXP]
    if target.split_counters:
        counters = [LOAD, DS, KM, *((EXP, SAMPLE, BVH) if "image-insts" in target.features else ())]
        counters += [VA_VDST, VM_VSRC] if function.expert_scheduling and rules.valu_holds_sources else []
    return _at_entry(
        function, lambda line: WaitBuilder.of(function).new(dict.fromkeys(counters, 0), at_line(line))
    )


def complete(
    function: Function, opcodes: Collection[Opcode], ends_with_stores: Collection[Instruction], rules: Rules
) -> Function:
    """`function` as LLVM changes it after the fixed point.

    `opcodes` includes every opcode in the function, which saves searching it for the rare ones.
    """
    if function.final:  # its compiler has made these changes, or its author did not want them
        return function
    target = function.target
    if target.generation == 9:
        function = _repair_vccz(function)
    if "scalar-stores" in target.features and any(op.scalar_store for op in opcodes):
        function = _write_back_scalar_stores(function, rules)
    if function.expert_scheduling:
        function = _switch_scheduling_mode(function, any(map(_leaves, opcodes)))
    if target.generation >= 11 and function.optimised:
        function = _release_vgprs(function, ends_with_stores)
    if (
        rules.unclaused_entry
        and function.is_entry
        and "requires-initial-unclause-vmem" in target.latest_features
    ):
        function = _begin_with_prefetch(function)
    return function


def _begin_with_prefetch(function: Function) -> Function:
    """A wave's first VMEM instruction may not be in a clause, so begin with a dummy prefetch."""
    entry = function.blocks[0]
    line, mask = (
        entry.instructions[0].line if entry.instructions else entry.line,
        register("exec", implicit=True),
    )
    address = register("sgpr0_sgpr1", undef=True), register("vgpr0", undef=True)
    prefetch = _make(
        function, "GLOBAL_PREFETCH_B8_SADDR", line, *address, immediate(0), immediate(_SCOPE_SE), mask
    )
    return function.with_instructions(
        0, (prefetch, _make(function, "V_NOP_e32", line, mask), *entry.instructions)
    )


def _make(function: Function, name: str, at: Instruction | int, *operands: Operand) -> Instruction:
    line, bundled = (at, False) if isinstance(at, int) else (at.line, at.bundled)
    key = (name, operands, line)
    return _MADE.get(function, key, lambda: Instruction.make(name, *operands, line=line, bundled=bundled))


def _at_entry(function: Function, make: Callable[[int], Iterable[Instruction]]) -> Function:
    entry = function.blocks[0]
    old = entry.instructions
    at = next((position for position, each in enumerate(old) if not each.opcode.meta), len(old))
    new = make(old[at].line if at < len(old) else entry.last_line)
    return function.with_blocks(
        [entry.with_instructions(chain(old[:at], new, old[at:])), *function.blocks[1:]]
    )


def _rewritten(
    function: Function, blocks: Iterable[int], rewrite: Callable[[Block], Iterable[Instruction]]
) -> Function:
    changed = {
        number: function.blocks[number].with_instructions(rewrite(function.blocks[number]))
        for number in blocks
    }
    return (
        function.with_blocks(changed.get(n, block) for n, block in enumerate(function.blocks))
        if changed
        else function
    )


def _ending_with(function: Function, names: Collection[str]) -> list[int]:
    """The reachable blocks that have one of these terminators."""
    return [
        number
        for number in function.cfg.order
        for block in [function.blocks[number]]
        if any(each.opcode.name in names for each in block.instructions[block.first_terminator :])
    ]


def _repair_vccz(function: Function) -> Function:
    """On gfx9 a write to half of VCC leaves VCCZ stale; writing all of it again makes it right."""
    branches = ("S_CBRANCH_VCCZ", "S_CBRANCH_VCCNZ")

    def rewrite(block: Block) -> Iterator[Instruction]:
        suspect = True
        for instruction in block.instructions:
            is_branch = suspect and instruction.opcode.name in branches
            if is_branch and not any(vcc.undef for vcc in instruction.operands[1:2]):
                yield _make(function, "S_MOV_B64", instruction, register("vcc", is_def=True), register("vcc"))
                suspect = False
            if instruction.defs & registers.VCC and not instruction.opcode.meta:
                written = {operand.register for operand in instruction.operands if operand.is_def}
                suspect = bool(written & {"vcc_lo", "vcc_hi"})
            yield instruction

    return _rewritten(function, _ending_with(function, branches), rewrite)


def _write_back_scalar_stores(function: Function, rules: Rules) -> Function:
    """The scalar cache must be written back before the wave ends."""
    if not any(each.opcode.scalar_store and not each.bundled for each in function.instructions()):
        return function
    ends = ("S_ENDPGM", "SI_RETURN_TO_EPILOG")

    def rewrite(block: Block) -> Iterator[Instruction]:
        written_back = False
        for instruction in block.instructions:
            op = instruction.opcode
            if not instruction.bundled and (op.scalar_store or op.name == "S_DCACHE_WB"):
                written_back = op.name == "S_DCACHE_WB"
            elif op.name in ends and not written_back:
                yield _make(function, "S_DCACHE_WB", instruction)
                if rules.wait_around_fixups and op.name != "S_ENDPGM":  # the epilog expects nothing in flight
                    yield from WaitBuilder.of(function).new({DS: 0}, before(instruction))
            yield instruction

    return _rewritten(function, range(len(function.blocks)), rewrite)


def _leaves(op: Opcode) -> bool:
    return op.call or (op.returns and op.name not in PROGRAM_ENDS)


def _switch_scheduling_mode(function: Function, leaves: bool) -> Function:
    """Expert mode is on inside the function, and off across calls and returns."""

    def switch(mode: int, line: int) -> Instruction:
        state = (register("mode", is_def=True, implicit=True), register("mode", implicit=True))
        return _make(function, "S_SETREG_IMM32_B32", line, immediate(mode), immediate(_SCHED_MODE), *state)

    def rewrite(block: Block) -> Iterator[Instruction]:
        for instruction in block.instructions:
            op = instruction.opcode
            if _leaves(op):
                yield switch(0, instruction.line)
            yield instruction
            if op.call:
                yield switch(_EXPERT_MODE, instruction.line)

    function = _rewritten(function, function.cfg.order if leaves else (), rewrite)
    return _at_entry(function, lambda line: [switch(_EXPERT_MODE, line)])


def has_dynamic_vgprs(function: Function) -> bool:
    block_size = function.attributes.get("amdgpu-dynamic-vgpr-block-size", "0")
    return function.optimised and (block_size != "0" or "dynamic-vgpr" in function.target.features)


def _release_vgprs(function: Function, ends_with_stores: Collection[Instruction]) -> Function:
    """A wave that ends with stores in flight can give up its VGPRs early, if another wave could use them."""
    target = function.target
    dynamic = has_dynamic_vgprs(function)
    if not (dynamic or (ends_with_stores and _vgprs_limit_occupancy(function))):
        return function

    def rewrite(block: Block) -> Iterator[Instruction]:
        for instruction in block.instructions:
            if dynamic and instruction.opcode.name in PROGRAM_ENDS:
                scc = register("scc", is_def=True, implicit=True)
                yield _make(function, "S_ALLOC_VGPR", instruction, immediate(0), scc)
            elif instruction in ends_with_stores:
                if "gfx1250-insts" not in target.features:
                    yield _make(function, "S_NOP", instruction, immediate(0))
                state = (register("exec", implicit=True), register("m0", implicit=True))
                yield _make(function, "S_SENDMSG", instruction, immediate(_DEALLOC_VGPRS), *state)
            yield instruction

    return _rewritten(function, _ending_with(function, PROGRAM_ENDS), rewrite)


def _vgprs_limit_occupancy(function: Function) -> bool:
    beyond = registers.vgprs_from(function.target.vgprs_at_full_occupancy)

    def uses_more() -> bool:
        # A call's register mask counts as a use of all that the callee may change.
        return any(
            each.opcode.call
            or ((each.defs & beyond or each.uses & beyond) and each.opcode.name != "DBG_VALUE")
            for each in function.instructions()
        )

    return function.has_calls or _USES_MORE.get(function, None, uses_more)
