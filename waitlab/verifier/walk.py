"""The backward search: which operations can really be in flight at a place, and by which path.

Going back along a path, `room` says how many more operations of a queue can still be in flight. A wait for
N cuts it to N, each operation passed uses one up, and the search ends where none is left.
"""

from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Container, Iterator
from dataclasses import dataclass
from operator import attrgetter, ge
from typing import NamedTuple

from waitlab.isa import Counter, registers
from waitlab.verifier import model
from waitlab.verifier.code import UNBOUNDED, Code, Hit
from waitlab.verifier.graph import Edge
from waitlab.verifier.model import CompletionQueue, WaveStep

# Beyond so many different cursors in one block, a cursor forgets what it has proved, and the later stages.
_MAX_CURSORS = 256
_AGE = attrgetter("age")

Trail = tuple[int, "Trail | None", bool]  # a block, those that follow it, and whether any edge leads back


@dataclass(slots=True)
class InFlight:
    step: WaveStep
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
    room: tuple[int, ...]  # in the queue searched, then in those of its later stages
    age: int
    spared: int
    marks: int  # how many async marks must still be passed before an operation counts
    wanted: int
    proved: int

    def covers(self, other: "_Cursor") -> bool:
        """Whether it finds all that `other` would, at no greater age."""
        return (
            self.age <= other.age
            and self.spared <= other.spared
            and self.marks <= other.marks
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
        self,
        code: Code,
        hit: Hit,
        wanted: int,
        *,
        every: bool = False,
        searched: Searched | None = None,
        closed: Container[Edge] = (),
    ) -> None:
        """It does not go back along the edges that are `closed`."""
        self._closed = closed or (code.draining_edges if hit.queue.counter == Counter.X else ())
        self._code, self._hit, self._wanted, self._every = code, hit, wanted, every
        self._searched = searched
        self._queues: tuple[CompletionQueue, ...] = (hit.queue, *code.later_stages.get(hit.queue, ()))
        # A later VALU write to a register stands for all that earlier VALU instructions did to it.
        self._taken_over = (
            hit.queue.counter == Counter.VA_VDST and "valu-interlock" in code.rules and wanted != model.ANY
        )
        self._by_halves = code.meets_by_halves(hit)
        self._found: dict[WaveStep, InFlight] = {}
        self._seen: dict[int, list[_Cursor]] = {}  # at the end of each block

    def run(self, enough: int = UNBOUNDED) -> list[InFlight]:
        """What is in flight, the youngest first. No further block is searched once `enough` are found."""
        code, hit = self._code, self._hit
        leaves = hit.step.leaves or {}
        widest = [code.capacity[queue.counter] for queue in self._queues]
        room = (
            min(leaves.get(hit.queue, UNBOUNDED), code.room_before(hit.step, hit.queue)),
            *widest[1:],
        )
        spared, marks = (hit.demand.spared, hit.demand.marks) if hit.demand else (0, 0)
        start = _Cursor(room, 0, spared, marks, self._wanted, 0)
        agenda: deque[tuple[Trail, int, _Cursor]] = deque([((hit.block, None, False), hit.entry, start)])
        while agenda and len(self._found) < enough:
            trail, end, cursor = agenda.popleft()
            above = self._cross(trail, end, cursor)
            if above is None:
                continue
            for block in code.predecessors[trail[0]]:
                if (block, trail[0]) in self._closed:
                    continue
                earlier, cursor = self._seen.setdefault(block, []), above
                if len(earlier) > _MAX_CURSORS:
                    cursor = above._replace(room=(above.room[0], *widest[1:]), wanted=self._wanted, proved=0)
                if self._searched:
                    cursor = self._searched.remaining(block, cursor)
                if cursor.wanted and block in code.rank and not any(each.covers(cursor) for each in earlier):
                    earlier.append(cursor)
                    loops = trail[2] or code.rank[block] >= code.rank[trail[0]]
                    agenda.append(((block, trail, loops), len(code.blocks[block]), cursor))
        if self._searched and not (spared or marks or self._by_halves):
            self._record(self._searched)
        return sorted(self._found.values(), key=_AGE)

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
        limits, age, spared, marks, wanted, proved = cursor
        room = list(limits)
        settled = self._searched.starts[trail[0]] if self._searched else ()
        unread = bisect_left(settled, (end + 1, 0))
        fence = hit.demand is not None and hit.demand.fence is not None
        bearing = range(end) if self._taken_over else self._code.bearing_on(trail[0], queue)
        for at in range(bisect_left(bearing, end) - 1, -2, -1):
            entry = bearing[at] if at >= 0 else -1  # -1 is the top of the block
            while unread and settled[unread - 1][0] > entry:
                unread -= 1
                wanted &= ~settled[unread][1]
            if room[0] <= spared or not wanted:
                return None
            if entry < 0:
                break
            step = entries[entry][4]
            if marks and step.is_mark:
                marks -= 1
            if issues := step.issues:
                complete, counted = False, not step.may_be_skipped
                for index, each in queues:
                    if each in issues:
                        complete |= room[index] == 0
                        room[index] -= counted and each.ordered and 0 < room[index] < UNBOUNDED
                if (held := issues.get(queue)) is not None:
                    if complete or step.key & proved:
                        if queue.ordered:
                            return None
                    elif fence and step.instruction in self._code.added:
                        pass  # the input's wait knew nothing of it
                    elif spared:
                        spared -= counted
                    elif not marks and held & wanted and (tokens := self._conflict(step, held, wanted)):
                        known = self._found.get(step)
                        if known is None or age < known.age:
                            self._found[step] = InFlight(
                                step, entry, tokens, age, known.trail if known else trail
                            )
                        wanted ^= 0 if self._every else tokens
                    age += counted and queue.ordered
                if (
                    self._taken_over
                    and not step.awaits_valu
                    and next(iter(issues)).counter == Counter.VA_VDST
                ):
                    wanted &= ~step.writes
            if step.proves and step.proves[0] is queue:
                proved |= step.proves[1]
            if leaves := step.leaves:
                for index, each in queues:
                    if each in leaves and leaves[each] < room[index] and (not index or step.completes(each)):
                        room[index] = leaves[each]
        return _Cursor(tuple(room), age, spared, marks, wanted, proved)

    def _conflict(self, producer: WaveStep, tokens: int, wanted: int) -> int:
        """Those of `wanted` that the consumer cannot share with `producer`, which holds `tokens`."""
        hit = self._hit
        if self._by_halves and producer.writes:
            in_step = _result_queues(producer) == _result_queues(hit.step)
            wanted &= producer.writes | (0 if in_step else registers.whole(hit.step.writes))
        if hit.demand is None and hit.step.follows == (hit.queue, tokens & model.TYPES):
            return tokens & wanted & hit.step.reads
        return tokens & wanted


def _result_queues(step: WaveStep) -> set[CompletionQueue]:
    return {queue for queue in step.issues or () if not queue.source_rule}
