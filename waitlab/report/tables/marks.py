"""The marks beside a table's rows, such as "unsafe". They follow from the columns that it still has."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from waitlab.report.tables.columns import is_number
from waitlab.report.tables.frames import columns_of, provenance_of

UNSAFE, HAZARD, INCOMPLETE, DEFAULT = "unsafe", "hazard", "incomplete", "default"
MEANINGS = {
    UNSAFE: "the code has a hazard",
    HAZARD: "the code has a hazard",
    INCOMPLETE: "the verifier could not check everything",
    DEFAULT: "the policy's own setting",
}
_MARK_COLUMNS = (UNSAFE, DEFAULT, "verdict", "verdict_base", "kernels_unsafe", "kernels_unsafe_base")


def marks_of(frame: pd.DataFrame) -> tuple[tuple[str, ...], ...]:
    def marks(row: Mapping[str, Any], unsafe: bool | None, races: bool) -> tuple[str, ...]:
        found = {
            UNSAFE: unsafe,
            HAZARD: not unsafe and (races or row.get("verdict") == HAZARD),
            INCOMPLETE: row.get("verdict") == INCOMPLETE,
            DEFAULT: row.get(DEFAULT) is True,
        }
        return tuple(mark for mark, present in found.items() if present)

    return tuple(map(marks, _mark_cells(frame), unsafe_rows(frame), too_loose(frame)))


def unsafe_rows(frame: pd.DataFrame) -> list[bool | None]:
    """The `unsafe` column or, if it was dropped, what the other columns tell of it; None if they cannot."""
    has_baseline = bool(provenance_of(frame).get("baseline"))

    def unsafe(row: Mapping[str, Any]) -> bool | None:
        if UNSAFE in row:
            return bool(row[UNSAFE])
        if "verdict" in row and row["verdict"] != HAZARD:
            return False
        if "verdict_base" in row and "verdict" in row:
            return True if row["verdict_base"] != HAZARD else None
        if "kernels_unsafe" in row and "kernels_unsafe_base" in row:
            return bool((row["kernels_unsafe"] or 0) > (row["kernels_unsafe_base"] or 0))
        if "verdict" in row or row.get("kernels_unsafe"):
            return None if has_baseline else True
        return False

    return list(map(unsafe, _mark_cells(frame)))


def too_loose(frame: pd.DataFrame) -> list[bool]:
    """In a table of waits with their loosest safe counts, the rows that race."""
    counts = dict(columns_of(frame.loc[:, frame.columns.isin(["count", "loosest"])]))
    if len(counts) < 2:
        return [False] * len(frame)
    pairs = zip(counts["count"], counts["loosest"], strict=True)
    return [is_number(count) and is_number(loosest) and loosest < count for count, loosest in pairs]


def racing_first(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.iloc[np.argsort(np.logical_not(too_loose(frame)), kind="stable")]


def _mark_cells(frame: pd.DataFrame) -> list[dict[str, Any]]:
    """Of each row, the cells that decide its marks."""
    data = dict(columns_of(frame.loc[:, frame.columns.isin(_MARK_COLUMNS)]))
    return [{name: values[row] for name, values in data.items()} for row in range(len(frame))]
