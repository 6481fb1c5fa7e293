"""What each wait is for, and how far it could be loosened with the others as they are."""

from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

from waitlab.isa import Counter, registers
from waitlab.program import Function, Instruction
from waitlab.verifier.addresses import Overlap
from waitlab.verifier.check import judge
from waitlab.verifier.code import Code, Entry, Hit
from waitlab.verifier.forward import ForwardPass, State
from waitlab.verifier.model import ANY, QUEUES, REGISTERS, Demand, Severity, WaveStep
from waitlab.verifier.ordering import ordering_in
from waitlab.verifier.sharing import Sharing, is_at_barrier, is_by_address
from waitlab.verifier.walk import InFlight, Walk

_IMPLY_XCNT = (Counter.LOAD, Counter.STORE, Counter.KM)

# Where many blocks can be skipped, a wait may be for a load in any of them. To list all takes quadratic time.
_MOST_PRODUCERS = 64

_At = tuple[int, int]  # a node and an entry


@dataclass(frozen=True)
class WaitUse:
    """One counter of one wait."""

    wait: Instruction
    block: int
    counter: Counter
    count: int
    producers: tuple[Instruction, ...]  # the operations that it may have to wait for; the nearest, if many
    consumer: Instruction | None  # what breaks first if it is loosened beyond `loosest`
    register: str
    loosest: int | None  # None if no register or known fence needs it; below `count` if it is too loose
    removable: bool
    may_order_memory: bool  # it is, or for all one can see may be, part of a fence


def explain_waits(
    function: Function, against: Function | None = None, *, without: Iterable[str] = ()
) -> list[WaitUse]:
    """An entry for each counter of each wait, in layout order. The arguments are those of `check`."""
    code = Code(function, against, without)
    complete = all(remark.severity != Severity.UNCHECKED for *_, remark in code.remarks)
    ordering = ordering_in(code, fences_known=code.fences_known)
    states, sound = _survey(code)
    if not sound and (narrowed := judge(code).code) is not code:  # some paths cannot run
        code, (states, sound) = narrowed, _survey(narrowed)
    places: dict[WaveStep, list[_At]] = {}
    for block, entries in enumerate(code.blocks):
        for entry, (*_, step) in enumerate(entries):
            if step.counts is not None:
                places.setdefault(step, []).append((block, entry))
    sharing, uses = Sharing(code), []
    for block, entries in enumerate(code.lowered):
        for *_, step in entries:
            wait = step.instruction
            if step.counts is None or wait is None or not (wait.is_wait or wait.opcode.vinterp):
                continue
            copies = [each for each in places.get(step, ()) if code.origins[each[0]] == block]
            for counter, count in (step.counts or wait.counts(code.target)).items():
                if counter not in QUEUES:
                    continue
                trials = [
                    _Trial(code, sharing, each, copies, counter, states.get(each, {})) for each in copies
                ]
                needs = (trial.loosest(count if sound else 0) for trial in trials)
                loosest, hit, units = min(
                    (each for each in needs if each[0] is not None),
                    key=lambda each: each[0] or 0,
                    default=(None, None, 0),
                )
                producers = {each for trial in trials for each in trial.in_flight(count)}
                fenced = hit is not None and hit.demand is not None and hit.demand.fence is not None
                orders = fenced or (wait, counter) in ordering.waits
                use = WaitUse(
                    wait,
                    block,
                    counter,
                    count,
                    producers=tuple(sorted(producers, key=lambda each: (each.line, each.id, each.text))),
                    consumer=None if hit is None else hit.step.instruction,
                    register=registers.describe(units),
                    loosest=loosest,
                    removable=loosest is None and complete and not orders,
                    may_order_memory=orders,
                )
                uses.append(use)
    return uses


def _survey(code: Code) -> tuple[dict[_At, State], bool]:
    """What is in flight before each wait, and whether the waits are enough as they stand."""
    forward, sharing = ForwardPass(code), Sharing(code)
    states: dict[_At, State] = {}
    forward.before_waits = states
    suspects = [(hit, tokens) for hit, tokens in forward.hits(code.start, 0, {}) if _binds(hit)]
    return states, not any(_faults(code, sharing, hit, tokens) for hit, tokens in suspects)


def _binds(hit: Hit) -> bool:
    """Whether a hazard can come of it. Expert mode's own counters are not explained."""
    if hit.demand is None:
        return hit.queue.counter != Counter.VA_VDST
    return hit.demand.severity != Severity.WARNING or (hit.demand.by_address and is_at_barrier(hit))


def _faults(code: Code, sharing: Sharing, hit: Hit, tokens: int) -> list[InFlight]:
    """The operations that make a hazard at `hit`."""
    if not is_by_address(hit.demand):
        return Walk(code, hit, tokens).run()
    found = Walk(code, hit, tokens, every=True).run()
    race = sharing.worst_race(hit, found, {each.step: Overlap.UNKNOWN for each in found})
    return [race.found] if race else []


class _Trial:
    """One counter of one wait, tried at other counts. Where its block has several nodes, it has `copies`."""

    def __init__(
        self, code: Code, sharing: Sharing, place: _At, copies: list[_At], counter: Counter, before: State
    ) -> None:
        self._code, self._sharing, self._counter, self._before = code, sharing, counter, before
        (self._block, self._entry), self._copies = place, copies
        self._original = code.blocks[self._block][self._entry]

    def in_flight(self, spared: int) -> set[Instruction]:
        """The operations on the counter that can reach the wait with at least `spared` younger ones."""
        demand = Demand("", "", Severity.HAZARD, ANY, spared=spared)
        found: set[Instruction] = set()
        for queue in self._before:
            if queue.counter == self._counter and (queue.ordered or not spared):
                hit = Hit(self._block, self._entry, 0, WaveStep(None), queue, demand)
                walk = Walk(self._code, hit, ANY, every=True)
                found.update(filter(None, (each.step.instruction for each in walk.run(_MOST_PRODUCERS))))
        return found

    def loosest(self, floor: int) -> tuple[int | None, Hit | None, int]:
        """The loosest safe count, with the hit and registers that set it. `floor` is known to be safe.

        The wait is taken out, and what was in flight before it is followed forwards until all is complete.
        """
        code = self._code
        # A wait for a later stage of an operation covers the earlier ones.
        counters = (self._counter, Counter.VM_VSRC, *([Counter.X] if self._counter in _IMPLY_XCNT else []))
        state = {queue: slots[:] for queue, slots in self._before.items() if queue.counter in counters}
        idle = best = code.target.limits[self._counter]
        culprit, units = None, 0
        self._set(idle)
        for hit, tokens in ForwardPass(code, issuing=False).hits(self._block, self._entry, state):
            if not _binds(hit):
                continue
            count, tokens = self._by_age(hit, tokens) or self._by_walking(hit, tokens, floor, best)
            if count < best:
                best, culprit, units = count, hit, tokens & REGISTERS
            if best <= floor:
                break
        self._put(self._original)
        return None if best == idle else best, culprit, units

    def _by_age(self, hit: Hit, tokens: int) -> tuple[int, int] | None:
        """The count and tokens that `hit` needs, where the forward pass alone is exact."""
        slots, demand = self._before[hit.queue], hit.demand
        if (
            hit.queue.counter in (Counter.X, Counter.VM_VSRC)
            or (demand and (demand.marks or demand.by_address))
            or self._code.meets_by_halves(hit)
            or slots[0] & registers.SCC
            or (demand and demand.fence and (demand.spared or self._code.added))
            or (hit.step.follows and hit.step.follows[0] is hit.queue and tokens & ~hit.step.reads)
        ):
            return None
        age = next(age for age, held in enumerate(reversed(slots)) if held & tokens)
        return min(age, self._code.target.limits[self._counter] - 1), slots[-1 - age] & tokens

    def _by_walking(self, hit: Hit, tokens: int, floor: int, best: int) -> tuple[int, int]:
        """The same by search, if it is below `best`."""

        def in_flight(count: int) -> dict[WaveStep, int]:
            self._set(count)
            return {each.step: each.tokens for each in _faults(self._code, self._sharing, hit, tokens)}

        @cache
        def broken(count: int) -> int:
            return next((held for step, held in in_flight(count).items() if step not in anyway), 0)

        anyway = in_flight(0)
        count = best
        if broken(best):
            # Counts are usually as loose as they can be, so try the lowest first.
            higher = () if broken(floor + 1) else range(floor + 1, best)
            count = floor + bisect_left(higher, True, key=lambda each: bool(broken(each)))
        held = broken(min(count + 1, best))
        self._set(self._code.target.limits[self._counter])
        return count, held

    def _set(self, count: int) -> None:
        position, first, reads, writes, step = self._original
        changed = self._code.decoder.waits.step(
            step.instruction, {**(step.counts or {}), self._counter: count}
        )
        self._put((position, first, reads, writes, changed))

    def _put(self, wait: Entry) -> None:
        for block, entry in self._copies:
            self._code.blocks[block][entry] = wait
