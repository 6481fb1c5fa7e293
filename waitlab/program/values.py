"""The IR values from which a function's pointers are computed, and the bounds that LLVM proves for integers.

An operand is the name of a value, or an integer constant. A name that the table lacks stands for anything.
"""

from collections.abc import Mapping
from functools import reduce
from typing import NamedTuple

IrOperand = str | int

_DEPTH = 6  # how far LLVM follows the operands of an integer


class Value(NamedTuple):
    operation: str  # an IR opcode or intrinsic, or "global", "argument" or "poison"
    operands: tuple[IrOperand, ...] = ()  # of a getelementptr: the base, then an index for each stride
    flags: frozenset[str] = frozenset()  # such as nuw, inbounds, disjoint and noalias
    bits: int = 32  # of an integer, or of a pointer's index
    strides: tuple[int, ...] = ()  # bytes
    bounds: tuple[int, int] | None = None  # the least and greatest value that a `range` promises
    block: str = ""
    sources: tuple[str, ...] = ()  # of a phi: the block from which each operand comes
    in_cycle: bool = False  # it is in a loop, so two uses may see values from different trips


Values = Mapping[str, Value]
UNKNOWN = Value("unknown", in_cycle=True)


class Bits(NamedTuple):
    """What is known of an integer bit by bit, as its least and its greatest unsigned value."""

    least: int  # the bits known to be one
    most: int  # the bits not known to be zero

    def either(self, other: "Bits") -> "Bits":
        return Bits(self.least & other.least, self.most | other.most)

    def trailing_zeros(self, width: int) -> int:
        return (self.most & -self.most).bit_length() - 1 if self.most else width


def signed(number: int, bits: int) -> int:
    half = 1 << bits - 1
    return (number + half) % (2 * half) - half


def interval(values: Values, name: str) -> tuple[int, int]:
    """The least and the greatest signed value of an integer."""
    value = values.get(name, UNKNOWN)
    sign = 1 << value.bits - 1
    least, most = known_bits(values, name, value.bits)
    if (least ^ most) & sign:
        least, most = least | sign, most & ~sign
    least, most = signed(least, value.bits), signed(most, value.bits)
    match value:
        case Value(bounds=(low, high)):
            pass
        case Value("urem", (_, int(divisor))) if divisor > 0:
            low, high = 0, divisor - 1
        case Value("udiv", (_, int(divisor))) if divisor > 1:
            low, high = 0, (2 * sign - 1) // divisor
        case Value("srem", (_, int(divisor))):
            low, high = 1 - abs(divisor), abs(divisor) - 1
        case Value("umin", (_, int(limit))) if limit >= 0:
            low, high = 0, limit
        case Value("select", (_, int(first), int(second))) if min(first, second) >= 0:
            low, high = sorted((first, second))
        case _:
            return least, most
    return max(least, low), min(most, high)


def known_bits(values: Values, operand: IrOperand, width: int, depth: int = 0) -> Bits:
    full = (1 << width) - 1
    if isinstance(operand, int):
        return Bits(operand & full, operand & full)
    value = values.get(operand, UNKNOWN)
    if (
        value.bounds is not None
        and value.bounds[0] >= 0
        and (depth < _DEPTH or value.operation == "argument")
    ):
        return _between(*value.bounds)
    if depth >= _DEPTH or not value.operands:
        return Bits(0, full)
    if value.operation == "phi":
        return _phi(values, operand, width, depth)
    first = value.operands[0]
    if value.operation in ("zext", "sext", "trunc") and isinstance(first, str):
        source = values.get(first, UNKNOWN).bits
        least, most = known_bits(values, first, source, depth + 1)
        if value.operation == "sext":
            least, most = signed(least, source), signed(most, source)
        return Bits(least & full, most & full & ~(("nneg" in value.flags) << source - 1))
    known = [known_bits(values, each, width, depth + 1) for each in value.operands[-2:]]
    least, most = _binary(value, known[0], known[-1], width)
    return Bits(least & full, most & full)


def _between(low: int, high: int) -> Bits:
    varying = (1 << (low ^ high).bit_length()) - 1
    return Bits(low & ~varying, low | varying)


def _binary(value: Value, a: Bits, b: Bits, width: int) -> Bits:
    full = (1 << width) - 1
    constant = b.least if b.least == b.most else None
    match value.operation:
        case "and":
            return Bits(a.least & b.least, a.most & b.most)
        case "or":
            return Bits(a.least | b.least, a.most | b.most)
        case "xor":
            return Bits(a.least & ~b.most | b.least & ~a.most, a.most & ~b.least | b.most & ~a.least)
        case "select":
            return a.either(b)
        case "umin":
            return Bits(0, a.either(b).most & _between(0, min(a.most, b.most)).most)
        case "shl" if constant is not None and constant < width:
            keeps_sign = "nsw" in value.flags and a.most <= full >> 1
            return Bits(a.least << constant, a.most << constant & full >> keeps_sign)
        case "lshr" if constant is not None:
            return Bits(a.least >> constant, a.most >> constant)
        case "ashr" if constant is not None:
            return Bits(signed(a.least, width) >> constant, signed(a.most, width) >> constant)
        case "lshr" | "udiv":
            return _between(0, a.most // max(b.least, 1) if value.operation == "udiv" else a.most)
        case "urem":
            return _between(0, min(a.most, b.most))
        case "mul":
            zeros = a.trailing_zeros(width) + b.trailing_zeros(width)
            keeps_sign = "nsw" in value.flags and a.most | b.most <= full >> 1
            return Bits(0, _between(0, min(a.most * b.most, full >> keeps_sign)).most >> zeros << zeros)
        case "add":
            least, most = _sum(a, b, 0)
            return Bits(least, most & full >> ("nsw" in value.flags and a.most | b.most <= full >> 1))
        case "sub":
            least, most = _sum(a, Bits(~b.most & full, ~b.least & full), 1)
            return Bits(
                least, most & _between(0, max(a.most - b.least, 0)).most if "nuw" in value.flags else most
            )
    return Bits(0, full)


def _sum(a: Bits, b: Bits, carry: int) -> Bits:
    """A bit of a sum is known where both inputs are, and the least and the greatest sum carry alike."""
    low, high = a.least + b.least + carry, a.most + b.most + carry
    unknown = a.least ^ a.most | b.least ^ b.most | low ^ high
    return Bits(low & ~unknown, low | unknown)


def _phi(values: Values, name: str, width: int, depth: int) -> Bits:
    full = (1 << width) - 1
    operands = values[name].operands
    for start, following in (operands, operands[::-1]) if len(operands) == 2 else ():
        step = values.get(str(following), UNKNOWN)
        if step.operation in ("add", "sub", "and", "or", "mul") and name in step.operands:
            # An induction variable keeps the trailing zeros common to its start and step, and its sign if it
            # cannot overflow.
            other = step.operands[step.operands[0] == name]
            both = known_bits(values, start, width, depth + 1).either(
                known_bits(values, other, width, depth + 1)
            )
            keeps_sign = step.operation in ("add", "mul") and "nsw" in step.flags and both.most <= full >> 1
            zeros = both.trailing_zeros(width)
            if zeros or keeps_sign:
                return Bits(0, full >> keeps_sign >> zeros << zeros)
    if depth >= _DEPTH - 1:
        return Bits(0, full)
    # LLVM looks just one step behind a phi.
    known = (known_bits(values, each, width, _DEPTH - 1) for each in operands if each != name)
    return reduce(Bits.either, known)
