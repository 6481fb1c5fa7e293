"""The hazards of a study, kernel by kernel, and a reduced case of one for a bug report."""

from html import escape

import pandas as pd

from waitlab import analysis, formats
from waitlab.analysis import Result
from waitlab.engine import Pipeline
from waitlab.errors import WaitlabError
from waitlab.policies import LLVM22, describe
from waitlab.program import Function
from waitlab.study.running.results import Study


def baseline_hazards(study: Study, also: Pipeline | None = None) -> pd.DataFrame:
    """In a study of one point, each kernel with a hazard under the baseline, smallest first.

    A row names the rules that the kernel breaks, and gives its verdict under the candidate and under `also`.
    """
    if len(study.grid) > 1:
        raise WaitlabError("this table is of one point; fix the axes with .at(...) first")
    kernels = study.kernels
    faulty = kernels[kernels["verdict_base"] == "hazard"]
    faulty = faulty.iloc[study.corpus.column("instructions")[faulty.index].argsort(kind="stable")]
    results = [study.comparison(at).base for at in faulty.index]
    table = faulty[["kernel", "target"]].assign(
        rule=[", ".join(dict.fromkeys(each.rule for each in result.report.hazards)) for result in results],
        **{name: faulty[name] for name in ("cycles_base", "cycles", "verdict_base", "verdict", "unsafe")},
    )
    if also is not None:
        table["verdict_also"] = [analysis.insert(result.original, also).verdict for result in results]
    study.labelled(table, "The kernels that have a hazard before")
    if also is not None:
        table.attrs["headings"] = {"verdict_also": {"group": "Verdict", "header": describe(also)}}
    return table


class BugReport(str):
    """A MIR test with its RUN line. Its last lines say what goes wrong. `wl.export` writes it."""

    def _repr_html_(self) -> str:
        return f"<pre>{escape(self)}</pre>"


def bug_report(kernel: Function | Result, pipeline: Pipeline = LLVM22) -> BugReport:
    """The kernel's first hazard under `pipeline`, or a result's own, in as little MIR as still shows it."""
    from waitlab import parity  # here, since every export imports this module for `BugReport`

    if isinstance(kernel, Result):
        return bug_report(kernel.original, kernel.pipeline)
    if not isinstance(kernel, Function):
        raise WaitlabError(f"a bug report is of one kernel, such as wl.load(path)[0], not {kernel!r}")
    if kernel.final:
        raise WaitlabError(f"'{kernel.name}' is finished code; a test for llc needs its MIR or LLVM IR")
    symptom = parity.hazard(kernel, pipeline)
    if symptom is None:
        raise WaitlabError(
            f"'{kernel.name}' has no hazard under {describe(pipeline)}, so there is nothing to report"
        )
    return BugReport(
        parity.reduce(formats.Source(kernel.file, "mir", kernel.source, (kernel,)), kernel, symptom)
    )
