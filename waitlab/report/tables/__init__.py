"""A DataFrame as text, CSV, JSON, Markdown, LaTeX or HTML, with its provenance and its unsafe rows marked."""

import operator
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd

from waitlab.errors import WaitlabError
from waitlab.report.markup import page
from waitlab.report.tables.excerpts import Excerpt, first_rows, for_a_paper, top_rows
from waitlab.report.tables.hypertext import to_html
from waitlab.report.tables.latex import PAGE_WIDTH, check_width, fits_a_page, fits_across, to_latex
from waitlab.report.tables.markdown import to_markdown
from waitlab.report.tables.records import to_csv, to_json
from waitlab.report.tables.table import FILES, UNSAFE, Table, anonymised, chosen, describe, flat, followed_by
from waitlab.report.tables.text import to_text

TABLE_FORMATS = ("text", "csv", "json", "md", "tex", "html")
ALL = "all"
_PAPER_ROWS = (36, 20, 15, 10, 7, 5, 2)  # the most that fit a page are taken

Columns = Sequence[str] | Literal["all"] | None
Rows = int | Literal["all"] | None


def render(
    table: pd.DataFrame,
    format: str = "text",
    *,
    caption: str | None = None,
    label: str | None = None,
    width: float | None = PAGE_WIDTH,
    columns: Columns = None,
    rows: Rows = None,
    anonymous: bool = False,
) -> str:
    """The whole text of a file. The same table always gives the same text.

    Without `columns` and `rows`, LaTeX gets what suits a paper and the other formats get everything. `label`
    and `width`, the most points that a table may take across, are for LaTeX. `anonymous` leaves out what
    would unblind a submission.
    """
    if format not in TABLE_FORMATS:
        raise WaitlabError(f"a table cannot be written as '{format}'; use one of {', '.join(TABLE_FORMATS)}")
    frame = _anonymous(flat(table)) if anonymous else flat(table)
    names = None if columns is None or columns == ALL else [columns] if isinstance(columns, str) else columns
    if format == "tex":
        across = PAGE_WIDTH if width is None else width
        return _latex(frame, caption, label, across, names, columns is None, rows)
    excerpt = first_rows(frame, _row_count(rows))
    if format in ("csv", "json"):
        shown = excerpt.rows
        if names is not None:
            chosen(shown, names)
            shown = chosen(shown, [*names, *[UNSAFE] * (UNSAFE in shown)])
        return to_csv(shown) if format == "csv" else to_json(shown)
    described = _described(excerpt, caption, names)
    if format == "html":
        return page(described.caption or "Table", to_html(described), anonymous)
    return to_text(described) if format == "text" else to_markdown(described, excerpt.rows)


def _latex(
    frame: pd.DataFrame,
    caption: str | None,
    label: str | None,
    width: float,
    names: Sequence[str] | None,
    choose_columns: bool,
    rows: Rows,
) -> str:
    check_width(width)
    # Only waitlab's own tables are cut down, since nothing says which part of another matters.
    is_ours = "provenance" in frame.attrs
    as_made = len(frame.columns) == frame.attrs.get("source", {}).get("columns")

    def laid_out(excerpt: Excerpt) -> tuple[Table, list[str]]:
        whole = _described(excerpt, caption, names)
        table = for_a_paper(whole, width, as_made) if is_ours and choose_columns else whole
        shown = {each.name for each in (*table.columns, *table.constants)}
        others = ", ".join(each.name for each in whole.columns if each.name not in shown)
        return table, [f"Left out, unless columns= asks for them: {others}."] if others else []

    # A table of thresholds ends in the rows that the others are held against.
    if rows is not None or not is_ours or "threshold" in frame:
        table, comments = laid_out(first_rows(frame, _row_count(rows)))
    else:
        for count in _PAPER_ROWS[len(frame) > _PAPER_ROWS[0] :]:
            table, comments = laid_out(top_rows(frame, count))
            # Rows are not given up to make room for the panels of a table that is too wide.
            if fits_a_page(table, width) or not fits_across(table, width):
                break
        comments += [f'rows="{ALL}" gives every row.'] * (len(table) < len(frame))
    return to_latex(table, label, width, comments)


def _described(excerpt: Excerpt, caption: str | None, names: Sequence[str] | None) -> Table:
    table = describe(excerpt.rows, caption, columns=names)
    return replace(table, caption=followed_by(table.caption, excerpt.rest))


def _row_count(rows: Rows) -> int | None:
    if rows is None or rows == ALL:
        return None
    if isinstance(rows, bool | str) or not hasattr(rows, "__index__") or rows < 1:
        raise WaitlabError(f"rows is a whole number from 1, or '{ALL}', not {rows!r}")
    return operator.index(rows)


def _anonymous(frame: pd.DataFrame) -> pd.DataFrame:
    """Files are numbered, since a path may hold a user's or a project's name."""
    frame = frame.copy()
    for name in (name for name in FILES if name in frame):
        numbers = pd.factorize(frame[name])[0]
        frame[name] = np.array([f"file {each + 1}" if each >= 0 else None for each in numbers], object)
    attrs = dict(frame.attrs)
    if "provenance" in attrs:
        attrs["provenance"] = anonymised(attrs["provenance"])
    attrs.update(attrs.get("anonymous", {}))  # from a table whose own caption holds a path
    frame.attrs = attrs
    return frame
