"""Modelled cycles and stalls of a wave among others. docs/cycle-model.md compares them with real GPUs."""

from waitlab.timing.costs import issue_cycles
from waitlab.timing.cycles import LoopTiming, Timing, floor, model
from waitlab.timing.payback import break_even
from waitlab.timing.profile import DEFAULT_PROFILE, FIGURES, PROFILES, RELEASED, Profile, load_profile
from waitlab.timing.residency import occupancy
from waitlab.timing.settings import (
    DEFAULT_TRIPS,
    FIGURE_PREFIX,
    MOST_WAVES,
    OWN_OCCUPANCY,
    Model,
    ModelChoice,
)
from waitlab.timing.tracing import Execution, Trace, trace

__all__ = [
    "DEFAULT_PROFILE",
    "DEFAULT_TRIPS",
    "FIGURES",
    "FIGURE_PREFIX",
    "MOST_WAVES",
    "OWN_OCCUPANCY",
    "PROFILES",
    "RELEASED",
    "Event",
    "Execution",
    "LoopTiming",
    "Model",
    "ModelChoice",
    "Profile",
    "Timing",
    "Trace",
    "break_even",
    "floor",
    "issue_cycles",
    "load_profile",
    "model",
    "occupancy",
    "trace",
]

Event = Execution  # its name in release 0.1.0
