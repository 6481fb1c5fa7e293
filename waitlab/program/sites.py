"""Waits by where they stand in the input, so that two results of one function can be compared."""

from bisect import bisect_left
from collections.abc import Iterable
from itertools import accumulate
from typing import NamedTuple

from waitlab.isa import Counter
from waitlab.isa.waits import ALL as ALL_WAITS
from waitlab.program.function import Block, Function
from waitlab.program.instruction import Instruction
from waitlab.program.per_function import PerFunction

PAD = "BUFFER_INV"
# Passes that run after wait insertion put these between a wait and the instruction that it is for.
LATE = frozenset({"S_NOP", "V_NOP_e32", "S_DELAY_ALU", "S_CLAUSE", "S_SET_VGPR_MSB"})
_WAITS: PerFunction[dict["Site", "Wait"]] = PerFunction()


class Site(NamedTuple):
    block: str
    line: int  # of the input's instruction; 0 for the end of the block
    counter: Counter
    id: int = 0  # of that instruction, which tells apart those that a macro puts on one line


class Wait(NamedTuple):
    value: int
    instruction: Instruction  # the wait that holds the count
    before: Instruction | None  # None at the end of a block


def waits_by_site(function: Function, blocks: Iterable[int] | None = None) -> dict[Site, Wait]:
    """The strictest count on each counter before each instruction of the input, and at each block's end."""
    found: dict[Site, Wait] = {}
    for block in function.blocks if blocks is None else (function.blocks[number] for number in blocks):
        found.update(_block_waits(function, block))
    return found


def is_late(instruction: Instruction, function: Function) -> bool:
    return function.final and instruction.opcode.name in LATE


def displaced_ids(instructions: Iterable[Instruction]) -> set[int]:
    """Of the instructions that were read, those that are no longer at their place in the order of reading."""
    ids = [each.id for each in instructions if each.id and not each.is_wait]
    if ids == (in_order := sorted(ids)):
        return set()
    # An instruction is displaced too if others have changed sides around it.
    highest_before = accumulate(ids, max)
    return {
        own
        for own, due, highest in zip(ids, in_order, highest_before, strict=True)
        if not own == due == highest
    }


def moved(base: Function, candidate: Function) -> dict[str, int]:
    """By block, the fewest instructions that must move to get from the order of `base` to `candidate`'s."""
    if list(map(_order, base.blocks)) == list(map(_order, candidate.blocks)):
        return {}
    places = {
        each.id: (block.name, at) for block in base.blocks for at, each in enumerate(block.instructions)
    }
    counts = {}
    for block in candidate.blocks:
        known = [
            places[each.id]
            for each in block.instructions
            if each.id and not each.is_wait and each.id in places
        ]
        rising: list[int] = []  # its length is that of the longest subsequence still in order
        for at in (at for name, at in known if name == block.name):
            slot = bisect_left(rising, at)
            rising[slot : slot + 1] = [at]
        if count := len(known) - len(rising):
            counts[block.name] = count
    return counts


def _order(block: Block) -> tuple[str, list[int]]:
    return block.name, [
        each.id for each in block.instructions if each.id and each.opcode.name not in ALL_WAITS
    ]


def loop_drains(function: Function) -> int:
    """How many waits in loops are for 0 on some counter."""
    waits = waits_by_site(function, function.cfg.loop_of).values()
    return len({wait.instruction for wait in waits if wait.value == 0})


def pads(function: Function) -> dict[str, int]:
    """How many pads (BUFFER_INV as a no-op that raises vmcnt) were inserted in each block that has any."""
    counts = (
        (block.name, sum(each.inserted and each.opcode.name == PAD for each in block.instructions))
        for block in function.blocks
    )
    return {name: count for name, count in counts if count}


def _block_waits(function: Function, block: Block) -> dict[Site, Wait]:
    return _WAITS.get(function, (block.name, block.instructions), lambda: _scan(function, block))


def _scan(function: Function, block: Block) -> dict[Site, Wait]:
    found: dict[Site, Wait] = {}
    standing: list[Instruction] = []

    def place(before: Instruction | None) -> None:
        for wait in standing:
            for counter, count in wait.counts(function.target).items():
                site = (
                    Site(block.name, before.line, counter, before.id)
                    if before
                    else Site(block.name, 0, counter)
                )
                if site not in found or count < found[site].value:
                    found[site] = Wait(count, wait, before)
        standing.clear()

    for instruction in block.instructions:
        op = instruction.opcode
        is_wait = op.name in ALL_WAITS
        if is_wait or op.vinterp:
            standing.append(instruction)
        if standing and not (is_wait or instruction.inserted or op.meta or is_late(instruction, function)):
            place(instruction)
    place(None)
    return found
