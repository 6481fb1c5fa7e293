"""The table that a paper wants: one threshold at a time, with equal rows merged into ranges."""

from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd

from waitlab.engine import Parameter, Pipeline, Policy
from waitlab.errors import WaitlabError
from waitlab.policies import DsRelax
from waitlab.study.conclusions import alternatives
from waitlab.study.kernels.corpus import Kernels
from waitlab.study.running.results import Study, sweep

_COUNTS = ("loops_changed", "loop_drains_removed", "relaxed", "added")


def sensitivity(
    subject: Study | Kernels, *policies: Policy | type[Policy] | Pipeline, **options: Any
) -> pd.DataFrame:
    """Each parameter moved alone, with the others as the candidate has them, and its default marked.

    `subject` is a study, or kernels followed by what `sweep` takes; the policy is then `DsRelax` unless
    another is given. The parameters are the axes or, if there are none, each threshold over its span.
    """
    if isinstance(subject, Study):
        if policies or options:
            raise WaitlabError("a study already has its policies and options; give them with kernels instead")
        study = subject
    else:
        study = sweep(subject, *(policies or (() if "vary" in options else (DsRelax,))), **options)
    study = alternatives.require_one_model(study, "a sensitivity table")
    axes = alternatives.parameter_axes(study)
    held = {name: values[0] for name, values in axes.items() if len(values) == 1}
    study = study.at(held) if held else study
    axes = {name: values for name, values in axes.items() if name not in held} or spans(study)
    rows = [row for name, values in axes.items() for row in _rows(study, name, values)]
    for name, other in alternatives.simple_alternatives(study).items():
        rows.append({"threshold": name, "values": "", "default": False, **_records(other)[0]})
    # Each parameter is held at the candidate's value in the other rows, so the caption must name them all.
    return study.instead(study.candidate).labelled(pd.DataFrame(rows), "One threshold at a time")


def spans(study: Study) -> dict[str, tuple[Any, ...]]:
    numbers = {
        f"{policy.name}.{name}": each
        for policy in alternatives.studied(study)
        for name, each in policy.parameters().items()
        if each.span
    }
    thresholds = {name: each for name, each in numbers.items() if each.is_threshold}
    return {name: _steps(each) for name, each in (thresholds or numbers).items()}


def _steps(parameter: Parameter) -> tuple[Any, ...]:
    assert parameter.span is not None
    low, high = parameter.span
    step = parameter.step or (1 if parameter.kind is int else (high - low) / 20)
    return tuple(parameter.kind(round(value, 10)) for value in np.arange(low, high + step / 2, step))


def _rows(study: Study, name: str, given: tuple[Any, ...]) -> list[dict[str, Any]]:
    parameter = alternatives.declared(study, name)
    values = alternatives.in_order((*given, parameter.default))
    records = _records(study.instead(study.candidate, {name: values}))
    rows = []
    # NaN is not equal to itself, so rows are compared as text.
    for _, equal in groupby(zip(values, records, strict=True), key=lambda pair: repr(pair[1])):
        merged, figures = zip(*equal, strict=True)
        label = alternatives.title_of(parameter)
        spelt = alternatives.spell_range(merged)
        rows.append(
            {"threshold": label, "values": spelt, "default": parameter.default in merged, **figures[0]}
        )
    return rows


def _records(study: Study) -> list[dict[Any, Any]]:
    return alternatives.figures(study, _COUNTS).to_dict("records")
