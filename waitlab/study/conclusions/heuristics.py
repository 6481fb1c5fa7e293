"""Every heuristic on one corpus, as a share of the gain that `best` finds."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from waitlab import analysis, policies, timing
from waitlab.engine import Pipeline, Policy
from waitlab.engine.policy import unlimited
from waitlab.errors import WaitlabError
from waitlab.policies.preheader_order import PreheaderOrder
from waitlab.study.conclusions import alternatives
from waitlab.study.kernels.corpus import Kernels
from waitlab.study.running.results import Study, sweep

BEST, FLOOR = "best", "no waits at all"

STANDARD: Mapping[str, Policy] = {
    "ds_relax, stage 4": policies.DsRelax(form="stage4"),
    "ds_relax, safe": policies.DsRelax(),
    "ds_relax, safe, no thresholds": unlimited(policies.DsRelax()),
    "ds_relax, flush": policies.DsRelax(form="flush"),
    "ds_flush, flush points": policies.DsFlush(form="flush_points"),
    "ds_flush, split barriers": policies.DsFlush(form="split_barriers"),
    "ds_flush, any target": policies.DsFlush(any_target=True),
    "vmem_flush, any target": policies.VmemFlush(any_target=True),
    "always_flush": policies.AlwaysFlush(),
    "branch_padding": policies.BranchPadding(),
    "branch_padding, only if gain": policies.BranchPadding(only_if_gain=True),
    "preheader_order": PreheaderOrder(),
    "timelines": policies.Timelines(),
}


def compare_heuristics(
    corpus: Kernels | Study,
    heuristics: Mapping[str, Policy | type[Policy] | Pipeline] = STANDARD,
    **options: Any,
) -> pd.DataFrame:
    """A row for each heuristic added to the baseline, then `best`, then the floor. `options` are `sweep`'s.

    A study in place of the corpus gives its kernels, baseline and model.

    The share is the ratio of the logarithms of two geometric means over all the kernels. The floor is the
    baseline's code with no wait at all: it would race, and shows only how much there is to gain.
    """
    if isinstance(corpus, Study) and options:
        raise WaitlabError("a study already has its options; give them with kernels instead")
    base = corpus.instead(corpus.baseline) if isinstance(corpus, Study) else sweep(corpus, **options)
    base = alternatives.require_one_model(base, "a comparison of heuristics")
    if all(each.final for each in base.corpus):
        heuristics = {name: each for name, each in heuristics.items() if not getattr(each, "needs_mir", "")}
    named = {**heuristics, BEST: policies.Best.under(base.model)}
    studies = [
        base.instead(each if isinstance(each, Pipeline) else base.baseline + each) for each in named.values()
    ]
    table = pd.concat(
        [alternatives.figures(study, ["families_changed"]) for study in studies], ignore_index=True
    )
    table.insert(0, "heuristic", list(named))
    gains = np.log([study.points["speedup"].iloc[0] for study in studies])
    floor = _floor(base)
    kinds = base.corpus.column("kind").to_numpy()
    last = {"heuristic": FLOOR, "unsafe": True}
    for column, kind in alternatives.SPEEDUP_KINDS.items():
        if column in table:
            last[column] = np.exp(pd.Series(floor[kinds == kind] if kind else floor).mean())
    whole = {name: "Int64" for name, dtype in table.dtypes.items() if dtype.kind == "i"}
    table = pd.concat([table, pd.DataFrame([last])], ignore_index=True).astype(whole)
    shares = np.append(gains, pd.Series(floor).mean()) / gains[-1] if gains[-1] > 0 else np.nan
    table.insert(list(table).index("worst_regression"), "share", shares)
    about = base.provenance | {"candidate": "baseline + each heuristic"}
    subject = "Each heuristic, with its share of the gain that best finds"
    base.corpus.census.label(table, subject, about)
    table.attrs["remarks"] = [
        f"“{BEST}” tries flushes, pads, timelines and orders of loads, and keeps what the model "
        f"prefers. “{FLOOR}” is a bound, not a policy."
    ]
    return table


def _floor(base: Study) -> Any:
    """The log speed-up of each kernel without its waits; NaN where the baseline is not safe."""
    floors = np.array(
        [timing.floor(analysis.insert(each, base.baseline).function, base.model) for each in base.corpus]
    )
    cycles = base.matrix("cycles_base")[0]
    ratios = np.divide(cycles, floors, out=np.ones_like(cycles), where=floors > 0)
    return np.where(base.matrix("left_out")[0], np.nan, np.log(ratios))
