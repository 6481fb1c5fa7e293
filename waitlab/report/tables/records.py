"""CSV and JSON: every column under its own name, at full precision, for programs and spreadsheets."""

import csv
import io
import json
import math
import re
from collections.abc import Iterator
from typing import Any

import pandas as pd

from waitlab.errors import WaitlabError
from waitlab.report.tables.columns import is_modelled
from waitlab.report.tables.frames import chosen, columns_of, flat, provenance_of
from waitlab.report.tables.marks import UNSAFE, unsafe_rows
from waitlab.report.tables.options import ExportOptions
from waitlab.study.captions import targets_of

_ROWS_AT_ONCE = 20_000
_INFINITE = frozenset({math.inf, -math.inf})
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")


def write_csv(frame: pd.DataFrame, options: ExportOptions) -> str:
    return to_csv(_asked_for(frame, options))


def write_json(frame: pd.DataFrame, options: ExportOptions) -> str:
    return to_json(_asked_for(frame, options))


def _asked_for(frame: pd.DataFrame, options: ExportOptions) -> pd.DataFrame:
    """The column `unsafe` is never left out, since these formats have no other mark for it."""
    rows, names = options.rows_of(frame).rows, options.column_names
    if names is None:
        return rows
    some = chosen(rows, names)
    return chosen(rows, [*names, UNSAFE]) if UNSAFE in rows else some


def to_csv(frame: pd.DataFrame) -> str:
    out = io.StringIO()
    writer = csv.writer(out, lineterminator="\n")
    for number, columns in enumerate(_in_pieces(frame)):
        if number == 0:
            writer.writerow(_as_text(name) for name, _ in columns)
        writer.writerows(zip(*(_for_spreadsheets(values) for _, values in columns), strict=True))
    return out.getvalue()


def to_json(frame: pd.DataFrame) -> str:
    lines = []
    for columns in _in_pieces(frame):
        names = [name for name, _ in columns]
        if len(set(names)) < len(names):
            raise WaitlabError(f"JSON cannot hold two columns named '{max(names, key=names.count)}'")
        rows = zip(*(_finite(values) for _, values in columns), strict=True)
        lines += [f"\n  {json.dumps(dict(zip(names, row, strict=True)))}" for row in rows]
    return f"[{','.join(lines)}\n]\n"


def _in_pieces(frame: pd.DataFrame) -> Iterator[list[tuple[str, list[Any]]]]:
    """A sweep can give millions of rows, which as Python objects would not all fit in memory."""
    frame = flat(frame)
    for start in range(0, len(frame) or 1, _ROWS_AT_ONCE):
        yield _with_provenance(frame.iloc[start : start + _ROWS_AT_ONCE])


def _with_provenance(frame: pd.DataFrame) -> list[tuple[str, list[Any]]]:
    columns = columns_of(frame)
    names = set(frame.columns)
    if UNSAFE not in names and names & {"verdict", "kernels_unsafe"}:
        columns.append((UNSAFE, unsafe_rows(frame)))
    facts: dict[str, Any] = {**provenance_of(frame)}
    if facts.get("trips", "").isdecimal():
        facts["trips"] = int(facts["trips"])
    if any(map(is_modelled, names)) or any(
        h.get("modelled") for h in frame.attrs.get("headings", {}).values()
    ):
        facts.setdefault("timing", "modelled")
    if "target" not in names and (targets := targets_of(frame)):
        facts["targets"] = " ".join(targets)
    return columns + [(key, [value] * len(frame)) for key, value in facts.items() if key not in names]


def _for_spreadsheets(values: list[Any]) -> list[Any]:
    texts = (value for value in set(values) if isinstance(value, str))
    changed = {text: safe for text in texts if (safe := _as_text(text)) != text}
    return [changed.get(value, value) for value in values] if changed else values


def _as_text(value: str) -> str:
    """A spreadsheet runs text that starts like a formula, unless an apostrophe leads it."""
    text = f"'{value}" if _FORMULA.match(value) and not _NUMBER.fullmatch(value) else value
    return text.replace("\r\n", "\n").replace("\r", "\n")  # csv quotes only the line ends that it writes


def _finite(values: list[Any]) -> list[Any]:
    """JSON has no number for infinity."""
    return [str(value) if value in _INFINITE else value for value in values]
