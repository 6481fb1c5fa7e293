"""LDS that is still being read or written when something else may touch it, judged by its addresses.

A barrier waits for no counter. So what one wave has in flight there races with what the others do before
the next barrier, if the two touch the same bytes and one of them writes. A copy into LDS races with its own
wave's later accesses too. Overlap that is proved is a hazard, and one that cannot be ruled out is a warning.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from waitlab.program import Instruction
from waitlab.verifier import addresses, regions
from waitlab.verifier.addresses import Overlap
from waitlab.verifier.code import NOTHING, Code, Hit
from waitlab.verifier.model import LDS_ACCESSES, LDS_STORE, LDS_WRITES, CompletionQueue, Demand, WaveStep
from waitlab.verifier.values import workgroup_size
from waitlab.verifier.walk import InFlight, Walk

_FULL_BARRIERS = ("S_BARRIER", "S_BARRIER_WAIT")  # beyond these, all waves are known to have signalled


class Race(NamedTuple):
    hit: Hit
    found: InFlight
    overlap: Overlap
    other: Instruction | None  # the access after the barrier; None if none follows, or it is the hit's own


class _Access(NamedTuple):
    instruction: Instruction
    block: int  # in the function
    writes: bool
    one_trip: bool  # no loop goes round between it and the barrier, or the access that is being judged
    certain: bool = True  # false if it races only where waves are a barrier apart


def is_by_address(demand: Demand | None) -> bool:
    return demand is not None and demand.by_address


def _tokens(step: WaveStep) -> int:
    tokens = 0
    for held in (step.issues or {}).values():
        tokens |= held
    return tokens & LDS_ACCESSES


def _is_atomic(access: Instruction) -> bool:
    op = access.opcode
    return op.atomic_return or op.atomic_no_return


class Sharing:
    def __init__(self, code: Code) -> None:
        self._code = code
        self.at_barriers: dict[int, frozenset[int]] = {}
        self._following: dict[tuple[int, int], list[_Access]] = {}
        self._carried: dict[CompletionQueue, set[WaveStep]] = {}
        self._alone = workgroup_size(code.function) <= (32 if code.target.wave32 else 64)

    def races(self, suspects: Iterable[tuple[Hit, int]]) -> list[Race]:
        """At most one for each place and counter, and none for an operation that an earlier one covers."""
        code = self._code
        races: dict[tuple[WaveStep, int], Race] = {}
        worst: dict[WaveStep, Overlap] = defaultdict(lambda: Overlap.NONE)
        previous: tuple[Hit, int] | None = None
        in_flight: list[InFlight] = []
        for hit, tokens in sorted(suspects, key=lambda pair: (code.rank[pair[0].block], pair[0].entry)):
            if previous is None or previous[1] != tokens or not self._unchanged(previous[0], hit):
                in_flight = Walk(code, hit, tokens, every=True).run()
            previous = hit, tokens
            if is_at_barrier(hit) and not self._alone:
                self._note(hit, in_flight)
            race = self.worst_race(hit, in_flight, worst)
            if race is not None:
                known = races.setdefault((hit.step, hit.queue.counter), race)
                races[hit.step, hit.queue.counter] = max(known, race, key=lambda each: each.overlap)
                # The wait that is missing may well have been meant for all that is in flight.
                worst |= {each.step: max(worst[each.step], race.overlap) for each in in_flight}
        proved = {race.found.step for race in races.values() if race.overlap is Overlap.PROVED}
        return [
            each for each in races.values() if each.overlap is Overlap.PROVED or each.found.step not in proved
        ]

    def worst_race(
        self, hit: Hit, in_flight: list[InFlight], reported: dict[WaveStep, Overlap]
    ) -> Race | None:
        """The youngest of `in_flight` with the surest overlap, if that is surer than what was `reported`."""
        code, at_barrier = self._code, is_at_barrier(hit)
        assert hit.step.instruction is not None
        if at_barrier and self._alone:
            return None
        if not at_barrier:
            writes = hit.step.instruction.opcode.may_store
            others = [_Access(hit.step.instruction, code.origins[hit.block], writes, one_trip=True)]
        else:
            others = self._after(hit) if "lds-across-barrier" in code.rules else []
        if not others:  # what follows is not shown, or is not to be looked at
            fresh = (each for each in in_flight if each.tokens & LDS_STORE and not reported.get(each.step))
            store = None if code.fences_known else next(fresh, None)
            return Race(hit, store, Overlap.UNKNOWN, None) if store else None
        race = None
        for found in in_flight:
            floor = max(reported.get(found.step, Overlap.NONE), race.overlap if race else Overlap.NONE)
            if floor is Overlap.PROVED:
                continue
            for overlap, other in self._overlaps(hit, found, others, floor):
                race = Race(hit, found, overlap, other.instruction if at_barrier else None)
        return race

    def _overlaps(
        self, hit: Hit, found: InFlight, others: list[_Access], floor: Overlap
    ) -> Iterator[tuple[Overlap, _Access]]:
        """Those of `others` that each overlap `found` more surely than `floor` and than the one before."""
        code, one_wave = self._code, not is_at_barrier(hit)
        instruction = found.step.instruction
        if instruction is None:
            return
        writes, is_atomic = bool(_tokens(found.step) & LDS_WRITES), _is_atomic(instruction)
        rivals = [
            other
            for other in others
            if (writes or other.writes) and not (is_atomic and _is_atomic(other.instruction))
        ]
        ours = self._addresses.footprint(code.origins[found.trail[0]], instruction) if rivals else None
        for other in rivals:
            theirs = ours and self._addresses.footprint(other.block, other.instruction)
            same_base = ours is not None and theirs is not None and ours.base == theirs.base
            if floor and not same_base:
                continue
            overlap = self._addresses.overlap(
                ours,
                theirs,
                one_wave=one_wave,
                one_trip=same_base and other.one_trip and not self._is_carried(hit.queue, found),
                trust_base="lds-same-base" in code.rules,
            )
            overlap = overlap if other.certain else min(overlap, Overlap.UNKNOWN)
            if overlap is Overlap.UNKNOWN and not floor and not one_wave:
                overlap = Overlap(regions.may_share(instruction, other.instruction, code.function))
            if overlap > floor:
                yield (floor := overlap), other

    @cached_property
    def _addresses(self) -> addresses.Addresses:
        return addresses.of(self._code.function)

    def _note(self, hit: Hit, in_flight: list[InFlight]) -> None:
        assert hit.step.instruction is not None
        ids = frozenset(each.step.instruction.id for each in in_flight if each.step.instruction)
        if ids:
            barrier = hit.step.instruction.id
            self.at_barriers[barrier] = self.at_barriers.get(barrier, ids) | ids

    def _unchanged(self, earlier: Hit, hit: Hit) -> bool:
        """Whether the same operations are in flight at both."""
        if (earlier.block, earlier.queue) != (hit.block, hit.queue):
            return False
        between = (step for *_, step in self._code.blocks[hit.block][earlier.entry : hit.entry + 1])
        stages = {hit.queue, *self._code.later_stages.get(hit.queue, ())}
        return all(
            stages.isdisjoint(step.issues or ()) and stages.isdisjoint(step.leaves or ()) for step in between
        )

    def _is_carried(self, queue: CompletionQueue, found: InFlight) -> bool:
        """Whether it may be in flight where a loop goes round, so that its registers may have moved on."""
        code = self._code
        if queue not in self._carried:
            latches = [
                block
                for block in code.order
                if any(code.rank[each] <= code.rank[block] for each in code.successors[block])
            ]
            ends = (Hit(each, len(code.blocks[each]), 0, NOTHING, queue, None) for each in latches)
            walks = (Walk(code, end, LDS_ACCESSES, every=True) for end in ends)
            self._carried[queue] = {each.step for walk in walks for each in walk.run()}
        return found.step in self._carried[queue]

    def _after(self, hit: Hit) -> list[_Access]:
        """What other waves may do to LDS once the barrier at `hit` lets them go, until the next one does.

        Their branches need not go as this wave's do, so the search is through the function's own graph.
        """
        code = self._code
        function, origin = code.function, code.origins[hit.block]
        if (origin, hit.position) in self._following:
            return self._following[origin, hit.position]
        rank, last = function.cfg.rank, 2 if self._staggered else 1
        found: dict[Instruction, _Access] = {}
        agenda = [(origin, hit.position, 0, True)]  # with how many barriers lie behind, and whether no loop
        seen = set()
        for block, start, passed, one_trip in agenda:  # it grows meanwhile
            for position, _, _, _, step in code.lowered[block]:
                if position < start or step.instruction is None:
                    continue
                if (
                    step.orders_memory
                    and (step.inline_opcode or step.instruction.opcode).name in _FULL_BARRIERS
                ):
                    passed += 1
                    if passed > last:
                        break
                elif passed and step.issues and (tokens := _tokens(step)):
                    new = _Access(step.instruction, block, bool(tokens & LDS_WRITES), one_trip, passed == 1)
                    if (old := found.setdefault(step.instruction, new)) is not new:
                        found[step.instruction] = new._replace(
                            one_trip=old.one_trip and one_trip, certain=old.certain or new.certain
                        )
            else:
                for successor in function.blocks[block].successors:
                    state = successor, 0, passed, one_trip and rank[successor] > rank[block]
                    if state not in seen:
                        seen.add(state)
                        agenda.append(state)
        self._following[origin, hit.position] = list(found.values())
        return self._following[origin, hit.position]

    @cached_property
    def _staggered(self) -> bool:
        """Whether some waves may skip a lone barrier, as ping-pong schedules do to run a barrier apart."""
        cfg = self._code.function.cfg
        for block, entries in enumerate(self._code.lowered):
            has_barrier = any(is_by_address(demand) for entry in entries for demand in entry[4].demands)
            if has_barrier and not any(_tokens(step) for *_, step in entries):
                ways_round = (cfg.successors[each] for each in cfg.predecessors[block])
                if any(set(cfg.successors[block]) - {block} & set(targets) for targets in ways_round):
                    return True
        return False


def is_at_barrier(hit: Hit) -> bool:
    return hit.demand is not None and hit.demand.kind == "barrier"
