"""The bytes of LDS that an access touches in each wave, and whether two accesses can meet."""

import re
from enum import IntEnum
from functools import reduce
from operator import or_
from typing import NamedTuple

from waitlab.isa import registers
from waitlab.program import Function, Instruction
from waitlab.program.per_function import PerFunction
from waitlab.verifier.definitions import Definitions, Point
from waitlab.verifier.values import MOST_WORK_ITEMS, WORD, Evaluator, LaneValue, add

_M0 = registers.units("m0")
_WIDTH = re.compile(r"_[BFIU](8|16|32|64|96|128)(?:_|$)")
_REACH = 1 << 19  # more than any LDS holds
_ODD_ADDRESSING = ("BVH", "SRC2", "CONDXCHG", "BARRIER")
_ADDRESSES: PerFunction["Addresses"] = PerFunction()


class Overlap(IntEnum):
    NONE = 0
    UNKNOWN = 1
    PROVED = 2


class _Bytes(NamedTuple):
    """For each wave, a bit for each byte that its lanes touch, counted from `start`."""

    start: int
    waves: tuple[int, ...]
    union: int


class Footprint(NamedTuple):
    base: frozenset[tuple[int, int]]  # the symbolic part of its addresses
    touched: _Bytes | None  # relative to the base; None if its lanes lie too far apart to tell
    least: int  # bounds on the addresses themselves
    most: int
    all_lanes: bool


def of(function: Function) -> "Addresses":
    """One for all results of a function that differ only in their waits."""
    blocks = tuple(
        tuple([each for each in block.instructions if not each.is_wait]) for block in function.blocks
    )
    return _ADDRESSES.get(function, (blocks, function.cfg.successors), lambda: Addresses(function, blocks))


class Addresses:
    def __init__(self, function: Function, blocks: tuple[tuple[Instruction, ...], ...]) -> None:
        self._blocks = blocks
        self._values = Evaluator(function, Definitions(blocks, function.cfg))
        self._positions: dict[int, dict[Instruction, int]] = {}
        self._footprints: dict[tuple[int, Instruction], Footprint | None] = {}
        self._patterns: dict[tuple[tuple[int, ...], int], _Bytes | None] = {}

    def footprint(self, block: int, access: Instruction) -> Footprint | None:
        """None if nothing is known of it. `block` is a position in the function."""
        if (block, access) not in self._footprints:
            if block not in self._positions:
                self._positions[block] = {each: position for position, each in enumerate(self._blocks[block])}
            self._footprints[block, access] = self._find(Point(block, self._positions[block][access]), access)
        return self._footprints[block, access]

    def overlap(
        self, a: Footprint | None, b: Footprint | None, *, one_wave: bool, one_trip: bool, trust_base: bool
    ) -> Overlap:
        """Whether `a` meets `b` of the same wave or, without `one_wave`, of another.

        `one_trip` says that no loop goes round between the two. With `trust_base`, a base that is not known
        to differ between waves is the same in all of them.
        """
        if a is None or b is None:
            return Overlap.UNKNOWN
        if a.most < b.least or b.most < a.least:
            return Overlap.NONE
        if a.base != b.base or a.touched is None or b.touched is None:
            return Overlap.UNKNOWN
        for symbol in (self._values.symbols[number] for number, _ in a.base):
            uniform = one_wave and not symbol.register & registers.VECTOR
            shared = uniform or (trust_base and not self._values.differs_between_waves(symbol))
            if not shared or (symbol.repeats and not one_trip):
                return Overlap.UNKNOWN
        if not _meet(a.touched, b.touched, one_wave, MOST_WORK_ITEMS):
            return Overlap.NONE
        # A limit of 1024 is only the default, so a proof counts on no more waves then than it takes to race.
        waves = MOST_WORK_ITEMS if self._values.work_items < MOST_WORK_ITEMS else 1 if one_wave else 2
        certain = a.all_lanes and b.all_lanes and _meet(a.touched, b.touched, one_wave, waves)
        return Overlap.PROVED if certain else Overlap.UNKNOWN

    def _find(self, place: Point, access: Instruction) -> Footprint | None:
        values = self._values
        found = self._addressing(place, access)
        if found is None:
            return None
        address, offsets, size = found
        piece = reduce(or_, ((1 << size) - 1 << each - min(offsets) for each in offsets))
        least, most = values.bounds(address)
        least, most = least + min(offsets), most + max(offsets) + size - 1
        touched = self._pattern(address.lanes, piece)
        if touched:
            start = _signed(touched.start + address.constant) + min(offsets)
            touched = touched._replace(start=start)
        bounds = (least, most) if least >= 0 and most <= WORD else (0, WORD)
        return Footprint(address.terms, touched, *bounds, values.definitions.has_all_lanes(place))

    def _addressing(self, place: Point, access: Instruction) -> tuple[LaneValue, list[int], int] | None:
        """The address of each lane, the offsets from it that it touches, and how many bytes at each."""
        op, values = access.opcode, self._values
        name, width = op.name, _WIDTH.search(op.name)
        size = 4 if width is None or "_PK_" in name else int(width[1]) // 8
        paired = "offset0" in op.operand_names
        given = [access.value(each) for each in (("offset0", "offset1") if paired else ("offset",))]
        offsets = [each for each in given if each is not None]
        if len(offsets) < len(given) or any(each in name for each in _ODD_ADDRESSING):
            return None
        if op.ds:
            unit = size * (64 if "ST64" in name else 1) if paired else 1
            offsets = [(each & 0xFFFF) * unit for each in offsets]
        if "ADDTID" in name or (op.lds_dma and not op.async_cnt):  # the lanes follow one another from M0
            stride, size = (16, 12) if "DWORDX3" in name else (16, 16) if "DWORDX4" in name else (4, 4)
            lanes = LaneValue(lanes=tuple(stride * lane for lane in values.lane))
            return add(values.read(place, _M0), lanes), offsets, size
        pointer = access.named("addr") if op.ds else access.named("vdst") or access.named("vdata")
        if pointer is None or not pointer.units or not (op.ds or op.async_cnt):
            return None
        return values.read(place, pointer.units), offsets, size

    def _pattern(self, lanes: tuple[int, ...], piece: int) -> _Bytes | None:
        if (lanes, piece) not in self._patterns:
            size = self._values.wave_size
            addresses = [_signed(each) for each in lanes] or [0] * self._values.work_items
            start, pattern = min(addresses), None
            if max(addresses) - start < _REACH:
                waves = tuple(
                    reduce(or_, (piece << each - start for each in set(addresses[first : first + size])))
                    for first in range(0, len(addresses), size)
                )
                pattern = _Bytes(start, waves, reduce(or_, waves))
            self._patterns[lanes, piece] = pattern
        return self._patterns[lanes, piece]


def _signed(word: int) -> int:
    return (word + (1 << 31) & WORD) - (1 << 31)


def _meet(a: _Bytes, b: _Bytes, one_wave: bool, wave_count: int) -> bool:
    """Whether they share a byte within the first `wave_count` waves."""
    a, b = (a, b) if a.start <= b.start else (b, a)
    gap = b.start - a.start
    if not a.union >> gap & b.union:
        return False
    earlier_a = earlier_b = 0
    for whole, theirs in zip(a.waves[:wave_count], b.waves, strict=False):
        ours = whole >> gap
        if ours & theirs if one_wave else ours & earlier_b or theirs & earlier_a:
            return True
        earlier_a, earlier_b = earlier_a | ours, earlier_b | theirs
    return False
