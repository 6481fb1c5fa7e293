"""What a user may ask of an exported table, and the part of the table that this leaves."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import pandas as pd

from waitlab.errors import WaitlabError
from waitlab.report.tables.excerpts import ShownRows, first_rows
from waitlab.report.tables.table import Table, describe, followed_by

ALL = "all"

Columns = Sequence[str] | Literal["all"] | None
Rows = int | Literal["all"] | None


@dataclass(frozen=True)
class ExportOptions:
    """The arguments of `wl.export`. Where one is None, the format chooses."""

    caption: str | None = None
    label: str | None = None  # by which a paper refers to the table
    width: float | None = None  # in points
    columns: Columns = None
    rows: Rows = None
    anonymous: bool = False

    @property
    def column_names(self) -> Sequence[str] | None:
        """None for all."""
        if self.columns is None or self.columns == ALL:
            return None
        return [self.columns] if isinstance(self.columns, str) else self.columns

    def rows_of(self, frame: pd.DataFrame) -> ShownRows:
        if self.rows is None or self.rows == ALL:
            return ShownRows(frame)
        if isinstance(self.rows, bool | str) or not hasattr(self.rows, "__index__") or self.rows < 1:
            raise WaitlabError(f"rows is a whole number from 1, or '{ALL}', not {self.rows!r}")
        return first_rows(frame, operator.index(self.rows))

    def table_of(self, shown: ShownRows) -> Table:
        """The rows as text for a reader, with their headings, marks, caption and notes."""
        table = describe(shown.rows, self.caption, columns=self.column_names)
        return replace(table, caption=followed_by(table.caption, shown.rest))
