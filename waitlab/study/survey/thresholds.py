"""The thresholds of `ds_relax` on a survey's gfx12 kernels: moved alone, and judged on unseen packages."""

from collections.abc import Mapping
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd

from waitlab import timing
from waitlab.policies import DsRelax
from waitlab.study.conclusions.alternatives import spell_range, title_of
from waitlab.study.survey import votes
from waitlab.study.survey.labels import ONE_VOTE, labelled
from waitlab.study.survey.results import Survey, is_gfx12
from waitlab.study.survey.trials import DEFAULTS, GRID, NO_THRESHOLDS, TRIPS
from waitlab.words import counted

Setting = Mapping[str, float]
_NAMED = {"defaults": DEFAULTS, "no thresholds": NO_THRESHOLDS}


def in_words(survey: Survey) -> str:
    """How often the relaxation acts, in a few sentences."""
    loops = survey.loops[survey.loops["refused_by"] != "target"]
    if loops.empty:
        return "The survey has no loop on gfx12, so the relaxation cannot act."
    taken, lifted = (int((loops[name] == "").sum()) for name in ("refused_by", "refused_without_thresholds"))
    words = (
        f"Of {counted(len(loops), 'loop')} on gfx12, {(loops['matrix_ops'] > 0).sum():,} have a WMMA. The "
        f"relaxation takes {taken:,} at its defaults, and {lifted:,} with no thresholds."
    )
    if not lifted:
        return f"{words} So no setting of the thresholds changes any kernel, and there is nothing to choose."
    return (
        f"{words} The grid's best point on these same kernels is {spelt(choose(survey))} ({', '.join(GRID)})."
    )


def one_at_a_time(survey: Survey, *, others_lifted: bool = False) -> pd.DataFrame:
    """Each threshold at each value, with the others at their defaults or lifted. Equal rows merge."""
    survey, rest = _on_gfx12(survey), NO_THRESHOLDS if others_lifted else DEFAULTS
    rows = []
    for name, values in GRID.items():
        found = {value: _gains(survey, {**rest, name: value}) for value in values}
        # NaN is not equal to itself, so rows are compared as text.
        for _, equal in groupby(found.items(), lambda pair: repr(pair[1])):
            merged, figures = zip(*equal, strict=True)
            title, is_default = title_of(DsRelax.parameters()[name]), DEFAULTS[name] in merged
            rows.append(
                {"threshold": title, "values": spell_range(merged), "default": is_default} | figures[0]
            )
    table = pd.DataFrame(rows)
    others = "lifted" if others_lifted else "at their defaults"
    return labelled(
        table,
        survey,
        f"Each threshold of ds_relax alone, against LLVM 22 on gfx12, the others {others}",
        ONE_VOTE,
    )


def across_models(survey: Survey) -> pd.DataFrame:
    """The defaults, and no thresholds, under each latency profile and trip count."""
    survey = _on_gfx12(survey)
    table = pd.DataFrame(
        {"setting": name, "profile": profile, "trips": trips, **_gains(survey, setting, profile, trips)}
        for name, setting in _NAMED.items()
        for profile in timing.PROFILES
        for trips in TRIPS
    )
    return labelled(table, survey, "ds_relax against LLVM 22 on gfx12, under other models", ONE_VOTE)


def held_out(survey: Survey, max_regression: float = 0.01) -> pd.DataFrame:
    """For each package that responds: the thresholds chosen on all the others, and how they do on it.

    The choice is that of `choose`. A family that the package shares with others is not chosen on either.
    """
    survey = _on_gfx12(survey)
    kernels, rows = survey.kernels, []
    for package in kernels["package"][survey.trials["row"].unique()].unique():
        own = kernels["package"] == package
        others = ~kernels["family"].isin(kernels["family"][own])
        chosen = choose(survey.at_rows(kernels.index[others]), max_regression)
        judged = survey.at_rows(kernels.index[own])
        rows += [
            {"package": package, "setting": name, **_gains(judged, setting)}
            for name, setting in {f"chosen elsewhere: {spelt(chosen)}": chosen, **_NAMED}.items()
        ]
    return labelled(
        pd.DataFrame(rows, columns=None if rows else ["package", "setting"]),
        survey,
        f"Thresholds chosen on the other packages, to slow no kernel by over {max_regression:.0%}, and "
        "judged on one",
        f"Settings are in the order {', '.join(GRID)}." if rows else "No package responds to any setting.",
        ONE_VOTE,
    )


def choose(survey: Survey, max_regression: float = 0.01) -> Setting:
    """The point of the grid that gains most, breaks no kernel and slows none by more than `max_regression`.

    Among equals it is the one nearest the defaults. If there is no such point, it is the defaults.
    """
    kernels = survey.kernels[survey.kernels["verdict_base"] == "safe"]
    trials = _under(survey, timing.DEFAULT_PROFILE, timing.DEFAULT_TRIPS)
    weights = 1 / kernels.groupby("family")["family"].transform("size")
    trials = trials.assign(
        gain=np.log(trials["speedup"]) * trials["row"].map(weights),
        bad=~(trials["speedup"] >= 1 / (1 + max_regression)),
    )
    points = pd.MultiIndex.from_product([list(values) for values in GRID.values()], names=list(GRID))
    scores = trials.groupby(list(GRID))[["gain", "bad"]].sum().reindex(points, fill_value=0)
    allowed = scores["gain"][scores["bad"] == 0]
    if allowed.empty:
        return DEFAULTS
    equals = allowed.index[np.isclose(allowed, allowed.max(), rtol=1e-6, atol=0)]
    return min((dict(zip(GRID, point, strict=True)) for point in equals), key=_steps_from_defaults)


def spelt(setting: Setting) -> str:
    return ", ".join(f"{setting[name]:g}" for name in GRID)


def _steps_from_defaults(setting: Setting) -> int:
    return sum(
        abs(values.index(setting[name]) - values.index(DEFAULTS[name])) for name, values in GRID.items()
    )


def _on_gfx12(survey: Survey) -> Survey:
    return survey.at_rows(survey.kernels.index[survey.kernels["target"].map(is_gfx12).astype(bool)])


def _under(survey: Survey, profile: str, trips: int) -> pd.DataFrame:
    return survey.trials[(survey.trials["trips"] == trips) & (survey.trials["profile"] == profile)]


def _gains(
    survey: Survey, setting: Setting, profile: str = timing.DEFAULT_PROFILE, trips: int = timing.DEFAULT_TRIPS
) -> dict[str, Any]:
    trials, kernels = _under(survey, profile, trips), survey.kernels
    changed = trials[(trials[list(GRID)] == [setting[name] for name in GRID]).all(axis=1)]
    speedups = pd.Series(1.0, kernels.index).where(kernels["verdict_base"] == "safe")
    speedups[changed["row"].to_numpy()] = changed["speedup"].to_numpy()
    return votes.gains(speedups, kernels["family"]) | {"unsafe": bool(changed["speedup"].isna().any())}
