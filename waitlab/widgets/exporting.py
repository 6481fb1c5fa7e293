"""The open tab as a file."""

from pathlib import Path
from typing import Any

import pandas as pd

from waitlab import report
from waitlab.analysis import Result
from waitlab.errors import WaitlabError
from waitlab.report import tables
from waitlab.report.files import Saved, keeping_old, suffix_of
from waitlab.widgets.tabs import CODE_FORMATS, Tab


def export_tab(tab: Tab, path: Path, **options: Any) -> Saved:
    """In the format that the suffix names. `options` are those of `wl.export`."""
    things, suffix = tab.exports(), suffix_of(path)
    if suffix not in things:
        offered = f"; end the name in .{', .'.join(things)}" if things else ""
        raise WaitlabError(f"the tab {tab.title} cannot be exported as '{path}'{offered}")
    if isinstance(thing := things[suffix], Result):
        return keeping_old(path, lambda: thing.save(path, CODE_FORMATS[suffix].name))
    if isinstance(thing, pd.DataFrame):
        format = tables.by_suffix()[suffix]
        if format.for_a_paper:
            options = tab.for_a_paper | options
        elif not format.for_programs:
            options.setdefault("columns", tab.columns)
    return report.save(thing, path, **options)
