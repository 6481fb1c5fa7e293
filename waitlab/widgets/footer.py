"""Under every view: export it, or see the code that makes it."""

import base64
from collections.abc import Callable, Mapping
from html import escape
from pathlib import Path
from typing import Any

import ipywidgets
import pandas as pd

from waitlab.errors import WaitlabError
from waitlab.report import FIGURE_FORMATS, tables
from waitlab.report.files import Saved
from waitlab.report.tables.columns import heading
from waitlab.widgets.parts import Host, OpenMenu, Widget, alert, button, caution, hint, on_change, reveal, row
from waitlab.widgets.status import collected_warnings
from waitlab.widgets.tabs import CODE_FORMATS, Tab

MACROS = "macros"
_LARGEST_DOWNLOAD = 4 << 20  # the link holds the file itself


def _titles() -> dict[str, str]:
    """The menu's words for each suffix."""
    return {
        **{suffix: each.title for suffix, each in tables.by_suffix().items()},
        **{suffix: f"{suffix.upper()} figure" for suffix in FIGURE_FORMATS},
        **{suffix: f"{each.title} with its waits" for suffix, each in CODE_FORMATS.items()},
        MACROS: "LaTeX macros of the headline",
    }


class _Options:
    """What to put in the file. A control that is left empty leaves the choice to the format."""

    def __init__(self) -> None:
        self.columns = ipywidgets.SelectMultiple(description="Columns", rows=6).add_class("wb-columns")
        self.rows = ipywidgets.Text(description="Rows", placeholder="a number, or all").add_class("wb-top")
        self.width = ipywidgets.Text(description="Width", placeholder="points").add_class("wb-width")
        self.anonymous = ipywidgets.Checkbox(description="for blind review", indent=False)
        self.anonymous.tooltip = "Leave out the tool's name, hashes and file paths"
        about = (
            "Left empty, LaTeX gets a table for a paper: the top rows, and the columns that fit. "
            "Hold Ctrl, or Command on a Mac, to pick columns."
        )
        self._about = ipywidgets.HTML(hint(about))
        self.widget = ipywidgets.VBox([row(self.columns, self.rows, self.width, self.anonymous), self._about])
        self._applying: dict[str, Widget] = {}

    def fit(self, thing: object, format: str) -> bool:
        """Show the controls that apply to this export, and say whether any does."""
        is_table = isinstance(thing, pd.DataFrame)
        if isinstance(thing, pd.DataFrame):
            options = tuple((heading(name).words, name) for name in thing.columns)
            if options != self.columns.options:
                kept = [name for name in self.columns.value if name in thing]
                self.columns.options = options
                self.columns.value = kept
        applies = {
            "columns": is_table,
            "rows": is_table,
            "width": tables.by_suffix()[format].for_a_paper if is_table else format in FIGURE_FORMATS,
            "anonymous": is_table or format in (*FIGURE_FORMATS, MACROS),
        }
        self._applying = {name: getattr(self, name) for name in applies if applies[name]}
        for name, shown in applies.items():
            reveal(getattr(self, name), shown)
        reveal(self._about, is_table)
        return bool(self._applying)

    def clear(self) -> None:
        self.columns.value, self.rows.value = (), ""

    def chosen(self) -> dict[str, Any]:
        values = {name: each.value for name, each in self._applying.items()}
        chosen = {name: value for name, value in values.items() if value and str(value).strip()}
        if "columns" in chosen:
            chosen["columns"] = list(chosen["columns"])
        if "rows" in chosen:
            text = chosen["rows"].strip().lower()
            if not (text == "all" or text.isdecimal()):
                raise WaitlabError(f"Rows takes a whole number or 'all', not '{text}'")
            chosen["rows"] = int(text) if text.isdecimal() else text
        if "width" in chosen:
            text = chosen["width"].strip()
            try:
                chosen["width"] = float(text.removesuffix("pt"))  # as TeX prints \the\textwidth
            except ValueError:
                raise WaitlabError(f"Width takes points, such as 345 or 241.15pt, not '{text}'") from None
        return chosen


class Footer:
    def __init__(self, host: Host, export: Callable[..., Saved]) -> None:
        """`export` takes a path, a format and the options of `report.save`."""
        self._export = export
        self._stem = ""
        self._things: Mapping[str, object] = {}
        self.format = OpenMenu(description="Export as").add_class("wb-format")
        self.name = ipywidgets.Text(placeholder="file name").add_class("wb-name")
        self.button = button("Export", lambda: host.attempt(self._write), "Write this file")
        self.button.button_style = "primary"
        self._options, self.message, self._code = _Options(), ipywidgets.HTML(), ipywidgets.HTML()
        self._more = ipywidgets.ToggleButton(description="Options", tooltip="Columns, rows and width")
        self.toggle = ipywidgets.ToggleButton(
            description="Show code", tooltip="Python that gives what is shown"
        )
        toggles = (each.add_class("wb-button") for each in (self._more, self.toggle))
        bar = row(self.format, self.name, self.button, *toggles, self.message)
        self.widget = ipywidgets.VBox([bar, self._options.widget, self._code]).add_class("wb-footer")
        reveal(self._code, False)
        on_change(lambda: reveal(self._code, self.toggle.value), self.toggle)
        on_change(self._fit, self.format, self._more)

    def offer(self, tab: Tab, code: str, panel_code: str) -> None:
        self._things = tab.exports()
        if tab.stem != self._stem:
            self._stem = self.name.value = tab.stem
            self._options.clear()
        if self._things:
            self.format.offer((_titles()[each], each) for each in (*self._things, MACROS))
        self._fit()
        self.message.value = ""
        blocks = {"What is shown, without the panel:": code, "This panel again:": panel_code}
        self._code.value = "".join(
            f'{hint(about)}<pre class="wb-code">{escape(text)}</pre>' for about, text in blocks.items()
        )

    def _fit(self) -> None:
        """The options and the file's suffix follow the format."""
        any_applies = self._options.fit(self._things.get(self.format.value), self.format.value)
        self._more.disabled = not any_applies
        reveal(self._options.widget, any_applies and self._more.value)
        stem, _, suffix = self.name.value.strip().rpartition(".")
        stem = (stem if stem and suffix.lower() in _titles() else self.name.value.strip()) or self._stem
        ending = f"-{MACROS}.tex" if self.format.value == MACROS else f".{self.format.value}"
        self.name.value = stem.removesuffix(f"-{MACROS}") + (ending if self.format.value else "")

    def _write(self) -> None:
        self.message.value = ""
        typed = self.name.value.strip().rpartition(".")[2].lower()
        if typed in self._things and self.format.value != MACROS:
            self.format.value = typed  # a suffix that was typed counts for more than the menu
        self._fit()
        path = Path(self.name.value).expanduser()
        try:
            with collected_warnings() as warned:
                path, kept = self._export(path, self.format.value, **self._options.chosen())
        except WaitlabError as error:
            self.message.value = alert(str(error))  # beside the button: the panel's top may be out of sight
            return
        self.message.value = f"Saved <code>{escape(str(path))}</code>"
        if path.stat().st_size <= _LARGEST_DOWNLOAD:
            source = f"data:application/octet-stream;base64,{base64.b64encode(path.read_bytes()).decode()}"
            self.message.value += f' (<a download="{escape(path.name)}" href="{source}">download</a>)'
        if kept:
            self.message.value += f". The file that it replaced is kept as <code>{escape(str(kept))}</code>"
        self.message.value += "".join(map(caution, warned))
