"""The open tab as a file."""

from pathlib import Path
from typing import Any

import pandas as pd

from waitlab import report
from waitlab.analysis import Result
from waitlab.errors import WaitlabError
from waitlab.formats.storage import plain_name
from waitlab.report.files import Saved, keeping
from waitlab.widgets.tabs import CODE_FORMATS, Tab

_FOR_READERS = ("md", "html", "txt")  # these get the columns on the screen; LaTeX gets those that fit


def export_tab(tab: Tab, path: Path, **options: Any) -> Saved:
    """In the format that the suffix names. `options` are those of `report.save`."""
    things, suffix = tab.exports(), Path(plain_name(path)).suffix.lower().removeprefix(".")
    if suffix not in things:
        offered = f"; end the name in .{', .'.join(things)}" if things else ""
        raise WaitlabError(f"the tab {tab.title} cannot be exported as '{path}'{offered}")
    if isinstance(thing := things[suffix], Result):
        with keeping(path) as kept:
            thing.save(path, CODE_FORMATS[suffix])
        return Saved(path, next(iter(kept), None))
    if isinstance(thing, pd.DataFrame) and suffix in _FOR_READERS:
        options.setdefault("columns", tab.columns)
    if suffix == "tex":
        options = tab.for_a_paper | options
    return report.save(thing, path, **options)
