"""CSV and JSON: every column under its own name, at full precision, for programs and spreadsheets."""

import csv
import io
import json
import math
import re
from typing import Any

import pandas as pd

from waitlab.errors import WaitlabError
from waitlab.report.tables.columns import is_modelled
from waitlab.report.tables.table import UNSAFE, columns_of, flat, marks_of, provenance_of

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")


def to_csv(frame: pd.DataFrame) -> str:
    columns = _with_provenance(frame)
    cells = ([_as_text(each) for each in (name, *values)] for name, values in columns)
    out = io.StringIO()
    csv.writer(out, lineterminator="\n").writerows(zip(*cells, strict=True))
    return out.getvalue()


def to_json(frame: pd.DataFrame) -> str:
    columns = _with_provenance(frame)
    names = [name for name, _ in columns]
    if len(set(names)) < len(names):
        raise WaitlabError(f"JSON cannot hold two columns named '{max(names, key=names.count)}'")
    rows = zip(*(map(_finite, values) for _, values in columns), strict=True)
    lines = ",\n".join(f"  {json.dumps(dict(zip(names, row, strict=True)))}" for row in rows)
    return f"[\n{lines}\n]\n" if lines else "[]\n"


def _with_provenance(frame: pd.DataFrame) -> list[tuple[str, list[Any]]]:
    frame = flat(frame)
    columns = columns_of(frame)
    names = set(frame.columns)
    if UNSAFE not in names and names & {"verdict", "kernels_unsafe"}:
        columns.append((UNSAFE, [UNSAFE in marks for marks in marks_of(frame)]))
    facts: dict[str, Any] = {**provenance_of(frame)}
    if facts.get("trips", "").isdecimal():
        facts["trips"] = int(facts["trips"])
    if any(map(is_modelled, names)):
        facts.setdefault("timing", "modelled")
    return columns + [(key, [value] * len(frame)) for key, value in facts.items() if key not in names]


def _as_text(value: Any) -> Any:
    """A spreadsheet runs text that starts like a formula, unless an apostrophe leads it."""
    if not isinstance(value, str):
        return value
    text = f"'{value}" if _FORMULA.match(value) and not _NUMBER.fullmatch(value) else value
    return text.replace("\r\n", "\n").replace("\r", "\n")  # csv quotes only the line ends that it writes


def _finite(value: Any) -> Any:
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value
