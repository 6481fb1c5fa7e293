"""The modes that a wave sets, and that change what it must wait for: expert scheduling and VSKIP."""

from waitlab.isa import Target
from waitlab.program import Block, Function, Operand

SET_REGISTER = frozenset(
    {"S_SETREG_B32", "S_SETREG_B32_mode", "S_SETREG_IMM32_B32", "S_SETREG_IMM32_B32_mode"}
)
SWITCHES = SET_REGISTER | {"S_SETVSKIP"}

# A mode is a set of bits, each for something that holds on some path. So a join is an `or`.
EXPERT = 0b11  # the two bits of SCHED_MODE that hand dependences over to the program
SKIPS = 0b100  # vector instructions are skipped
ISSUES = 0b1000  # they are not
USUAL = ISSUES

HARDWARE_REGISTERS = {"mode": 1, "sched_mode": 26}
_MODE, _SCHED_MODE = HARDWARE_REGISTERS.values()
_VSKIP = 1 << 28  # in MODE


def controlled_bits(target: Target, register: int, offset: int, size: int) -> int:
    """Those bits of a field of a hardware register that select one of the modes."""
    field = (1 << size) - 1 << offset
    if target.generation == 9:
        return field & _VSKIP if register == _MODE else 0
    return field & EXPERT if register == _SCHED_MODE and target.split_counters else 0


def after(mode: int, block: Block, position: int, target: Target) -> int:
    """The mode that follows the instruction at `position`, which is one of SWITCHES."""
    instruction = block.instructions[position]
    value = _constant(block, position, instruction.operands[0])
    if instruction.opcode.name == "S_SETVSKIP":
        bit = _constant(block, position, instruction.operands[1])
        if value not in (0, -1):
            value = None if value is None or bit is None else value >> (bit & 31) & 1
        return _skipping(value)
    field = instruction.value("simm16") or 0
    offset = field >> 6 & 31
    bits = controlled_bits(target, field & 63, offset, (field >> 11 & 31) + 1)
    written = None if value is None else value << offset & bits
    if bits == _VSKIP:
        return _skipping(written)
    return mode & ~bits | (bits if written is None else written)


def on_entry(function: Function) -> list[int]:
    """The mode in which each block may begin."""
    modes, seen = _propagate(function, USUAL)
    if function.expert_scheduling and not seen & EXPERT:  # MIR that has not been given its switch yet
        modes, _ = _propagate(function, USUAL | EXPERT)
    return modes


def _propagate(function: Function, first: int) -> tuple[list[int], int]:
    """The mode at the top of each block, and all the modes that occur."""
    modes = [0] * len(function.blocks)
    modes[0] = seen = first
    agenda = [0]
    while agenda:
        index = agenda.pop()
        block, mode = function.blocks[index], modes[index]
        for position, instruction in enumerate(block.instructions):
            if instruction.opcode.name in SWITCHES:
                mode = after(mode, block, position, function.target)
                seen |= mode
        for successor in block.successors:
            if mode & ~modes[successor]:
                modes[successor] |= mode
                agenda.append(successor)
    return [mode or USUAL for mode in modes], seen


def _skipping(value: int | None) -> int:
    return SKIPS | ISSUES if value is None else SKIPS if value else ISSUES


def _constant(block: Block, position: int, operand: Operand) -> int | None:
    """The value of an immediate, or of a register to which the same block has moved one."""
    for earlier in reversed(block.instructions[:position]) if operand.units else ():
        if earlier.defs & operand.units or earlier.opcode.call:
            return earlier.operands[1].value if earlier.opcode.name == "S_MOV_B32" else None
    return operand.value
