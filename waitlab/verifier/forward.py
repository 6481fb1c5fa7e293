"""The forward pass: every place where something needed may be in flight.

A state gives each queue a list of slots, the youngest last. A slot holds the tokens of the operations that
have just so many younger ones on some path. Issuing appends a slot, a wait for N keeps the last N, and a
join lays the lists over each other and keeps each token only at its least age. Ages only fall, so the pass
ends; and a state's size is bounded by the tokens, so its cost is linear.

It misses nothing. It reports too much only where completion depends on which operations share a path
(XCNT, vm_vsrc, SCC, async marks, a fence that spares some) and for 16-bit halves, and `walk` settles those.
"""

from collections.abc import Iterator
from functools import reduce
from heapq import heappop, heappush
from itertools import zip_longest
from operator import or_

from waitlab.isa import Counter
from waitlab.verifier.code import UNBOUNDED, Code, Hit
from waitlab.verifier.model import ABSENCES, ABSENT_FROM, TRANSLATIONS, TYPES, CompletionQueue, WaveStep

State = dict[CompletionQueue, list[int]]
_HELD = ~ABSENCES  # the tokens that a step can need
_VA_VDST = Counter.VA_VDST


def _copy(state: State) -> State:
    return {queue: slots[:] for queue, slots in state.items()}


def _overlay(ours: list[int], theirs: list[int]) -> list[int]:
    slots = []
    younger = 0
    for a, b in zip_longest(reversed(ours), reversed(theirs), fillvalue=0):
        tokens = a | b if a and b else a or b
        repeated = tokens & younger
        slots.append(tokens ^ repeated if repeated else tokens)
        younger |= tokens & _HELD
    while slots and not slots[-1] & _HELD:
        slots.pop()
    slots.reverse()
    return slots


def _join(into: State, state: State) -> bool:
    """Whether `into` changed."""
    changed = False
    for queue, theirs in state.items():
        ours = into.get(queue, [])
        if ours != theirs and (slots := _overlay(ours, theirs)) != ours:
            into[queue] = slots
            changed = True
    return changed


def _keep(state: State, queue: CompletionQueue, count: int) -> None:
    if count:
        del state[queue][:-count]
    else:
        del state[queue]


def _drop_empty(state: State) -> State:
    for queue in [queue for queue, slots in state.items() if not reduce(or_, slots, 0) & _HELD]:
        del state[queue]
    return state


def _imply(state: State, queue: CompletionQueue, later: CompletionQueue, count: int) -> None:
    """Empty `queue` up to the youngest operation that a wait for `count` takes off `later` on every path."""
    absent = ABSENT_FROM[later]
    for age, tokens in enumerate(reversed(state.get(queue, ()))):
        if not tokens & absent:
            if count == 0:
                _keep(state, queue, age)
                return
            count -= 1


class ForwardPass:
    def __init__(self, code: Code, *, issuing: bool = True) -> None:
        """Without `issuing`, new operations age the old ones but hold nothing themselves."""
        self._code, self._issuing = code, issuing
        self.before_waits: dict[tuple[int, int], State] | None = None  # filled, if set, by block and entry

    def hits(self, block: int, entry: int, state: State) -> Iterator[tuple[Hit, int]]:
        """Each hit with its tokens, from a place on. A hit comes again when its block is visited again."""
        code = self._code
        states: dict[int, State] = {}
        agenda: list[int] = []
        queued = set()
        while True:
            yield from self._run(block, entry, state)
            for successor in code.successors[block]:
                known, leaving = states.get(successor), state
                if (block, successor) in code.draining_edges:
                    leaving = {queue: slots for queue, slots in state.items() if queue.counter != Counter.X}
                if known is None and (leaving or self._issuing):
                    states[successor] = dict(leaving)
                elif known is None or not _join(known, leaving):
                    continue
                if successor not in queued:
                    queued.add(successor)
                    heappush(agenda, code.rank[successor])
            if not agenda:
                return
            block, entry = code.order[heappop(agenda)], 0
            queued.remove(block)
            # Every cycle holds a join, so only joins need to remember their state for the pass to end.
            state = _copy(states[block] if len(code.predecessors[block]) > 1 else states.pop(block))

    def _run(self, block: int, start: int, state: State) -> Iterator[tuple[Hit, int]]:
        code, issuing, before_waits = self._code, self._issuing, self.before_waits
        depth, entries, later_stages = code.depth, code.blocks[block], code.later_stages
        # Filters: all that is in flight, and perhaps more, since a wait leaves them until they next match.
        results, sources = _held(state)
        local = 0  # how many translations were issued in this block, and so are the same on every path
        for entry in range(start, len(entries)):
            position, first, reads, writes, step = entries[entry]
            if reads & results or (writes and (writes & results or writes & sources)):
                results, sources = _held(state)
                if reads & results or writes & results or writes & sources:
                    for at in range(first, position):
                        plain = code.block_of(block).instructions[at]
                        if plain.uses & results or plain.defs & results or plain.defs & sources:
                            yield from self._meet(block, entry, at, code.decoder.steps(plain)[0], state)
            if (leaves := step.leaves) is not None:
                if before_waits is not None and step.counts is not None:
                    before_waits[block, entry] = _copy(state)
                for queue in leaves.keys() & state:
                    _keep(state, queue, leaves[queue])
                for queue in later_stages.keys() & state if later_stages else ():
                    for later in later_stages[queue] if queue.ordered else ():
                        if later in leaves and later.ordered and step.completes(later):
                            _imply(state, queue, later, leaves[later])
                if not issuing:
                    _drop_empty(state)
                if not state:
                    if not issuing:
                        return
                    results = sources = 0
            reads, writes = step.reads, step.writes
            suspect = step.demands or step.awaits_valu
            if not suspect and (reads & results or writes & results or writes & sources):
                results, sources = _held(state)
                suspect = bool(reads & results or writes & results or writes & sources)
            if suspect:
                yield from self._meet(block, entry, position, step, state)
                if step.proves and writes & sources:
                    _overwritten(state, writes, local)
            if step.issues:
                for queue, tokens in step.issues.items():
                    slots = state.get(queue)
                    if not issuing:
                        if slots is None:
                            continue
                        tokens &= ABSENCES
                    if slots is None:
                        if tokens:
                            state[queue] = [tokens]
                    elif queue.ordered and not step.may_be_skipped:
                        slots.append(tokens)
                        if len(slots) > depth[queue.counter]:
                            if code.capacity[queue.counter] == UNBOUNDED:
                                slots[1] |= slots[0]  # no wait can tell the two ages apart
                            del slots[0]
                            if not issuing and not _drop_empty(state):
                                return
                    else:
                        slots[-1] |= tokens
                    if queue.counter is _VA_VDST:
                        continue
                    if queue.source_rule:
                        sources |= tokens
                        local += queue is TRANSLATIONS
                    else:
                        results |= tokens

    def _meet(
        self, block: int, entry: int, position: int, step: WaveStep, state: State
    ) -> Iterator[tuple[Hit, int]]:
        capacity = self._code.capacity
        for queue, slots in state.items():
            if queue.counter is _VA_VDST and not step.awaits_valu:
                continue
            is_full = len(slots) >= capacity[queue.counter]
            held = reduce(or_, slots[-self._code.room_before(step, queue) :] if is_full else slots, 0)
            if queue.source_rule:
                needed = 0 if step.proves and step.proves[0] is queue else step.writes
            elif step.follows == (queue, held & TYPES):
                needed = step.reads
            else:
                needed = step.reads | step.writes
            if needed & held:
                yield Hit(block, entry, position, step, queue, None), needed & held
            for demand in step.demands:
                if (
                    demand.tokens & held
                    and queue.counter in demand.counters
                    and (queue.ordered or not demand.spared)
                ):
                    yield Hit(block, entry, position, step, queue, demand), demand.tokens & held


def _held(state: State) -> tuple[int, int]:
    """What is in flight, as results and as sources, that any instruction must keep off."""
    results = sources = 0
    for queue, slots in state.items():
        if queue.counter is _VA_VDST:
            continue
        if queue.source_rule:
            sources = reduce(or_, slots, sources)
        else:
            results = reduce(or_, slots, results)
    return results, sources


def _overwritten(state: State, writes: int, local: int) -> None:
    """Drop the translations up to the youngest of the `local` ones that has a source among `writes`."""
    for age, tokens in zip(range(local), reversed(state.get(TRANSLATIONS, ())), strict=False):
        if tokens & writes:
            _keep(state, TRANSLATIONS, age)
            return
