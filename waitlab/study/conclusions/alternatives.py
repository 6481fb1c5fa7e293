"""The alternatives that a choice of thresholds is held against, and the columns that compare them."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from waitlab.engine import Parameter, Pipeline, Policy
from waitlab.engine.policy import unlimited
from waitlab.errors import WaitlabError
from waitlab.policies import AlwaysFlush
from waitlab.study.kernels.manifests import PROBE, TYPICAL
from waitlab.study.running.grid import is_model_axis, shown
from waitlab.study.running.results import Study

NO_THRESHOLDS, ALWAYS_FLUSH = "no thresholds", "always flush"
_KINDS = (TYPICAL, PROBE)
# The columns of `figures` that hold a speed-up, each with its kind of kernel. None is all kernels.
SPEEDUP_KINDS = {"speedup": None, **{f"speedup_{kind}": kind for kind in _KINDS}}


def parameter_axes(study: Study) -> dict[str, tuple[Any, ...]]:
    return {name: values for name, values in study.axes.items() if not is_model_axis(name)}


def declared(study: Study, name: str) -> Parameter:
    policy, _, parameter = name.partition(".")
    return study.candidate[policy].parameter(parameter)


def title_of(parameter: Parameter) -> str:
    return parameter.label[:1].upper() + parameter.label[1:]


def studied(study: Study) -> list[Policy]:
    return study._grid.studied


def without_thresholds(candidate: Pipeline, policies: Iterable[Policy]) -> Pipeline:
    return candidate + Pipeline(map(unlimited, policies))


def simple_alternatives(study: Study) -> dict[str, Study]:
    """What any choice of thresholds has to beat."""
    return {
        NO_THRESHOLDS: study.instead(without_thresholds(study.candidate, studied(study))),
        ALWAYS_FLUSH: study.instead(study.baseline + AlwaysFlush),
    }


def require_one_model(study: Study, purpose: str) -> Study:
    """`study`, with no setting of the model left as an axis."""
    axes = {name: values for name, values in study.axes.items() if is_model_axis(name)}
    if loose := [name for name, values in axes.items() if len(values) > 1]:
        raise WaitlabError(f"{purpose} needs one model; fix {' and '.join(loose)} with .at(...)")
    return study.at({name: values[0] for name, values in axes.items()}) if axes else study


def figures(study: Study, counts: Iterable[str]) -> pd.DataFrame:
    """The point table cut down to `counts` and cycles, with typical kernels and probes apart."""
    points = study.points
    kinds = study.corpus.column("kind").to_numpy()
    apart = set(kinds) == set(_KINDS)
    split = study.points_by("kind") if apart else points

    def by_kind(column: str, name: str) -> dict[str, Any]:
        if not apart:
            return {column: points[column]}
        return {
            f"{name}_{kind}": split[column].to_numpy()[np.asarray(split["kind"] == kind)] for kind in _KINDS
        }

    return pd.DataFrame(
        {
            **by_kind("kernels_changed", "changed"),
            **{name: points[name] for name in (*counts, "helped", "hurt")},
            **by_kind("speedup", "speedup"),
            **{
                name: points[name]
                for name in ("worst_regression", "kernels_unsafe_base", "kernels_unsafe", "unsafe")
            },
        }
    )


def spell_range(values: Iterable[Any]) -> str:
    """Neighbouring values of an axis: numbers as their ends, anything else as a list."""
    given = list(values)
    words = [f"{value:g}" if isinstance(value, float) else str(shown(value)) for value in given]
    if len(given) > 1 and not any(isinstance(value, str | bool) for value in given):
        return f"{words[0]} to {words[-1]}"
    return ", ".join(words)


def ratios(*values: float) -> list[str]:
    """Speed-ups for a sentence, with as many decimals as it takes to tell them from each other and from 1."""
    distinct = {1.0, *(round(value, 6) for value in values)}
    decimals = next(n for n in (4, 5, 6) if len({round(value, n) for value in distinct}) == len(distinct))
    return [f"{value:.{decimals}f}" for value in values]


def in_order(values: Iterable[Any]) -> list[Any]:
    """Distinct values of an axis: numbers rising, with "unlimited" last, and anything else as given."""
    distinct = list(dict.fromkeys(values))
    if any(isinstance(value, str) for value in distinct):
        return distinct
    return sorted(distinct, key=lambda value: np.inf if value is None else value)
