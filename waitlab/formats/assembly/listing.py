"""Instructions and labels in the order they are laid out, and where each jump among them goes."""

import re
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from waitlab.isa import registers
from waitlab.program import Instruction

SYMBOL = r'"[^"\n]*"|(?!\d)[\w.$]+'

_SYMBOL = re.compile(rf"(?<![\w.$])(?:{SYMBOL})")
_WORD = 0xFFFFFFFF
_REACH = 64  # how many instructions back the address of a long branch may be formed
_ARITHMETIC: dict[str, Callable[..., int]] = {
    "S_ADD_U32": int.__add__,
    "S_ADD_I32": int.__add__,
    "S_ADD_U64": int.__add__,
    "S_SUB_U32": int.__sub__,
    "S_SUB_I32": int.__sub__,
    "S_SUB_U64": int.__sub__,
    "S_MOV_B32": int,
    "S_MOV_B64": int,
    "S_ABS_I32": lambda value: min(value, -value & _WORD),
}


class Label(NamedTuple):
    position: int  # of the instruction that follows it
    line: int


@dataclass
class Listing:
    """A file of assembly, or a stretch of disassembly."""

    file: str
    instructions: list[Instruction] = field(default_factory=list)
    labels: dict[str, Label] = field(default_factory=dict)
    addresses: list[int] = field(default_factory=list)  # if known: of each instruction, then of the end
    branches: dict[int, str | int] = field(default_factory=dict)  # by position: a label, or an address
    is_complete: bool = True  # false for a dump from which someone may have taken lines

    @cached_property
    def _label_at(self) -> dict[int, str]:
        """One label for each position that has any: the first that a branch names, or else the first."""
        named = [to for to in self.branches.values() if to in self.labels]
        return {self.labels[str(name)].position: str(name) for name in reversed([*named, *self.labels])}

    def name_at(self, position: int) -> tuple[str, int]:
        """A name for the block that begins at `position`, and its line."""
        if name := self._label_at.get(position):
            return name, self.labels[name].line
        line = self.instructions[min(position, len(self.instructions) - 1)].line
        return f"{self.addresses[position]:#x}" if self.addresses else f"line {line}", line

    def jumps(self) -> dict[int, int | None]:
        """The position that each jump goes to. None if it is elsewhere or cannot be told."""
        direct = {position: self._position(to) for position, to in self.branches.items()}
        joins = set(direct.values())
        indirect = {
            position: self._long_branch(position, joins)
            for position, instruction in enumerate(self.instructions)
            if instruction.opcode.indirect_branch
        }
        return direct | indirect

    def _position(self, to: str | int) -> int | None:
        if isinstance(to, int):
            at = bisect_left(self.addresses, to)
            inside = self.addresses[0] <= to <= self.addresses[-1]
            return at if inside and (self.addresses[at] == to or not self.is_complete) else None
        return self.labels[to].position if to in self.labels else None

    def _long_branch(self, position: int, joins: set[int | None]) -> int | None:
        """Where an `s_setpc` or `s_add_pc` goes, if scalar code just before it adds a constant to the PC."""
        steps = self._feeding(position, joins)
        if steps is None:
            return None
        # Compilers write the distance as the target less a label just after the instruction that reads PC.
        origins = {
            at + 1 for at in steps if self.instructions[at].opcode.name in ("S_GETPC_B64", "S_ADD_PC_I64")
        }
        if not origins:
            return None
        named = {
            self.labels[name].position
            for at in steps
            for operand in self.instructions[at].operands
            if not operand.register
            for name in _SYMBOL.findall(operand.text)
            if name in self.labels
        }
        if targets := named - origins or named:
            return targets.pop() if len(targets) == 1 else None
        address = self._evaluate(steps) if self.addresses else None
        found = None if address is None else self._position(self.addresses[0] & ~_WORD | address)
        return None if found in origins else found  # a distance of 0 awaits the linker

    def _feeding(self, position: int, joins: set[int | None]) -> list[int] | None:
        """The positions of a jump and of all that computes its operand, if that is plain scalar code."""
        steps, wanted = [position], self.instructions[position].uses & registers.SCALAR
        for at in range(position - 1, max(position - _REACH, -1), -1):
            if not wanted:
                break
            instruction = self.instructions[at]
            op = instruction.opcode
            if at + 1 in joins or op.terminator or op.call or not op.known:
                return None
            if instruction.defs & wanted:
                if not op.salu:
                    return None
                steps.append(at)
                wanted = wanted & ~instruction.defs | instruction.uses & registers.SCALAR
        return None if wanted else steps[::-1]

    def _evaluate(self, steps: list[int]) -> int | None:
        """The low 32 bits of the address that `steps` jump to."""
        values: dict[int, int] = {}  # by a register's lowest unit
        for at in steps:
            instruction = self.instructions[at]
            op, result = instruction.opcode, None
            sources = [
                values.get(operand.units & -operand.units) if operand.units else operand.value
                for operand in instruction.operands[op.def_count : len(op.operand_names)]
            ]
            known = [value & _WORD for value in sources if value is not None]
            if op.name == "S_GETPC_B64":
                result = self.addresses[at] + 4
            elif op.indirect_branch and known:
                return (known[0] + (self.addresses[at + 1] if op.name == "S_ADD_PC_I64" else 0)) & _WORD
            elif op.name in _ARITHMETIC and len(known) == len(sources):
                result = _ARITHMETIC[op.name](*known)
            values = {unit: value for unit, value in values.items() if not unit & instruction.defs}
            if result is not None:
                written = instruction.operands[0].units
                values[written & -written] = result
        return None
