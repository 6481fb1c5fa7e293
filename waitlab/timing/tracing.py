"""One path through a function, instruction by instruction, for pictures of what is in flight."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate, islice
from typing import NamedTuple

from waitlab.isa import Counter
from waitlab.program import Function, Instruction
from waitlab.timing.costs import costs_of
from waitlab.timing.flow import Paths, flow_of
from waitlab.timing.settings import Model, ModelChoice
from waitlab.timing.touches import touches_of
from waitlab.timing.wave import TICKS, Operation, State, advance


class Execution(NamedTuple):
    """One execution of an instruction. Times are modelled cycles since the wave began."""

    instruction: Instruction
    block: str
    trip: int  # of the innermost loop, from 1; 0 outside loops
    issue: float
    stall: float  # spent just before `issue`: at a wait, for room in a full queue, or for the matrix unit
    completions: tuple[tuple[Counter, float], ...]  # when it leaves each counter that it raises


@dataclass(frozen=True, repr=False)
class Trace:
    events: tuple[Execution, ...]
    cycles: float  # of this path, up to its last event
    truncated: bool  # the path is longer than the limit
    profile: str
    trips: int

    @property
    def counters(self) -> tuple[Counter, ...]:
        """The counters that something on the path raises."""
        return tuple(sorted({counter for event in self.events for counter, _ in event.completions}))

    def in_flight(self, counter: Counter) -> list[tuple[float, int]]:
        """The value of `counter` as a step function: (time, value from then on)."""
        changes = {0.0: 0}
        for event in self.events:
            for raised, done in event.completions:
                if raised == counter:
                    changes[event.issue] = changes.get(event.issue, 0) + 1
                    changes[done] = changes.get(done, 0) - 1
        times = sorted(changes)
        return list(zip(times, accumulate(changes[time] for time in times), strict=True))

    def __repr__(self) -> str:
        return (
            f"<{len(self.events)} instructions in {self.cycles:,.0f} modelled cycles; "
            f"profile {self.profile}, {self.trips} trips>"
        )


def trace(
    function: Function,
    profile: ModelChoice = None,
    trips: int | None = None,
    *,
    limit: int = 50_000,
) -> Trace:
    """Times the first `limit` instructions of the path that takes the likelier side of every branch.

    Loops make 3 trips unless `trips` or a whole `Model` says otherwise. The wave runs alone.
    """
    model = Model(profile, 3 if trips is None and not isinstance(profile, Model) else trips)
    profile, trips = model.profile, model.trips
    costs = costs_of(function.target, profile)
    path = (
        (instruction, function.blocks[block].name, trip)
        for block, trip in _likeliest(flow_of(function).paths, trips, 0)
        for instruction in function.blocks[block].instructions
        if not instruction.opcode.meta
    )
    events, touches = [], touches_of(function)
    seen: set[Instruction] = set()
    state: State = 0, {}
    for instruction, name, trip in islice(path, limit):
        code, reached = costs.compile([instruction], touches), state[0]
        done: list[int] = []
        state = advance(code, state, {}, 1.0, done, first=instruction not in seen)
        seen.add(instruction)
        issue = state[0] - code.tail
        counters = (Counter(step.counter) for _, step in code.steps if type(step) is Operation)
        completions = tuple(
            (counter, max(end, issue) / TICKS) for counter, end in zip(counters, done, strict=True)
        )
        events.append(
            Execution(instruction, name, trip, issue / TICKS, (issue - reached) / TICKS, completions)
        )
    return Trace(tuple(events), state[0] / TICKS, next(path, None) is not None, profile.name, trips)


def _likeliest(paths: Paths, trips: int, trip: int, goal: int | None = None) -> Iterator[tuple[int, int]]:
    """Blocks with their trip numbers, ending with a branch to `goal` if there is one."""
    leads: set[int] = set()  # the blocks and loops from which the goal can be reached
    choices: dict[int, int] = {}
    entered = {edge: node.block for node in paths.nodes for edge, _ in node.inputs}
    for node in reversed(paths.nodes):
        ways = [
            target
            for target in sorted(node.branches)  # a tie goes to the earlier block, which skips no code
            if entered.get((node.block, target)) in leads
            or (target in paths.outputs and goal in (None, target))
        ]
        if ways:
            leads.add(node.block)
            choices[node.block] = max(ways, key=node.branches.__getitem__)
    current = paths.nodes[0].block if paths.nodes else None
    for node in paths.nodes:
        if node.block != current:
            continue
        target = choices.get(node.block)
        if node.loop is None:
            yield node.block, trip
        else:
            for number in range(1, trips):
                yield from _likeliest(node.loop.again, trips, number)
            yield from _likeliest(node.loop.last, trips, trips, target)
        current = None if target is None else entered.get((node.block, target))
