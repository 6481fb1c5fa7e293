"""Times a function over all its paths: total cycles, each loop's steady state, and the stall at each wait."""

from collections.abc import Mapping
from dataclasses import dataclass
from operator import mul
from typing import NamedTuple

from waitlab.program import Function, Instruction
from waitlab.program.per_function import PerFunction
from waitlab.timing.costs import costs_of
from waitlab.timing.flow import END, START, Edge, LoopPaths, Paths, flow_of
from waitlab.timing.profile import Profile
from waitlab.timing.settings import Model, ModelChoice
from waitlab.timing.sharing import UNITS, among_others
from waitlab.timing.touches import touches_of
from waitlab.timing.wave import (
    TICKS,
    WHOLE,
    Pending,
    Stall,
    Stalls,
    State,
    TimedCode,
    advance,
    later,
    merge,
    pending,
)
from waitlab.words import counted

_SETTLING_TRIPS = 64  # how far a loop is followed, whatever the trip count, in search of its steady state
_VARIANTS_KEPT = 16  # of each block, on average, before compiled code is dropped
_CODE: PerFunction[dict[tuple[Instruction, ...], TimedCode]] = PerFunction()


@dataclass(frozen=True)
class LoopTiming:
    """A trip in the steady state, inner loops included, while the other waves are in the same loop."""

    cycles_per_trip: float
    stall_per_trip: float
    first_trip: float  # cycles of the trip that starts from the loop's entry
    # Trips before the state repeats; None if it never did, and late trips were averaged.
    settles_after: int | None


@dataclass(frozen=True)
class Timing:
    """Modelled cycles of one wave, with every loop making `trips` trips each time it is entered."""

    cycles: float
    loops: Mapping[str, LoopTiming]  # by the name of the header
    stalls: Mapping[Instruction, float]  # for every wait that can be reached, over the whole run
    profile: str
    trips: int
    waves: int = 1  # on each SIMD
    queueing: float = 0.0  # the part of `cycles` lost to other waves, which is in none of `stalls`

    def __repr__(self) -> str:
        return (
            f"<{self.cycles:,.0f} modelled cycles, {sum(self.stalls.values()):,.0f} stalled at waits; "
            f"profile {self.profile}, {self.trips} trips, {counted(self.waves, 'wave')} a SIMD>"
        )


def model(
    function: Function, profile: ModelChoice = None, trips: int | None = None, waves: int | None = None
) -> Timing:
    """Times `function`, which already has its waits, under a `Model` or under its settings one by one."""
    chosen = Model(profile, trips, waves)
    run = Evaluation(function, chosen)
    ticks, alone, stalls = run.total()
    return Timing(
        ticks / TICKS,
        {function.blocks[loop.header].name: run.steady(loop) for loop in run.flow.loops},
        {wait: stalls.get(wait, 0.0) / TICKS for wait in run.waits()},
        chosen.profile.name,
        chosen.trips,
        run.waves,
        (ticks - alone) / TICKS,
    )


def floor(
    function: Function, profile: ModelChoice = None, trips: int | None = None, waves: int | None = None
) -> float:
    """The cycles of `function` with no wait at all, which no placement of waits can beat."""
    return Evaluation(function, Model(profile, trips, waves), with_waits=False).total().ticks / TICKS


class Total(NamedTuple):
    ticks: float
    alone: int  # with no other wave
    stalls: Stalls


class _Trip(NamedTuple):
    ticks: int
    after: Pending
    stalls: Stalls


class _Visit(NamedTuple):
    """All trips of a loop, from a clock of 0."""

    exits: Mapping[int, State]
    stalls: Stalls


class Evaluation:
    """One function under one model. A trip from a state that was met before is not run again."""

    def __init__(
        self,
        function: Function,
        model: Model,
        *,
        with_waits: bool = True,
        trips_of: Mapping[int, int] | None = None,
    ) -> None:
        self.flow = flow_of(function)
        self.trips, self.waves = model.trips, model.waves_of(function)
        self._trips_of = trips_of or {}
        self._code = _compile(function, model.profile, with_waits)
        # These are by a loop's header, the state on entry, and whether the wave is there for the first time.
        self._known_trips: dict[tuple[int, Pending, bool], _Trip] = {}
        self._known_visits: dict[tuple[int, Pending, bool], _Visit] = {}
        self._entries: dict[int, tuple[Pending, bool]] = {}
        self._has_first_touch: dict[int, bool] = {}
        self._trip_busy: dict[int, list[float]] = {}
        self._visit_busy: dict[int, list[float]] = {}
        for loop in reversed(self.flow.loops):
            self._has_first_touch[loop.header] = any(self._code[at].has_first_touch for at in loop.blocks)
            again = self._trip_busy[loop.header] = self._busy(loop.again)
            self._visit_busy[loop.header] = [
                (self._trip_count(loop) - 1) * each + last
                for each, last in zip(again, self._busy(loop.last), strict=True)
            ]

    def total(self) -> Total:
        stalls: Stalls = {}
        ends = self._follow(self.flow.paths, (0, {}), stalls, first=True)
        alone = ends[END][0] if ends else 0
        return Total(among_others(alone, self.busy(), self.waves), alone, stalls)

    def busy(self) -> list[float]:
        """The ticks for which the wave keeps each shared unit busy."""
        return self._busy(self.flow.paths)

    def waits(self) -> list[Instruction]:
        steps = (step for code in self._code.values() for _, step in code.steps)
        return [step.blamed for step in steps if type(step) is Stall and step.blamed is not None]

    def steady(self, loop: LoopPaths) -> LoopTiming:
        """Call after `total`, outer loops first, so that the state at the loop's entry is known."""
        entry, first = self._entries[loop.header]
        trips, start = self._unroll(loop, entry, max(self.trips, _SETTLING_TRIPS), first)
        period = trips[len(trips) // 2 if start is None else start :]
        busy = self._trip_busy[loop.header]
        return LoopTiming(
            among_others(sum([trip.ticks for trip in period]) / len(period), busy, self.waves) / TICKS,
            sum([sum(trip.stalls.values()) for trip in period]) / len(period) / TICKS,
            among_others(trips[0].ticks, busy, self.waves) / TICKS,
            start,
        )

    def _trip_count(self, loop: LoopPaths) -> int:
        return self._trips_of.get(loop.header, self.trips)

    def _busy(self, paths: Paths) -> list[float]:
        """How long a pass through `paths` keeps each shared unit busy, on average."""
        weights = [node.weight for node in paths.nodes]
        parts = [
            self._visit_busy[node.block] if node.loop else self._code[node.block].busy for node in paths.nodes
        ]
        return [sum(map(mul, weights, times)) for times in zip(*parts, strict=True)] or [0.0] * len(UNITS)

    def _follow(self, paths: Paths, start: State, stalls: Stalls, first: bool) -> dict[int, State]:
        states: dict[Edge, State] = {START: start}
        for block, loop, weight, inputs, branches in paths.nodes:
            if loop is not None:
                entry = merge([(states[edge], share) for edge, share in inputs])
                visit = self._visit(loop, pending(entry), first and self._has_first_touch[block])
                _add(stalls, visit.stalls, weight)
                for target, state in visit.exits.items():
                    states[block, target] = later(state, entry[0])
                continue
            code = self._code[block]
            if len(inputs) == 1:
                state = advance(code, states[inputs[0][0]], stalls, weight, first=first)
            else:
                # Paths merge at the end of a join, not its start, so its waits see each path as it really is.
                state = merge(
                    [
                        (advance(code, states[edge], stalls, weight * share / WHOLE, first=first), share)
                        for edge, share in inputs
                    ]
                )
            for target in branches:
                states[block, target] = state
        return {
            target: merge([(states[edge], share) for edge, share in inputs])
            for target, inputs in paths.outputs.items()
        }

    def _visit(self, loop: LoopPaths, entry: Pending, first: bool) -> _Visit:
        self._entries[loop.header] = entry, first
        if visit := self._known_visits.get((loop.header, entry, first)):
            return visit
        count = self._trip_count(loop) - 1
        trips, start = self._unroll(loop, entry, count, first)
        repeats, state = [1] * len(trips), trips[-1].after if trips else entry
        if start is not None:
            rounds, extra = divmod(count - start, len(trips) - start)
            repeats[start:] = [rounds + (place < extra) for place in range(len(trips) - start)]
            state = trips[start + extra - 1].after if extra else state
        ticks = 0
        stalls: Stalls = {}
        for trip, times in zip(trips, repeats, strict=True):
            ticks += trip.ticks * times
            _add(stalls, trip.stalls, times)
        exits = self._follow(loop.last, later((0, dict(state)), ticks), stalls, first and not trips)
        visit = self._known_visits[loop.header, entry, first] = _Visit(exits, stalls)
        return visit

    def _unroll(
        self, loop: LoopPaths, state: Pending, most: int, first: bool
    ) -> tuple[list[_Trip], int | None]:
        """Up to `most` trips, ending early if the state repeats; and the index of the trip to recur."""
        trips: list[_Trip] = []
        seen: dict[Pending, int] = {}
        while len(trips) < most and state not in seen:
            if not first:  # the first trip has cold misses, so no later one repeats it
                seen[state] = len(trips)
            trip = self._known_trips.get((loop.header, state, first))
            if trip is None:
                stalls: Stalls = {}
                end = self._follow(loop.again, (0, dict(state)), stalls, first)[loop.header]
                trip = self._known_trips[loop.header, state, first] = _Trip(end[0], pending(end), stalls)
            trips.append(trip)
            state, first = trip.after, False
        return trips, seen.get(state)


def _add(total: Stalls, part: Stalls, weight: float) -> None:
    for wait, stall in part.items():
        total[wait] = total.get(wait, 0.0) + stall * weight


def _compile(function: Function, profile: Profile, with_waits: bool) -> dict[int, TimedCode]:
    """The code of each reachable block. Variants of a kernel differ in a few blocks, and share the rest."""
    costs, touches = costs_of(function.target, profile), touches_of(function)
    known = _CODE.get(function, (profile, with_waits), dict)
    if len(known) > _VARIANTS_KEPT * len(function.blocks):
        known.clear()
    compiled = {}
    for block in sorted(function.cfg.order):
        instructions = function.blocks[block].instructions
        code = known.get(instructions)
        if code is None:
            code = known[instructions] = costs.compile(instructions, touches, with_waits=with_waits)
        compiled[block] = code
    return compiled
