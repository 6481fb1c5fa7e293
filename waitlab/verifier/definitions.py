"""Which instruction last wrote a register, and whether it did so for every lane, found on demand."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import cached_property, reduce
from operator import or_
from typing import NamedTuple

from waitlab.isa import registers
from waitlab.program import Cfg, Instruction

JOIN, ENTRY = -1, -2  # in place of a position: several definitions meet at the block's top; none came before
_EVERY_REGISTER = (1 << registers.UNIT_COUNT) - 1
_EXEC_LO = registers.units("exec_lo")
_HIDDEN_WRITES = (
    "INLINEASM",
    "S_MOVRELD",
    "S_MOVRELSD",
    "V_MOVRELD",
    "V_MOVRELSD",
    "V_SWAPREL",
    "S_SET_GPR_IDX",
)


class Point(NamedTuple):
    block: int
    position: int


def single_registers(units: int) -> Iterator[int]:
    """The units of each 32-bit register that `units` touch."""
    units = registers.whole(units)
    while units:
        yield (lowest := (units & -units) * 3)
        units ^= lowest


def _written(instruction: Instruction) -> int:
    op = instruction.opcode
    if op.call or not op.known or op.name.startswith(_HIDDEN_WRITES):
        return _EVERY_REGISTER & ~registers.EXEC | instruction.defs
    if op.name in ("BUNDLE", "KILL"):
        return 0
    return instruction.defs | (_EXEC_LO if instruction.defs & registers.EXEC else 0)  # for both halves


class Definitions:
    def __init__(self, blocks: Sequence[Sequence[Instruction]], cfg: Cfg) -> None:
        self.blocks, self._cfg = blocks, cfg
        self._writes = [list(map(_written, block)) for block in blocks]
        self._written_in = [reduce(or_, writes, 0) for writes in self._writes]
        self._positions: dict[tuple[int, int], list[int]] = {}  # by block and register
        self._entering: dict[int, dict[int, Point]] = {}  # by register and block

    def reaching(self, place: Point, register: int) -> Point:
        """The definition of one register that the instruction at `place` sees."""
        positions = self._writers(place.block, register)
        if index := bisect_left(positions, place.position):
            return Point(place.block, positions[index - 1])
        if register not in self._entering:
            self._entering[register] = self._solve(register)
        return self._entering[register][place.block]

    def joined(self, block: int, register: int) -> list[Point]:
        """The definitions that meet at the top of a block."""
        ways_in = [each for each in self._cfg.predecessors[block] if each in self._cfg.rank]
        found = [self.reaching(Point(each, len(self.blocks[each])), register) for each in ways_in]
        return [*found, Point(0, ENTRY)] if block == 0 else found

    def has_all_lanes(self, place: Point) -> bool:
        """Whether EXEC is as it was on entry."""
        return self.reaching(place, _EXEC_LO) in self._whole_execs

    def covers(self, definition: Point, use: Point) -> bool:
        """Whether a vector instruction wrote every lane that is on at `use`."""
        same = self.reaching(definition, _EXEC_LO) == self.reaching(use, _EXEC_LO)
        return same or self.has_all_lanes(definition)

    def may_repeat(self, definition: Point) -> bool:
        return definition.position != ENTRY and definition.block in self._in_cycles

    def _writers(self, block: int, register: int) -> list[int]:
        if not self._written_in[block] & register:
            return []
        if (block, register) not in self._positions:
            found = [position for position, units in enumerate(self._writes[block]) if units & register]
            self._positions[block, register] = found
        return self._positions[block, register]

    def _solve(self, register: int) -> dict[int, Point]:
        """The definition at the top of each block. Once two have met there, it stays a join."""
        entering: dict[int, Point] = {}
        leaving: dict[int, Point] = {}
        last = {
            block: Point(block, self._writers(block, register)[-1])
            for block in self._cfg.order
            if self._written_in[block] & register
        }
        changed = True
        while changed:
            changed = False
            for block in self._cfg.order:
                known = entering.get(block)
                if known == (block, JOIN):
                    continue
                arriving = {leaving[each] for each in self._cfg.predecessors[block] if each in leaving}
                if block == 0:
                    arriving.add(Point(0, ENTRY))
                top = Point(block, JOIN) if len(arriving) > 1 else arriving.pop()
                changed |= top != known
                entering[block], leaving[block] = top, last.get(block, top)
        return entering

    @cached_property
    def _whole_execs(self) -> set[Point]:
        """The definitions of EXEC that give it its value on entry: all that may, less those shown not to."""
        sources: dict[tuple[Point, int], list[tuple[Point, int]] | None] = {}
        agenda = [
            (self.reaching(Point(block, position + 1), _EXEC_LO), _EXEC_LO)
            for block in self._cfg.order
            for position in (-1, *self._writers(block, _EXEC_LO))
        ]
        users: dict[tuple[Point, int], list[tuple[Point, int]]] = {}
        while agenda:
            if (node := agenda.pop()) not in sources:
                sources[node] = self._copied_from(*node)
                for source in sources[node] or ():
                    users.setdefault(source, []).append(node)
                    agenda.append(source)
        agenda = [node for node, found in sources.items() if found is None]
        while agenda:
            sources.pop(node := agenda.pop(), None)
            agenda += users.pop(node, ())
        return {place for place, register in sources if register == _EXEC_LO}

    def _copied_from(self, definition: Point, register: int) -> list[tuple[Point, int]] | None:
        """The definitions whose lanes a mask has all of. None if it may lack some whatever they hold."""
        if definition.position == ENTRY:
            return [] if register == _EXEC_LO else None
        if definition.position == JOIN:
            return [(each, register) for each in self.joined(definition.block, register)]
        instruction = self.blocks[definition.block][definition.position]
        name = instruction.opcode.name
        if "_SAVEEXEC_" in name and register != _EXEC_LO:
            return [(self.reaching(definition, _EXEC_LO), _EXEC_LO)]
        if not (name.startswith(("S_MOV_B", "S_OR_B")) and instruction.defs & register):
            return None
        given = [each for each in instruction.operands[1:] if not each.implicit]
        source = next((each for each in given if not each.units & _EXEC_LO), given[0])
        if not source.units:
            return [] if source.value == -1 else None
        low = next(single_registers(source.units))
        return [(self.reaching(definition, low), low)]

    @cached_property
    def _in_cycles(self) -> set[int]:
        """At least the blocks on a cycle: all that an edge leads back over, in reverse post-order."""
        cfg, found, reach = self._cfg, set(), -1
        for rank, block in enumerate(cfg.order):
            reach = max(reach, *(cfg.rank.get(each, -1) for each in cfg.predecessors[block]), -1)
            if rank <= reach:
                found.add(block)
        return found
