"""What a survey says: its reach, the loops that pass each test, gains, needless stall and hazards."""

import numpy as np
import pandas as pd

from waitlab.policies import DsRelax
from waitlab.study.survey import votes
from waitlab.study.survey.kernel import BEST, FAILED, HEURISTICS, LARGEST_FOR_BEST, UNREAD
from waitlab.study.survey.labels import ONE_VOTE, labelled
from waitlab.study.survey.results import Survey, is_gfx12

ALL = "all"
NOT_REVIEWED = "not reviewed"
_FACTS = {"min_ds_loads": "ds_loads", "min_matrix_ops": "matrix_ops", "min_density": "density"}


def coverage(survey: Survey) -> pd.DataFrame:
    """A row for each package, then one for all: how many kernels, and their verdicts as shipped."""
    rows = [
        {
            "package": package,
            "version": survey.packages.get(package, {}).get("version", ""),
            "kernels": len(kernels),
            "on_gfx12": int(kernels["target"].map(is_gfx12).sum()),
            "all_families": kernels["family"].nunique(),
            **{name: int((kernels["verdict"] == name).sum()) for name in ("safe", "hazard", "incomplete")},
            "no_verdict": int(kernels["verdict"].isin((UNREAD, FAILED)).sum()),
            "same_waits": kernels["as_shipped"].astype(float).mean(),
        }
        for package, kernels in _by_package(survey.kernels)
    ]
    return labelled(pd.DataFrame(rows), survey, "The kernels of each package, and their verdicts as shipped")


def funnel(survey: Survey) -> pd.DataFrame:
    """How many loops are left after each test of `ds_relax`, at its defaults and with no thresholds."""
    loops = survey.loops.join(survey.kernels["family"], on="row")
    on_gfx12 = loops[loops["refused_by"] != "target"]
    left, lifted, rows = loops, loops, []
    for test, step in {"": "all loops", **DsRelax.tests}.items():
        before = len(left)
        if test:
            left, lifted = (
                left[left["refused_by"] != test],
                lifted[lifted["refused_without_thresholds"] != test],
            )
        alone = (on_gfx12[_FACTS[test]] >= getattr(DsRelax(), test)).sum() if test in _FACTS else None
        rows.append((step, before - len(left), len(left), lifted.shape[0], alone, left["family"].nunique()))
    columns = ["step", "refused", "left", "left_without_thresholds", "pass_alone", "families_left"]
    table = pd.DataFrame(rows, columns=columns).astype({"pass_alone": "Int64"})
    return labelled(table, survey, "Loops left after each test of ds_relax")


def heuristics(survey: Survey, *, detailed: bool = False) -> pd.DataFrame:
    """A row for each heuristic that was run on every kernel, against LLVM 22's waits inserted again.

    With `detailed`, a row for every heuristic and for `best`, on the kernels on which `best` was run.
    """
    kernels, subject = survey.kernels, "Each heuristic added to LLVM 22"
    if detailed:
        kernels = kernels[kernels["detailed"].fillna(False) & (kernels["instructions"] <= LARGEST_FOR_BEST)]
        subject += f", on the detailed sample's kernels of up to {LARGEST_FOR_BEST:,} instructions"
    broken = kernels["broken_by"].str.split().explode().value_counts()
    table = pd.DataFrame(
        {"heuristic": each.title, **votes.gains(kernels[f"speedup_{name}"], kernels["family"])}
        | {"broken": broken.get(name, 0), "unsafe": name in broken}
        for name, each in HEURISTICS.items()
        if detailed or not each.costly
    )
    if detailed:
        logs = np.log(table["speedup"].to_numpy())
        most = logs[list(HEURISTICS).index(BEST)]
        table.insert(list(table).index("broken"), "share", logs / most if most > 0 else np.nan)
    return labelled(table, survey.at_rows(kernels.index), subject, ONE_VOTE)


def strictness(survey: Survey) -> pd.DataFrame:
    """For each package, in the detailed sample: the share of stall at waits stricter than they need be."""
    sample = survey.kernels.dropna(subset="stall_too_strict")
    rows = []
    for package, kernels in _by_package(sample):
        families, stall = kernels["family"], kernels["stall"].where(kernels["stall"] > 0)
        strict = votes.over_families(kernels["stall_too_strict"] / stall, families)
        rows.append(
            {
                "package": package,
                "kernels": len(kernels),
                "stalled": votes.over_families(kernels["stall"] / kernels["cycles"], families).mean,
                "too_strict": strict.mean,
                "too_strict_low": strict.low,
                "too_strict_high": strict.high,
                "may_order": votes.over_families(kernels["stall_may_order"] / stall, families).mean,
                "speedup_again": votes.gains(kernels["speedup_base"], families)["speedup"],
            }
        )
    return labelled(
        pd.DataFrame(rows),
        survey.at_rows(sample.index),
        "Stall at waits stricter than they need be, in the detailed sample's safe kernels as shipped",
        "The stall at a loosened wait can move to the next one, so the shares are not gains.",
        ONE_VOTE,
    )


def hazards(survey: Survey, severity: str = "hazard") -> pd.DataFrame:
    """A row for each rule that a family breaks as shipped. With "unchecked", for what was not checked."""
    keys = ["package", "family", "rule"]
    found = survey.findings[survey.findings["severity"] == severity]
    found = found.join(survey.kernels[["package", "family", "kernel", "target"]], on="row")
    table = found.groupby(keys, as_index=False).agg(
        kernels=("row", "nunique"),
        example=("kernel", "first"),
        on=("target", "first"),
        line=("line", "first"),
    )
    table = table.merge(survey.review, how="left", on=keys).fillna({"judgement": NOT_REVIEWED, "note": ""})
    subject = "Hazards in the code as shipped" if severity == "hazard" else "What could not be checked"
    remarks = ["A language model made the judgements from the disassembly; nothing was run on a GPU."]
    return labelled(table, survey, subject, *remarks * bool((table["judgement"] != NOT_REVIEWED).any()))


def _by_package(kernels: pd.DataFrame) -> list[tuple[str, pd.DataFrame]]:
    groups = [(str(package), some) for package, some in kernels.groupby("package", sort=False)]
    return groups if len(groups) == 1 else [*groups, (ALL, kernels)]
