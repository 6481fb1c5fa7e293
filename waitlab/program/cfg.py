"""The control-flow graph of a function: order, dominators and natural loops. A block is its index."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property


@dataclass(frozen=True)
class Loop:
    header: int
    blocks: tuple[int, ...]  # the header, then the rest in reverse post-order, nested loops included
    preheader: int | None  # the one predecessor outside the loop, if it has no other successor
    parent: int | None  # the header of the enclosing loop
    depth: int  # 1 for an outermost loop
    innermost: bool


class Cfg:
    def __init__(self, successors: Sequence[Sequence[int]]) -> None:
        self.successors = tuple(tuple(targets) for targets in successors)
        predecessors: list[list[int]] = [[] for _ in successors]
        for block, targets in enumerate(successors):
            for target in targets:
                predecessors[target].append(block)
        self.predecessors = tuple(map(tuple, predecessors))

    @cached_property
    def order(self) -> tuple[int, ...]:
        """The reachable blocks in reverse post-order, taking successors as listed, which is LLVM's order."""
        if not self.successors:
            return ()
        finished, seen, stack = [], {0}, [(0, iter(self.successors[0]))]
        while stack:
            block, remaining = stack[-1]
            following = next((target for target in remaining if target not in seen), None)
            if following is None:
                finished.append(block)
                stack.pop()
            else:
                seen.add(following)
                stack.append((following, iter(self.successors[following])))
        return tuple(reversed(finished))

    @cached_property
    def rank(self) -> dict[int, int]:
        """The place of each reachable block in `order`."""
        return {block: place for place, block in enumerate(self.order)}

    def dominates(self, a: int, b: int) -> bool:
        while self.rank[b] > self.rank[a]:
            b = self._dominators[b]
        return a == b

    def post_dominates(self, a: int, b: int) -> bool:
        while b != a and b in self._post_dominators:
            b = self._post_dominators[b]
        return a == b

    @cached_property
    def loops(self) -> tuple[Loop, ...]:
        """Natural loops, outer before inner. A cycle with two ways in is not one."""
        bodies = {header: body for header in self.order if (body := self._body(header))}
        enclosing: dict[int, int] = {}
        parents: dict[int, int | None] = {}
        depths: dict[int | None, int] = {None: 0}
        for header, body in bodies.items():
            parents[header] = enclosing.get(header)
            depths[header] = depths[parents[header]] + 1
            enclosing.update(dict.fromkeys(body, header))
        outer = set(parents.values())
        return tuple(
            Loop(
                header,
                tuple(sorted(body, key=self.rank.__getitem__)),
                self._preheader(header, body),
                parents[header],
                depths[header],
                header not in outer,
            )
            for header, body in bodies.items()
        )

    @cached_property
    def loop_of(self) -> dict[int, Loop]:
        """The innermost loop of each block that is in one."""
        return {block: loop for loop in self.loops for block in loop.blocks}

    def _body(self, header: int) -> set[int]:
        """The blocks of the natural loop that `header` heads, if it heads one."""
        body: set[int] = set()
        for latch in self.predecessors[header]:
            if self.rank.get(latch, -1) >= self.rank[header]:
                body |= self._back_to(header, latch, body)
        return body

    def _back_to(self, header: int, latch: int, known: set[int]) -> set[int]:
        """The blocks from `header` to `latch`, apart from `known`. None of them if there is a way round it.

        A search back from the latch gets to a block before the header in `order` only by such a way.
        """
        found, agenda = {header}, [latch]
        while agenda:
            block = agenda.pop()
            if block not in found and block not in known and block in self.rank:
                if self.rank[block] < self.rank[header]:
                    return set()
                found.add(block)
                agenda += self.predecessors[block]
        return found

    def _preheader(self, header: int, body: set[int]) -> int | None:
        outside = set(self.predecessors[header]) - body
        if len(outside) != 1:
            return None
        block = outside.pop()
        return block if len(self.successors[block]) == 1 else None

    @cached_property
    def _edges(self) -> list[tuple[int, int]]:
        return [(block, target) for block, targets in enumerate(self.successors) for target in targets]

    @cached_property
    def _dominators(self) -> dict[int, int]:
        return _immediate_dominators(self._edges, 0)

    @cached_property
    def _post_dominators(self) -> dict[int, int]:
        exits = [(-1, block) for block in self._exits()]
        return _immediate_dominators([*exits, *((b, a) for a, b in self._edges)], -1)

    def _exits(self) -> list[int]:
        """The blocks with no successor and, as LLVM chooses it, one block of each loop that never ends."""
        exits = [block for block, targets in enumerate(self.successors) if not targets]
        leaving = set(_depth_first(exits, self.predecessors))
        in_layout = [sorted(targets) for targets in self.successors]
        for block in range(len(self.successors)):
            if block not in leaving:
                exits.append([each for each in _depth_first([block], in_layout) if each not in leaving][-1])
                leaving.update(_depth_first(exits[-1:], self.predecessors))
        return [block for block in exits if set(exits).isdisjoint(_depth_first([block], self.successors)[1:])]


def _depth_first(starts: Iterable[int], edges: Sequence[Sequence[int]]) -> list[int]:
    """The blocks that `starts` lead to, in pre-order, taking the last edge of each first."""
    seen: dict[int, None] = {}
    stack = list(starts)
    while stack:
        if (block := stack.pop()) not in seen:
            seen[block] = None
            stack += edges[block]
    return list(seen)


def _immediate_dominators(edges: Iterable[tuple[int, int]], root: int) -> dict[int, int]:
    import networkx as nx  # slow to import, and few kernels need dominators

    graph: nx.DiGraph[int] = nx.DiGraph()
    graph.add_node(root)
    graph.add_edges_from(edges)
    return {block: parent for block, parent in nx.immediate_dominators(graph, root).items() if block != root}
