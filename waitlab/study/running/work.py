"""The work on a file or a batch of kernels, the same in this process, in another, or on another machine."""

import gc
import pickle
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

from waitlab import analysis, gc_pause
from waitlab.analysis import Comparison, Result
from waitlab.engine import Pipeline
from waitlab.errors import InputError, WaitlabError
from waitlab.program import Function
from waitlab.study.kernels.files import Listed, listing_of
from waitlab.study.running.grid import Plan, Setting
from waitlab.study.running.identity import code_digest
from waitlab.study.running.outcomes import (
    Cover,
    Detail,
    Known,
    Outcome,
    loop_rows,
    numbers_of,
    with_decisions,
)

T = TypeVar("T")
Reading = Callable[[], Iterable[Function | InputError]]  # each kernel in turn, or why it cannot be read

_RUNS_BETWEEN_COLLECTIONS = 100  # the collector is paused, and a large grid's garbage would pile up


@dataclass(frozen=True)
class Task:
    positions: tuple[int, ...] | None  # of the kernels that are wanted; None for all
    known: Sequence[Known]  # for each setting of the plan
    detail: Detail | None


@dataclass
class Done:
    listing: list[Listed] = field(default_factory=list)
    error: InputError | None = None
    refusals: dict[int, InputError] = field(default_factory=dict)  # by kernel
    found: dict[tuple[int, int], list[Outcome]] = field(default_factory=dict)  # by setting and kernel


def perform(read: Reading, plan: Plan, task: Task, *, keep: bool = False) -> Done:
    """Find the outcomes that are not known. Without `keep`, nothing worked out stays on the functions."""
    with gc_pause.paused():
        try:
            return _perform(read(), plan, task, keep)
        except InputError as error:
            return Done(error=error.with_traceback(None))


def perform_elsewhere(read: Reading, plan: bytes, task: Task, code: str | None) -> Done:
    """In a worker. `code` is the digest that its waitlab must have, if it may be another installation."""
    if code not in (None, code_digest()):
        raise WaitlabError("a Dask worker has another version of waitlab; install the same one everywhere")
    return perform(read, pickle.loads(plan), task)


def _perform(functions: Iterable[Function | InputError], plan: Plan, task: Task, keep: bool) -> Done:
    done = Done()
    for position, function in enumerate(functions):
        if isinstance(function, InputError):
            done.listing.append(Listed("", "", None))
            done.refusals[position] = function
            continue
        done.listing += listing_of([function])
        if task.positions is None or position in task.positions:
            cover = Cover(plan, (known.get(position, {}) for known in task.known), task.detail)
            try:
                with nullcontext(function) if keep else function.forgetful() as kernel:
                    found = _Runs(kernel, plan, task.detail).fill(cover)
                done.found |= {(setting, position): new for setting, new in found.items()}
            except InputError as error:
                done.refusals[position] = error.with_traceback(None)
    return done


class _Runs:
    """The runs of one kernel. Whatever depends only on the code that came out is worked out once for it."""

    def __init__(self, function: Function, plan: Plan, detail: Detail | None) -> None:
        self._function, self._plan, self._detail = function, plan, detail
        self._shared: dict[Hashable, Any] = {}
        self._pipeline: Pipeline | None = None
        self._results: dict[int, Result] = {}  # that pipeline's, by point; its models all share them

    def fill(self, cover: Cover) -> dict[int, list[Outcome]]:
        """Run at a point that has no outcome until there is none, and give the new outcomes by setting."""
        found: dict[int, list[Outcome]] = {}
        for number, setting in enumerate(self._plan.settings):
            while (position := cover.gap(number)) is not None:
                outcome = self._outcome(setting, position)
                cover.add(number, outcome)
                found.setdefault(number, []).append(outcome)
                if len(cover.outcomes) % _RUNS_BETWEEN_COLLECTIONS == 0:
                    gc.collect(0)
        return found

    def _outcome(self, setting: Setting, position: int) -> Outcome:
        point = self._plan.point(position) if self._plan.thresholds else {}
        if setting.pipeline is not self._pipeline:
            self._pipeline, self._results = setting.pipeline, {}
        if position not in self._results:
            self._results[position] = analysis.insert(self._function, setting.pipeline.set(point))
        result = self._results[position]
        base_of = analysis.as_shipped if self._plan.shipped else analysis.insert
        base = self._once("base", partial(base_of, self._function, self._plan.baseline))
        comparison: Comparison = self._once(result.function.content, partial(analysis.compare, base, result))
        model = (comparison, setting.model)
        numbers = self._once(("numbers", *model), partial(numbers_of, comparison, setting))
        loops = waits = None
        if self._detail == "loops" or not comparison.changed:
            rows = self._once(("loops", *model), partial(loop_rows, comparison, setting))
            loops = with_decisions(rows, result.insertion.blank_decisions)
        if self._detail or not comparison.changed:
            waits = comparison.changes  # already computed, and saving a study needs them too
        region = tuple(_range(result.insertion.region, name, value) for name, value in point.items())
        return Outcome(region, numbers, loops, waits)

    def _once(self, key: Hashable, compute: Callable[[], T]) -> T:
        value: T | None = self._shared.get(key)
        if value is None:
            value = self._shared[key] = compute()
        return value


def _range(region: Mapping[str, tuple[float, float]], name: str, value: float) -> tuple[float, float]:
    """Widened to hold the value that was run, which rounding to floats could leave outside."""
    low, high = region[name]
    return min(float(low), value), max(float(high), value)
