"""The rows of a table that hold some words, as the panel's Find box takes them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from waitlab.report.tables.marks import marks_of


def rows_with(table: pd.DataFrame, words: str, columns: Sequence[str] | None = None) -> pd.DataFrame:
    """The rows that hold every word, in any case. The caption says so.

    A word is found within the text of `columns`, as the whole of a whole number there, or as one of the
    row's marks, such as "unsafe".
    """
    if not words.split():
        return table
    cells = table[list(table.columns if columns is None else columns)]
    numbers = cells.select_dtypes("integer").astype(str)
    marks = pd.Series([" ".join(each) for each in marks_of(table)], table.index, str)
    texts = [
        marks,
        *(column.astype(str) for _, column in cells.select_dtypes(exclude=["number", "bool"]).items()),
    ]
    keep = np.ones(len(table), bool)
    for word in words.split():
        found = [text.str.contains(word, case=False, regex=False) for text in texts]
        keep &= np.any([*found, numbers.eq(word).any(axis="columns")], axis=0)
    rows = table[keep]
    caption = f"{table.attrs.get('caption', '')} Only the rows that hold '{' '.join(words.split())}'."
    rows.attrs = table.attrs | {"caption": caption.strip()}
    return rows
