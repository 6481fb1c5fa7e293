"""Anything that waitlab shows, written to a file in the format that its name asks for."""

from pathlib import Path
from typing import Any

import pandas as pd

from waitlab.errors import WaitlabError
from waitlab.formats import write_atomically
from waitlab.formats.storage import plain_name
from waitlab.report.markup import page
from waitlab.report.picture import FIGURE_FORMATS, Picture, of_figure
from waitlab.report.tables import TABLE_FORMATS, render

_SUFFIXES = {f".{'txt' if each == 'text' else each}": each for each in (*TABLE_FORMATS, *FIGURE_FORMATS)}


def format_of(path: str | Path) -> str:
    suffix = Path(plain_name(path)).suffix.lower()
    if suffix not in _SUFFIXES:
        raise WaitlabError(f"cannot tell a format from '{path}'; end the name in {', '.join(_SUFFIXES)}")
    return _SUFFIXES[suffix]


def export(thing: object, path: str | Path, *, caption: str | None = None, label: str | None = None) -> Path:
    """Write a table, a study's points, a picture or a listing. The file is written whole or not at all."""
    path = Path(path).expanduser()
    write_atomically(path, _content(thing, format_of(path), caption, label))
    return path


def _content(thing: Any, format: str, caption: str | None, label: str | None) -> str | bytes:
    if hasattr(thing, "savefig"):
        thing = of_figure(thing, caption or "", {})
    if isinstance(thing, Picture):
        return page(thing.title, thing.html()) if format == "html" else thing.data(format)
    table = _table(thing)
    if format == "html" and hasattr(thing, "_repr_html_") and (table is None or hasattr(thing, "changes")):
        return page(caption or "waitlab", thing._repr_html_())
    if table is None:
        hint = (
            "it can be saved as .html"
            if hasattr(thing, "_repr_html_")
            else "give a table, a study or a picture"
        )
        raise WaitlabError(f"cannot export a {type(thing).__name__} as {format}; {hint}")
    return render(table, format, caption=caption, label=label)


def _table(thing: Any) -> pd.DataFrame | None:
    if isinstance(thing, pd.Series):
        return thing.to_frame()
    if isinstance(thing, pd.DataFrame):
        return thing
    found = (getattr(thing, name, None) for name in ("points", "table", "manifest"))
    return next((each for each in found if isinstance(each, pd.DataFrame)), None)
