"""Rows for points, kernels, loops and waits, from a few outcomes and an index into them."""

import itertools
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from waitlab.analysis import COUNTS, Change
from waitlab.engine.thresholds import fill
from waitlab.errors import WaitlabError
from waitlab.study.kernels import manifests
from waitlab.study.running.grid import MODEL_AXES, Grid
from waitlab.study.running.outcomes import (
    LOOP_COUNTS,
    LOOP_FIELDS,
    LOOP_TIMES,
    NUMBERS,
    VERDICT_COLUMNS,
    VERDICTS,
    Outcome,
    Rows,
)

MAX_ROWS = 10_000_000
AGREEMENT = 1e-12  # two runs agree if their numbers differ by no larger a share
NAMING = manifests.COLUMNS
SAFETY = (*VERDICT_COLUMNS, "unsafe")
FROM_VERIFIER = (*SAFETY, "more_at_barriers")
# Each point column that counts kernels by a number which an older file may lack, with that number.
COUNTED_FROM = {"kernels_more_at_barriers": "more_at_barriers"}
_SIZES = ("occupancy", "waits_base", "waits", "loop_drains_base", "loop_drains", "more_at_barriers")
KERNEL_COLUMNS = ("changed", *COUNTS, "cycles_base", "cycles", "speedup", "as_shipped", *_SIZES)

_KINDS: dict[str, Any] = {
    **dict.fromkeys(("line", "depth", *LOOP_COUNTS), int),
    **dict.fromkeys(LOOP_TIMES, float),
    **dict.fromkeys(("changed", "taken"), bool),
    **dict.fromkeys(("before", "after", "break_even_trips"), "Int64"),  # these may be missing
}
NOISE = 1e-9  # cycles that differ by a smaller share differ only in how branch weights were rounded
_CHUNK = 1 << 20  # cells gathered at a time

Array = NDArray[Any]
Index = NDArray[np.int32]  # [kernel, point] -> outcome


def outcome_columns(numbers: NDArray[np.float64]) -> dict[str, Array]:
    """Every kernel column, with a value for each outcome."""
    raw = dict(zip(NUMBERS, numbers.T, strict=True))
    columns: dict[str, Array] = {name: raw[name].astype(np.int32) for name in (*COUNTS, *_SIZES)}
    columns |= {name: raw[name].astype(bool) for name in ("changed", "unsafe", "as_shipped")}
    columns |= {name: np.array(VERDICTS, object)[raw[name].astype(int)] for name in VERDICT_COLUMNS}
    columns["changes_crc32"] = raw["changes_crc32"].astype(np.int64)
    before, after = columns["cycles_base"], columns["cycles"] = raw["cycles_base"], raw["cycles"]
    left_out = (columns["verdict_base"] != "safe") | (columns["verdict"] != "safe")
    speedup = speedups(before, after, left_out)
    return columns | {"speedup": speedup, "left_out": left_out, "helped": speedup > 1, "hurt": speedup < 1}


def speedups(before: Array, after: Array, left_out: Array) -> Array:
    """Exactly 1 where the cycles differ only by rounding, and NaN where a kernel is left out."""
    differ = (abs(before - after) > NOISE * before) & (before > 0) & (after > 0)
    return np.where(left_out, np.nan, np.divide(before, after, out=np.ones_like(before), where=differ))


def point_columns(columns: Mapping[str, Array], index: Index, families: Array) -> dict[str, Array]:
    """Totals over the kernels of `index`, with a value for each point."""
    total = _Totals(index)
    speedup = np.nan_to_num(columns["speedup"], nan=1.0)
    left_out = total(columns["left_out"])
    counted = np.where(left_out < len(index), len(index) - left_out, np.nan)
    changed = [
        np.flatnonzero(families == family)
        for family in np.unique(families[total.touched(columns["changed"])])
    ]
    return {
        "kernels": np.full(index.shape[1], len(index)),
        "kernels_changed": total(columns["changed"]),
        "families_changed": sum(
            (total(columns["changed"], rows) > 0 for rows in changed), np.zeros_like(left_out)
        ),
        **{name: total(columns[name]) for name in (*COUNTS, "cycles_base", "cycles", "helped", "hurt")},
        "speedup": np.exp(total(np.log(speedup)) / counted),
        "worst_regression": total(np.maximum(1 / speedup - 1, 0), how=np.maximum),
        "kernels_left_out": left_out,
        "kernels_unsafe_base": total(columns["verdict_base"] == "hazard"),
        "kernels_unsafe": total(columns["verdict"] == "hazard"),
        "kernels_incomplete": total(columns["verdict"] == "incomplete"),
        "kernels_more_at_barriers": total(columns["more_at_barriers"] > 0),
        "unsafe": total(columns["unsafe"]) > 0,
    }


class _Totals:
    """Sums a value of each outcome over kernels, for every point. The outcomes of a kernel are contiguous."""

    def __init__(self, index: Index) -> None:
        self._index = index
        self._first, self._last = index.min(axis=1), index.max(axis=1)

    def touched(self, values: Array) -> NDArray[np.bool_]:
        """The kernels for which some value may not be 0."""
        nonzero = np.concatenate([[0], np.cumsum(values != 0)])
        found: NDArray[np.bool_] = nonzero[self._last + 1] > nonzero[self._first]
        return found

    def __call__(self, values: Array, kernels: Array | None = None, how: np.ufunc = np.add) -> Array:
        values = values if values.dtype.kind == "f" else values.astype(np.int64)
        total = np.zeros(self._index.shape[1], values.dtype)
        if not values.any():
            return total
        touched = self.touched(values)
        rows = np.flatnonzero(touched) if kernels is None else kernels[touched[kernels]]
        step = max(_CHUNK // len(total), 1)
        for start in range(0, len(rows), step):
            cells = values[self._index[rows[start : start + step]]]
            cells[0] = how(total, cells[0])
            # Add in kernel order. On a single column `reduce` adds pairwise, which changes the last digit.
            total = how.reduce(cells) if len(total) > 1 else how.accumulate(cells)[-1]
        return total


def spread(sizes: Array, index: Index) -> tuple[Array, Array, Array]:
    """The point, the kernel and the row of each line of a table in which outcome `n` has `sizes[n]` rows."""
    totals = _Totals(index)
    check_rows(lines := int(totals(sizes).sum()))
    kernels = np.flatnonzero(totals.touched(sizes))
    outcomes = index[kernels].T.reshape(-1)
    counts = sizes[outcomes]
    cell = np.repeat(np.arange(len(outcomes)), counts)
    row = np.arange(lines) + ((np.cumsum(sizes) - sizes)[outcomes] - (np.cumsum(counts) - counts))[cell]
    point, kernel = np.divmod(cell, max(len(kernels), 1))
    return point, kernels[kernel], row


def check_rows(count: int) -> None:
    if count > MAX_ROWS:
        raise WaitlabError(
            f"the table would have {count:,} rows, and the limit is {MAX_ROWS:,}; "
            "fix some axes, or take fewer values or kernels"
        )


def typed(values: Any) -> Any:
    """Text gets its dtype before it is repeated, which saves pandas from looking at every row."""
    return pd.Series(values).array if values.dtype == object else values


def gather(values: Any, rows: Array) -> Any:
    """`values[rows]`. A column of zeros is common, and takes no memory until it is written to."""
    if isinstance(values, np.ndarray) and values.dtype != object and not values.any():
        return np.zeros(len(rows), values.dtype)
    return typed(values).take(rows)


def wait_columns(outcomes: Sequence[Outcome]) -> dict[str, Any]:
    return _columns([row for outcome in outcomes for row in outcome.waits or ()], Change._fields)


def loop_columns(outcomes: Sequence[Outcome], studied: Collection[str]) -> dict[str, Any]:
    """The columns of the loops table. Decisions are those of the `studied` policies, or of all if none."""
    rows = [row for outcome in outcomes for row in outcome.loops or ()]
    decided = [[each for each in row[-1] if not studied or each[0] in studied] for row in rows]
    own = _columns(rows, LOOP_FIELDS)
    why = _columns([_why(each) for each in decided], ("policy", "taken", "reason", "refused_by"))
    facts = list(map(_facts, decided))
    in_use = {*own, *why, *SAFETY, *NAMING, *MODEL_AXES}
    measured = {}
    for name in sorted({"T"}.union(*facts)):
        values: Any = [each.get(name) for each in facts]
        kind: Any = None if any(value is not None for value in values) else "Int64"
        measured[f"fact_{name}" if name in in_use else name] = pd.array(values, kind)
    return {name: own.pop(name) for name in LOOP_FIELDS[:3]} | why | measured | own


def _columns(rows: Rows, names: Sequence[str]) -> dict[str, Any]:
    """The first cells of each row, as arrays whose types do not depend on what is in them."""
    cells = zip(*rows, strict=True) if rows else itertools.repeat(())
    return {name: _column(each, _KINDS.get(name, "str")) for name, each in zip(names, cells, strict=False)}


def _column(cells: Sequence[Any], kind: Any) -> Any:
    if kind == "str":
        return pd.Series(cells, dtype=kind).array
    if kind == "Int64":  # pandas is slow to look for None itself
        missing = np.array([cell is None for cell in cells], bool)
        return pd.arrays.IntegerArray(np.array([cell or 0 for cell in cells], np.int64), missing)
    return np.array(cells, kind)


def _why(decisions: Sequence[Sequence[Any]]) -> tuple[str, bool, str, str]:
    """The policy, taken, reason and refused_by of a loop."""
    if len(decisions) == 1:
        policy, taken, reason, test, _ = decisions[0]
        return policy, taken, reason, test
    return (
        ", ".join(policy for policy, *_ in decisions),
        any(taken for _, taken, *_ in decisions),
        "; ".join(f"{policy}: {reason}" for policy, _, reason, *_ in decisions),
        ", ".join(test for *_, test, _ in decisions if test),
    )


def _facts(decisions: Sequence[Sequence[Any]]) -> dict[str, Any]:
    """What the policies measured of a loop, such as its DS loads."""
    facts: dict[str, Any] = {}
    for decision in decisions:
        facts |= decision[-1]
    return facts


def filled_reasons(blanks: Any, row: Array, point: Array, grid: Grid) -> Any:
    """For each line, the reason of its row with the thresholds of its point."""
    codes, templates = pd.factorize(pd.Series(blanks))
    fixed = {name: value for name, value in grid.candidate.values().items() if name not in grid.axes}
    reasons = np.array([fill(template, fixed) for template in templates], object)[codes[row]]
    for lines in pd.Series(row).groupby(codes[row]).indices.values() if grid.axes else ():
        template = reasons[lines[0]]
        if names := [name for name in grid.axes if f"{{{name}}}" in template]:
            shape = [len(grid.axes[name]) for name in names]
            places = np.ravel_multi_index([grid.places[name][point[lines]] for name in names], shape)
            distinct, which = np.unique(places, return_inverse=True)
            texts = [
                fill(template, {name: grid.axes[name][at] for name, at in zip(names, place, strict=True)})
                for place in zip(*np.unravel_index(distinct, shape), strict=True)
            ]
            reasons[lines] = np.array(texts, object)[which]
    return pd.array(reasons, "str")
