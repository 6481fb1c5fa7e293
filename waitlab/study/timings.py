"""Reading a CSV of kernel timings as people and spreadsheets save one."""

import csv
import io
import math
import re
from pathlib import Path

import pandas as pd

from waitlab.errors import InputError

TIMES = ("time_base", "time")
_REQUIRED = ("kernel", *TIMES)
_GROUPED = re.compile(r"[1-9]\d{0,2}(,\d{3})+(\.\d+)?")  # 1,234.5
_DECIMAL_COMMA = re.compile(r"(\d+|[1-9]\d{0,2}(\.\d{3})+),\d+([eE][-+]?\d+)?")  # 1.234,5


def read_timings(path: str | Path, decimal: str | None = None) -> pd.DataFrame:
    """The rows under the header, as text but for the two times, indexed by line number."""
    file = str(path)
    try:
        text = Path(path).read_text("utf-8-sig")
    except (OSError, UnicodeError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it is not UTF-8 text; save it as CSV UTF-8"
        raise InputError(file, 0, str(cause)) from None
    table = _cells(text, file)
    decimal = decimal or _decimal_mark(table, file)
    for column in TIMES:
        table[column] = [
            _time(cell, decimal, file, int(line), column)
            for line, cell in zip(table.index, table[column], strict=True)
        ]
    return table


def _cells(text: str, file: str) -> pd.DataFrame:
    for delimiter in ",;\t|":
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        try:
            rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
        except csv.Error as error:
            raise InputError(file, reader.line_num, str(error)) from None
        for at, (line, row) in enumerate(rows):
            header = [re.sub(r"[\s-]+", "_", cell.lower()) for cell in row]
            if set(_REQUIRED) <= set(header):
                return _under(
                    header, line, [each for each in rows[at + 1 :] if any(each[1]) and each[1] != row], file
                )
    raise InputError(file, 0, f"no row names the columns {', '.join(_REQUIRED)}")


def _under(header: list[str], header_line: int, rows: list[tuple[int, list[str]]], file: str) -> pd.DataFrame:
    named = [name for name in header if name]
    if repeated := sorted({name for name in named if named.count(name) > 1}):
        raise InputError(file, header_line, f"the column {repeated[0]} appears twice")
    records = {}
    for line, row in rows:
        if row[0].startswith("#"):
            continue
        if any(row[len(header) :]):
            raise InputError(file, line, "more cells than the header has; does a number hold a comma?")
        records[line] = {
            name: cell for name, cell in zip(header, row + [""] * len(header), strict=False) if name
        }
    if not records:
        raise InputError(file, header_line, "there is no row under the header")
    return pd.DataFrame.from_dict(records, orient="index")


def _decimal_mark(table: pd.DataFrame, file: str) -> str:
    cells = [(line, cell) for column in TIMES for line, cell in zip(table.index, table[column], strict=True)]
    with_comma = [(line, cell) for line, cell in cells if "," in cell]
    if any(_DECIMAL_COMMA.fullmatch(cell) and not _GROUPED.fullmatch(cell) for _, cell in with_comma):
        return ","
    if with_comma and all(_DECIMAL_COMMA.fullmatch(cell) for _, cell in with_comma):
        line, cell = with_comma[0]
        raise InputError(
            file, line, f"the comma in {cell} may mark decimals or thousands; give decimal=',' or '.'"
        )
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
