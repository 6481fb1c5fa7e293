"""Instructions and line numbers, short enough for half a screen or a node of a graph."""

import re
from collections.abc import Iterable

from waitlab.analysis import Result
from waitlab.engine import Pipeline
from waitlab.isa import registers, waits
from waitlab.policies import describe
from waitlab.program import Function, Instruction
from waitlab.program.instruction import Operand

_NUMBERED = re.compile(r"[vsa]gpr\d+(_[vsa]gpr\d+)*")


def brief(instruction: Instruction, function: Function) -> str:
    """MIR without flags, implicit operands and memory operands, and with packed counts spelt out."""
    if function.final:
        return " ".join(instruction.text.split())
    name = instruction.opcode.name
    if instruction.is_wait and waits.SOFT.get(name, name) not in waits.SINGLE.values():
        return (
            f"{name} {counts_of(instruction, function)}"
            if instruction.counts(function.target)
            else instruction.text
        )
    explicit = [each for each in instruction.operands if not each.implicit]
    results = ", ".join(_operand(each) for each in explicit[: instruction.opcode.def_count])
    arguments = ", ".join(_operand(each) for each in explicit[instruction.opcode.def_count :])
    return f"{f'{results} = ' if results else ''}{name} {arguments}".rstrip()


def pipeline_name(pipeline: Pipeline) -> str:
    return describe(pipeline)


def waits_name(result: Result) -> str:
    """Whose waits a result has."""
    return "the waits as shipped" if result.is_shipped else describe(result.pipeline)


def place_of(line: int, function: Function) -> str:
    """Such as "line 12", with its address if the function was read from a code object."""
    return f"line {line}" + (f" ({function.addresses[line]:#x})" if line in function.addresses else "")


def counts_of(wait: Instruction, function: Function) -> str:
    target = function.target
    return " ".join(f"{target.counter_name(each)}({count})" for each, count in wait.counts(target).items())


def _operand(operand: Operand) -> str:
    if _NUMBERED.fullmatch(operand.register):
        return registers.describe(operand.units)
    return operand.register or operand.text


def runs(lines: Iterable[int]) -> list[tuple[int, int]]:
    """Consecutive numbers as (first, last)."""
    found: list[tuple[int, int]] = []
    for line in sorted(set(lines)):
        found.append((found.pop()[0] if found and found[-1][1] == line - 1 else line, line))
    return found


def span(first: int, last: int) -> str:
    return str(first) if first == last else f"{first}\N{EN DASH}{last}"


def shortened(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: length - 1]}…"
