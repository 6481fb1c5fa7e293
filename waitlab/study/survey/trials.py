"""The sweep of `ds_relax`'s thresholds that a survey records."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from waitlab import timing
from waitlab.policies import DsRelax
from waitlab.study.kernels.corpus import Corpus
from waitlab.study.running.results import Study, sweep
from waitlab.workers import Progress

GRID: Mapping[str, tuple[float, ...]] = {
    "min_ds_loads": (0, 4, 8, 16, 32),
    "min_matrix_ops": (0, 1, 4, 8, 16),
    "min_gain": (0, 2, 4, 8),
    "conservative_fraction": (0.25, 0.5, 0.75, 1.0),
    "min_density": (0.0, 0.1, 0.25, 0.5),
}
DEFAULTS = {name: DsRelax.parameters()[name].default for name in GRID}
NO_THRESHOLDS: Mapping[str, Any] = {name: DsRelax.parameters()[name].no_limit for name in GRID}
TRIPS = (4, timing.DEFAULT_TRIPS, 256)


def run(corpus: Corpus, rows: Sequence[int], jobs: int | None, progress: Progress) -> pd.DataFrame:
    """The whole grid under the default model, and the defaults and no thresholds under other models.

    `corpus` holds the kernels in which `ds_relax` takes a loop when it has no thresholds. No setting takes
    one elsewhere. `rows` are theirs in the survey.
    """
    if not rows:
        return pd.DataFrame()
    axes = {f"{DsRelax.name}.{name}": values for name, values in GRID.items()}
    found = [_changed(sweep(corpus, DsRelax, vary=axes, jobs=jobs, progress=progress), rows)]
    for setting in (DEFAULTS, NO_THRESHOLDS):
        one = {f"{DsRelax.name}.{name}": [value] for name, value in setting.items()}
        study = sweep(
            corpus, DsRelax, vary=one, profile=timing.PROFILES, trips=TRIPS, jobs=jobs, progress=progress
        )
        found.append(_changed(study, rows))
    return pd.concat(found).drop_duplicates().sort_values("row", kind="stable", ignore_index=True)


def _changed(study: Study, rows: Sequence[int]) -> pd.DataFrame:
    """A row wherever the speed-up is not 1. It is empty where a safe kernel stops being safe."""
    speedups = study.matrix("speedup").round(7)
    point, kernel = np.nonzero((speedups != 1) & (study.matrix("verdict_base") == "safe"))
    settings = study.points.rename(columns=lambda name: name.removeprefix(f"{DsRelax.name}."))
    table = settings[["profile", "trips", *GRID]].iloc[point]
    return table.assign(row=np.asarray(rows)[kernel], speedup=speedups[point, kernel])
