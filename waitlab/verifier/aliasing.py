"""Whether two memory operands of MIR may name the same bytes, by reasoning that the engine does not share.

Alias scopes are taken at their word. A pointer is spelt out as the addresses that it can be, each an object
plus a constant plus multiples of integers, and two are apart if no difference of such addresses is small.
"""

import math
from collections.abc import Iterator, Mapping
from itertools import islice, product
from typing import TYPE_CHECKING, NamedTuple

from waitlab.program import MemoryOperand

if TYPE_CHECKING:  # the IR as it was read, and none of the analysis that lies beside it
    from waitlab.program.values import Value

_MOST_CHOICES = 16  # of the addresses that one pointer can be
_DEPTH = 12
_COPIES = ("addrspacecast", "bitcast")
_OBJECTS = ("global", "alloca")


class _Sum(NamedTuple):
    constant: int
    factors: Mapping[str, int]  # by the name of an integer


class _Address(NamedTuple):
    root: str
    offset: _Sum | None  # None for anywhere
    least: int | None  # what the offset cannot be below, since no step of it wraps


def may_alias(a: MemoryOperand, b: MemoryOperand, *, use_scopes: bool = True, one_lane: bool = True) -> bool:
    """False only if the two are known to touch different bytes.

    Without `use_scopes`, only offsets from one pointer count. Without `one_lane`, the two may be made by
    different lanes, for which one name has different values.
    """
    if a.value is None or b.value is None:
        return True
    if a.value == b.value and one_lane:
        return a.size is None or b.size is None or -a.size < a.offset - b.offset < b.size
    if not use_scopes:
        return True
    if _scopes_exclude(a, b) or _scopes_exclude(b, a):
        return False
    if a.pointers is None or b.pointers is None:
        return True
    return _Pointers(a.pointers.values, one_lane).may_meet(a, b)


def _scopes_exclude(a: MemoryOperand, b: MemoryOperand) -> bool:
    """Whether `b` disclaims all the scopes that `a` has in some domain."""
    domains = {domain for domain, _ in a.scopes}
    return any(all(each in b.noalias for each in a.scopes if each[0] == domain) for domain in domains)


def _plus(a: _Sum, b: _Sum, times: int = 1) -> _Sum:
    factors = {
        name: a.factors.get(name, 0) + times * b.factors.get(name, 0) for name in {*a.factors, *b.factors}
    }
    return _Sum(a.constant + times * b.constant, {name: each for name, each in factors.items() if each})


class _Pointers:
    def __init__(self, values: Mapping[str, "Value"], one_lane: bool) -> None:
        self._values, self._one_lane = values, one_lane

    def may_meet(self, a: MemoryOperand, b: MemoryOperand) -> bool:
        choices = [list(islice(self._addresses(str(each.value), ()), _MOST_CHOICES + 1)) for each in (a, b)]
        if any(len(each) > _MOST_CHOICES for each in choices):
            return True
        return not all(self._apart(x, a, y, b) for x, y in product(*choices))

    def _apart(self, x: _Address, a: MemoryOperand, y: _Address, b: MemoryOperand) -> bool:
        if x.root != y.root:
            return self._different_objects(x.root, y.root)
        if x.offset is None or y.offset is None or a.size is None or b.size is None or not self._same(x.root):
            return False
        for high, its, low, other in ((x, a, y, b), (y, b, x, a)):
            if low.offset is None or low.offset.factors or low.least is None or high.least is None:
                continue
            if high.least + its.offset >= low.least + other.offset + (other.size or 0):
                return True
        # An integer that need not be the same for both is two integers.
        theirs = {name if self._same(name) else f"'{name}": each for name, each in y.offset.factors.items()}
        gap = _plus(x.offset, _Sum(y.offset.constant, theirs), -1)
        start, modulus = gap.constant + a.offset - b.offset, 1 << self._bits(x.root)
        least = most = start
        for name, factor in gap.factors.items():
            ends = [factor * each for each in self._range(name.removeprefix("'"))]
            least, most = least + min(ends), most + max(ends)
        if b.size <= least % modulus <= modulus - a.size - (most - least):
            return True
        period = math.gcd(*gap.factors.values(), modulus if most - least >= modulus else 0)
        return period > 0 and b.size <= start % period <= period - a.size

    def _same(self, name: str) -> bool:
        """Whether both accesses see one value under this name."""
        value = self._values.get(name)
        if value is None or value.operation in _OBJECTS:
            return value is not None
        return self._one_lane and not value.in_cycle

    def _bits(self, name: str) -> int:
        return self._values[name].bits if name in self._values else 32

    def _different_objects(self, a: str, b: str) -> bool:
        if a not in self._values or b not in self._values:
            return False
        both = self._values[a], self._values[b]
        named = [each.operation in _OBJECTS or "noalias" in each.flags for each in both]
        private = any(each.operation == "alloca" or "noalias" in each.flags for each in both)
        kinds = {each.operation for each in both}
        return all(named) or "poison" in kinds or (private and "argument" in kinds)

    def _addresses(self, name: str, way: tuple[str, ...]) -> Iterator[_Address]:
        """`way` holds the names that led here. A pointer that comes round to itself yields its own name."""
        value = self._values.get(name)
        operation = "" if value is None or name in way or len(way) > _DEPTH else value.operation
        way = (*way, name)
        if value is None or operation not in (*_COPIES, "getelementptr", "select", "phi"):
            yield _Address(name, _Sum(0, {}), 0)
        elif operation == "getelementptr":
            step = _Sum(0, {})
            for index, stride in zip(value.operands[1:], value.strides, strict=True):
                step = _plus(step, self._sum(index, value.bits), stride)
            fixed = sum(
                i * n for i, n in zip(value.operands[1:], value.strides, strict=True) if isinstance(i, int)
            )
            grows = not step.factors or "nuw" in value.flags
            for root, offset, least in self._addresses(str(value.operands[0]), way):
                yield _Address(
                    root,
                    offset and _plus(offset, step),
                    least + fixed if grows and least is not None else None,
                )
        else:
            operands = value.operands[1:] if operation == "select" else value.operands
            lazily = (each for operand in operands for each in self._addresses(str(operand), way))
            found = list(islice(lazily, _MOST_CHOICES + 1))
            starts = [each for each in found if each.root != name]
            moves = any(each.root == name and each.offset != _Sum(0, {}) for each in found)
            if len(found) > _MOST_CHOICES or not starts:
                yield _Address(name, _Sum(0, {}), 0)
            else:
                yield from (_Address(each.root, None, None) if moves else each for each in starts)

    def _sum(self, operand: str | int, bits: int, depth: int = 0) -> _Sum:
        """An index, modulo 2**bits."""
        if isinstance(operand, int):
            return _Sum(operand, {})
        value = self._values.get(operand)
        if value is not None and value.bits == bits and len(value.operands) == 2 and depth < _DEPTH:
            first, second = value.operands
            if value.operation in ("add", "sub") or (value.operation == "or" and "disjoint" in value.flags):
                sign = -1 if value.operation == "sub" else 1
                return _plus(self._sum(first, bits, depth + 1), self._sum(second, bits, depth + 1), sign)
            if value.operation in ("mul", "shl") and isinstance(second, int):
                times = second if value.operation == "mul" else 1 << second % bits
                return _plus(_Sum(0, {}), self._sum(first, bits, depth + 1), times)
        return _Sum(0, {operand: 1})

    def _range(self, operand: str | int, depth: int = 0) -> tuple[int, int]:
        """The least and the greatest value of a signed integer."""
        if isinstance(operand, int):
            return operand, operand
        value = self._values.get(operand)
        half = 1 << (value.bits if value else 64) - 1
        anything = -half, half - 1
        if value is None or value.bounds is not None or depth > _DEPTH // 2 or not value.operands:
            return (value and value.bounds) or anything
        operands = value.operands[1:] if value.operation == "select" else value.operands
        ranges = [self._range(each, depth + 1) for each in operands]
        (low, high), (other_low, other_high) = ranges[0], ranges[-1]
        natural = [most for least, most in ranges if least >= 0]
        found = anything
        match value.operation:
            case "select" | "phi" | "sext" | "trunc":
                found = min(least for least, _ in ranges), max(most for _, most in ranges)
            case "zext" if isinstance(operands[0], str):
                found = (low, high) if natural else (0, (1 << self._bits(operands[0])) - 1)
            case "and" | "umin" if natural:
                found = 0, min(natural)
            case "or" | "xor" if len(natural) == 2:
                found = max(low, other_low) * (value.operation == "or"), (1 << max(natural).bit_length()) - 1
            case "urem" if other_low > 0:
                found = 0, other_high - 1
            case "srem" if other_low > 0:
                found = 1 - other_high, other_high - 1
            case "lshr" | "udiv" if 0 < other_low < (value.bits if value.operation == "lshr" else half):
                divisor = 1 << other_low if value.operation == "lshr" else other_low
                found = 0, (high if low >= 0 else 2 * half - 1) // divisor
            case "add":
                found = low + other_low, high + other_high
            case "sub":
                found = low - other_high, high - other_low
            case "mul" if len(natural) == 2:
                found = low * other_low, high * other_high
            case "shl" if len(natural) == 2 and other_high < value.bits:
                found = low << other_low, high << other_high
        return found if -half <= found[0] and found[1] < half else anything
