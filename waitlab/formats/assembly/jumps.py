"""Where each jump and call of a listing goes. A far one is followed by running the scalar code before it."""

import operator
import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import NamedTuple

from waitlab.formats.assembly.listing import Listing
from waitlab.formats.assembly.syntax import SYMBOL
from waitlab.isa import registers
from waitlab.program import Instruction, Operand

Jumps = Mapping[int, int | None]  # by position; None if it goes elsewhere or cannot be told

READS_PC = ("S_GETPC_B64", "S_ADD_PC_I64")

_REACH = 64  # how many instructions back the address of a long branch may be formed
_DIFFERENCE = re.compile(
    rf"(?:lit(?:64)?)?\(*({SYMBOL})-({SYMBOL})\)*(?:&(?:4294967295|0xffffffff))?\)*", re.IGNORECASE
)
_REFERENCE = re.compile(
    rf"({SYMBOL})(@rel32(?:@lo)?|@rel64|@abs32@lo|@abs64)?([-+]\d{{1,9}})?", re.IGNORECASE
)
_OPERATIONS: dict[str, Callable[..., int]] = {
    **{f"S_ADD_{kind}": operator.add for kind in ("U32", "I32", "U64")},
    **{f"S_SUB_{kind}": operator.sub for kind in ("U32", "I32", "U64")},
    "S_MOV_B32": int,
    "S_MOV_B64": int,
    "S_ABS_I32": abs,
}
_COMPARISONS = {
    f"S_CMP{form}_{name.upper()}_I32": getattr(operator, name)
    for form in ("", "K")
    for name in ("ge", "gt", "le", "lt")
}
_TAKEN_IF = {"S_CBRANCH_SCC0": False, "S_CBRANCH_SCC1": True}


class _Value(NamedTuple):
    """The low half of a register pair, with its sign."""

    number: int
    origin: int | None = None  # if it is an address, the position of the instruction that it comes from


def destinations(listing: Listing) -> tuple[Jumps, Jumps]:
    """Where the jumps go, and where the calls go."""
    code = listing.instructions
    found = {position: listing.destination(position) for position in listing.branches}
    sources = defaultdict(list)
    for position, target in found.items():
        if target is not None:
            sources[target].append(position)
    far = {
        position: _run(listing, _path(listing, position, sources))
        for position, each in enumerate(code)
        if (each.opcode.indirect_branch or each.opcode.call) and position not in found
    }
    # A long branch that tests the sign of its distance has an arm that never runs. It goes with the other.
    by_origin = {to.origin: to.number for to, can_run in far.values() if to and can_run}
    for position, (to, can_run) in far.items():
        found[position] = None
        if to and to.origin is not None:
            address = to.number if can_run else by_origin.get(to.origin)
            # A distance of 0 awaits the linker.
            if address is not None and address != listing.places[to.origin + 1]:
                found[position] = listing.position_at(address)
    calls = {position: found.pop(position) for position in list(found) if code[position].opcode.call}
    return found, calls


def _path(listing: Listing, position: int, sources: Mapping[int, list[int]]) -> list[int]:
    """The positions that control must pass on its way to `position`, as far back as there is one way."""
    path = [position]
    while len(path) < _REACH:
        at = path[-1]
        falls_in = at > 0 and not listing.instructions[at - 1].opcode.no_fallthrough
        ways = [*sources.get(at, ()), *[at - 1] * falls_in]
        if len(ways) != 1 or (op := listing.instructions[ways[0]].opcode).call or not op.known:
            break
        path.append(ways[0])
    return path[::-1]


def _run(listing: Listing, path: list[int]) -> tuple[_Value | None, bool]:
    """The address that the last instruction of `path` goes to, and whether the path can be taken at all."""
    values: dict[int, _Value] = {}  # by a register's lowest unit
    can_run = True
    for at, following in zip(path, [*path[1:], None], strict=True):
        instruction = listing.instructions[at]
        name = instruction.opcode.name
        if following is None:
            (to,) = _sources(listing, at, values)
            if to and name == "S_ADD_PC_I64":
                to = _Value(listing.places[at + 1] + to.number, at)
            return to, can_run
        if name in _TAKEN_IF and registers.SCC in values:
            can_run &= (values[registers.SCC].number == _TAKEN_IF[name]) == (following != at + 1)
        result = _result(listing, at, values) if instruction.opcode.salu else None
        if values:
            values = {unit: value for unit, value in values.items() if not unit & instruction.defs}
        if result:
            values[registers.SCC if name in _COMPARISONS else _unit(instruction.operands[0])] = result
    return None, can_run


def _result(listing: Listing, at: int, values: Mapping[int, _Value]) -> _Value | None:
    name = listing.instructions[at].opcode.name
    if name == "S_GETPC_B64":
        return _Value(listing.places[at] + 4, at)
    operation = _OPERATIONS.get(name) or _COMPARISONS.get(name)
    sources = _sources(listing, at, values) if operation else []
    known = [each for each in sources if each]
    if operation is None or len(known) < len(sources):
        return None
    origin = next((each.origin for each in known if each.origin is not None), None)
    return _Value(operation(*(each.number for each in known)), origin)


def _sources(listing: Listing, at: int, values: Mapping[int, _Value]) -> list[_Value | None]:
    instruction: Instruction = listing.instructions[at]
    op = instruction.opcode
    return [
        values.get(_unit(operand)) if operand.register else _constant(listing, at, operand)
        for operand in instruction.operands[op.def_count : len(op.operand_names)]
    ]


def _unit(operand: Operand) -> int:
    return operand.units & -operand.units


def _constant(listing: Listing, at: int, operand: Operand) -> _Value | None:
    if operand.value is not None:
        return _Value((operand.value & 0xFFFFFFFF ^ 0x80000000) - 0x80000000)
    if found := _DIFFERENCE.fullmatch(operand.text):
        to, start = (name.strip('"') for name in found.groups())
        if to in listing.labels and start in listing.labels:
            return _Value(listing.address_of(to) - listing.address_of(start))
    elif (found := _REFERENCE.fullmatch(operand.text)) and (to := found[1].strip('"')) in listing.labels:
        address = listing.address_of(to) + int(found[3] or 0)
        # Unless it is absolute, a symbol stands for its distance from the word that holds it.
        is_absolute = "abs" in (found[2] or "").lower()
        return _Value(address, at) if is_absolute else _Value(address - listing.places[at] - 4)
    return None
