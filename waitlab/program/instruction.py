"""Instructions and their operands, in the order and with the opcodes of LLVM's MIR."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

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


@dataclass(eq=False, repr=False, slots=True)
class Instruction:
    """One instruction. It is equal only to itself, and every result made from a function shares it.

    Never assign to one: it is left unfrozen only because freezing doubles the cost of reading a file.
    """

    opcode: Opcode
    operands: tuple[Operand, ...]  # explicit defs, explicit uses, then implicit operands
    memory: tuple[MemoryOperand, ...]
    text: str  # as written, without indentation or a trailing comment
    line: int  # in the source file, from 1; an inserted instruction has the line it goes before
    defs: int  # units of all operands written, implicit ones too
    uses: int  # units of all operands read
    bundled: bool = False  # inside a bundle, after its header
    inserted: bool = False  # made by waitlab, so not in the source file

    @classmethod
    def make(cls, name: str, *operands: Operand, line: int = 0, bundled: bool = False) -> Self:
        """A new instruction, spelt as MIR."""
        defs = uses = 0
        for operand in operands:
            if operand.is_def:
                defs |= operand.units
            else:
                uses |= operand.units
        results = ", ".join(o.text for o in operands if o.is_def and not o.implicit)
        arguments = ", ".join(o.text for o in operands if o.implicit or not o.is_def)
        text = f"{results} = {name} {arguments}" if results else f"{name} {arguments}"
        return cls(opcode(name), operands, (), text.rstrip(), line, defs, uses, bundled, inserted=True)

    def named(self, name: str) -> Operand | None:
        """The operand that LLVM's descriptor calls `name`, if this opcode has one."""
        names = self.opcode.operand_names
        if name not in names or names.index(name) >= len(self.operands):
            return None
        return self.operands[names.index(name)]

    def value(self, name: str) -> int | None:
        operand = self.named(name)
        return None if operand is None else operand.value

    def with_operand(self, position: int, operand: Operand) -> Self:
        """This instruction with one operand that is no register replaced, and the rest of its text kept."""
        old, start = self.operands[position], self.text.index(self.opcode.name) + len(self.opcode.name)
        for earlier in self.operands[self.opcode.def_count : position]:
            start = self.text.index(earlier.text, start) + len(earlier.text)
        text = self.text[:start] + self.text[start:].replace(old.text, operand.text, 1)
        return replace(
            self, operands=(*self.operands[:position], operand, *self.operands[position + 1 :]), text=text
        )

    def with_wait(self, name: str, value: int) -> Self:
        """This wait with another immediate, as the opcode `name`: its own, or its hard form."""
        if name == self.opcode.name and value == self.value("simm16"):
            return self
        changed = self.with_operand(self.opcode.operand_names.index("simm16"), immediate(value))
        return replace(changed, opcode=opcode(name), text=changed.text.replace(self.opcode.name, name, 1))

    @property
    def is_wait(self) -> bool:
        return self.opcode.name in waits.ALL

    @property
    def is_soft(self) -> bool:
        return self.opcode.name in waits.SOFT or self.opcode.name == waits.LDS_DIRECT

    def counts(self, target: Target) -> dict[Counter, int]:
        """What this waits for, if it is a wait or VINTERP. Idle fields are left out, oversized ones kept."""
        name = self.opcode.name
        if self.opcode.vinterp:
            value = self.value("waitexp")
            counts = {} if value is None else {Counter.EXP: value}
        elif name in waits.ALL and (value := self.value("simm16")) is not None:
            if waits.SOFT.get(name, name) in waits.WITH_REGISTER and self.operands[0].units != registers.NULL:
                return {}  # the count depends on a register
            counts = waits.decode(name, value, target)
        else:
            return {}
        return {c: count for c, count in counts.items() if count != target.limits.get(c, count)}

    def __repr__(self) -> str:
        return f"<line {self.line}: {self.text}>"
