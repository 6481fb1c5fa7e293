"""The backward search: which operations can really be in flight at a place, and by which path.

Going back along a path, `room` says how many more operations of a queue can still be in flight. A wait for
N cuts it to N, each operation passed uses one up, and the search ends where none is left.
"""

from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Iterator
from operator import ge
from typing import NamedTuple

from waitlab.isa import Counter
from waitlab.verifier import model
from waitlab.verifier.code import Code, Hit
from waitlab.verifier.model import UNORDERED, Queue, Step

# Completing an operation in one of these shows that its address is translated.
_COMPLETIONS = (model.LOADS, model.STORES, UNORDERED[Counter.LOAD], UNORDERED[Counter.STORE])
# Beyond so many different cursors in one block, a cursor forgets what it has proved.
_MAX_CURSORS = 256

Trail = tuple[int, "Trail | None", bool]  # a block, those that follow it, and whether any edge leads back


class InFlight(NamedTuple):
    step: Step
    entry: int  # in the first block of the trail
    tokens: int  # those wanted that it holds
    age: int  # the least number of younger operations in its queue
    trail: Trail  # a shortest path to the place

    @property
    def loops(self) -> bool:
        return self.trail[2]

    @property
    def blocks(self) -> list[int]:
        found = []
        trail: Trail | None = self.trail
        while trail:
            block, trail, _ = trail
            found.append(block)
        return found


class _Cursor(NamedTuple):
    room: tuple[int, ...]  # in the queue searched, then in those of _COMPLETIONS
    age: int
    spared: int
    wanted: int
    proved: int

    def covers(self, other: "_Cursor") -> bool:
        """Whether it finds all that `other` would, at no greater age."""
        return (
            self.age <= other.age
            and self.spared <= other.spared
            and self.wanted | other.wanted == self.wanted
            and self.proved | other.proved == other.proved
            and all(map(ge, self.room, other.room))
        )


class Searched:
    """Where earlier walks of one queue have been, so that a long row of findings costs linear time.

    Walks must come in program order, and their caller must have no use for an operation found twice.
    """

    def __init__(self) -> None:
        self.starts: dict[int, list[tuple[int, int]]] = defaultdict(list)  # by block: an entry and tokens
        self._ends: dict[int, dict[tuple[int, ...], int]] = defaultdict(dict)  # by block and room: tokens

    def add(self, block: int, room: tuple[int, ...], tokens: int) -> None:
        self._ends[block][room] = self._ends[block].get(room, 0) | tokens

    def remaining(self, block: int, cursor: _Cursor) -> _Cursor:
        """`cursor`, at the end of `block`, without the tokens that it cannot find anything new for."""
        for room, tokens in self._ends[block].items():
            if tokens & cursor.wanted and all(map(ge, room, cursor.room)):
                cursor = cursor._replace(wanted=cursor.wanted & ~tokens)
        return cursor


class Walk:
    """A search from `hit` for operations that hold `wanted`: the nearest on each path, or `every` one."""

    def __init__(
        self, code: Code, hit: Hit, wanted: int, *, every: bool = False, searched: Searched | None = None
    ) -> None:
        self._code, self._hit, self._wanted, self._every = code, hit, wanted, every
        self._searched = searched
        by_completion = hit.queue.counter == Counter.X and "xcnt-completion" in code.decoder.rules
        self._queues: tuple[Queue, ...] = (hit.queue, *_COMPLETIONS) if by_completion else (hit.queue,)
        self._found: dict[Step, InFlight] = {}
        self._seen: dict[int, list[_Cursor]] = {}  # at the end of each block

    def run(self) -> list[InFlight]:
        """What is in flight, the youngest first."""
        code, hit = self._code, self._hit
        leaves = hit.step.leaves or {}
        room = tuple(leaves.get(q, code.capacity[q.counter]) for q in self._queues)
        start = _Cursor(room, 0, hit.demand.spared if hit.demand else 0, self._wanted, 0)
        agenda: deque[tuple[Trail, int, _Cursor]] = deque([((hit.block, None, False), hit.entry, start)])
        while agenda:
            trail, end, cursor = agenda.popleft()
            above = self._cross(trail, end, cursor)
            if above is None:
                continue
            for block in code.predecessors[trail[0]]:
                earlier = self._seen.setdefault(block, [])
                forgetful = len(earlier) > _MAX_CURSORS
                cursor = above._replace(wanted=self._wanted, proved=0) if forgetful else above
                if self._searched:
                    cursor = self._searched.remaining(block, cursor)
                if cursor.wanted and block in code.rank and not any(each.covers(cursor) for each in earlier):
                    earlier.append(cursor)
                    loops = trail[2] or code.rank[block] >= code.rank[trail[0]]
                    agenda.append(((block, trail, loops), len(code.blocks[block]), cursor))
        if self._searched and not start.spared:
            self._record(self._searched)
        return sorted(self._found.values(), key=lambda found: found.age)

    def close(self, searched: Searched, age: int) -> None:
        """After a run that found every operation: rule out, for all tokens, those of at least `age`."""
        for block, cursor in self._reusable():
            if cursor.age >= age:
                searched.add(block, cursor.room, -1)

    def _reusable(self) -> Iterator[tuple[int, _Cursor]]:
        """The cursors that later walks can rely on. Those beyond a back edge would hide the way forward."""
        rank = self._code.rank
        for block, cursors in self._seen.items():
            if cursors and rank[block] < rank[self._hit.block]:
                yield from ((block, cursor) for cursor in cursors if not cursor.proved)

    def _record(self, searched: Searched) -> None:
        hit = self._hit
        # What the step may overwrite was passed over, and a later reader must still find it.
        follows = hit.demand is None and hit.step.follows and hit.step.follows[0] is hit.queue
        sought = self._wanted & hit.step.reads if follows else self._wanted
        searched.starts[hit.block].append((hit.entry, sought))
        for block, cursor in self._reusable():
            searched.add(block, cursor.room, cursor.wanted & sought)

    def _cross(self, trail: Trail, end: int, cursor: _Cursor) -> _Cursor | None:
        """The cursor at the top of a block, from before its entry `end`. None if the search ends in it."""
        queues, queue, hit = list(enumerate(self._queues)), self._hit.queue, self._hit
        entries = self._code.blocks[trail[0]]
        limits, age, spared, wanted, proved = cursor
        room = list(limits)
        settled = self._searched.starts[trail[0]] if self._searched else ()
        unread = bisect_left(settled, (end + 1, 0))
        fence = hit.demand is not None and hit.demand.fence is not None
        for entry in range(end - 1, -2, -1):
            while unread and settled[unread - 1][0] > entry:
                unread -= 1
                wanted &= ~settled[unread][1]
            if room[0] <= spared or not wanted:
                return None
            if entry < 0:
                break
            step = entries[entry][4]
            if issues := step.issues:
                complete = False
                for index, each in queues:
                    if each in issues:
                        complete |= room[index] == 0
                        room[index] -= each.ordered and room[index] > 0
                if operation := issues.get(queue):
                    if complete or operation.key & proved:
                        if queue.ordered:
                            return None
                    elif fence and step.instruction in self._code.added:
                        pass  # the input's wait knew nothing of it
                    elif spared:
                        spared -= 1
                    elif tokens := self._conflict(operation.tokens, wanted):
                        known = self._found.get(step)
                        if known is None or age < known.age:
                            self._found[step] = InFlight(
                                step, entry, tokens, age, known.trail if known else trail
                            )
                        wanted ^= 0 if self._every else tokens
                    age += queue.ordered
            if step.proves and step.proves[0] is queue:
                proved |= step.proves[1]
            if leaves := step.leaves:
                for index, each in queues:
                    if each in leaves and leaves[each] < room[index]:
                        room[index] = leaves[each]
        return _Cursor(tuple(room), age, spared, wanted, proved)

    def _conflict(self, tokens: int, wanted: int) -> int:
        hit = self._hit
        if hit.demand is None and hit.step.follows == (hit.queue, tokens & model.TYPES):
            return tokens & wanted & hit.step.reads
        return tokens & wanted
