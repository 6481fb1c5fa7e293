"""The points of a sweep, and how they fall into settings and boxes of thresholds.

A *setting* fixes everything but the thresholds. Within one, a run of a kernel holds for a whole *region* of
threshold values, which is a box of the grid once each axis is sorted.
"""

import itertools
import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from waitlab import timing
from waitlab.analysis.choosing import with_policy_of
from waitlab.engine import Parameter, Pipeline, Policy
from waitlab.errors import PolicyError, WaitlabError
from waitlab.policies import BUILTIN
from waitlab.study.running.identity import values_key
from waitlab.timing import Model
from waitlab.words import suggest

MAX_POINTS = 1_000_000
MODEL_AXES = ("profile", "trips", "waves")  # with any figure of the profile, such as profile.smem_latency
SHIPPED = "shipped"  # as a baseline: the waits that each file has
_TRIPS = Parameter("trips", int, timing.DEFAULT_TRIPS, bounds=(1, math.inf))

Region = tuple[tuple[float, float], ...]  # a closed range for each of a plan's thresholds
Box = tuple[slice, ...]


class Setting(NamedTuple):
    key: str
    pipeline: Pipeline
    model: Model


@dataclass(frozen=True)
class Plan:
    """The grid as it is run on each kernel: its settings, each with every combination of thresholds."""

    baseline: Pipeline
    settings: tuple[Setting, ...]  # those with one pipeline are next to each other
    thresholds: Mapping[str, tuple[float, ...]]  # every threshold of the candidate, with its values sorted
    shipped: bool = False  # whether the baseline's side is each file's own waits

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.thresholds.values()))

    @cached_property
    def whole(self) -> Box:
        return tuple(slice(0, length) for length in self.shape)

    def box(self, region: Region) -> Box | None:
        """The points of a setting that lie in `region`; None if none does."""
        if self._only_point is not None:  # as when a slider moves, which has to be quick
            for (low, high), value in zip(region, self._only_point, strict=True):
                if not low <= value <= high:
                    return None
            return self.whole
        if region not in self._boxes:
            self._boxes[region] = self._box(region)
        return self._boxes[region]

    @cached_property
    def _only_point(self) -> list[float] | None:
        return [values[0] for values in self.thresholds.values()] if math.prod(self.shape) == 1 else None

    @cached_property
    def _boxes(self) -> dict[Region, Box | None]:
        return {}  # most kernels have the same few regions

    def _box(self, region: Region) -> Box | None:
        sides = []
        for (low, high), values in zip(region, self.thresholds.values(), strict=True):
            start, stop = bisect_left(values, low), bisect_right(values, high)
            if start >= stop:
                return None
            sides.append(slice(start, stop))
        return self.whole if tuple(sides) == self.whole else tuple(sides)

    def point(self, position: int) -> dict[str, float]:
        places = np.unravel_index(position, self.shape)
        return {name: values[at] for (name, values), at in zip(self.thresholds.items(), places, strict=True)}


@dataclass(frozen=True, eq=False)
class Grid:
    """Points are in the order of nested loops over the axes, the last axis innermost."""

    baseline: Pipeline
    candidate: Pipeline
    axes: Mapping[str, tuple[Any, ...]]  # the axis "profile" holds `Profile`s
    model: Model  # for the profile, trips and waves that are not axes
    shipped: bool = False  # whether the baseline's side is each file's own waits

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.axes.values()))

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def profile(self) -> timing.Profile:
        return self.model.profile

    @property
    def trips(self) -> int:
        return self.model.trips

    @cached_property
    def places(self) -> dict[str, NDArray[np.intp]]:
        """For each axis, the position of each point's value on it."""
        rows = np.indices(self.shape).reshape(len(self.axes), self.size)
        return dict(zip(self.axes, rows, strict=True))

    def values(self, name: str) -> tuple[Any, ...]:
        """Every value that a parameter or a setting of the model takes in this grid."""
        if name in self.axes:
            return self.axes[name]
        if name == "waves":
            return (self.model.waves or timing.OWN_OCCUPANCY,)
        if name.startswith(timing.FIGURE_PREFIX):
            return ()
        return (getattr(self.model, name) if name in MODEL_AXES else self.candidate.values()[name],)

    @cached_property
    def model_axes(self) -> list[str]:
        return list(filter(is_model_axis, self.axes))

    @property
    def studied(self) -> list[Policy]:
        """The policies that the candidate adds, changes or varies."""
        varied = {name.partition(".")[0] for name in self.axes}
        return [each for each in self.candidate if each.name in varied or each not in self.baseline.policies]

    def fixed(self, values: Mapping[str, Any]) -> "Grid":
        """With these values in place of their axes."""
        of_model = {name: value for name, value in values.items() if is_model_axis(name)}
        axes = {name: axis for name, axis in self.axes.items() if name not in values}
        if "profile" in axes:  # a figure that is fixed holds in each of the profiles
            axes["profile"] = tuple(Model(each).with_values(of_model).profile for each in axes["profile"])
        candidate = self.candidate.set({name: values[name] for name in values if name not in of_model})
        return replace(self, candidate=candidate, axes=axes, model=self.model.with_values(of_model))

    @cached_property
    def _thresholds(self) -> dict[str, tuple[float, ...]]:
        return {
            f"{policy.name}.{name}": tuple(sorted(self.values(f"{policy.name}.{name}")))
            for policy in self.candidate
            for name, declared in policy.parameters().items()
            if declared.is_threshold and not declared.optional
        }

    @cached_property
    def _plain_axes(self) -> list[str]:
        return [name for name in self.axes if name not in self._thresholds and not is_model_axis(name)]

    @cached_property
    def plan(self) -> Plan:
        models = [
            self.model.with_values(dict(zip(self.model_axes, chosen, strict=True)))
            for chosen in itertools.product(*map(self.values, self.model_axes))
        ]
        sides = f"{SHIPPED if self.shipped else self.baseline.llvm} {self.candidate.llvm}"
        settings = []
        for chosen in itertools.product(*map(self.values, self._plain_axes)):
            pipeline = self.candidate.set(dict(zip(self._plain_axes, chosen, strict=True)))
            plain = values_key(v for name, v in pipeline.values().items() if name not in self._thresholds)
            settings += [Setting(f"{sides} {plain} {model.key}", pipeline, model) for model in models]
        return Plan(self.baseline, tuple(settings), self._thresholds, self.shipped)

    @cached_property
    def order(self) -> NDArray[np.intp]:
        """Where each point is among the plan's: by setting, then by sorted thresholds."""
        order = np.zeros(self.size, np.intp)
        for name in (*self._plain_axes, *self.model_axes, *self._thresholds):
            if name in self.axes:
                values, places = self.axes[name], self.places[name]
                if name in self._thresholds:
                    places = np.searchsorted(self._thresholds[name], values)[places]
                order = order * len(values) + places
        return order


def make_grid(
    baseline: Pipeline,
    candidate: Pipeline,
    axes: Sequence[tuple[str, Any]],
    *,
    shipped: bool = False,
    **model: Any,
) -> Grid:
    """A grid from what a user gives. `model` has the profile, trips and waves, each one value or an axis.

    The profile may be a whole `Model`, whose settings hold unless they are given too.
    """
    given: dict[str, Any] = {}
    for name, values in (*axes, *((name, value) for name, value in model.items() if is_several(value))):
        full = full_name(name, candidate, baseline)
        if full in given:
            raise WaitlabError(f"{full} is varied twice")
        if not is_model_axis(full):
            candidate = with_policy_of(candidate, full)
        given[full] = _bounded(full, values)
    if (size := math.prod(map(len, given.values()))) > MAX_POINTS:
        raise WaitlabError(f"the grid has {size:,} points; the limit is {MAX_POINTS:,}")
    checked = {
        name: tuple(dict.fromkeys(check_value(name, value, candidate) for value in values))
        for name, values in given.items()
    }
    names = [profile.name for profile in checked.get("profile", ())]
    if len(set(names)) < len(names):
        raise WaitlabError(f"two different profiles have one name among {', '.join(names)}; rename a file")
    first = {name: values[0] for name, values in checked.items() if name in MODEL_AXES}
    single = {name: value for name, value in model.items() if not (value is None or is_several(value))}
    settings = {name: check_value(name, value, candidate) for name, value in (single | first).items()}
    whole = single["profile"] if isinstance(single.get("profile"), Model) else Model()
    return Grid(baseline, candidate, checked, whole.with_values(settings), shipped)


def is_model_axis(name: str) -> bool:
    return name in MODEL_AXES or name.startswith(timing.FIGURE_PREFIX)


def shown(value: Any) -> Any:
    """A value of an axis as tables and figures hold it."""
    return "unlimited" if value is None else value


def is_several(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | Path)


def full_name(name: str, candidate: Pipeline, baseline: Pipeline) -> str:
    """A bare parameter as "policy.parameter". Policies under study go before those of the baseline."""
    # Release 0.1.0 had no `waves` in the model, so a user's policy may have a parameter of that name.
    is_users = name == "waves" and any(
        name in each.parameters() for each in candidate if not each.is_builtin()
    )
    if "." in name or (name in MODEL_AXES and not is_users):
        return name
    studied = [policy for policy in candidate if policy not in baseline.policies]
    for policies in (studied, candidate):
        owners = [f"{policy.name}.{name}" for policy in policies if name in policy.parameters()]
        if len(owners) > 1:
            raise PolicyError(
                f"'{name}' could be {' or '.join(owners)}; name one, as in vary={{'{owners[0]}': ...}}"
            )
        if owners:
            return owners[0]
    if absent := [policy.name for policy in BUILTIN.values() if name in policy.parameters()]:
        raise PolicyError(f"'{name}' is a parameter of {absent[0]}, which is not among the sweep's policies")
    if name in timing.FIGURES:
        return timing.FIGURE_PREFIX + name
    known = dict.fromkeys(parameter for policy in candidate for parameter in policy.parameters())
    raise PolicyError(f"no policy of the sweep has a parameter '{name}'{suggest(name, known)}")


def check_value(name: str, value: Any, candidate: Pipeline) -> Any:
    if name == "profile":
        return Model(value).profile
    if name == "waves":
        return Model(waves=value).waves or timing.OWN_OCCUPANCY
    if name.startswith(timing.FIGURE_PREFIX):
        Model().with_values({name: value})
        with suppress(ValueError):
            return int(value) if float(value).is_integer() else float(value)
        return value
    if name == "trips":
        try:
            return _TRIPS.check(timing.DEFAULT_TRIPS if value is None else value, "")
        except PolicyError:
            raise WaitlabError(f"trips must be {_TRIPS.accepts}, not {value!r}") from None
    policy, _, parameter = name.partition(".")
    return candidate[policy].parameter(parameter).check(value, policy)


def _bounded(name: str, values: Any) -> Sequence[Any]:
    if not is_several(values):
        return [values]
    if isinstance(values, set | frozenset):
        values = sorted(values, key=lambda value: (value is None, value))
    listed = list(itertools.islice(values, MAX_POINTS + 1))
    if len(listed) > MAX_POINTS:
        raise WaitlabError(f"{name} has more values than the {MAX_POINTS:,} points that a grid may have")
    if not listed:
        raise WaitlabError(f"{name} is given no values")
    return listed
