"""Anything that waitlab shows, written to a file in the format that its name asks for."""

from pathlib import Path
from typing import Any

import pandas as pd

from waitlab.analysis import Change, Comparison
from waitlab.errors import WaitlabError
from waitlab.formats import write_atomically
from waitlab.formats.storage import plain_name
from waitlab.report.macros import Macros
from waitlab.report.markup import page
from waitlab.report.picture import FIGURE_FORMATS, Picture, of_figure
from waitlab.report.subjects import subject_of
from waitlab.report.tables import TABLE_FORMATS, render
from waitlab.report.tables.latex import PAGE_WIDTH

_SUFFIXES = {f".{'txt' if each == 'text' else each}": each for each in (*TABLE_FORMATS, *FIGURE_FORMATS)}


def format_of(path: str | Path) -> str:
    suffix = Path(plain_name(path)).suffix.lower()
    if suffix not in _SUFFIXES:
        raise WaitlabError(f"cannot tell a format from '{path}'; end the name in {', '.join(_SUFFIXES)}")
    return _SUFFIXES[suffix]


def export(
    thing: Any,
    path: str | Path,
    *,
    caption: str | None = None,
    label: str | None = None,
    width: float = PAGE_WIDTH,
) -> Path:
    """Write a table, a study's points, a picture or a listing. The file is written whole or not at all.

    `label` and `width`, the most points that a table may take across, are for LaTeX.
    """
    path = Path(path).expanduser()
    format = format_of(path)
    table = _changes(thing) if isinstance(thing, Comparison) and format != "html" else _table(thing)
    if table is None:
        write_atomically(path, _picture_or_view(thing, format, caption))
    else:
        write_atomically(path, render(table, format, caption=caption, label=label, width=width))
    return path


def _picture_or_view(thing: Any, format: str, caption: str | None) -> str | bytes:
    if hasattr(thing, "savefig"):
        thing = of_figure(thing, caption or "", {})
    if isinstance(thing, Picture):
        return page(thing.title, thing.html()) if format == "html" else thing.data(format)
    if isinstance(thing, Macros) and format == "tex":
        return thing
    if format == "html" and hasattr(thing, "_repr_html_"):
        return page(caption or "waitlab", thing._repr_html_())
    hint = (
        "it can be saved as .html" if hasattr(thing, "_repr_html_") else "give a table, a study or a picture"
    )
    raise WaitlabError(f"cannot export a {type(thing).__name__} as {format}; {hint}")


def _changes(comparison: Comparison) -> pd.DataFrame:
    subject = subject_of(comparison)
    table = pd.DataFrame(comparison.changes, columns=list(Change._fields))
    table = table.astype({"before": "Int64", "after": "Int64"})
    table = table.assign(verdict_base=comparison.base.verdict, verdict=comparison.candidate.verdict)
    table.attrs = {"caption": f"The waits that changed in {subject.name}.", "provenance": subject.provenance}
    return table


def _table(thing: Any) -> pd.DataFrame | None:
    if isinstance(thing, pd.Series):
        return thing.to_frame()
    if isinstance(thing, pd.DataFrame):
        return thing
    found = (getattr(thing, name, None) for name in ("points", "table", "manifest"))
    return next((each for each in found if isinstance(each, pd.DataFrame)), None)
