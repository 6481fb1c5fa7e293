"""What is in flight at one point of a function. Methods under "Questions" never change it."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from waitlab.engine import events, marks
from waitlab.engine.events import Event
from waitlab.engine.queue import Queue
from waitlab.engine.rules import Rules
from waitlab.isa import Counter, Target, registers
from waitlab.program import Instruction

Counts = dict[Counter, int]

LOAD, DS, EXP, STORE, SAMPLE, BVH, KM, X, VA_VDST, VM_VSRC = list(Counter)[:10]
_EMPTY = Queue()
_LOADS = events.READ | events.SAMPLER | events.RAY | events.LIKE_READ
_MEMORY_COUNTERS = (LOAD, STORE, SAMPLE, BVH, DS)
_NO_MARKS = marks.Marks((), {})
_NO_WAIT = 1 << 32


class Reason(NamedTuple):
    """Why the solver asked for a count."""

    wanted: int
    rule: str  # such as "register", "lds-dma", "return" or "flush"
    producer: Instruction | None = None
    units: int = 0
    policy: str = ""  # the policy that asked for this count or changed it


def tighten(counts: Counts, more: Mapping[Counter, int]) -> None:
    for counter, count in more.items():
        if count < counts.get(counter, _NO_WAIT):
            counts[counter] = count


class Scoreboard:
    __slots__ = (
        *("_never_ordered", "awaited", "lanes", "lds_slots", "paths", "queues"),
        *("rules", "scc_stamp", "scc_writer", "target", "held", "marks", "_watches_whole"),
    )

    def __init__(self, target: Target, rules: Rules) -> None:
        self.target, self.rules = target, rules
        self.queues: dict[Counter, Queue] = {}
        self.lanes: dict[int, Queue] = {}  # with timelines: the DS counter again, one queue for each kind
        # The units written by each return path since they were last waited for.
        self.paths: dict[int, int] = {}
        self.lds_slots: tuple[Instruction, ...] = ()  # for each slot, the first store of its alias scope
        self.marks = _NO_MARKS
        self.scc_stamp = 0
        self.scc_writer: Instruction | None = None
        # A quick filter: an instruction needs no wait for its registers if it touches nothing in `awaited`
        # and writes nothing in `held`. Both may have stale bits. They omit VALU results, for which VALU
        # instructions never wait; the decoder makes stops of the other instructions that could.
        self.awaited = self.held = 0
        self._watches_whole = rules.separate_halves and target.generation >= 11
        self._never_ordered = (
            events.SMEM | events.X_SMEM | (events.MESSAGE if rules.unordered_messages else 0)
        )

    def copy(self) -> "Scoreboard":
        other = Scoreboard(self.target, self.rules)
        other.queues = {counter: queue.copy() for counter, queue in self.queues.items()}
        other.lanes = {kind: lane.copy() for kind, lane in self.lanes.items()}
        other.paths, other.lds_slots = self.paths.copy(), self.lds_slots
        other.scc_stamp, other.scc_writer = self.scc_stamp, self.scc_writer
        other.awaited, other.held, other.marks = self.awaited, self.held, self.marks
        return other

    def __repr__(self) -> str:
        busy = (
            f"{self.target.counter_name(counter)}: {queue.outstanding} in flight"
            + (f" ({registers.describe(self.pending(counter))})" if self.pending(counter) else "")
            for counter, queue in sorted(self.queues.items())
            if queue.outstanding
        )
        return f"<{'; '.join(busy) or 'nothing in flight'}>"

    # Questions

    def issued(self, counter: Counter) -> int:
        return self.queues.get(counter, _EMPTY).issued

    def outstanding(self, counter: Counter) -> int:
        return self.queues.get(counter, _EMPTY).outstanding

    def pending(self, counter: Counter) -> int:
        """The register units that something outstanding on `counter` holds."""
        return self.queues.get(counter, _EMPTY).units & events.LAST_FLAT - 1

    def kinds(self, counter: Counter) -> int:
        return self.queues.get(counter, _EMPTY).kinds

    @property
    def idle(self) -> bool:
        return not any(queue.kinds for queue in self.queues.values())

    @property
    def pending_copies(self) -> bool:
        return bool(self.queues.get(LOAD, _EMPTY).units & events.ANY_LDS)

    def on_other_paths(self, units: int, paths: Sequence[int]) -> bool:
        """Whether a load to any of `units` may be in flight on another return path than a load by `paths`."""
        for path, written in self.paths.items():
            if (len(paths) > 1 or path != paths[0]) and written & units:
                return True
        return False

    def unordered(self, counter: Counter) -> bool:
        """Whether the events pending on `counter` may complete out of order."""
        kinds = self.queues.get(counter, _EMPTY).kinds & ~events.INVALIDATE
        if kinds & events.LIKE_READ:
            kinds = kinds & ~events.LIKE_READ | events.READ
        return kinds & (kinds - 1 | self._never_ordered) != 0

    @property
    def _groups_in_doubt(self) -> bool:
        """Whether scalar translations are pending on one path and vector ones on another."""
        return self.rules.xcnt_mixed_joins and self.kinds(X) == events.X_SMEM | events.X_VMEM

    def demand(self, counter: Counter, units: int, rule: str = "register") -> Reason | None:
        """The count on `counter` at which all of `units` are free, if any of them is pending."""
        queue = self.queues.get(counter, _EMPTY)
        if not queue.units & units:
            return None
        entry = queue.newest(units)
        count, held, producer = queue.issued - entry[0], entry[1] & units, entry[2]
        if counter is DS and self.rules.timelines and self.unordered(DS):
            ages = [
                lane.issued - lane.newest(units)[0] if kind in (events.LOCAL, events.GDS) else 0
                for kind, lane in self.lanes.items()
                if lane.units & units
            ]
            if not ages:
                return None
            count = min(ages)
        elif count and self.unordered(counter):
            count = 0
        if count and self._behind_flat(counter):
            count = 0
        elif count >= self.target.limits[counter]:
            count = self.target.limits[counter] - 1
        if len(entry) > 3:
            producer = next((each for each in entry[2:] if (each.defs | each.uses) & held), producer)
        return Reason(count, rule, producer, held)

    def take_marks(self, left: int) -> dict[Counter, Reason]:
        """The counts at which all but the last `left` async marks are complete. Those are then forgotten."""
        mark, self.marks = self.marks.awaited(left, self.rules.clamp_all_marks)
        found = {}
        for counter, (stamp, copy) in mark.items():
            queue = self.queues.get(counter, _EMPTY)
            if queue.done < stamp <= queue.issued:
                in_order = not (self.unordered(counter) or self._behind_flat(counter))
                count = min(queue.issued - stamp, self.target.limits[counter] - 1) if in_order else 0
                found[counter] = Reason(count, "async-mark", copy)
        return found

    def _behind_flat(self, counter: Counter) -> bool:
        """On gfx9 a FLAT access may leave either of its counters early."""
        if self.target.generation > 9 or counter not in (LOAD, DS):
            return False
        return bool(
            (self.queues.get(LOAD, _EMPTY).units | self.queues.get(DS, _EMPTY).units) & events.LAST_FLAT
        )

    def prune(self, counts: Counts, beside: Counts | None = None) -> Counts:
        """`counts` without those that cannot block, or that the others imply.

        The others are `beside` if given, and otherwise what is left of `counts`.
        """
        kept = {}
        for counter, count in counts.items():
            queue = self.queues.get(counter, _EMPTY)
            if count < queue.issued - queue.done:
                kept[counter] = count
        others = kept if beside is None else beside
        if X in kept and self._implies_translation(others):
            del kept[X]
        if VM_VSRC in kept and self._implies_sources_read(others, kept[VM_VSRC]):
            del kept[VM_VSRC]
        return kept

    def prune_soft(self, counts: Counts) -> Counts:
        """The counts of a soft wait that can block."""
        if not self.rules.keep_partial_soft_waits:
            return self.prune(counts)
        return self.prune(counts) | self.partial(counts)

    def partial(self, counts: Counts) -> Counts:
        """The counts above 0 on busy counters. In a loop they may block, though no visit sees that many
        events.
        """
        return {c: n for c, n in counts.items() if 0 < n < self.target.limits[c] and self.kinds(c)}

    def _implies_translation(self, counts: Counts) -> bool:
        groups = self.kinds(X)
        if self.rules.xcnt not in ("merged", "draft") or self._groups_in_doubt:
            return False
        if counts.get(KM) == 0 and groups & events.X_SMEM:
            return True
        return LOAD in counts and self._loads_cover_translation() and counts[X] >= counts[LOAD]

    def _implies_sources_read(self, counts: Counts, wanted: int) -> bool:
        """An access that is complete has read its sources, so its counter can stand in for vm_vsrc."""
        if self.rules.vm_vsrc_stands_alone:
            return False
        if not self.rules.vm_vsrc_by_one_counter:
            return any(counts[VM_VSRC] >= counts.get(counter, _NO_WAIT) for counter in _MEMORY_COUNTERS)
        counters = (*_MEMORY_COUNTERS, Counter.ASYNC)
        busy = {counter for counter in counters if self.kinds(counter)}
        return any(
            wanted >= count and busy <= {counter} and not (count and self.unordered(counter))
            for counter in counters
            if (count := counts.get(counter)) is not None
        )

    def _loads_cover_translation(self) -> bool:
        return bool(self.kinds(X) & events.X_VMEM) and not self.kinds(STORE)

    # Changes

    def record(self, event: Event, producer: Instruction, paths: Sequence[int] = (), slot: int = 0) -> None:
        counter, kind, units = event.counter, event.kind, event.holds(producer)
        if event.places:
            units |= event.places | slot if slot and event.places & events.ANY_LDS else event.places
        queue = self.queues.get(counter)
        if queue is None:
            queue = self.queues[counter] = Queue()
        if counter is X and queue.kinds & ~kind:
            # Hardware drains one group before it translates for the other.
            if not self._groups_in_doubt:
                queue.keep(0)
            queue.kinds = 0
        queue.issued += 1  # `Queue.push`, spelt out because a call here is a measurable part of a run
        queue.kinds |= kind
        if units:
            queue.units |= units
            queue.entries.append((queue.issued, units, producer))
        if counter is VA_VDST:
            return
        if event.is_async:
            self.marks = self.marks.with_copy(counter, queue.issued, producer)
        watched = registers.whole(units) if self._watches_whole else units
        if counter is X or counter is VM_VSRC:
            self.held |= watched
            return
        if units:
            self.awaited |= watched
        if kind & _LOADS:
            if units and paths:
                loaded = units & registers.VECTOR if event.places else units
                for path in paths:
                    self.paths[path] = self.paths.get(path, 0) | loaded
        elif counter is DS:
            if self.rules.timelines and not producer.opcode.lds_dma:
                self.lanes.setdefault(kind, Queue()).push(kind, units, producer)
        elif counter is EXP:
            self.held |= registers.EXEC
            if not (self.rules.saturate_in_order_only and self.unordered(EXP)):
                queue.keep(self.target.limits[EXP])
        elif kind == events.SCC_WRITE:
            self.scc_stamp, self.scc_writer = queue.issued, producer

    def assume_stores(self) -> None:
        """Another function ran, and may have left any number of stores in flight."""
        # gfx9 has no store counter, yet LLVM marks these kinds as pending. In LLVM 22 nothing clears them.
        if self.rules.kinds_on_vmcnt and STORE not in self.target.limits:
            self.queues.setdefault(LOAD, Queue()).kinds |= events.VM_WRITE | events.VM_SCRATCH_WRITE
            return
        queue = self.queues.setdefault(STORE, Queue())
        queue.issued += self.target.limits.get(STORE, 0)
        queue.kinds |= events.WRITE | events.SCRATCH_WRITE

    def retire(self, counter: Counter, count: int) -> None:
        """Apply a wait."""
        queue = self.queues.get(counter, _EMPTY)
        if count >= queue.issued:
            return
        if counter is DS and self.lanes and not (count and self._behind_flat(DS)):
            self._retire_lanes(count)
        if count == 0:
            queue.kinds = 0
        elif self.unordered(counter) or (self.rules.unordered_flat and self._behind_flat(counter)):
            return
        queue.keep(count)
        if X in self.queues and counter in (LOAD, KM) and self.rules.xcnt in ("merged", "draft"):
            self.retire_translations({counter: count})

    def retire_all(self, counts: Mapping[Counter, int]) -> None:
        for counter in sorted(counts) if len(counts) > 1 else counts:
            self.retire(counter, counts[counter])

    def _retire_lanes(self, count: int) -> None:
        if count == 0:
            self.lanes = {}
        for kind in self.lanes.keys() & {events.LOCAL, events.GDS}:
            self.lanes[kind].keep(count)

    def overtake_translations(self, count: int, earlier: int) -> None:
        """Retire XCNT to `count` at a vector access, which is translated after all older ones without a wait.

        The first `earlier` events are from other blocks, and may not have happened on every path.
        """
        certain = count < min(self.issued(X) - earlier, self.target.limits[X] - 1)
        if not self._groups_in_doubt and (certain or not self.rules.xcnt_proofs_in_block):
            self.retire(X, count)

    def retire_translations(self, counts: Counts) -> None:
        """Apply to XCNT what waiting for `counts` implies about it."""
        groups = self.kinds(X)
        if counts.get(KM) == 0 and groups & events.X_SMEM:
            group, covered, count = events.X_SMEM, 0, 0
        elif LOAD in counts and self._loads_cover_translation():
            group, covered = events.X_VMEM, counts[LOAD]
            # Without `xcnt_mixed_joins`, LLVM also retires the XCNT count that was requested, though nothing
            # has waited for it.
            count = covered if self.rules.xcnt_mixed_joins else min(covered, counts.get(X, covered))
        else:
            return
        if groups == group:
            self.retire(X, count)
        elif covered == 0:
            self.queues[X].kinds &= ~group

    def forget_paths(self, units: int) -> None:
        paths = self.paths
        for path in paths:
            if gone := paths[path] & units:
                paths[path] ^= gone

    def settle_scc(self, barrier_wait: Instruction) -> None:
        """Waiting for a barrier also completes the write to SCC by a signal to the same barrier."""
        writer = self.scc_writer
        if writer is None or writer.opcode.name != "S_BARRIER_SIGNAL_ISFIRST_IMM":
            return
        if writer.operands[0].value != barrier_wait.operands[0].value:
            return
        if self.kinds(KM) == events.SCC_WRITE:
            self.queues[KM].keep(0)
        self.queues[KM].kinds &= ~events.SCC_WRITE
        self.scc_writer = None

    def rewatch(self) -> None:
        """Recompute `awaited` and `held`, without what has completed."""
        awaited, held = 0, registers.SCC if self.scc_stamp else 0
        for units in self.paths.values():
            awaited = awaited | units if awaited else units
        for counter, queue in self.queues.items():
            if counter is EXP and queue.kinds:
                held |= registers.EXEC
            if queue.units:
                if counter is X or counter is VM_VSRC:
                    held |= queue.units
                elif counter is not VA_VDST:
                    awaited |= queue.units
        if self._watches_whole:  # a VALU instruction waits for the other half of its operand too
            awaited, held = registers.whole(awaited), registers.whole(held)
        self.awaited, self.held = awaited, held

    def merge(self, other: "Scoreboard") -> bool:
        """Join `other` into this. True if the blocks that follow must be visited again."""
        changed = False
        if other.kinds(KM) & events.SCC_WRITE:
            if not self.kinds(KM) & events.SCC_WRITE:
                self.scc_writer = other.scc_writer
            elif self.scc_writer is not other.scc_writer:
                changed = self.rules.revisit_for_scc and self.scc_writer is not None
                self.scc_writer = None
        if self.marks is not _NO_MARKS or other.marks is not _NO_MARKS:
            self.marks, younger = marks.merge(self.marks, self.queues, other.marks, other.queues)
            changed |= younger
        for counter, queue in other.queues.items():
            changed |= self.queues.setdefault(counter, Queue()).merge(queue)
        for kind, lane in other.lanes.items():
            changed |= self.lanes.setdefault(kind, Queue()).merge(lane)
        scalar = self.queues.get(KM, _EMPTY)
        self.scc_stamp = scalar.newest(registers.SCC)[0] if scalar.units & registers.SCC else 0
        for path, units in other.paths.items():
            own = self.paths.get(path, 0)
            changed |= own & units != units
            self.paths[path] = own | units
        self.awaited |= other.awaited
        self.held |= other.held
        return changed
