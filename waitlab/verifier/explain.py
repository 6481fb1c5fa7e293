"""What each wait is for, and how far it could be loosened with the others as they are."""

from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

from waitlab.isa import Counter, registers
from waitlab.program import Function, Instruction
from waitlab.verifier.code import Code, Hit
from waitlab.verifier.model import ANY, QUEUES, REGISTERS, Demand, Severity, Step
from waitlab.verifier.ordering import ordering_in
from waitlab.verifier.screen import Screen, State
from waitlab.verifier.walk import Walk

_IMPLY_XCNT = (Counter.LOAD, Counter.STORE, Counter.KM)


@dataclass(frozen=True)
class WaitUse:
    """One counter of one wait."""

    wait: Instruction
    block: int
    counter: Counter
    count: int
    producers: tuple[Instruction, ...]  # the operations that it may have to wait for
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
    screen = Screen(code)
    states: dict[tuple[int, int], State] = {}
    screen.before_waits = states
    suspects = [(hit, tokens) for hit, tokens in screen.hits(code.start, 0, {}) if _binds(hit)]
    sound = not any(Walk(code, hit, tokens).run() for hit, tokens in suspects)
    complete = all(remark.severity != Severity.UNCHECKED for *_, remark in code.remarks)
    ordering = ordering_in(code, fences_known=against is not None and not function.final)
    uses = []
    for block, entries in enumerate(code.blocks):
        for entry, (*_, step) in enumerate(entries):
            wait = step.instruction
            if step.counts is None or wait is None or not (wait.is_wait or wait.opcode.vinterp):
                continue
            for counter, count in (step.counts or wait.counts(code.target)).items():
                if counter in QUEUES:
                    trial = _Trial(code, block, entry, counter, states.get((block, entry), {}))
                    loosest, hit, units = trial.loosest(count if sound else 0)
                    fenced = hit is not None and hit.demand is not None and hit.demand.fence is not None
                    orders = fenced or (wait, counter) in ordering.waits
                    use = WaitUse(
                        wait,
                        block,
                        counter,
                        count,
                        producers=trial.in_flight(count),
                        consumer=None if hit is None else hit.step.instruction,
                        register=registers.describe(units),
                        loosest=loosest,
                        removable=loosest is None and complete and not orders,
                        may_order_memory=orders,
                    )
                    uses.append(use)
    return uses


def _binds(hit: Hit) -> bool:
    return hit.demand is None or hit.demand.severity != Severity.WARNING


class _Trial:
    """One counter of one wait, tried at other counts."""

    def __init__(self, code: Code, block: int, entry: int, counter: Counter, before: State) -> None:
        self._code, self._block, self._entry, self._counter = code, block, entry, counter
        self._before = before
        self._original = code.blocks[block][entry]
        self._in_flight: dict[int, tuple[Instruction, ...]] = {}

    def in_flight(self, spared: int) -> tuple[Instruction, ...]:
        """The operations on the counter that can reach the wait with at least `spared` younger ones."""
        if spared not in self._in_flight:
            demand = Demand("", "", Severity.HAZARD, ANY, spared=spared)
            found: dict[Instruction | None, None] = {}
            for queue in self._before:
                if queue.counter == self._counter and (queue.ordered or not spared):
                    hit = Hit(self._block, self._entry, 0, Step(None), queue, demand)
                    found |= {
                        each.step.instruction: None for each in Walk(self._code, hit, ANY, every=True).run()
                    }
            self._in_flight[spared] = tuple(sorted(filter(None, found), key=lambda each: each.line))
        return self._in_flight[spared]

    def loosest(self, floor: int) -> tuple[int | None, Hit | None, int]:
        """The loosest safe count, with the hit and registers that set it. `floor` is known to be safe.

        The wait is taken out, and what was in flight before it is followed forwards until all is complete.
        """
        code = self._code
        counters = (self._counter, Counter.X) if self._counter in _IMPLY_XCNT else (self._counter,)
        state = {queue: slots[:] for queue, slots in self._before.items() if queue.counter in counters}
        idle = best = code.target.limits[self._counter]
        culprit, units = None, 0
        self._set(idle)
        for hit, tokens in Screen(code, issuing=False).hits(self._block, self._entry, state):
            if not _binds(hit):
                continue
            count, tokens = self._by_age(hit, tokens) or self._by_walking(hit, tokens, floor, best)
            if count < best:
                best, culprit, units = count, hit, tokens & REGISTERS
            if best <= floor:
                break
        code.blocks[self._block][self._entry] = self._original
        return None if best == idle else best, culprit, units

    def _by_age(self, hit: Hit, tokens: int) -> tuple[int, int] | None:
        """The count and tokens that `hit` needs, where the screen alone is exact."""
        slots, demand = self._before[hit.queue], hit.demand
        if (
            hit.queue.counter == Counter.X
            or slots[0] & registers.SCC
            or (demand and demand.fence and (demand.spared or self._code.added))
            or (hit.step.follows and hit.step.follows[0] is hit.queue and tokens & ~hit.step.reads)
        ):
            return None
        age = next(age for age, held in enumerate(reversed(slots)) if held & tokens)
        return min(age, self._code.target.limits[self._counter] - 1), slots[-1 - age] & tokens

    def _by_walking(self, hit: Hit, tokens: int, floor: int, best: int) -> tuple[int, int]:
        """The same by search, if it is below `best`."""

        def in_flight(count: int) -> dict[Step, int]:
            self._set(count)
            return {each.step: each.tokens for each in Walk(self._code, hit, tokens).run()}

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
        self._code.blocks[self._block][self._entry] = position, first, reads, writes, changed
