"""The events outstanding on one counter."""

from bisect import bisect
from operator import itemgetter

from waitlab.program import Instruction

# An event's position in its queue (from 1), the units it holds, and each instruction that may have issued it.
Entry = tuple[int, int, Instruction, *tuple[Instruction, ...]]

_FIRST = itemgetter(0)


class Queue:
    __slots__ = ("done", "entries", "issued", "kinds", "units")

    def __init__(self) -> None:
        self.issued = 0
        self.done = 0
        self.kinds = 0  # the kinds of event pending, as bits; only a wait for 0 clears them
        self.units = 0  # of all entries
        self.entries: list[Entry] = []  # oldest first; an event that holds nothing has none

    def copy(self) -> "Queue":
        other = Queue()
        other.issued, other.done, other.kinds, other.units = self.issued, self.done, self.kinds, self.units
        other.entries = self.entries.copy()
        return other

    @property
    def outstanding(self) -> int:
        return self.issued - self.done

    def push(self, kind: int, units: int, producer: Instruction) -> None:
        self.issued += 1
        self.kinds |= kind
        if units:
            self.units |= units
            self.entries.append((self.issued, units, producer))

    def newest(self, units: int) -> Entry:
        """The newest entry that holds any of `units`, which must be pending."""
        for entry in reversed(self.entries):
            if entry[1] & units:
                return entry
        raise LookupError("nothing pending holds these units")

    def keep(self, count: int) -> None:
        """Complete all but the newest `count` events."""
        if count >= self.issued - self.done:
            return
        self.done = done = self.issued - count
        units = 0
        if count:
            del self.entries[: bisect(self.entries, (done + 1,))]
            for entry in self.entries:
                units |= entry[1]
        else:
            self.entries.clear()
        self.units = units

    def merge(self, other: "Queue") -> bool:
        """Join `other` into this, giving each unit the lesser of its two ages.

        True if a kind is new, or a unit is new or younger. More events outstanding is not a change.
        """
        changed = bool(other.kinds & ~self.kinds)
        self.kinds |= other.kinds
        self.units |= other.units
        aged = [(self.issued - entry[0], False, entry) for entry in self.entries]
        aged += [(other.issued - entry[0], True, entry) for entry in other.entries]
        aged.sort(key=_FIRST)
        self.issued = issued = self.done + max(self.outstanding, other.outstanding)
        entries: list[Entry] = []
        seen = 0
        for age, incoming, entry in aged:
            units = entry[1]
            if units & seen == units:
                continue
            seen |= units
            changed |= incoming
            if entries and entries[-1][0] == issued - age:
                same = entries.pop()
                others: tuple[Instruction, ...] = same[3:] + entry[2:]
                entries.append((issued - age, units | same[1], same[2], *others))
            else:
                entries.append((issued - age, units, entry[2], *entry[3:]))
        self.entries = entries[::-1]
        return changed
