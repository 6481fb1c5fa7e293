"""Telling two IR pointers apart by how they are computed, as far as LLVM's basic alias analysis does.

Two accesses are apart if they lie in different objects, or at offsets from one base whose difference keeps
them apart. A select or a phi is apart from what all its choices are apart from.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

from waitlab.program.values import UNKNOWN, IrOperand, Value, Values, interval, known_bits, signed

_POINTER_DEPTH, _INDEX_DEPTH = 10, 6  # how many steps LLVM follows
_GEP = "getelementptr"


class Access(NamedTuple):
    pointer: str
    size: int | None  # None: anywhere before or after the pointer


class _Answer(Enum):
    APART = 0
    MAYBE = 1
    SAME = 2  # the same address
    OVERLAP = 3  # certainly, though not from the same address


class _Term(NamedTuple):
    scale: int
    exact: bool  # the product cannot overflow
    unsigned: bool  # the variable is not negative


@dataclass
class _Address:
    """`base` plus `offset` plus a multiple of each variable."""

    base: str
    offset: int = 0
    terms: dict[str, _Term] = field(default_factory=dict)
    only_grows: bool = True  # every step is `nuw`
    in_bounds: bool = True


def _is_copy(value: Value) -> bool:
    return value.operation in ("addrspacecast", "bitcast", "phi") and len(value.operands) == 1


class Pointers:
    """The pointers of one function."""

    def __init__(self, values: Values) -> None:
        self.values = values
        self._answers: dict[tuple[Access, Access, bool], _Answer] = {}

    def apart(self, a: Access, b: Access) -> bool:
        return self._compare(a, b, across_trips=False) is _Answer.APART

    def overlap(self, a: Access, b: Access) -> bool:
        """Whether the two accesses certainly overlap."""
        return self._compare(a, b, across_trips=False) in (_Answer.SAME, _Answer.OVERLAP)

    def _value(self, name: IrOperand) -> Value:
        return self.values.get(str(name), UNKNOWN)

    def _compare(self, a: Access, b: Access, across_trips: bool) -> _Answer:
        a, b = (Access(self._strip(each.pointer), each.size) for each in (a, b))
        if "poison" in (self._value(a.pointer).operation, self._value(b.pointer).operation):
            return _Answer.APART
        if a.pointer == b.pointer and not (across_trips and self._value(a.pointer).in_cycle):
            return _Answer.SAME
        if self._different_objects(self._object(a.pointer), self._object(b.pointer)):
            return _Answer.APART
        if a.size is None or b.size is None:
            a, b = a._replace(size=None), b._replace(size=None)
        key = (a, b, across_trips)
        if key not in self._answers:
            # Assume APART while computing, so that a query that returns to itself through a phi ends.
            self._answers[key], assumed = _Answer.APART, len(self._answers) + 1
            self._answers[key] = self._by_structure(a, b, across_trips)
            if self._answers[key] is not _Answer.APART:
                # What was concluded meanwhile may have rested on that assumption.
                later = [self._answers.popitem() for _ in range(len(self._answers) - assumed)]
                self._answers.update(each for each in later if each[1] is _Answer.MAYBE)
        return self._answers[key]

    def _by_structure(self, a: Access, b: Access, across_trips: bool) -> _Answer:
        for operation, rule in ((_GEP, self._by_offsets), ("phi", self._by_phi), ("select", self._by_select)):
            for first, second in ((a, b), (b, a)):
                if self._value(first.pointer).operation == operation:
                    if (answer := rule(first, second, across_trips)) is not _Answer.MAYBE:
                        return answer
                    break
        return _Answer.MAYBE

    def _strip(self, name: str, *, offsets: bool = False) -> str:
        for _ in range(_POINTER_DEPTH):
            value = self._value(name)
            stays = value.operation == _GEP and (offsets or not any(value.operands[1:]))
            if not stays and not _is_copy(value):
                break
            name = str(value.operands[0])
        return name

    def _object(self, name: str) -> str:
        return self._strip(name, offsets=True)

    def _different_objects(self, a: str, b: str) -> bool:
        first, second = self._value(a), self._value(b)
        local = [value.operation == "alloca" or "noalias" in value.flags for value in (first, second)]
        kinds = {first.operation, second.operation}
        if any(local):
            return a != b and (
                all(local) or "global" in kinds or self._value((a, b)[local[0]]).operation == "argument"
            )
        return a != b and kinds == {"global"}

    def _all(self, pairs: Iterable[tuple[Access, Access]], across_trips: bool) -> _Answer:
        answers = set()
        for a, b in pairs:
            answers.add(self._compare(a, b, across_trips))
            if _Answer.MAYBE in answers or (_Answer.APART in answers and len(answers) > 1):
                return _Answer.MAYBE
        return _Answer.OVERLAP if len(answers) > 1 else answers.pop() if answers else _Answer.MAYBE

    def _by_select(self, a: Access, b: Access, across_trips: bool) -> _Answer:
        (condition, *choices), other = self._value(a.pointer).operands, self._value(b.pointer)
        in_step = other.operation == "select" and other.operands[0] == condition
        if in_step and not (across_trips and self._value(condition).in_cycle):
            others = [Access(str(choice), b.size) for choice in other.operands[1:]]
        else:
            others = [b, b]
        return self._all(
            zip((Access(str(each), a.size) for each in choices), others, strict=True), across_trips
        )

    def _by_phi(self, a: Access, b: Access, across_trips: bool) -> _Answer:
        phi, other = self._value(a.pointer), self._value(b.pointer)
        if other.operation == "phi" and other.block == phi.block and not across_trips:
            theirs = dict(zip(other.sources, other.operands, strict=True))
            pairs = zip(phi.operands, phi.sources, strict=True)
            return self._all(
                ((Access(str(x), a.size), Access(str(theirs[at]), b.size)) for x, at in pairs), False
            )
        incoming = [name for name in dict.fromkeys(map(str, phi.operands)) if name != a.pointer]
        starts = [name for name in incoming if self._object(name) != a.pointer]
        if len(starts) > 1 and any(self._value(name).operation == "phi" for name in incoming):
            return _Answer.MAYBE
        advances = len(starts) < len(incoming)
        answer = self._all(((Access(name, None if advances else a.size), b) for name in starts), True)
        return _Answer.MAYBE if advances and answer is not _Answer.APART else answer

    def _by_offsets(self, a: Access, b: Access, across_trips: bool) -> _Answer:
        if a.size is None or b.size is None:
            here, there = (Access(self._object(each.pointer), None) for each in (a, b))
            apart = (
                self._value(b.pointer).operation == _GEP
                and self._compare(here, there, across_trips) is _Answer.APART
            )
            return _Answer.APART if apart else _Answer.MAYBE
        first, second = self._address(a.pointer), self._address(b.pointer)
        widths = {self._value(each.pointer).bits for each in (a, b)}
        if (first.base, second.base) == (a.pointer, b.pointer) or len(widths) > 1:
            return _Answer.MAYBE
        if len(first.terms) < len(second.terms):
            return self._by_offsets(b, a, across_trips)
        gap = self._difference(first, second, across_trips)
        if not gap.terms:
            # Nothing lies before the start of an object.
            for far, near, size, distance in (
                (first, second, b.size, gap.offset),
                (second, first, a.size, -gap.offset),
            ):
                starts_object = self._value(near.base).operation in ("global", "alloca")
                if far.in_bounds and starts_object and distance >= size:
                    return _Answer.APART
            if gap.offset == 0:
                return self._compare(Access(first.base, a.size), Access(second.base, b.size), across_trips)
        bases = self._compare(Access(first.base, None), Access(second.base, None), across_trips)
        if bases is not _Answer.SAME:
            return bases
        if not gap.terms:
            return _Answer.OVERLAP if -a.size < gap.offset < b.size else _Answer.APART
        return _Answer.APART if self._keeps_apart(gap, a.size, b.size) else _Answer.MAYBE

    def _difference(self, first: _Address, second: _Address, across_trips: bool) -> _Address:
        bits = self._value(first.base).bits
        only_grows = first.only_grows and first.offset % (1 << bits) >= second.offset % (1 << bits)
        gap = _Address(first.base, signed(first.offset - second.offset, bits), dict(first.terms), only_grows)
        for name, term in second.terms.items():
            if name in gap.terms and not (across_trips and self._value(name).in_cycle):
                scale, _, unsigned = gap.terms.pop(name)
                gap.only_grows &= scale % (1 << bits) >= term.scale % (1 << bits)
                if scale != term.scale:
                    gap.terms[name] = _Term(scale - term.scale, False, unsigned)
            else:
                gap.terms[f"-{name}"] = term._replace(scale=-term.scale)
                gap.only_grows = False
        return gap

    def _keeps_apart(self, gap: _Address, size: int, other_size: int) -> bool:
        """Whether `size` bytes at `gap` always miss `other_size` bytes at 0."""
        bits = self._value(gap.base).bits
        if gap.only_grows and gap.offset % (1 << bits) >= other_size:
            return True
        period = math.gcd(*(scale if exact else scale & -scale for scale, exact, _ in gap.terms.values()))
        if other_size <= gap.offset % period <= period - size:
            return True
        least = most = gap.offset
        for name, (scale, exact, unsigned) in gap.terms.items():
            low, high = interval(self.values, name.removeprefix("-"))
            ends = sorted((scale * (max(low, 0) if unsigned else low), scale * high))
            if any(end != signed(end, bits) for end in ends) and not exact:
                return False
            least, most = least + max(ends[0], -1 << bits - 1), most + min(ends[1], (1 << bits - 1) - 1)
        # Addresses wrap around, so the whole span must fit between one copy of the other access and the next.
        if other_size <= least % (1 << bits) <= (1 << bits) - size - (most - least):
            return True
        step = self._least_step(gap, bits)
        return step > 0 and gap.offset - step <= -size and gap.offset + step >= other_size

    def _least_step(self, gap: _Address, bits: int) -> int:
        """The least size of the gap's variable part, if it is one nonzero variable or two that differ."""
        names = [name.removeprefix("-") for name in gap.terms]
        match list(gap.terms.values()):
            case [term] if term.exact and known_bits(self.values, names[0], bits).least:
                return abs(term.scale)
            case [term, other] if term.scale == -other.scale and term.exact and other.exact:
                a, b = (known_bits(self.values, name, bits) for name in names)
                if a.least & ~b.most or b.least & ~a.most:
                    return abs(term.scale)
                for name, source in (names, names[::-1]):
                    match self._value(name):
                        case Value("xor", (inner, int(mask))) if inner == source and mask:
                            return abs(term.scale)
        return 0

    def _address(self, name: str) -> _Address:
        address = _Address(name)
        for _ in range(_POINTER_DEPTH):
            value = self._value(address.base)
            if value.operation == _GEP:
                self._add_indices(address, value)
            elif not _is_copy(value) or self._value(value.operands[0]).bits != value.bits:
                break
            address.base = str(value.operands[0])
        return address

    def _add_indices(self, address: _Address, gep: Value) -> None:
        address.in_bounds &= "inbounds" in gep.flags
        address.only_grows &= "nuw" in gep.flags
        flags = gep.flags | ({"nsw"} if gep.flags & {"inbounds", "nusw"} else set())
        for index, stride in zip(gep.operands[1:], gep.strides, strict=True):
            if isinstance(index, int):
                address.offset += index * stride
                continue
            name, scale, offset, kept = _scaled(self._linear(index), stride, flags)
            shift = self._value(index)
            keeps_sign = shift.operation == "shl" and "nsw" in shift.flags and shift.operands[0] == name
            unsigned = flags >= _NO_WRAP and (name == index or keeps_sign)
            address.offset += offset
            address.only_grows &= "nuw" in kept
            earlier = address.terms.pop(name, None)
            scale = signed(scale + (earlier.scale if earlier else 0), gep.bits)
            if scale:
                address.terms[name] = _Term(scale, "nsw" in kept and earlier is None, unsigned)

    def _linear(self, name: str, depth: int = 0) -> "_Linear":
        value = self._value(name)
        flags = _NO_WRAP if "disjoint" in value.flags else value.flags
        match value:
            case _ if depth == _INDEX_DEPTH:
                pass
            case Value("add" | "sub" | "or", (str(inner), int(number))) if value.operation != "or" or flags:
                linear = self._linear(inner, depth + 1)
                if value.operation == "sub":
                    number, flags = -number, flags - {"nuw"}
                return linear._replace(offset=linear.offset + number, flags=linear.flags & flags)
            case Value("mul", (str(inner), int(number))):
                return _scaled(self._linear(inner, depth + 1), number, flags)
            case Value("shl", (str(inner), int(number))) if 0 <= number < value.bits:
                linear = self._linear(inner, depth + 1)
                return _scaled(linear, 1 << number, flags)._replace(flags=linear.flags & flags)
        return _Linear(name, 1, 0, _NO_WRAP)


_NO_WRAP = frozenset(("nuw", "nsw"))


class _Linear(NamedTuple):
    """An index as `scale` times a variable plus `offset`."""

    name: str
    scale: int
    offset: int
    flags: frozenset[str]  # which of nuw and nsw hold throughout


def _scaled(linear: _Linear, factor: int, flags: frozenset[str]) -> _Linear:
    if factor == 1:
        return linear
    kept = linear.flags & flags - ({"nsw"} if linear.offset else set())
    return _Linear(linear.name, linear.scale * factor, linear.offset * factor, kept)
