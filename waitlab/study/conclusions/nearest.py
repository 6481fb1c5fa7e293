"""For each loop that a policy refuses: would any thresholds take it, and which of those are nearest?

A refusal names only the first test that failed, which is often a threshold although a later test would refuse
the loop anyway. So the policy is run again with every threshold wide open.
"""

import math
from collections.abc import Mapping
from typing import Any

import pandas as pd

from waitlab import analysis
from waitlab.engine import Decision, Parameter, Pipeline, Policy
from waitlab.engine.policy import unlimited
from waitlab.engine.thresholds import Region
from waitlab.program import Function
from waitlab.program.per_function import PerFunction
from waitlab.study.running.results import Study

_FRACTION_STEP = 0.01  # of a threshold that is no integer and declares no step
_DIGITS = 12
_RUNS: PerFunction[list[tuple[Region, tuple[Decision, ...]]]] = PerFunction()


def loops_with_nearest(study: Study, policy: str) -> pd.DataFrame:
    """The loops of a study of one point, with two more columns about the policy so named.

    `outlook` is the reason after "taken", "not yet" if other thresholds would take the loop, or "never",
    which comes with what refuses it when no threshold does. `nearest` is as in "min_ds_loads=12, min_gain=2".
    """
    loops, chosen = study.loops, study.candidate[policy]
    nearest = [""] * len(loops)
    outlook = [
        f"{'taken' if taken else 'refused'}: {reason}" if judges else ""
        for judges, taken, reason in zip(loops["policy"], loops["taken"], loops["reason"], strict=True)
    ]
    if _thresholds(chosen):
        widest = study.instead(study.candidate + unlimited(chosen)).loops
        positions = kernel_positions(study, loops)
        for at in loops.index[~loops["taken"] & (loops["policy"] != "")]:
            if widest["taken"][at]:
                function = study.corpus[positions[at]]
                moves = _ThresholdSearch(function, loops["loop"][at], study.candidate, chosen).nearest()
                nearest[at] = ", ".join(f"{name}={value:g}" for name, value in moves.items())
                outlook[at] = f"not yet: {loops['reason'][at]}"
            else:
                outlook[at] = f"never: {widest['reason'][at]}"
    return loops.assign(outlook=pd.array(outlook, "str"), nearest=pd.array(nearest, "str"))


def kernel_positions(study: Study, table: pd.DataFrame) -> dict[Any, int]:
    """For each row of a table of the study, by its label: where its kernel is in the corpus."""
    naming = ("file", "kernel", "target")
    known = {key: at for at, key in enumerate(zip(*map(study.corpus.column, naming), strict=True))}
    return {label: known[tuple(key)] for label, *key in table[list(naming)].itertuples()}


class _ThresholdSearch:
    """Loosens the threshold that refuses a loop just enough to change the run, until the loop is taken."""

    def __init__(self, function: Function, header: str, pipeline: Pipeline, policy: Policy) -> None:
        self._function, self._header, self._pipeline, self._name = function, header, pipeline, policy.name
        self._thresholds = _thresholds(policy)
        self._start = {name: getattr(policy, name) for name in self._thresholds}
        # A run holds for a region of the thresholds, so the next move of a slider finds most runs here.
        self._runs = _RUNS.get(function, pipeline + unlimited(policy), list)

    def nearest(self) -> dict[str, float]:
        """The thresholds that have to move, and where to."""
        point = self._start
        while not self._takes(point):
            region, decision = self._run(point)
            looser = {
                name: value
                for name, each in self._thresholds.items()
                if (value := _just_outside(each, point[name], region[f"{self._name}.{name}"])) != point[name]
            }
            if not looser:
                return {}
            blamed = decision.refused_by if decision else ""
            point = point | ({blamed: looser[blamed]} if blamed in looser else looser)
        for name, value in self._start.items():  # a later move may have made an earlier one needless
            if point[name] != value and self._takes(point | {name: value}):
                point = point | {name: value}
        return {name: value for name, value in point.items() if value != self._start[name]}

    def _takes(self, point: Mapping[str, float]) -> bool:
        _, decision = self._run(point)
        return decision is not None and decision.taken

    def _run(self, point: Mapping[str, float]) -> tuple[Region, Decision | None]:
        values = {f"{self._name}.{name}": value for name, value in point.items()}
        for region, decisions in self._runs:  # noqa: B007 (the run that is found is used below)
            if all(region[name][0] <= value <= region[name][1] for name, value in values.items()):
                break
        else:
            insertion = analysis.insert(self._function, self._pipeline.set(values)).insertion
            region, decisions = insertion.region, insertion.blank_decisions
            self._runs.append((region, decisions))
        own = (each for each in decisions if (each.policy, each.block) == (self._name, self._header))
        return region, next(own, None)


def _thresholds(policy: Policy) -> dict[str, Parameter]:
    return {
        name: each for name, each in policy.parameters().items() if each.is_threshold and not each.optional
    }


def _just_outside(parameter: Parameter, value: float, span: tuple[float, float]) -> float:
    """The first step beyond `span` on the side that refuses less; `value` itself if there is none."""
    step, widest = parameter.step or (1 if parameter.kind is int else _FRACTION_STEP), parameter.no_limit or 0
    low, high = span
    if low <= widest <= high:
        return value
    edge, direction = (low, -1) if widest < low else (high, 1)
    stop = round(math.floor(edge / step) * step, _DIGITS)
    while (stop - edge) * direction <= 0:
        stop = round(stop + direction * step, _DIGITS)
    return max(stop, widest) if direction < 0 else min(stop, widest)
