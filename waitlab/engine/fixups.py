"""What LLVM's pass emits besides the waits that the solver chooses."""

from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import chain

from waitlab.engine.rules import Rules
from waitlab.engine.scoreboard import BVH, DS, EXP, KM, LOAD, SAMPLE
from waitlab.engine.spelling import Speller, at_line, before
from waitlab.engine.steps import PROGRAM_ENDS
from waitlab.isa import Opcode, registers
from waitlab.program import Block, Function, Instruction, Operand, immediate, register

_SCHED_MODE = 2074  # hwreg(HW_REG_WAVE_SCHED_MODE, 0, 2)
_EXPERT_MODE = 2
_DEALLOC_VGPRS = 3


def with_entry_waits(function: Function) -> Function:
    """A callee cannot know what its caller left in flight, so it begins by waiting for all of it."""
    if function.is_entry:
        return function
    target = function.target
    counters = [LOAD, DS, EXP]
    if target.split_counters:
        counters = [LOAD, DS, KM, *((EXP, SAMPLE, BVH) if "image-insts" in target.features else ())]
    return _at_entry(
        function, lambda line: Speller.of(function).new(dict.fromkeys(counters, 0), at_line(line))
    )


def complete(
    function: Function, opcodes: Collection[Opcode], ends_with_stores: Collection[Instruction], rules: Rules
) -> Function:
    """`opcodes` holds at least those of the function, and saves searching it for the rare ones."""
    if function.final:  # its compiler has made these changes, or its author did not want them
        return function
    target = function.target
    if target.generation == 9:
        function = _repair_vccz(function)
        if any(op.scalar_store for op in opcodes):
            function = _write_back_scalar_stores(function, rules)
    if function.expert_scheduling:
        function = _switch_scheduling_mode(function, any(map(_leaves, opcodes)))
    if target.generation >= 11 and function.optimised:
        function = _release_vgprs(function, ends_with_stores)
    return function


def _make(function: Function, name: str, at: Instruction | int, *operands: Operand) -> Instruction:
    line, bundled = (at, False) if isinstance(at, int) else (at.line, at.bundled)
    key = (_make, name, operands, line)
    return function.memo(key, lambda: Instruction.make(name, *operands, line=line, bundled=bundled))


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
            if suspect and instruction.opcode.name in branches and not instruction.operands[1].undef:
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
                    yield from Speller.of(function).new({DS: 0}, before(instruction))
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

    return function.has_calls or function.memo(_vgprs_limit_occupancy, uses_more)
