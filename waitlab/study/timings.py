"""A CSV of kernel timings, whose numbers may have a decimal comma."""

import math
import re
from pathlib import Path

import pandas as pd

from waitlab.errors import InputError
from waitlab.study.sheets import read_rows

TIMES = ("time_base", "time")
_REQUIRED = ("kernel", *TIMES)
_GROUPED = re.compile(r"[1-9]\d{0,2}(,\d{3})+(\.\d+)?")  # 1,234.5
_DECIMAL_COMMA = re.compile(r"(\d+|[1-9]\d{0,2}(\.\d{3})+),\d+([eE][-+]?\d+)?")  # 1.234,5


def read_timings(path: str | Path, decimal: str | None = None) -> pd.DataFrame:
    """The rows under the header, as text but for the two times, indexed by line number."""
    file = str(path)
    rows = read_rows(Path(path).expanduser(), _REQUIRED)
    if not rows:
        raise InputError(file, 0, "there is no row under the header")
    table = pd.DataFrame.from_dict(rows, orient="index")
    decimal = decimal or _decimal_mark(table, file)
    for column in TIMES:
        table[column] = [
            _time(cell, decimal, file, int(line), column)
            for line, cell in zip(table.index, table[column], strict=True)
        ]
    return table


def _decimal_mark(table: pd.DataFrame, file: str) -> str:
    cells = [(line, cell) for column in TIMES for line, cell in zip(table.index, table[column], strict=True)]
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
