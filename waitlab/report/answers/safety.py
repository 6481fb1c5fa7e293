"""Which kernels race, under a policy or under LLVM itself, and what it costs to mend them."""

from html import escape

import pandas as pd

from waitlab.report.answers.prose import Answer, bold, code, sentences, some_of
from waitlab.study import Study
from waitlab.study.conclusions import alternatives
from waitlab.words import counted


def who_races(study: Study) -> Answer:
    """Of a sweep along one axis, such as a policy's forms: the kernels that gain a hazard at each value."""
    (axis,) = alternatives.parameter_axes(study)
    kernels = study.kernels
    said = []
    for value, rows in kernels.groupby(axis, sort=False):
        racing = rows[rows["unsafe"]]
        changed = f"{code(value)} changes {counted(int(rows['changed'].sum()), 'kernel')}"
        names = f": {_named(racing)}" if len(racing) else ""
        said.append(f"{changed} and gives a new hazard to {bold(len(racing) or 'none')}{names}.")
    inherited = int(study.points["kernels_unsafe_base"].iloc[0])
    before = f"Kernels with a hazard before, under {escape(study.provenance['baseline'])}: {inherited:,}."
    return Answer(*said, before)


def cost_of_fixes(study: Study) -> Answer:
    """Of a study of one point whose candidate mends its baseline."""
    kernels = study.kernels
    faulty = kernels[kernels["verdict_base"] == "hazard"]
    left = kernels[kernels["verdict"] == "hazard"]
    counts = (
        f"Of {counted(len(kernels), 'kernel')}, {bold(len(faulty))} have a hazard under "
        f"{escape(study.provenance['baseline'])}, and {bold(len(left))} with the fixes"
    )
    others = kernels[kernels["changed"] & (kernels["verdict_base"] != "hazard")]
    return Answer(
        sentences(
            counts + (f": {_named(left)}." if len(left) else "."),
            f"The modelled cycles of the {len(faulty):,} change by {_change(faulty)} in all."
            if len(faulty)
            else "",
            f"The fixes also change {counted(len(others), 'kernel')} with no hazard, by {_change(others)}."
            if len(others)
            else "",
        )
    )


def _change(rows: pd.DataFrame) -> str:
    return f"{rows['cycles'].sum() / rows['cycles_base'].sum() - 1:+.2%}"


def _named(rows: pd.DataFrame) -> str:
    targets = rows.groupby("kernel", sort=False)["target"].agg(", ".join)
    return some_of(f"{code(kernel)} ({escape(own)})" for kernel, own in targets.items())
