"""Any DataFrame as plain columns, whatever its index and its dtypes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from waitlab.errors import WaitlabError
from waitlab.words import suggest


def flat(frame: pd.DataFrame) -> pd.DataFrame:
    """With one level of text headers, and an index that means something as columns."""
    result = frame.set_axis([_flat_name(name) for name in frame.columns], axis="columns")
    counts_rows = frame.index.names == [None] and pd.api.types.is_integer_dtype(frame.index)
    if not (counts_rows or (frame.empty and frame.index.names == [None])):
        repeated = set(frame.index.names) <= set(result.columns)
        result = result.reset_index(drop=repeated, allow_duplicates=True)
    result.attrs = frame.attrs
    return result


def _flat_name(name: object) -> str:
    return " ".join(map(str, name)).strip() if isinstance(name, tuple) else str(name)


def columns_of(frame: pd.DataFrame) -> list[tuple[str, list[Any]]]:
    """Each column as numbers, truth values and text, with None for whatever is missing."""
    return [(str(name), _values(column)) for name, column in frame.items()]


def _values(column: "pd.Series[Any]") -> list[Any]:
    values: list[Any] = column.tolist()
    if column.hasnans:
        values = [None if gone else value for value, gone in zip(values, column.isna().tolist(), strict=True)]
    if column.dtype.kind in "biuf" or isinstance(column.dtype, pd.StringDtype):
        return values
    return [None if value is None else _plain(value) for value in values]


def _plain(value: object) -> object:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, list | tuple):
        return ", ".join(map(str, value))
    return value if isinstance(value, bool | int | float | str) else str(value)


def chosen(frame: pd.DataFrame, columns: Sequence[str]) -> pd.DataFrame:
    for name in columns:
        if name not in frame:
            raise WaitlabError(f"the table has no column '{name}'{suggest(str(name), map(str, frame))}")
    if not len(columns):
        raise WaitlabError("choose at least one column")
    return frame[list(dict.fromkeys(columns))]


def provenance_of(frame: pd.DataFrame) -> dict[str, str]:
    return {str(key): str(value) for key, value in frame.attrs.get("provenance", {}).items()}
