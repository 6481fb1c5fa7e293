"""The code of one function, or of two results of it, as rows that belong side by side."""

from collections.abc import Hashable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import zip_longest
from typing import NamedTuple, TypeVar

from waitlab.program import Block, Function, Instruction

T = TypeVar("T")


class ListingRow(NamedTuple):
    block: str
    line: int
    cells: tuple[Instruction | None, ...]  # one for each side; none at all in the row of a block's label


def rows_of(function: Function) -> Iterator[ListingRow]:
    for block in function.blocks:
        yield ListingRow(block.name, block.line, ())
        yield from (ListingRow(block.name, each.line, (each,)) for each in block.instructions)


def paired_rows(left: Function, right: Function) -> Iterator[ListingRow]:
    """Instructions of the input share a row. So do the waits and pads that stand before one of them."""
    named = ([(block.name, block) for block in function.blocks] for function in (left, right))
    for blocks in _matched(*named):
        block = next(filter(None, blocks))
        yield ListingRow(block.name, block.line, ())
        for old, new in _matched(_stretches(blocks[0]), _stretches(blocks[1])):
            old, new = old or [None], new or [None]
            for cells in (*zip_longest(old[:-1], new[:-1]), (old[-1], new[-1])):
                if shown := cells[0] or cells[1]:
                    yield ListingRow(block.name, shown.line, cells)


def _stretches(block: Block | None) -> list[tuple[int, list[Instruction | None]]]:
    """By its id, each instruction of the input after what was put before it. None is the block's end."""
    found = []
    stretch: list[Instruction | None] = []
    for instruction in block.instructions if block else ():
        stretch.append(instruction)
        if instruction.id and not instruction.is_wait:
            found.append((instruction.id, stretch))
            stretch = []
    return [*found, (0, [*stretch, None])]


def _matched(
    left: Sequence[tuple[Hashable, T]], right: Sequence[tuple[Hashable, T]]
) -> Iterator[tuple[T | None, T | None]]:
    """The values of equal keys in pairs, and the rest alone, in the order of both."""
    keys = [key for key, _ in left], [key for key, _ in right]
    same = [("equal", 0, len(left), 0, len(right))]
    for kind, a, a_end, b, b_end in (
        same if keys[0] == keys[1] else SequenceMatcher(None, *keys).get_opcodes()
    ):
        old, new = (value for _, value in left[a:a_end]), (value for _, value in right[b:b_end])
        if kind == "equal":
            yield from zip(old, new, strict=True)
        else:
            yield from ((value, None) for value in old)
            yield from ((None, value) for value in new)
