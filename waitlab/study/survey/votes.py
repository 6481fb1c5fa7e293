"""Statistics in which each family has one vote, however many instances of its template were compiled."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from waitlab.study.conclusions.statistics import MIN_FAMILIES

_RESAMPLES = 2000


class Estimate(NamedTuple):
    mean: float
    low: float  # of a 95% interval; NaN where too few families contribute
    high: float
    families: int  # that contribute, having some value other than 0


def over_families(values: "pd.Series[float]", families: "pd.Series[str]") -> Estimate:
    """The mean of the families' means, with an interval from resampling families. NaN is left out."""
    values = values.dropna()
    means = values.groupby(families).mean().to_numpy(float)
    contributing = families[values.index[values != 0]].nunique()
    low = high = np.nan
    if contributing >= MIN_FAMILIES:
        draws = np.random.default_rng(0).integers(len(means), size=(_RESAMPLES, len(means)))
        low, high = np.quantile(means[draws].mean(axis=1), [0.025, 0.975])
    return Estimate(means.mean() if len(means) else np.nan, low, high, contributing)


def gains(speedups: "pd.Series[float]", families: "pd.Series[str]") -> dict[str, Any]:
    """The columns that describe some kernels' speed-ups. A kernel with NaN is left out."""
    logs = over_families(pd.Series(np.log(speedups), speedups.index), families)
    return {
        "kernels": int(speedups.count()),
        "helped": int((speedups > 1).sum()),
        "hurt": int((speedups < 1).sum()),
        "families": logs.families,
        "speedup": np.exp(logs.mean),
        "speedup_low": np.exp(logs.low),
        "speedup_high": np.exp(logs.high),
        "greatest_gain": max(speedups.max() - 1, 0.0),
        "worst_regression": max(1 / speedups.min() - 1, 0.0),
    }
