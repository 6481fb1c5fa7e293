"""Control flow as nested acyclic regions: one for the function, and two for each loop.

The trip count decides when a loop ends, so the probabilities of its exits cannot. Every trip but the last is
weighted on condition that it returns to the header, and the last on condition that it leaves.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from waitlab.program import Function
from waitlab.program.per_function import PerFunction
from waitlab.timing.wave import WHOLE

END = -1  # where a function returns, and where a loop with no exit goes after its last trip
START = (-2, -2)

_RARE = 2.0**-40  # stands in for a probability of 0, so that every loop has a way round and a way out
_TINY = 1e-300  # keeps a long product of probabilities from vanishing

Edge = tuple[int, int]  # from a node, to a block
Inputs = tuple[tuple[Edge, int], ...]  # with shares of WHOLE
_FLOWS: PerFunction["Flow"] = PerFunction()


class Node(NamedTuple):
    """A block, or a whole inner loop under its header's number."""

    block: int
    loop: "LoopPaths | None"
    weight: float  # how likely the region's paths are to pass through it
    inputs: Inputs
    branches: Mapping[int, float]  # how likely each block is to come next


class Paths(NamedTuple):
    nodes: tuple[Node, ...]  # each after all that lead to it
    outputs: Mapping[int, Inputs]  # by the block that comes after the region
    chances: Mapping[int, float]  # of each of those


@dataclass(frozen=True, eq=False)
class LoopPaths:
    header: int
    blocks: frozenset[int]
    again: Paths
    last: Paths


class Flow(NamedTuple):
    paths: Paths
    loops: tuple[LoopPaths, ...]  # outer before inner


def flow_of(function: Function) -> Flow:
    shape = tuple([(block.successors, block.probabilities) for block in function.blocks])
    return _FLOWS.get(function, shape, lambda: _flow(function))


def _flow(function: Function) -> Flow:
    order = function.cfg.order
    branches = {
        block: _branches(function.blocks[block].successors, function.blocks[block].probabilities)
        for block in order
    }
    loops: dict[int, LoopPaths] = {}
    node_of = {block: block for block in order}  # the outermost loop so far that holds it, or itself
    for header in reversed(order):
        if not (body := _body(function, header)):
            continue
        nodes = sorted({node_of[block] for block in body}, key=function.cfg.rank.__getitem__)
        inside = {block: node_of[block] for block in body if block != header}
        exits = {target for node in nodes for target in branches[node]} - body
        again = _paths(nodes, inside, branches, loops, {header})
        if exits:
            last = _paths(nodes, inside, branches, loops, exits)
        else:
            last = Paths(again.nodes, {END: again.outputs[header]}, {END: 1.0})
        loops[header] = LoopPaths(header, frozenset(body), again, last)
        branches[header] = dict(last.chances)
        node_of.update(dict.fromkeys(body, header))
    outermost = [block for block in order if node_of[block] == block]
    return Flow(_paths(outermost, node_of, branches, loops, {END}), tuple(reversed(loops.values())))


def _branches(successors: Sequence[int], probabilities: Sequence[float]) -> dict[int, float]:
    chances: dict[int, float] = {}
    for target, chance in zip(successors, probabilities or [1.0] * len(successors), strict=True):
        chances[target] = chances.get(target, 0.0) + max(chance, _RARE)
    total = sum(chances.values())
    return {target: chance / total for target, chance in chances.items()} or {END: 1.0}


def _body(function: Function, header: int) -> set[int]:
    """The blocks on a cycle whose first block in reverse post-order is `header`.

    That is the natural loop where there is one, and it also finds cycles with several ways in.
    """
    rank, predecessors = function.cfg.rank, function.cfg.predecessors
    body: set[int] = set()
    waiting = list(predecessors[header])
    while waiting:
        block = waiting.pop()
        if block not in body and rank.get(block, -1) >= rank[header]:
            body.add(block)
            waiting += predecessors[block]
    return body


def _paths(
    nodes: Sequence[int],
    inside: Mapping[int, int],
    branches: Mapping[int, Mapping[int, float]],
    loops: Mapping[int, LoopPaths],
    goals: Collection[int],
) -> Paths:
    """The paths from the first of `nodes` to `goals`. `inside` gives the node that each block belongs to."""
    reach: dict[int, float] = {}  # how likely each node is to end at a goal
    onward: dict[int, dict[int, float]] = {}
    for node in reversed(nodes):
        ways = {
            target: max(chance * success, _TINY)
            for target, chance in branches[node].items()
            if (success := reach[inside[target]] if target in inside else float(target in goals))
        }
        reach[node] = sum(ways.values())
        onward[node] = {target: way / reach[node] for target, way in ways.items()}

    arriving: dict[int, dict[Edge, float]] = {node: {START: 1.0} for node in nodes[:1]}
    leaving: dict[int, dict[Edge, float]] = {}
    planned = []
    for node in nodes:
        if node not in arriving:
            continue
        weight = sum(arriving[node].values())
        planned.append(Node(node, loops.get(node), weight, _shares(arriving[node]), onward[node]))
        for target, chance in onward[node].items():
            edges = (
                arriving.setdefault(inside[target], {})
                if target in inside
                else leaving.setdefault(target, {})
            )
            edges[node, target] = max(weight * chance, _TINY)
    return Paths(
        tuple(planned),
        {target: _shares(edges) for target, edges in leaving.items()},
        {target: sum(edges.values()) for target, edges in leaving.items()},
    )


def _shares(edges: Mapping[Edge, float]) -> Inputs:
    if len(edges) == 1:
        return ((next(iter(edges)), WHOLE),)
    total = sum(edges.values())
    shares = {edge: round(WHOLE * (weight / total)) for edge, weight in edges.items()}
    shares[max(shares, key=shares.__getitem__)] += WHOLE - sum(shares.values())
    return tuple((edge, share) for edge, share in shares.items() if share)
