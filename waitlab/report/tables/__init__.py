"""A DataFrame as the text of a file, with its provenance and its unsafe rows marked.

`FORMATS` is the only list of the formats: `wl.export`, the commands and the panel all read it. A format is a
function of a frame and its `ExportOptions`. `text.write` shows how little that takes.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from waitlab.errors import WaitlabError
from waitlab.report.tables import hypertext, markdown, paper, records, text
from waitlab.report.tables.frames import flat
from waitlab.report.tables.latex import PAGE_WIDTH
from waitlab.report.tables.options import Columns, ExportOptions, Rows
from waitlab.report.tables.table import FILES, anonymised


class TableFormat(NamedTuple):
    suffix: str  # of its files, without the dot
    title: str  # in the panel's menu
    write: Callable[[pd.DataFrame, ExportOptions], str]
    for_programs: bool = False  # if so, the panel exports every column, and not only those on the screen
    for_a_paper: bool = False  # if so, it chooses the rows and columns that fit `width`
    in_report: bool = True  # whether `waitlab report` writes it unasked


FORMATS = {
    "tex": TableFormat("tex", "LaTeX table", paper.write, for_a_paper=True),
    "csv": TableFormat("csv", "CSV, every column", records.write_csv, for_programs=True),
    "json": TableFormat("json", "JSON, every column", records.write_json, for_programs=True),
    "md": TableFormat("md", "Markdown", markdown.write),
    "html": TableFormat("html", "HTML", hypertext.write, in_report=False),
    "text": TableFormat("txt", "Plain text", text.write, in_report=False),
}
TABLE_FORMATS = tuple(FORMATS)


def by_suffix() -> dict[str, TableFormat]:
    return {each.suffix: each for each in FORMATS.values()}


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
    """The whole text of a file. The same table always gives the same text. Options are `wl.export`'s."""
    if format not in FORMATS:
        raise WaitlabError(f"a table cannot be written as '{format}'; use one of {', '.join(FORMATS)}")
    frame = _anonymous(flat(table)) if anonymous else flat(table)
    return FORMATS[format].write(frame, ExportOptions(caption, label, width, columns, rows, anonymous))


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
