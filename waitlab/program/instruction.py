"""Instructions and their operands, in the order and with the opcodes of LLVM's MIR."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple, Self, cast

from waitlab.isa import Counter, Opcode, Target, opcode, registers, waits
from waitlab.program.memory import MemoryOperand


class Operand(NamedTuple):
    text: str  # as written, flags included
    register: str = ""  # the MIR name without `$`; empty if it is no register
    units: int = 0  # see waitlab.isa.registers
    is_def: bool = False
    implicit: bool = False
    undef: bool = False
    value: int | None = None  # of an integer immediate


def immediate(value: int) -> Operand:
    return Operand(str(value), value=value)


def register(name: str, *, is_def: bool = False, implicit: bool = False, undef: bool = False) -> Operand:
    flags = ("implicit-def " if is_def else "implicit ") if implicit else ""
    text = f"{flags}{'undef ' if undef else ''}${name}"
    return Operand(text, name, registers.units(name), is_def, implicit, undef)


def defs_and_uses(operands: Iterable[Operand]) -> tuple[int, int]:
    """The units that `operands` write, and those that they read."""
    defs = uses = 0
    for operand in operands:
        if operand.is_def:
            defs |= operand.units
        elif operand.units:
            uses |= operand.units
    return defs, uses


@dataclass(frozen=True, eq=False, slots=True)
class Deferred:
    """Operands that are parsed on first use, since few ever are. The opcode says how many are explicit."""

    make: Callable[[str], tuple[Operand, ...]]  # all of them, from the instruction's text
    implicit_count: int
    implicit_defs: int  # units
    implicit_uses: int
    last: Operand | None = None  # the last explicit operand, if it is at hand


def _operands(instruction: "Instruction") -> tuple[Operand, ...]:
    given = instruction._operands
    if isinstance(given, Deferred):
        given = instruction._operands = given.make(instruction.text)
    return given


@lru_cache(maxsize=1 << 12)
def _counts(name: str, immediate: int, target: Target) -> dict[Counter, int]:
    fields = waits.decode(name, immediate, target)
    return {counter: count for counter, count in fields.items() if count != target.limits.get(counter, count)}


@dataclass(init=False, eq=False, repr=False)
class Instruction:
    """One instruction. It is equal only to itself, and every result made from a function shares it.

    Its `id` stays with it when it is moved, and passes to a changed copy such as `dataclasses.replace` makes.
    Never assign to one: it is left unfrozen only because freezing doubles the cost of reading a file.
    """

    __slots__ = ("_operands", "bundled", "defs", "id", "inserted", "line", "memory", "opcode", "text", "uses")

    opcode: Opcode
    memory: tuple[MemoryOperand, ...]
    text: str  # as written, without indentation or a trailing comment
    line: int  # in the source file, from 1; an inserted instruction has the line it goes before
    defs: int  # units of all operands written, implicit ones too
    uses: int  # units of all operands read
    bundled: bool  # inside a bundle, after its header
    inserted: bool  # made by waitlab, so not in the source file
    id: int  # unique among the instructions read for a function; 0 for an inserted one
    # Explicit defs and uses, then implicit operands. It is a field too, so that `dataclasses.replace` works.
    operands: tuple[Operand, ...] = cast(Any, property(_operands))

    def __init__(
        self,
        opcode: Opcode,
        operands: tuple[Operand, ...] | Deferred,
        memory: tuple[MemoryOperand, ...],
        text: str,
        line: int,
        defs: int,
        uses: int,
        bundled: bool = False,
        inserted: bool = False,
        id: int | None = None,
    ) -> None:
        self.opcode = opcode
        self._operands = operands
        self.memory = memory
        self.text = text
        self.line = line
        self.defs = defs
        self.uses = uses
        self.bundled = bundled
        self.inserted = inserted
        # By default it is the line of the text that was read, so it is the same on every reading.
        self.id = 0 if inserted else line if id is None else id

    @classmethod
    def make(cls, name: str, *operands: Operand, line: int = 0, bundled: bool = False) -> Self:
        """A new instruction, spelt as MIR."""
        defs, uses = defs_and_uses(operands)
        results = ", ".join(o.text for o in operands if o.is_def and not o.implicit)
        arguments = ", ".join(o.text for o in operands if o.implicit or not o.is_def)
        text = f"{results} = {name} {arguments}" if results else f"{name} {arguments}"
        return cls(opcode(name), operands, (), text.rstrip(), line, defs, uses, bundled, inserted=True)

    @property
    def operand_count(self) -> int:
        given = self._operands
        return (
            len(self.opcode.operand_names) + given.implicit_count
            if isinstance(given, Deferred)
            else len(given)
        )

    @property
    def implicit_units(self) -> int:
        """The units of its implicit operands, read or written."""
        given = self._operands
        if isinstance(given, Deferred):
            return given.implicit_defs | given.implicit_uses
        defs, uses = defs_and_uses(each for each in given if each.implicit)
        return defs | uses

    @property
    def results(self) -> int:
        """The units of its explicit defs."""
        given = self._operands
        if isinstance(given, Deferred) and not given.implicit_defs:
            return self.defs
        units = 0
        for operand in self.operands:
            if not operand.is_def or operand.implicit:
                break
            units |= operand.units
        return units

    def named(self, name: str) -> Operand | None:
        """The operand that LLVM's descriptor calls `name`, if this opcode has one."""
        names = self.opcode.operand_names
        if name not in names:
            return None
        given = self._operands
        if isinstance(given, Deferred) and given.last and name == names[-1]:
            return given.last
        position, operands = names.index(name), self.operands
        return operands[position] if position < len(operands) else None

    def value(self, name: str) -> int | None:
        operand = self.named(name)
        return None if operand is None else operand.value

    def with_operand(self, position: int, operand: Operand) -> Self:
        """This instruction with one operand that is no register replaced, and the rest of its text kept.

        Only MIR is respelt. Assembly keeps its text, and is printed from its operands.
        """
        operands, text = (*self.operands[:position], operand, *self.operands[position + 1 :]), self.text
        if self.opcode.name in text:
            start = text.index(self.opcode.name) + len(self.opcode.name)
            for earlier in self.operands[self.opcode.def_count : position]:
                start = text.index(earlier.text, start) + len(earlier.text)
            text = text[:start] + text[start:].replace(self.operands[position].text, operand.text, 1)
        return replace(self, operands=operands, text=text)

    def with_wait(self, name: str, value: int) -> Self:
        """This wait with another immediate, as the opcode `name`: its own, or its hard form."""
        if name == self.opcode.name and value == self.value("simm16"):
            return self
        changed = self.with_operand(self.opcode.operand_names.index("simm16"), immediate(value))
        # Timing caches a wait's counts by its text, so an assembly wait must get new text too.
        text = f"{name} {value}" if changed.text == self.text and name == self.opcode.name else changed.text
        return replace(changed, opcode=opcode(name), text=text.replace(self.opcode.name, name, 1))

    @property
    def is_wait(self) -> bool:
        return self.opcode.name in waits.ALL

    @property
    def is_soft(self) -> bool:
        return self.opcode.name in waits.SOFT or self.opcode.name == waits.LDS_DIRECT

    def counts(self, target: Target) -> dict[Counter, int]:
        """The counts of a wait or VINTERP, without those at the counter's maximum, which wait for nothing."""
        name = self.opcode.name
        if self.opcode.vinterp:
            value = self.value("waitexp")
            return {} if value is None or value == target.limits[Counter.EXP] else {Counter.EXP: value}
        if name not in waits.ALL or (value := self.value("simm16")) is None:
            return {}
        if waits.SOFT.get(name, name) in waits.WITH_REGISTER and self.operands[0].units != registers.NULL:
            return {}  # the count depends on a register
        return _counts(name, value, target).copy()

    def __repr__(self) -> str:
        return f"<line {self.line}: {self.text}>"
