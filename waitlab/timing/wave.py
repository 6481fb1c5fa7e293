"""The state of one wave, and what straight-line code does to it.

A state is the clock and some slots, each a sorted tuple of times. A counter's slot holds when each of its
operations completes, so a wait for N ends at the (N + 1)th latest. Other slots hold one time, such as when
the LDS takes its next access. A time that has passed is as good as absent.

Every step and every merge is built from sums, maxima and weighted means of these times. An earlier state thus
never leads to a later one, which is why loosening a count cannot add cycles.
"""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from waitlab.isa import Counter
from waitlab.program import Instruction

# Ticks in a clock. Times are whole ticks, so that a loop's state repeats exactly and sums do not depend on
# their order.
TICKS = 400
WHOLE = 1 << 24  # what the shares of a merge add up to

LDS_PIPE, VMEM_PIPE, SMEM_PIPE, TENSOR_PIPE, MATRIX_PIPE, LDS_ORDER = range(len(Counter), len(Counter) + 6)
NO_SLOT = -1

Slots = dict[int, tuple[int, ...]]
State = tuple[int, Slots]  # never changed once made
Pending = frozenset[tuple[int, tuple[int, ...]]]  # slots with times counted from the clock
Stalls = dict[Instruction, float]  # in ticks


@dataclass(slots=True)
class Operation:
    """An operation joins a counter's queue."""

    counter: int
    capacity: int
    latency: int
    pipe: int  # the unit that it keeps busy, or NO_SLOT
    interval: int  # for how long
    order: int  # the slot whose latest time it cannot complete before, or NO_SLOT
    first_touch: int = 0  # added to the latency the first time that a wave runs the instruction


@dataclass(slots=True)
class Stall:
    """A wait, or another instruction that stalls until counters have fallen."""

    counts: tuple[tuple[int, int], ...]  # (counter, count)
    blamed: Instruction | None  # None for what drains counters without being a wait, such as S_ENDPGM


@dataclass(slots=True)
class Multiply:
    """A run of ALU instructions that starts with a matrix instruction, which needs the matrix unit free."""

    busy: int  # until the run's last matrix instruction leaves the unit


class TimedCode(NamedTuple):
    """Straight-line code, with each run of ALU instructions reduced to its issue time."""

    steps: tuple[tuple[int, Operation | Stall | Multiply], ...]  # each with the issue time that precedes it
    tail: int  # the issue time after the last step
    busy: tuple[int, ...]  # how long it keeps each of the units that waves share
    has_first_touch: bool


def advance(
    code: TimedCode,
    state: State,
    stalls: Stalls,
    weight: float,
    done: list[int] | None = None,
    *,
    first: bool = False,
) -> State:
    """The state after `code`. Adds to `stalls` with `weight`, and each completion time to `done`.

    `first` says that the wave has not run this code before.
    """
    now, slots = state
    steps, tail, _, _ = code
    if not steps:
        return now + tail, slots
    slots = slots.copy()
    get = slots.get
    for gap, step in steps:
        now += gap
        if type(step) is Operation:
            counter, order, pipe = step.counter, step.order, step.pipe
            queue = get(counter, ())
            previous = queue if order == counter else get(order)
            if len(queue) >= step.capacity:
                if queue[0] > now:
                    now = queue[0]
                queue = queue[1:]
            start = now
            if pipe != NO_SLOT:
                free = get(pipe)
                if free and free[0] > now:
                    start = free[0]
                slots[pipe] = (start + step.interval,)
            end = start + step.latency + (step.first_touch if first else 0)
            if previous and previous[-1] > end:
                end = previous[-1]
            if order != counter:
                if order != NO_SLOT:
                    slots[order] = (end,)
                slots[counter] = tuple(sorted((*queue, end)))
            else:
                slots[counter] = (*queue, end)
            if done is not None:
                done.append(end)
        elif type(step) is Stall:
            reached, blamed = now, step.blamed
            for counter, count in step.counts:
                queue = get(counter, ())
                if len(queue) > count:
                    if queue[~count] > now:
                        now = queue[~count]
                    if count:
                        slots[counter] = queue[-count:]
                    else:
                        del slots[counter]
            if now > reached and blamed is not None:
                stalls[blamed] = stalls.get(blamed, 0.0) + (now - reached) * weight
        elif type(step) is Multiply:
            free = get(MATRIX_PIPE)
            if free and free[0] > now:
                now = free[0]
            slots[MATRIX_PIPE] = (now + step.busy,)
    return now + tail, slots


def merge(states: Sequence[tuple[State, int]]) -> State:
    """The mean of `states`, weighted by their shares of WHOLE. Queues line up by their latest entries."""
    if len(states) == 1:
        return states[0][0]
    clock = WHOLE // 2
    ahead: dict[int, list[int]] = {}
    for (now, slots), share in states:
        clock += now * share
        for slot, times in slots.items():
            if times[-1] > now:
                left = [(time - now) * share for time in reversed(times) if time > now]
                if other := ahead.get(slot):
                    if len(other) > len(left):
                        left, other = other, left
                    for age, amount in enumerate(other):
                        left[age] += amount
                ahead[slot] = left
    return clock // WHOLE, {
        slot: tuple([(clock + amount) // WHOLE for amount in reversed(left)]) for slot, left in ahead.items()
    }


def pending(state: State) -> Pending:
    """The times in `state` that are still to come, relative to its clock. They alone decide what follows."""
    now, slots = state
    return frozenset(
        [
            (slot, tuple([time - now for time in times[bisect_right(times, now) :]]))
            for slot, times in slots.items()
            if times[-1] > now
        ]
    )


def later(state: State, ticks: int) -> State:
    now, slots = state
    return now + ticks, {
        slot: tuple([time + ticks for time in times]) for slot, times in slots.items() if times[-1] > now
    }
