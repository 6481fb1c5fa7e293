"""Anything that waitlab shows, written to a file in the format that its name asks for."""

import filecmp
import itertools
import logging
import re
import shutil
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from waitlab.analysis import Change, Comparison
from waitlab.errors import WaitlabError
from waitlab.formats import folders, write_atomically
from waitlab.formats.storage import plain_name
from waitlab.report.macros import Macros
from waitlab.report.markup import page
from waitlab.report.picture import FIGURE_FORMATS, Picture, of_figure
from waitlab.report.subjects import subject_of
from waitlab.report.tables import FORMATS, render
from waitlab.report.tables.options import Columns, ExportOptions, Rows
from waitlab.study.conclusions.hazards import BugReport


class Saved(NamedTuple):
    path: Path
    kept: Path | None = None  # the copy of what the file held before, if that was different

    def __str__(self) -> str:
        return f"Saved {self.path}" + (f"; what it held before is in {self.kept}" if self.kept else "")


def format_of(path: str | Path) -> str:
    formats = {each.suffix: name for name, each in FORMATS.items()} | {name: name for name in FIGURE_FORMATS}
    if suffix_of(path) not in formats:
        raise WaitlabError(f"cannot tell a format from '{path}'; end the name in .{', .'.join(formats)}")
    return formats[suffix_of(path)]


def suffix_of(path: str | Path) -> str:
    """Without the dot, and before any .gz or .xz."""
    return Path(plain_name(path)).suffix.lower().removeprefix(".")


def label_for(path: Path) -> str:
    """The label of the table in a file, for a paper to refer to. Different names give different labels."""
    name = Path(plain_name(path)).stem
    return "tab:" + re.sub(r"[^A-Za-z0-9._-]", lambda other: f"+{ord(other[0]):x}", name)


def export(
    thing: Any,
    path: str | Path,
    *,
    caption: str | None = None,
    label: str | None = None,
    width: float | None = None,
    columns: Columns = None,
    rows: Rows = None,
    anonymous: bool = False,
    keep: bool = True,
) -> Path:
    """Write a table, a study's points, a picture or a listing. The file is written whole or not at all.

    `columns` (names) and `rows` (how many) choose part of a table, or are "all"; without them LaTeX gets what
    suits a paper, and other formats get everything. `label` is for LaTeX, and `width`, in points, for LaTeX
    and pictures. `anonymous` leaves out what would unblind a submission. A file that held something else is
    first copied to NAME.1.bak, unless `keep` is false.
    """
    options = ExportOptions(caption, label, width, columns, rows, anonymous)
    saved = save(thing, path, keep=keep, **vars(options))
    if saved.kept:
        logging.getLogger(__name__).warning("%s held something else, which is now in %s", *saved)
    return saved.path


def save(thing: Any, path: str | Path, *, keep: bool = True, **options: Any) -> Saved:
    """As `export`, but it is left to the caller to say that an old file was kept."""
    path = Path(path).expanduser()
    content = _content(thing, path, ExportOptions(**options))
    if keep:
        return keeping_old(path, lambda: write_atomically(path, content))
    write_atomically(path, content)
    return Saved(path)


def keeping_old(path: Path, write: Callable[[], object]) -> Saved:
    """Call `write`. If that changes the file at `path`, a copy of the old one is kept beside it."""
    if not path.is_file() or not path.stat().st_size:
        write()
        return Saved(path)
    with tempfile.TemporaryDirectory() as folder:
        old = _copy(path, Path(folder) / "old")
        write()
        filecmp.clear_cache()
        if filecmp.cmp(old, path, shallow=False):
            return Saved(path)
        names = (path.with_name(f"{path.name}.{number}.bak") for number in itertools.count(1))
        # Going back and forth between two settings should not pile up copies.
        free = next(each for each in names if not each.exists() or filecmp.cmp(old, each, shallow=False))
        return Saved(path, _copy(old, free))


def _copy(source: Path, to: Path) -> Path:
    try:
        return Path(shutil.copy2(source, to))
    except OSError as error:
        raise WaitlabError(f"cannot keep a copy of the old file: {error}") from None


def _content(thing: Any, path: Path, options: ExportOptions) -> str | bytes:
    if isinstance(thing, BugReport) and folders.suffix(path) in folders.MIR:
        return thing
    format = format_of(path)
    table = _changes(thing) if isinstance(thing, Comparison) and format != "html" else _table(thing)
    if table is not None:
        return render(table, format, **vars(replace(options, label=options.label or label_for(path))))
    if options.columns is not None or options.rows is not None:
        raise WaitlabError("columns and rows choose part of a table, which this is not")
    return _picture_or_view(thing, format, options)


def _picture_or_view(thing: Any, format: str, options: ExportOptions) -> str | bytes:
    anonymous = options.anonymous
    if hasattr(thing, "savefig"):
        thing = of_figure(thing, options.caption or "")
    if isinstance(thing, Picture):
        picture = thing.styled(width=options.width, anonymous=anonymous or None)
        return page(picture.title, picture.html(), anonymous) if format == "html" else picture.data(format)
    if isinstance(thing, Macros) and format == "tex":
        return thing.anonymous() if anonymous else thing
    if format == "html" and hasattr(thing, "_repr_html_"):
        if anonymous:
            raise WaitlabError("a listing shows the code and its file, so it cannot be made anonymous")
        return page(options.caption or "waitlab", thing._repr_html_())
    if isinstance(thing, BugReport):
        raise WaitlabError(f"a bug report is MIR, not {format}; end the name in .mir")
    hint = (
        "it can be saved as .html" if hasattr(thing, "_repr_html_") else "give a table, a study or a picture"
    )
    raise WaitlabError(f"cannot export a {type(thing).__name__} as {format}; {hint}")


def _changes(comparison: Comparison) -> pd.DataFrame:
    subject = subject_of(comparison)
    table = pd.DataFrame(comparison.changes, columns=list(Change._fields))
    table = table.astype({"before": "Int64", "after": "Int64"})
    if addresses := comparison.base.original.addresses:
        table.insert(2, "address", table["line"].map(addresses).astype("Int64"))
    table = table.assign(verdict_base=comparison.base.verdict, verdict=comparison.candidate.verdict)
    about = subject.provenance
    caption = f"The waits that change in {subject.name}, from {about['baseline']} to {about['policies']}."
    table.attrs = {"caption": caption, "provenance": about}
    return table


def _table(thing: Any) -> pd.DataFrame | None:
    if isinstance(thing, pd.Series):
        return thing.to_frame()
    if isinstance(thing, pd.DataFrame):
        return thing
    found = (getattr(thing, name, None) for name in ("points", "table", "manifest"))
    return next((each for each in found if isinstance(each, pd.DataFrame)), None)
