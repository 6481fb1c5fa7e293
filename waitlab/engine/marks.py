"""Async marks: the points in the stream of async copies for which a program can ask to wait."""

from collections.abc import Mapping
from typing import NamedTuple

from waitlab.engine.queue import Queue
from waitlab.isa import Counter
from waitlab.program import Instruction

MAX_MARKS = 16  # how many LLVM keeps at a join, which bounds their number in a loop

# For each counter, the newest async copy before the mark: its position in the queue, and the instruction.
Mark = Mapping[Counter, tuple[int, Instruction]]


class Marks(NamedTuple):
    placed: tuple[Mark, ...]  # oldest first
    open: Mark  # what a mark placed now would cover

    def with_copy(self, counter: Counter, issued: int, copy: Instruction) -> "Marks":
        return Marks(self.placed, {**self.open, counter: (issued, copy)})

    def with_mark(self) -> "Marks":
        return Marks((*self.placed, self.open), self.open)

    def awaited(self, left: int, clamp_all: bool) -> tuple[Mark, "Marks"]:
        """The newest mark that must be complete if only the last `left` may be pending, and the marks after
        it.
        """
        # A join may have dropped older marks, so at most MAX_MARKS - 1 may stay pending. LLVM 24 applies this
        # limit only when there are exactly MAX_MARKS.
        if len(self.placed) == MAX_MARKS or (clamp_all and len(self.placed) > MAX_MARKS):
            left = min(left, MAX_MARKS - 1)
        if not 0 <= left < len(self.placed):
            return {}, self
        at = len(self.placed) - left - 1
        return self.placed[at], Marks(self.placed[at + 1 :], self.open)


def merge(
    own: Marks, queues: Mapping[Counter, Queue], other: Marks, other_queues: Mapping[Counter, Queue]
) -> tuple[Marks, bool]:
    """The marks at a join, paired from the newest, and whether any has a younger copy than in `own`.

    The queues are those of each side before they are merged.
    """
    changed = False

    def younger(mine: Mark, theirs: Mark) -> Mark:
        nonlocal changed
        merged: dict[Counter, tuple[int, Instruction]] = {}
        for counter in mine.keys() | theirs.keys():
            queue, incoming = queues.get(counter) or Queue(), other_queues.get(counter) or Queue()
            issued = queue.done + max(queue.outstanding, incoming.outstanding)
            for mark, side in ((mine, queue), (theirs, incoming)):
                if counter in mark and mark[counter][0] > side.done:
                    stamp = mark[counter][0] + issued - side.issued
                    if counter not in merged or stamp > merged[counter][0]:
                        merged[counter] = stamp, mark[counter][1]
                        changed |= side is incoming
        return merged

    count = min(max(len(own.placed), len(other.placed)), MAX_MARKS)
    sides = ((*[{}] * count, *each.placed)[len(each.placed) :] for each in (own, other))
    return Marks(tuple(map(younger, *sides)), younger(own.open, other.open)), changed
