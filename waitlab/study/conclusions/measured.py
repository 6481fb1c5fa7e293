"""Modelled changes beside those that a user measured on a GPU."""

import math
import warnings
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from waitlab.errors import InputError, WaitlabError
from waitlab.formats.symbols import demangled
from waitlab.study.conclusions import alternatives
from waitlab.study.conclusions.timings import TIMES, read_timings
from waitlab.study.running.grid import shown
from waitlab.study.running.results import Study

_LEAST_FOR_CORRELATION = 3
_LONGEST_NAME = 200  # in a message; a template's instance can run to thousands of characters


@dataclass(frozen=True, repr=False)
class Measured:
    table: pd.DataFrame  # a row for each kernel and point that was measured; a change below 0 is faster
    correlation: float  # Spearman's, over the rows that are safe on both sides; NaN if it has no meaning
    unmatched: tuple[str, ...]  # each line of the CSV that is not in the table, with the reason

    @property
    def has_baseline(self) -> bool:
        """Whether the baseline was timed too. If not, times are ranked against cycles, and not changes."""
        return bool(self.table["time_base"].notna().any())

    def __repr__(self) -> str:
        return f"{self.table.to_string(index=False)}\n{self.table.attrs['caption']}"

    def _repr_html_(self) -> str:
        from waitlab.report.views import measured_html, table_html

        return measured_html(self) if self.has_baseline else table_html(self.table)


def join_measured(
    study: Study, path: str | Path, *, base: str | Path | None = None, decimal: str | None = None
) -> Measured:
    """Join a CSV of timings to a study.

    Its columns are `kernel`, `time_base` and `time` in any one unit; `target` or `file` if a name is not
    enough; and one for each axis of the study. Of rows that repeat, the medians are taken.

    Or `path` is rocprofv3's kernel_trace.csv or kernel_stats.csv for the candidate, at one point of the
    study, and `base` the same for the baseline.
    """
    if decimal not in (None, ".", ","):
        raise WaitlabError(f"decimal must be '.' or ',', not {decimal!r}")
    study = alternatives.require_one_model(study, "joining measured times")
    timings = read_timings(path, decimal) if base is None else _of_rocprof(path, decimal)
    if is_from_rocprof := "time_base" not in timings:
        before = timings[:0] if base is None else _of_rocprof(base, decimal)
        timings = _paired(timings, before, set(study.kernels["kernel"]))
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
            mend = "sweep only the one that was run" if is_from_rocprof else f"add a column {column}"
            cause = f"several kernels are called {row['kernel']}; {mend}"
            raise InputError(str(path), line, cause)
        if not found:
            name = ", ".join(map(str, key))
            name = name if len(name) <= _LONGEST_NAME else f"{name[:_LONGEST_NAME]}..."
            unmatched.append(f"{path}:{line}: the study has no row for {name}")
        elif base is not None and math.isnan(row["time_base"]):
            unmatched.append(f"{path}:{line}: {base} has no time for {row['kernel']}")
        else:
            matched[line] = found[0]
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
    if table["time_base"].notna().any():
        subject, pair = "Modelled against measured change", ["modelled_change", "measured_change"]
    else:
        subject, pair = "Modelled cycles of a wave against measured time of a launch", ["cycles", "time"]
    correlation = _spearman(safe[pair])
    subject += f" (rank correlation {correlation:.2f} over {len(safe)} safe rows)"
    return Measured(study.labelled(table.reset_index(drop=True), subject), correlation, tuple(unmatched))


def _of_rocprof(path: str | Path, decimal: str | None) -> pd.DataFrame:
    timings = read_timings(path, decimal)
    if "time_base" in timings:
        raise InputError(str(path), 0, "it is neither a kernel_trace.csv nor a kernel_stats.csv of rocprofv3")
    return timings


def _paired(timings: pd.DataFrame, before: pd.DataFrame, names: Collection[str]) -> pd.DataFrame:
    """rocprofv3's two runs as one table. It demangles the kernels' `names`, so they are turned back."""
    mangled = {}
    if any("(" in name for each in (timings, before) for name in each["kernel"]):
        mangled = {plain.replace(" ", ""): name for name, plain in demangled(names).items()}
    kernels, kernels_before = (
        [mangled.get(name.replace(" ", ""), name) for name in each["kernel"]] for each in (timings, before)
    )
    time_base = dict(zip(kernels_before, before["time"], strict=True))
    return timings.assign(kernel=kernels, time_base=[time_base.get(name, math.nan) for name in kernels])


def _axis_value(study: Study, name: str, text: str, file: str, line: int) -> object:
    try:
        value = alternatives.declared(study, name).check(text.replace(",", "."), name.partition(".")[0])
    except WaitlabError as error:
        raise InputError(file, line, str(error)) from None
    return shown(value)


def _spearman(pair: pd.DataFrame) -> float:
    return float(pair.corr("spearman", min_periods=_LEAST_FOR_CORRELATION).to_numpy()[0, 1])
