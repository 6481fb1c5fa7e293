"""Modelled changes beside those that a user measured on a GPU."""

import warnings
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from waitlab.errors import InputError, WaitlabError
from waitlab.study import yardsticks
from waitlab.study.grid import shown
from waitlab.study.results import Study
from waitlab.study.timings import TIMES, read_timings

_LEAST_FOR_CORRELATION = 3


@dataclass(frozen=True, repr=False)
class Measured:
    table: pd.DataFrame  # a row for each kernel and point that was measured; a change below 0 is faster
    correlation: float  # Spearman's, over the rows that are safe on both sides; NaN if it has no meaning
    unmatched: tuple[str, ...]  # each line of the CSV that is not in the table, with the reason

    def __repr__(self) -> str:
        return f"{self.table.to_string(index=False)}\n{self.table.attrs['caption']}"

    def _repr_html_(self) -> str:
        from waitlab.report.views import measured_html

        return measured_html(self)


def join_measured(study: Study, path: str | Path, *, decimal: str | None = None) -> Measured:
    """Join a CSV of timings to a study.

    Its columns are `kernel`, `time_base` and `time` in any one unit; `target` or `file` if a name is not
    enough; and one for each axis of the study. Of rows that repeat, the medians are taken.
    """
    if decimal not in (None, ".", ","):
        raise WaitlabError(f"decimal must be '.' or ',', not {decimal!r}")
    study = yardsticks.require_one_model(study, "joining measured times")
    timings = read_timings(path, decimal)
    axes = {name: values for name, values in study.axes.items() if name in timings or len(values) > 1}
    if absent := [name for name in axes if name not in timings]:
        raise InputError(str(path), 0, f"it needs a column {absent[0]}, or fix that axis with .at(...)")
    kernels = study.kernels
    keys = [name for name in ("kernel", "target", "file") if name in timings]
    rows_of = kernels.groupby([*keys, *axes], sort=False).indices
    matched, unmatched = {}, []
    for line, row in zip(map(int, timings.index), timings.to_dict("records"), strict=True):
        key = tuple(row[name].lower() if name == "target" else row[name] for name in keys)
        key += tuple(_axis_value(study, name, row[name], str(path), line) for name in axes)
        found = [int(at) for at in rows_of.get(key if len(key) > 1 else key[0], ())]
        if len(found) > 1:
            column = "target" if kernels["target"].iloc[found].nunique() > 1 else "file"
            cause = f"several kernels are called {row['kernel']}; add a column {column}"
            raise InputError(str(path), line, cause)
        if found:
            matched[line] = found[0]
        else:
            unmatched.append(f"{path}:{line}: the study has no row for {', '.join(map(str, key))}")
    if not matched:
        raise WaitlabError(f"no line matches the study; {unmatched[0]}")
    if unmatched:
        warnings.warn(
            f"{len(unmatched)} lines were not used, and are in .unmatched; {unmatched[0]}", stacklevel=2
        )
    times = timings.loc[list(matched), list(TIMES)].groupby(list(matched.values())).median()
    rows = kernels.iloc[times.index].join(times)
    table = rows[[*axes, "kernel", "target", "cycles_base", "cycles", *TIMES]].assign(
        modelled_change=rows["cycles"] / rows["cycles_base"] - 1,
        measured_change=rows["time"] / rows["time_base"] - 1,
        **{name: rows[name] for name in ("verdict_base", "verdict", "unsafe")},
    )
    safe = table[rows["speedup"].notna()]
    correlation = _spearman(safe[["modelled_change", "measured_change"]])
    subject = (
        f"Modelled against measured change (rank correlation {correlation:.2f} over {len(safe)} safe rows)"
    )
    return Measured(study.labelled(table.reset_index(drop=True), subject), correlation, tuple(unmatched))


def _axis_value(study: Study, name: str, text: str, file: str, line: int) -> object:
    try:
        value = yardsticks.declared(study, name).check(text.replace(",", "."), name.partition(".")[0])
    except WaitlabError as error:
        raise InputError(file, line, str(error)) from None
    return shown(value)


def _spearman(pair: pd.DataFrame) -> float:
    return float(pair.corr("spearman", min_periods=_LEAST_FOR_CORRELATION).to_numpy()[0, 1])
