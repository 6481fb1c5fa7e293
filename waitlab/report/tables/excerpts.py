"""Some of a table's rows, with a sentence on the rest."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from waitlab.report.tables.marks import HAZARD, UNSAFE, marks_of, too_loose, unsafe_rows


class ShownRows(NamedTuple):
    rows: pd.DataFrame
    rest: str = ""  # says which rows these are, and how many of the others have a hazard


def first_rows(frame: pd.DataFrame, count: int | None) -> ShownRows:
    """The first `count` rows, and every wait that races."""
    if count is None or len(frame) <= count:
        return ShownRows(frame)
    shown = (np.arange(len(frame)) < count) | np.array(too_loose(frame))
    racing = ", and every wait that races" if shown.sum() > count else ""
    return _excerpt(frame, shown, f"The first {count:,} of {len(frame):,} rows{racing}.")


def top_rows(frame: pd.DataFrame, count: int) -> ShownRows:
    """The `count` kernels whose speed-up is furthest from 1, and any that are unsafe before those.

    Rows that are not kernels, or that the user has put in some other order, are taken from the top.
    """
    if len(frame) <= count or not {"kernel", "speedup"} <= set(frame):
        return first_rows(frame, count)
    speedups = frame["speedup"].dropna()
    if not (frame.index.is_monotonic_increasing or speedups.is_monotonic_decreasing):
        return first_rows(frame, count)
    unsafe = np.array(unsafe_rows(frame), bool)
    distance = np.where(unsafe, np.inf, np.nan_to_num(abs(np.log(frame["speedup"].to_numpy(float)))))
    shown = np.zeros(len(frame), bool)
    shown[np.argsort(-distance, kind="stable")[:count]] = True
    which = "that are unsafe or whose" if unsafe.any() else "whose"
    return _excerpt(
        frame, shown, f"The {count:,} of {len(frame):,} rows {which} speed-up is furthest from 1."
    )


def _excerpt(frame: pd.DataFrame, shown: np.ndarray, which: str) -> ShownRows:
    hidden = [mark for marks in marks_of(frame[~shown]) for mark in marks]
    unsafe, hazards = hidden.count(UNSAFE), hidden.count(HAZARD)
    facts = [f"{unsafe:,} {'is' if unsafe == 1 else 'are'} unsafe"] * bool(unsafe)
    if hazards:
        facts.append(f"{hazards:,}{' more' * bool(unsafe)} {'has' if hazards == 1 else 'have'} a hazard")
    return ShownRows(frame[shown], which + (f" Of the others, {' and '.join(facts)}." if facts else ""))
