"""Which scalar loads are the first to touch their cache line, as far as their address registers tell."""

from collections.abc import Mapping
from enum import Enum, auto

from waitlab.program import Function
from waitlab.program.per_function import PerFunction

_LINE_BYTES = 64
_TOUCHES: PerFunction["Touches"] = PerFunction()


class Touch(Enum):
    """What a scalar load finds the first time that a wave runs it."""

    ARGUMENTS = auto()  # the kernel's arguments, which the host has only just written
    MORE_ARGUMENTS = auto()  # another line of them
    NEW = auto()  # a line behind a pointer that the wave worked out
    KNOWN = auto()  # a line that an earlier load has brought in


Touches = Mapping[int, Touch]  # by an instruction's id, which every result of a function keeps


def touches_of(function: Function) -> Touches:
    return _TOUCHES.get(function, None, lambda: _touches(function))


def _touches(function: Function) -> Touches:
    touches: dict[int, Touch] = {}
    lines: dict[int, set[int]] = {}  # those read through each set of address registers since it was written
    written = addresses = 0
    code = [each for block in function.cfg.order for each in function.blocks[block].instructions]
    while code and not code[-1].opcode.smem:  # most kernels load their scalars first
        code.pop()
    for instruction in code:
        if instruction.opcode.smem and instruction.opcode.may_load and instruction.id:
            line = (instruction.value("offset") or 0) // _LINE_BYTES
            if line in lines.setdefault(instruction.uses, set()):
                touch = Touch.KNOWN
            elif instruction.uses & written or not function.is_entry:
                touch = Touch.NEW
            else:
                touch = Touch.MORE_ARGUMENTS if touches else Touch.ARGUMENTS
            touches[instruction.id] = touch
            lines[instruction.uses].add(line)
            addresses |= instruction.uses
        written |= instruction.defs
        if instruction.defs & addresses:
            lines = {base: read for base, read in lines.items() if not base & instruction.defs}
            addresses &= ~instruction.defs
    return touches
