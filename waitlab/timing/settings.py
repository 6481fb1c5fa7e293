"""`Model`: all the settings under which a kernel is timed."""

import operator
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from waitlab.errors import WaitlabError
from waitlab.program import Function
from waitlab.timing.profile import DEFAULT_PROFILE, Profile, load_profile
from waitlab.timing.residency import occupancy
from waitlab.words import counted

DEFAULT_TRIPS = 16
MOST_WAVES = 16
OWN_OCCUPANCY = "own"  # how a user types `waves=None`
FIGURE_PREFIX = "profile."  # before a figure's name, makes it a setting of the model


@dataclass(frozen=True, init=False)
class Model:
    """A latency profile, the trips that every loop makes, and the waves on a SIMD."""

    profile: Profile
    trips: int
    waves: int | None  # None for each kernel's own occupancy

    def __init__(
        self, profile: "ModelChoice" = None, trips: int | None = None, waves: int | str | None = None
    ) -> None:
        """`profile` may be a whole `Model`. Its trips and waves then apply unless they are given too."""
        if isinstance(profile, Model):
            trips = profile.trips if trips is None else trips
            waves = profile.waves if waves is None else waves
            profile = profile.profile
        object.__setattr__(self, "profile", load_profile(DEFAULT_PROFILE if profile is None else profile))
        object.__setattr__(self, "trips", _checked_trips(DEFAULT_TRIPS if trips is None else trips))
        object.__setattr__(self, "waves", _checked_waves(waves))

    @property
    def key(self) -> str:
        """The same in every process, and different wherever the numbers could be."""
        return f"{self.profile.digest} {self.trips} {self.waves or OWN_OCCUPANCY}"

    def waves_of(self, function: Function) -> int:
        return self.waves or occupancy(function)

    def with_values(self, values: Mapping[str, Any]) -> "Model":
        """With other values for `profile`, `trips`, `waves` or figures such as `profile.smem_latency`."""
        profile = load_profile(values.get("profile", self.profile))
        for name, value in values.items():
            if name.startswith(FIGURE_PREFIX):
                profile = profile.with_figure(name.removeprefix(FIGURE_PREFIX), value)
            elif name not in ("profile", "trips", "waves"):
                raise WaitlabError(
                    f"the model has profile, trips, waves and {FIGURE_PREFIX}NAME, but no '{name}'"
                )
        return Model(profile, values.get("trips", self.trips), values.get("waves", self.waves))

    def __str__(self) -> str:
        waves = f"{counted(self.waves, 'wave')} a SIMD" if self.waves else "each kernel's own occupancy"
        return f"profile {self.profile.name}, {counted(self.trips, 'trip')} a loop, {waves}"


ModelChoice = Model | Profile | str | Path | None  # a whole model, or its profile alone


def _checked_trips(trips: int) -> int:
    if isinstance(trips, bool) or not hasattr(trips, "__index__") or trips < 1:
        raise WaitlabError(f"the trip count must be a whole number from 1, not {trips!r}")
    return operator.index(trips)


def _checked_waves(waves: object) -> int | None:
    text = str(waves).strip().lower()
    if waves is None or text == OWN_OCCUPANCY:
        return None
    if not text.isdecimal() or not 1 <= int(text) <= MOST_WAVES:
        raise WaitlabError(
            f"waves must be a whole number from 1 to {MOST_WAVES}, "
            f"or '{OWN_OCCUPANCY}' for each kernel's own occupancy, not {waves!r}"
        )
    return int(text)
