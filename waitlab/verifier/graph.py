"""The graph that the verifier walks. A node runs a block of the function, and a block may have several."""

from collections.abc import Sequence
from typing import NamedTuple

from waitlab.program import Function, Instruction

Edge = tuple[int, int]


class Graph(NamedTuple):
    origins: Sequence[int]  # for each node, the position of its block in the function; the entry comes first
    successors: Sequence[Sequence[int]]


def of(function: Function) -> Graph:
    return Graph(range(len(function.blocks)), function.cfg.successors)


def branch_target(function: Function, block: int, branch: Instruction) -> int | None:
    """Where a direct branch of the block at position `block` leads when it is taken, if that can be told."""
    successors = function.blocks[block].successors
    if branch.opcode.indirect_branch or not branch.operands:
        return None
    if function.final:  # there a branch ends its block, whose other successor is the next one
        others = [each for each in successors if each != block + 1] or successors
    else:
        name = branch.operands[0].text.removeprefix("%").split(".")[:2]
        others = [each for each in successors if function.blocks[each].name.split(".")[:2] == name]
    return others[0] if len(others) == 1 else None
