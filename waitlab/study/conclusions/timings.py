"""Kernel timings: a user's own CSV, whose numbers may have a decimal comma, or rocprofv3's."""

import math
import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from waitlab.errors import InputError
from waitlab.study.kernels.csv_rows import read_rows

TIMES = ("time_base", "time")
_REQUIRED = ("kernel", *TIMES)
_STATS = ("name", "averagens")  # of kernel_stats.csv
_DISPATCHES = ("kernel_name", "start_timestamp", "end_timestamp")  # of kernel_trace.csv
_GROUPED = re.compile(r"[1-9]\d{0,2}(,\d{3})+(\.\d+)?")  # 1,234.5
_DECIMAL_COMMA = re.compile(r"(\d+|[1-9]\d{0,2}(\.\d{3})+),\d+([eE][-+]?\d+)?")  # 1.234,5


def read_timings(path: str | Path, decimal: str | None = None) -> pd.DataFrame:
    """The rows under the header, as text but for the times, indexed by line number.

    A file of rocprofv3 gives `kernel` and `time` in ns, and has no `time_base`.
    """
    file, rows = str(path), read_rows(Path(path).expanduser(), _REQUIRED, or_else=(_STATS, _DISPATCHES))
    if not rows:
        raise InputError(file, 0, "there is no row under the header")
    table = pd.DataFrame.from_dict(rows, orient="index")
    if set(_REQUIRED) <= set(table):
        return _with_times(table, TIMES, file, decimal)
    if set(_STATS) <= set(table):
        return _medians(table["name"], _with_times(table, ["averagens"], file, decimal)["averagens"].tolist())
    spans = table[["start_timestamp", "end_timestamp"]].itertuples()
    return _medians(table["kernel_name"], [_duration(start, end, file, line) for line, start, end in spans])


def _medians(symbols: "pd.Series[str]", times: Sequence[float]) -> pd.DataFrame:
    """A row for each kernel, at the line of its first dispatch."""
    names = symbols.str.replace(r"( \[clone \.kd\]| \(\.kd\)|\.kd)$", "", regex=True)
    runs = pd.DataFrame({"kernel": names, "time": times, "line": names.index}).groupby("kernel", sort=False)
    return runs.agg({"time": "median", "line": "first"}).reset_index().set_index("line")


def _duration(start: str, end: str, file: str, line: int) -> int:
    if not (start.isdecimal() and end.isdecimal() and int(end) > int(start)):
        cause = (
            f"'{start}' to '{end}' is no span of whole nanoseconds; has a spreadsheet rounded the timestamps?"
        )
        raise InputError(file, line, cause)
    return int(end) - int(start)


def _with_times(table: pd.DataFrame, columns: Sequence[str], file: str, decimal: str | None) -> pd.DataFrame:
    decimal = decimal or _decimal_mark(table, columns, file)
    for column in columns:
        table[column] = [
            _time(cell, decimal, file, int(line), column)
            for line, cell in zip(table.index, table[column], strict=True)
        ]
    return table


def _decimal_mark(table: pd.DataFrame, columns: Sequence[str], file: str) -> str:
    cells = [
        (line, cell) for column in columns for line, cell in zip(table.index, table[column], strict=True)
    ]
    with_comma = [(line, cell) for line, cell in cells if "," in cell]
    if any(_DECIMAL_COMMA.fullmatch(cell) and not _GROUPED.fullmatch(cell) for _, cell in with_comma):
        return ","
    if with_comma and all(_DECIMAL_COMMA.fullmatch(cell) for _, cell in with_comma):
        line, cell = with_comma[0]
        mend = "save the times with no comma, or give join_measured decimal=',' or '.'"
        raise InputError(file, line, f"the comma in {cell} may mark decimals or thousands; {mend}")
    return "."


def _time(cell: str, decimal: str, file: str, line: int, column: str) -> float:
    plain = cell
    if decimal == ",":
        grouped = _DECIMAL_COMMA.fullmatch(cell) or re.fullmatch(r"\d+|[1-9]\d{0,2}(\.\d{3})+", cell)
        plain = cell.replace(".", "").replace(",", ".") if grouped else ""
    elif _GROUPED.fullmatch(cell):
        plain = cell.replace(",", "")
    try:
        if 0 < (time := float(plain)) < math.inf:
            return time
    except ValueError:
        pass
    raise InputError(file, line, f"{column} must be a positive number with no unit, not '{cell}'")
