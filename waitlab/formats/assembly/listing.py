"""Instructions and labels in the order they are laid out, and the addresses that they have."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from waitlab.formats.assembly.syntax import SYMBOL, integer
from waitlab.program import Instruction

LABEL = rf"(?:{SYMBOL}|\d+)\s*:(?!:)\s*"

PRELOAD_OFFSET = 256  # bytes into a kernel, where firmware that has preloaded its arguments enters
PRELOAD_ENTRY = "preload-entry"  # the attribute that names the block there
UNKNOWN_SIZE = 1 << 20  # taken for what has no known size: no distance that is a number reaches across it

_NAME = re.compile(r"(?!\d)[\w.$]+")
_INLINE_FLOATS = range(0x3E000000, 1 << 32)  # holds the bit patterns of all that need no literal


class Label(NamedTuple):
    position: int  # of the instruction that follows it
    line: int
    pads: int = 0  # how many of the pads before that instruction come before the label too


class Pad(NamedTuple):
    """No-ops that a directive makes."""

    size: int = 0
    alignment: int = 1

    def after(self, address: int) -> int:
        return address + self.size + -address % self.alignment


def is_label_name(name: str) -> bool:
    """Whether a block goes by a label that needs no quotes, rather than by its line or address."""
    return _NAME.fullmatch(name) is not None


def evident_size(instruction: Instruction) -> int:
    """The bytes of a scalar instruction, if they can be told without the assembler, and else 0."""
    op = instruction.opcode
    if not op.salu:
        return 8 * op.smem
    if "simm16" in op.operand_names:
        return 8 if "IMM32" in op.name else 4
    constants = [each for each in instruction.operands if each.text and not each.register]
    if all(each.value in range(-16, 65) and "(" not in each.text for each in constants):
        return 4
    doubtful = (not c.text[0].isalpha() if c.value is None else c.value in _INLINE_FLOATS for c in constants)
    return 0 if "64" in op.name or any(doubtful) else 8


@dataclass
class Listing:
    """A section of a file of assembly, or a stretch of disassembly."""

    file: str
    instructions: list[Instruction] = field(default_factory=list)
    labels: dict[str, Label] = field(default_factory=dict)
    addresses: list[int] = field(default_factory=list)  # in a dump: of each instruction, then of the end
    # By position: a label or a number of words as written, or an address. `s_call` counts as a branch here.
    branches: dict[int, str | int] = field(default_factory=dict)
    is_complete: bool = True  # false for a dump from which someone may have taken lines
    pads: dict[int, list[Pad]] = field(default_factory=dict)  # by the position that follows them
    sizes: dict[int, int] = field(default_factory=dict)  # by id, if the assembler has told them
    ends: set[int] = field(default_factory=set)  # the positions at which a `.size` ends a function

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

    @cached_property
    def places(self) -> list[int]:
        """The address of each instruction, then of the end. In text only distances of known size are true."""
        return self.addresses or list(self._laid_out(Label(0, 0)))

    def _laid_out(self, start: Label) -> Iterator[int]:
        address = 0
        for position in range(start.position, len(self.instructions) + 1):
            for pad in self.pads.get(position, [])[start.pads if position == start.position else 0 :]:
                address = pad.after(address)
            yield address
            if position < len(self.instructions):
                address += self._size(position)

    def _size(self, position: int) -> int:
        instruction = self.instructions[position]
        return self.sizes.get(instruction.id) or evident_size(instruction) or UNKNOWN_SIZE

    def address_of(self, name: str) -> int:
        position, _, pads = self.labels[name]
        if position not in self.pads:
            return self.places[position]
        address = self.places[position - 1] + self._size(position - 1) if position else 0
        for pad in self.pads[position][:pads]:
            address = pad.after(address)
        return address

    def position_at(self, address: int) -> int | None:
        """The first instruction to run from `address`. None if that is elsewhere or within an instruction."""
        places = self.places
        at = bisect_left(places, address)
        if not (places[0] if self.addresses else 0) <= address <= places[-1]:
            return None
        in_pad = at in self.pads and (at == 0 or address >= places[at - 1] + self._size(at - 1))
        return at if places[at] == address or in_pad or not self.is_complete else None

    def destination(self, position: int) -> int | None:
        """Where the direct branch at `position` goes. None if that is elsewhere."""
        to = self.branches[position]
        if isinstance(to, int):
            return self.position_at(to)
        if to in self.labels:
            return self.labels[to].position
        words = integer(to)
        if words is None:
            return None
        return self.position_at(self.places[position] + 4 + 4 * ((words & 0xFFFF ^ 0x8000) - 0x8000))

    def preload_entry(self, kernel: str) -> int | None:
        """The position of a kernel's second entry. None if it cannot be told."""
        start = self.labels[kernel]
        if self.addresses:
            return self.position_at(self.addresses[start.position] + PRELOAD_OFFSET)
        end = 0
        for position, address in enumerate(self._laid_out(start), start.position):
            if address >= PRELOAD_OFFSET:
                return position if end <= PRELOAD_OFFSET and position < len(self.instructions) else None
            if position < len(self.instructions):
                end = address + self._size(position)
        return None
