"""Simulates given waves together, each along its own path, for comparison with thread traces.

Each wave has the same costs and the same `advance` as in `cycles`. That module estimates the other waves with
a formula; here they take turns at the units that they share, and wait for each other at barriers.
"""

import heapq
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from waitlab.isa import Target
from waitlab.program import Function, Instruction
from waitlab.timing import wave
from waitlab.timing.costs import BARRIERS, Costs, costs_of
from waitlab.timing.profile import Profile
from waitlab.timing.residency import SIMDS
from waitlab.timing.sharing import LDS_UNIT, MATRIX_UNIT, SCALAR_UNIT, UNITS, VECTOR_UNIT, VMEM_UNIT
from waitlab.timing.touches import Touch, Touches, touches_of
from waitlab.timing.wave import TICKS, Stalls, State, TimedCode, advance

_TURN = 8  # the most instructions that a wave issues before another may have its turn
_LAUNCH_GAP = 48  # clocks; a workgroup's waves start about 4 apart, and a CU's workgroups over 100
_LARGEST_WORKGROUP = 1024
_PIPES = {LDS_UNIT: wave.LDS_PIPE, VMEM_UNIT: wave.VMEM_PIPE}


class Launch(NamedTuple):
    """All that the model is told about a wave."""

    cu: Hashable  # equal for the waves that share a CU, or a WGP
    simd: int
    slot: int
    start: int  # clocks
    path: Sequence[Instruction]


class Replayed(NamedTuple):
    cycles: list[float]  # of each wave, in the order given
    stalls: dict[Instruction, float]  # over all waves; with the wait's own issue slot, as a trace counts it


class Replay:
    """Waves that ran `functions`, made ready once to be timed under many profiles."""

    def __init__(self, functions: Sequence[Function], launches: Sequence[Launch]) -> None:
        self.target, self._launches = functions[0].target, launches
        self._touches = {key: touch for each in functions for key, touch in touches_of(each).items()}
        numbers: dict[tuple[Instruction, ...], int] = {}
        self._paths = [
            [numbers.setdefault(turn, len(numbers)) for turn in _turns(launch.path)] for launch in launches
        ]
        self._turns = list(numbers)

    def run(self, profile: Profile) -> Replayed:
        costs = costs_of(self.target, profile)
        turns = [_compiled(each, costs, self._touches) for each in self._turns]
        waves = [
            _Wave(launch, map(turns.__getitem__, path))
            for launch, path in zip(self._launches, self._paths, strict=True)
        ]
        by_cu: defaultdict[Hashable, list[_Wave]] = defaultdict(list)
        for each in sorted(waves, key=lambda each: each.launch.start):
            by_cu[each.launch.cu].append(each)
        stalls: Stalls = {}
        for together in by_cu.values():
            _ComputeUnit(together, self.target, stalls).run()
        return Replayed(
            [(each.state[0] - each.began) / TICKS for each in waves],
            {wait: ticks / TICKS for wait, ticks in stalls.items()},
        )


def _turns(path: Sequence[Instruction]) -> Iterator[tuple[Instruction, ...]]:
    """`path` in short runs, in which only the first instruction may be more than plain arithmetic."""
    turn: list[Instruction] = []
    for instruction in path:
        op = instruction.opcode
        leads = op.matrix or op.vmem or op.ds or op.smem or instruction.is_wait or op.name in BARRIERS
        # A wait ends its turn, so that what follows asks for its units only once the stall is over.
        if turn and (leads or len(turn) == _TURN or turn[-1].is_wait or turn[-1].opcode.branch):
            yield tuple(turn)
            turn = []
        turn.append(instruction)
    if turn:
        yield tuple(turn)


class _Turn(NamedTuple):
    leader: Instruction
    code: TimedCode
    wait_issue: int  # ticks, if it begins with a wait
    is_barrier: bool
    reads_arguments: bool


def _compiled(instructions: Sequence[Instruction], costs: Costs, touches: Touches) -> _Turn:
    leader = instructions[0]
    return _Turn(
        leader,
        costs.compile(instructions, touches),
        costs.of(leader).issue if leader.is_wait else 0,
        leader.opcode.name in BARRIERS,
        touches.get(leader.id) in (Touch.ARGUMENTS, Touch.MORE_ARGUMENTS),
    )


@dataclass(eq=False)
class _Wave:
    launch: Launch
    turns: Iterator[_Turn]
    began: int = 0
    state: State = field(default_factory=lambda: (0, {}))
    seen: set[Instruction] = field(default_factory=set)
    held: _Turn | None = None  # the barrier at which it stands
    successor: "_Workgroup | None" = None  # the next to use its slot


@dataclass(eq=False)
class _Workgroup:
    waves: list[_Wave]
    running: int = 0  # its waves that have neither ended nor stopped at a barrier
    slots_taken: int = 0  # by earlier waves that have not ended


class _ComputeUnit:
    """The waves of one CU, given in the order of their starts. The one that is furthest behind goes next."""

    def __init__(self, waves: Sequence[_Wave], target: Target, stalls: Stalls) -> None:
        self._stalls = stalls
        self._workgroups = _workgroups(waves, target)
        self._ready: list[tuple[int, int, _Wave, _Workgroup]] = []
        self._age = {each: age for age, each in enumerate(waves)}
        self._simds = {each.launch.simd: [0] * len(UNITS) for each in waves}  # when each unit is next free
        self._pipes = dict.fromkeys(_PIPES, 0)
        # SIMDs that were not traced, as on RDNA, are taken to load the CU's pipes as the traced ones do.
        self._load = max(1, SIMDS // len(self._simds))
        self._arguments: dict[Instruction, int] = {}  # when each line reached the CU's scalar cache

    def run(self) -> None:
        for workgroup in self._workgroups:
            if not workgroup.slots_taken:
                self._start(workgroup, 0)
        while self._ready:
            _, _, current, workgroup = heapq.heappop(self._ready)
            turn = next(current.turns, None)
            if turn is not None and not turn.is_barrier:
                self._take(current, turn)
                self._schedule(current, workgroup)
                continue
            current.held = turn
            workgroup.running -= 1
            if not workgroup.running:
                self._release_barrier(workgroup, current.state[0])
            # A workgroup starts late if its slots are still taken, or a slow model would pile waves up.
            if turn is None and current.successor:
                current.successor.slots_taken -= 1
                if not current.successor.slots_taken:
                    self._start(current.successor, current.state[0])

    def _schedule(self, current: _Wave, workgroup: _Workgroup) -> None:
        heapq.heappush(self._ready, (current.state[0], self._age[current], current, workgroup))

    def _start(self, workgroup: _Workgroup, now: int) -> None:
        workgroup.running = len(workgroup.waves)
        for each in workgroup.waves:
            each.began = max(now, each.launch.start * TICKS)
            each.state = each.began, {}
            self._schedule(each, workgroup)

    def _release_barrier(self, workgroup: _Workgroup, now: int) -> None:
        for each in workgroup.waves:
            if each.held is not None:
                each.state = now, each.state[1]
                self._take(each, each.held)
                each.held = None
                workgroup.running += 1
                self._schedule(each, workgroup)

    def _take(self, current: _Wave, turn: _Turn) -> None:
        now, slots = current.state
        free, busy = self._simds[current.launch.simd], turn.code.busy
        for unit, pipe in _PIPES.items():
            if busy[unit]:
                start = max(now, self._pipes[unit])
                self._pipes[unit] = start + busy[unit] * self._load
                slots = slots | {pipe: max(slots.get(pipe, ()), (start,))}
        if busy[MATRIX_UNIT]:
            now = max(now, free[MATRIX_UNIT])
            free[MATRIX_UNIT] = now + busy[MATRIX_UNIT]
        first = turn.leader not in current.seen
        current.seen.add(turn.leader)
        if turn.reads_arguments and first:
            # All waves read the same arguments, so a wave that starts later finds them in the cache.
            done: list[int] = []
            advance(turn.code, (now, slots), {}, 0.0, done, first=True)
            first = now < self._arguments.setdefault(turn.leader, max(done, default=now))
        if turn.wait_issue:
            self._stalls[turn.leader] = self._stalls.get(turn.leader, 0.0) + turn.wait_issue
        end, slots = advance(turn.code, (now, slots), self._stalls, 1.0, first=first)
        for unit in (VECTOR_UNIT, SCALAR_UNIT):
            if busy[unit]:
                free[unit] = max(now, free[unit]) + busy[unit]
                end = max(end, free[unit])
        current.state = end, slots


def _workgroups(waves: Sequence[_Wave], target: Target) -> list[_Workgroup]:
    """A trace does not name workgroups, but the waves of one start together."""
    most = _LARGEST_WORKGROUP // (32 if target.wave32 else 64)
    groups: list[_Workgroup] = []
    holders: dict[tuple[int, int], _Wave] = {}  # the latest wave in each slot
    for each in waves:
        last = groups[-1].waves if groups else []
        if 0 < len(last) < most and each.launch.start - last[-1].launch.start <= _LAUNCH_GAP:
            last.append(each)
        else:
            groups.append(_Workgroup([each]))
        place = each.launch.simd, each.launch.slot
        if (earlier := holders.get(place)) and earlier not in groups[-1].waves:
            earlier.successor = groups[-1]
            groups[-1].slots_taken += 1
        holders[place] = each
    return groups
