"""Runs a function's plans: total cycles, each loop's steady state, and the stall at each wait."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from waitlab.program import Function, Instruction
from waitlab.timing.costs import costs_of
from waitlab.timing.flow import END, START, Edge, LoopPlan, Plan, flow_of
from waitlab.timing.profile import Profile
from waitlab.timing.settings import DEFAULT_TRIPS as DEFAULT_TRIPS
from waitlab.timing.settings import Model, ModelChoice
from waitlab.timing.wave import (
    TICKS,
    WHOLE,
    Code,
    Pending,
    Stalls,
    State,
    Wait,
    advance,
    later,
    merge,
    pending,
)

_SETTLING_TRIPS = 64  # how far a loop is followed, whatever the trip count, in search of its steady state
_VARIANTS_KEPT = 16  # of each block, on average, before compiled code is dropped


@dataclass(frozen=True)
class LoopTiming:
    """A trip in the steady state, inner loops included."""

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

    def __repr__(self) -> str:
        return (
            f"<{self.cycles:,.0f} modelled cycles, {sum(self.stalls.values()):,.0f} stalled at waits; "
            f"profile {self.profile}, {self.trips} trips>"
        )


def model(
    function: Function, profile: ModelChoice = None, trips: int | None = None, waves: int | None = None
) -> Timing:
    """Times `function`, which already has its waits, under a `Model` or under its settings one by one."""
    chosen = Model(profile, trips, waves)
    run = Run(function, chosen)
    ticks, stalls = run.total()
    return Timing(
        ticks / TICKS,
        {function.blocks[loop.header].name: run.steady(loop) for loop in run.flow.loops},
        {wait: stalls.get(wait, 0.0) / TICKS for wait in run.waits()},
        chosen.profile.name,
        chosen.trips,
        chosen.waves_of(function),
    )


def floor(
    function: Function, profile: ModelChoice = None, trips: int | None = None, waves: int | None = None
) -> float:
    """The cycles of `function` with no wait at all, which no placement of waits can beat."""
    return Run(function, Model(profile, trips, waves), with_waits=False).total()[0] / TICKS


class _Trip(NamedTuple):
    ticks: int
    after: Pending
    stalls: Stalls


class _Visit(NamedTuple):
    """All trips of a loop, from a clock of 0."""

    exits: Mapping[int, State]
    stalls: Stalls


class Run:
    """One function under one profile. A trip from a state that was met before is not run again."""

    def __init__(
        self,
        function: Function,
        model: Model,
        *,
        with_waits: bool = True,
        trips_of: Mapping[int, int] | None = None,
    ) -> None:
        self.flow = flow_of(function)
        self.trips = model.trips
        self._trips_of = trips_of or {}
        self._code = _compile(function, model.profile, with_waits)
        self._known_trips: dict[tuple[int, Pending], _Trip] = {}
        self._known_visits: dict[tuple[int, Pending], _Visit] = {}
        self._entries: dict[int, Pending] = {}

    def total(self) -> tuple[int, Stalls]:
        stalls: Stalls = {}
        ends = self._follow(self.flow.plan, (0, {}), stalls)
        return ends[END][0] if ends else 0, stalls

    def waits(self) -> list[Instruction]:
        steps = (step for code in self._code.values() for _, step in code.steps)
        return [step.blamed for step in steps if type(step) is Wait and step.blamed is not None]

    def steady(self, loop: LoopPlan) -> LoopTiming:
        """Call after `total`, outer loops first, so that the state at the loop's entry is known."""
        trips, start = self._unroll(loop, self._entries[loop.header], max(self.trips, _SETTLING_TRIPS))
        period = trips[len(trips) // 2 if start is None else start :]
        return LoopTiming(
            sum([trip.ticks for trip in period]) / len(period) / TICKS,
            sum([sum(trip.stalls.values()) for trip in period]) / len(period) / TICKS,
            trips[0].ticks / TICKS,
            start,
        )

    def _follow(self, plan: Plan, start: State, stalls: Stalls) -> dict[int, State]:
        states: dict[Edge, State] = {START: start}
        for block, loop, weight, inputs, branches in plan.nodes:
            if loop is not None:
                entry = merge([(states[edge], share) for edge, share in inputs])
                visit = self._visit(loop, pending(entry))
                _add(stalls, visit.stalls, weight)
                for target, state in visit.exits.items():
                    states[block, target] = later(state, entry[0])
                continue
            code = self._code[block]
            if len(inputs) == 1:
                state = advance(code, states[inputs[0][0]], stalls, weight)
            else:
                # Paths merge at the end of a join, not its start, so its waits see each path as it really is.
                state = merge(
                    [
                        (advance(code, states[edge], stalls, weight * share / WHOLE), share)
                        for edge, share in inputs
                    ]
                )
            for target in branches:
                states[block, target] = state
        return {
            target: merge([(states[edge], share) for edge, share in inputs])
            for target, inputs in plan.outputs.items()
        }

    def _visit(self, loop: LoopPlan, entry: Pending) -> _Visit:
        self._entries[loop.header] = entry
        if visit := self._known_visits.get((loop.header, entry)):
            return visit
        count = self._trips_of.get(loop.header, self.trips) - 1
        trips, start = self._unroll(loop, entry, count)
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
        exits = self._follow(loop.last, later((0, dict(state)), ticks), stalls)
        visit = self._known_visits[loop.header, entry] = _Visit(exits, stalls)
        return visit

    def _unroll(self, loop: LoopPlan, state: Pending, most: int) -> tuple[list[_Trip], int | None]:
        """Up to `most` trips, ending early if the state repeats; and the trip that would then come next."""
        trips: list[_Trip] = []
        seen: dict[Pending, int] = {}
        while len(trips) < most and state not in seen:
            seen[state] = len(trips)
            trip = self._known_trips.get((loop.header, state))
            if trip is None:
                stalls: Stalls = {}
                end = self._follow(loop.again, (0, dict(state)), stalls)[loop.header]
                trip = self._known_trips[loop.header, state] = _Trip(end[0], pending(end), stalls)
            trips.append(trip)
            state = trip.after
        return trips, seen.get(state)


def _add(total: Stalls, part: Stalls, weight: float) -> None:
    for wait, stall in part.items():
        total[wait] = total.get(wait, 0.0) + stall * weight


def _compile(function: Function, profile: Profile, with_waits: bool) -> dict[int, Code]:
    """The code of each reachable block. Variants of a kernel differ in a few blocks, and share the rest."""
    costs = costs_of(function.target, profile)
    known: dict[tuple[Instruction, ...], Code] = function.memo((Code, profile, with_waits), dict)
    if len(known) > _VARIANTS_KEPT * len(function.blocks):
        known.clear()
    compiled = {}
    for block in sorted(function.cfg.order):
        instructions = function.blocks[block].instructions
        code = known.get(instructions)
        if code is None:
            code = known[instructions] = costs.compile(instructions, with_waits=with_waits)
        compiled[block] = code
    return compiled
