"""Modelled cycles and stalls of one wave. None of it has been checked on a GPU."""

from waitlab.timing.costs import issue_cycles
from waitlab.timing.cycles import DEFAULT_TRIPS, LoopTiming, Timing, floor, model
from waitlab.timing.payback import break_even
from waitlab.timing.profile import DEFAULT_PROFILE, PROFILES, Profile, load_profile
from waitlab.timing.tracing import Event, Trace, trace

__all__ = [
    "DEFAULT_PROFILE",
    "DEFAULT_TRIPS",
    "PROFILES",
    "Event",
    "LoopTiming",
    "Profile",
    "Timing",
    "Trace",
    "break_even",
    "floor",
    "issue_cycles",
    "load_profile",
    "model",
    "trace",
]
