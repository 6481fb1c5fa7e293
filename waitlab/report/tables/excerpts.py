"""Part of a table: the rows shown, with a sentence on the rest, and the columns that suit a paper."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from waitlab.report.tables.latex import can_turn, fits_across
from waitlab.report.tables.table import FILES, HAZARD, UNSAFE, Column, Table, marks_of, too_loose, unsafe_rows

_FEW_COLUMNS = 10
_OTHERS = "*"  # the place of any column that is not named below, such as one that a user added
# What a paper wants most comes first. A column for "before" comes with its "after".
_WANTED = (
    *("speedup", "speedup_typical", "share", "modelled_stall", "counter", "count", "loosest", "after"),
    *("change", "sign", "stall_measured", "stall_modelled", "address", "status", "severity", "rule"),
    *("stall_per_trip", "taken", "changed_typical", "helped", "hurt", "worst_regression"),
    *("kernels_changed", "kernels", "conclusion", "holds", "speedup_high"),
    *("break_even_trips", "refused_by"),
    *(
        "instruction",
        "advice",
        "relaxed",
        "added",
        "cycles",
        "waits",
        "verdict",
        "kernels_unsafe",
        "kind",
        "loop",
    ),
    *("speedup_probe", "changed_probe", "removed", "tightened", "pads", "loops_changed"),
    _OTHERS,
)
_SPARE = {
    *("family", "block", "changed", "depth", "policy", "families_changed", "as_shipped", "occupancy"),
    *("relaxed_in_loops", "tightened_in_loops", "added_in_loops", "removed_in_loops", "wait", "consumer"),
}
_PAIRS = {"before": "after", "speedup_low": "speedup_high"}


class Excerpt(NamedTuple):
    rows: pd.DataFrame
    rest: str = ""  # says which rows these are, and what hides among the others


def first_rows(frame: pd.DataFrame, count: int | None) -> Excerpt:
    """The first `count` rows, and every wait that races."""
    if count is None or len(frame) <= count:
        return Excerpt(frame)
    shown = (np.arange(len(frame)) < count) | np.array(too_loose(frame))
    racing = ", and every wait that races" if shown.sum() > count else ""
    return _excerpt(frame, shown, f"The first {count:,} of {len(frame):,} rows{racing}.")


def top_rows(frame: pd.DataFrame, count: int) -> Excerpt:
    """Of kernels as a sweep lists them or by speed-up, those that move most. Of other rows, the first."""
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


def _excerpt(frame: pd.DataFrame, shown: np.ndarray, which: str) -> Excerpt:
    hidden = [mark for marks in marks_of(frame[~shown]) for mark in marks]
    unsafe, hazards = hidden.count(UNSAFE), hidden.count(HAZARD)
    facts = [f"{unsafe:,} {'is' if unsafe == 1 else 'are'} unsafe"] * bool(unsafe)
    facts += [f"{hazards:,}{' more' * bool(unsafe)} {'has' if hazards == 1 else 'have'} a hazard"] * bool(
        hazards
    )
    return Excerpt(frame[shown], which + (f" Of the others, {' and '.join(facts)}." if facts else ""))


def for_a_paper(table: Table, page: float, as_made: bool = True) -> Table:
    """With the columns that name a row, and as many of the others as fit.

    A few columns that a user has picked, so that the table is not `as_made`, are all kept.
    """
    table = table.without_files()
    few = len(table.columns) <= _FEW_COLUMNS
    if (few and (not as_made or fits_across(table.folded(), page))) or can_turn(table, page):
        return table
    varied = table.folded() if len(table) > 1 else table
    naming = [each for each in table.columns if each.is_key and each.name != "kind"]
    if any(each.name in ("counter", "severity") for each in table.columns):
        naming = [each for each in naming if each.name != "loop"]  # a line says where a wait is
    naming += [each for each in table.columns if each.name in FILES]
    constants = [each for each in naming if len(set(each.cells)) == 1 and len(table) > 1]
    kept = {each.name for each in naming if each not in constants}
    table = replace(table, constants=(*table.constants, *constants))
    for unit in _by_preference([each for each in varied.columns if each not in naming]):
        wider = _with(table, kept | unit)
        if len(wider.columns) <= _FEW_COLUMNS and fits_across(wider, page):
            kept |= unit
    return _with(table, kept) if len(kept) > len(naming) - len(constants) else table


def _by_preference(columns: Sequence[Column]) -> list[set[str]]:
    units: dict[str, set[str]] = {}
    for each in columns:
        if each.name not in _SPARE:
            units.setdefault(_PAIRS.get(each.name, each.name.removesuffix("_base")), set()).add(each.name)
    # The speed-ups that a table heads for itself are what it is about.
    own = {
        each.name: "speedup" for each in columns if each.heading.digits == "ratio" and each.heading.modelled
    }
    ranks = {name: name if name in _WANTED else own.get(name, _OTHERS) for name in units}
    order = sorted(units, key=lambda name: _WANTED.index(ranks[name]))
    return [units[name] for name in order]


def _with(table: Table, names: set[str]) -> Table:
    return replace(table, columns=tuple(each for each in table.columns if each.name in names))
