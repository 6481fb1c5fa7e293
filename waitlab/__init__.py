"""A workbench for research on AMD GPU wait counts. docs/api.md describes these names.

Each is imported when it is first used, so that a command pays only for what it needs.
"""

import importlib
import importlib.util
from typing import TYPE_CHECKING

from waitlab import former_names

__version__ = "0.1.0"

former_names.install()

if TYPE_CHECKING:
    from waitlab import policies
    from waitlab.analysis import insert
    from waitlab.analysis.calibration import calibrate
    from waitlab.engine import Policy, parameter, threshold
    from waitlab.errors import WaitlabError
    from waitlab.isa import Counter
    from waitlab.report import export
    from waitlab.study import load, open_study, sweep
    from waitlab.study.conclusions.builds import compare
    from waitlab.study.conclusions.hazards import bug_report
    from waitlab.study.conclusions.heuristics import compare_heuristics
    from waitlab.study.conclusions.inspection import example, explain, verify
    from waitlab.study.conclusions.measured import join_measured
    from waitlab.study.conclusions.sensitivity import sensitivity
    from waitlab.study.conclusions.statistics import across_profiles, funnel, kernels_across_profiles, summary
    from waitlab.study.conclusions.traces import trace
    from waitlab.study.conclusions.tuning import tune
    from waitlab.study.survey.results import open_survey
    from waitlab.study.survey.running import survey
    from waitlab.widgets import Workbench

__all__ = [
    "Counter",
    "Policy",
    "WaitlabError",
    "Workbench",
    "across_profiles",
    "bug_report",
    "calibrate",
    "compare",
    "compare_heuristics",
    "example",
    "explain",
    "export",
    "funnel",
    "insert",
    "join_measured",
    "kernels_across_profiles",
    "load",
    "open_study",
    "open_survey",
    "parameter",
    "policies",
    "sensitivity",
    "summary",
    "survey",
    "sweep",
    "threshold",
    "trace",
    "tune",
    "verify",
]

_HOMES = {
    "analysis": ("insert",),
    "analysis.calibration": ("calibrate",),
    "engine": ("Policy", "parameter", "threshold"),
    "errors": ("WaitlabError",),
    "isa": ("Counter",),
    "report": ("export",),
    "study": ("load", "open_study", "sweep"),
    "study.conclusions.builds": ("compare",),
    "study.conclusions.hazards": ("bug_report",),
    "study.conclusions.heuristics": ("compare_heuristics",),
    "study.conclusions.inspection": ("example", "explain", "verify"),
    "study.conclusions.measured": ("join_measured",),
    "study.conclusions.sensitivity": ("sensitivity",),
    "study.conclusions.statistics": ("across_profiles", "funnel", "kernels_across_profiles", "summary"),
    "study.conclusions.traces": ("trace",),
    "study.conclusions.tuning": ("tune",),
    "study.survey.results": ("open_survey",),
    "study.survey.running": ("survey",),
    "widgets": ("Workbench",),
}


def __getattr__(name: str) -> object:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{home}"), name)
    if name.isidentifier() and not name.startswith("_") and importlib.util.find_spec(f"{__name__}.{name}"):
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
