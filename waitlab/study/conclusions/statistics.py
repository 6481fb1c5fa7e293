"""What a study's modelled cycles add up to, and how far that can be relied on."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from waitlab import timing
from waitlab.errors import WaitlabError
from waitlab.study.conclusions import alternatives
from waitlab.study.running.grid import is_several
from waitlab.study.running.results import Study

MIN_FAMILIES = 5  # with fewer, a bootstrap interval says more about the resampling than about the kernels
UNCLEAR, _NO_SAFE_KERNEL = "unclear", "no safe kernel"
_RESAMPLES = 2000
_POINTS_AT_ONCE = 500

Floats = NDArray[np.float64]


def summary(study: Study, by: str | None = "kind") -> pd.DataFrame:
    """A row for each point and each value of the manifest column `by`: who gains, who loses, and how surely.

    Kernels that are not safe on both sides are left out of the speed-ups, and counted. A family contributes
    if the cycles of some kernel in it change. The 95% interval resamples whole families, since kernels of
    one family move together.
    """
    points = study.points if by is None else study.points_by(by)
    groups = pd.factorize(study.corpus.column(by))[0] if by else np.zeros(len(study.corpus), int)
    families = pd.factorize(study.corpus.column("family"))[0]
    logs = np.log(study.matrix("speedup"))
    spreads = [_spread(logs[:, groups == group], families[groups == group]) for group in np.unique(groups)]
    counts = ["kernels", "kernels_changed", "helped", "hurt", "kernels_left_out"]
    table = points[[*study.axes, *([by] if by else []), *counts, "speedup"]].copy()
    for name in spreads[0]:
        table[name] = np.stack([each[name] for each in spreads], axis=1).reshape(-1)
    table = table.join(points[["worst_regression", "kernels_unsafe_base", "kernels_unsafe", "unsafe"]])
    return study.labelled(
        table, f"Geometric-mean speed-up, with a 95% interval from {MIN_FAMILIES} families up"
    )


def _spread(logs: Floats, families: NDArray[np.intp]) -> dict[str, NDArray[np.generic]]:
    """From log speed-ups by point and kernel, NaN where left out: the figures that `summary` adds."""
    member = (families[:, None] == np.unique(families)).astype(float)
    gains = np.nan_to_num(logs)
    sums, sizes = gains @ member, ~np.isnan(logs) @ member
    contributing = np.count_nonzero((gains != 0) @ member, axis=1)
    count = member.shape[1]
    draws = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), _RESAMPLES).T
    interval = np.full((2, len(logs)), np.nan)
    enough = np.flatnonzero(contributing >= MIN_FAMILIES)
    for start in range(0, len(enough), _POINTS_AT_ONCE):
        rows = enough[start : start + _POINTS_AT_ONCE]
        means = sums[rows] @ draws / np.maximum(sizes[rows] @ draws, 1)
        interval[:, rows] = np.exp(np.quantile(means, [0.025, 0.975], axis=1))
    moved = np.count_nonzero(gains, axis=1)
    return {
        "speedup_low": interval[0],
        "speedup_high": interval[1],
        "speedup_changed": np.where(moved > 0, np.exp(gains.sum(axis=1) / np.maximum(moved, 1)), np.nan),
        "families": contributing,
    }


def across_profiles(
    study: Study, profiles: Sequence[object] = timing.PROFILES, by: str | None = None
) -> pd.DataFrame:
    """The study again under each latency profile.

    `holds` is true where all of them reach one conclusion, and none has an interval that includes 1.
    """
    again = _under(study, profiles)
    table = summary(again, by)
    conclusion = pd.Series(
        [_conclusion(speedup, hurt) for speedup, hurt in zip(table["speedup"], table["hurt"], strict=True)]
    ).mask((table["speedup_low"] <= 1) & (table["speedup_high"] >= 1), UNCLEAR)
    alike = [table[name].astype(str) for name in (*again.axes, by) if name and name != "profile"]
    agree = conclusion.groupby(alike or [pd.Series("", table.index)]).transform("nunique") == 1
    table["conclusion"] = conclusion
    table["holds"] = agree & ~conclusion.isin([UNCLEAR, _NO_SAFE_KERNEL])
    again.labelled(table, "Whether the conclusion holds under every profile")
    table.attrs["remarks"] = [
        "A conclusion holds if every profile reaches it and no 95% interval includes 1. With fewer than "
        f"{MIN_FAMILIES} families that contribute there is no interval, and it speaks for these kernels only."
    ]
    return table


def kernels_across_profiles(study: Study, profiles: Sequence[object] = timing.PROFILES) -> pd.DataFrame:
    """Each kernel that changes, with its speed-up under each profile and whether the gain keeps its sign."""
    again = _under(study, profiles)
    kernels, names = again.kernels, again.axes["profile"]
    runs = [kernels[kernels["profile"] == name].reset_index(drop=True) for name in names]
    axes = [name for name in again.axes if name != "profile"]
    table: pd.DataFrame = runs[0][[*axes, "file", "kernel", "target", "kind"]].copy()
    columns = {f"speedup_under_{name}": run["speedup"] for name, run in zip(names, runs, strict=True)}
    signs = np.sign(np.column_stack(list(columns.values())) - 1)
    table = table.assign(
        **columns,
        sign=list(map(_sign_in_words, signs)),
        keeps_sign=pd.Series(signs.min(axis=1) == signs.max(axis=1), dtype="boolean").mask(
            np.isnan(signs).any(axis=1)
        ),
        **{name: runs[0][name] for name in ("verdict_base", "verdict", "unsafe")},
    )
    table = table[np.any([run["changed"] for run in runs], axis=0)].reset_index(drop=True)
    again.labelled(table, "Whether the gain of each kernel that changes keeps its sign under every profile")
    heading = {"group": "Modelled speed-up", "digits": "ratio", "modelled": True}
    table.attrs["headings"] = {
        column: heading | {"header": name} for column, name in zip(columns, names, strict=True)
    }
    return table


def _under(study: Study, profiles: Sequence[object]) -> Study:
    axes = alternatives.parameter_axes(study)
    return study.instead(study.candidate, axes, profile=profiles if is_several(profiles) else [profiles])


def _sign_in_words(signs: Floats) -> str:
    if np.isnan(signs).any():
        return "not proved safe"
    if signs.min() < 0 < signs.max():
        return "flips"
    if not signs.any():
        return "ties"
    return ("gains" if signs.max() > 0 else "loses") + ("" if signs.all() else " or ties")


def _conclusion(speedup: float, hurt: int) -> str:
    if np.isnan(speedup):
        return _NO_SAFE_KERNEL
    if speedup < 1:
        return "slower"
    return "no change" if speedup == 1 and not hurt else "faster, but hurts some" if hurt else "faster"


def funnel(study: Study) -> pd.DataFrame:
    """For a study of one point: how many loops each test of the policy refuses, and how many are left."""
    if len(study.grid) > 1:
        raise WaitlabError("a funnel is of one point; fix the axes with .at(...) first")
    loops = study.loops
    named = {name for names in loops["policy"] for name in names.split(", ")}
    tests = {
        test: words
        for policy in study.candidate
        if policy.name in named
        for test, words in policy.tests.items()
    }
    decided = loops["policy"] != ""
    refused = loops[~(loops["taken"].where(decided, loops["changed"]))]
    causes = (
        refused["refused_by"].where(refused["refused_by"] != "", refused["reason"]).replace("", "unchanged")
    )
    tally = causes.value_counts(sort=False)
    steps = {**tests, **{cause: cause for cause in tally.index if cause not in tests}}
    table = pd.DataFrame(
        {
            "step": ["all loops", *steps.values()],
            "refused_by": ["", *steps],
            "refused": [0, *(int(tally.get(test, 0)) for test in steps)],
        }
    )
    table["left"] = len(loops) - table["refused"].cumsum()
    return study.labelled(table, "Loops left after each test")
