"""Under every view: export it, or see the code that makes it."""

import base64
from collections.abc import Callable, Collection
from html import escape
from pathlib import Path

import ipywidgets

from waitlab.errors import WaitlabError
from waitlab.widgets.parts import Host, alert, button, on_change, reveal, row

MACROS = "macros"
_FORMATS = {
    "tex": "LaTeX table",
    "csv": "CSV, every column",
    "md": "Markdown",
    "json": "JSON, every column",
    "html": "HTML",
    "txt": "Plain text",
    "pdf": "PDF figure",
    "svg": "SVG figure",
    "png": "PNG figure",
    "mir": "MIR with its waits",
    MACROS: "LaTeX macros of the headline",
}
_LARGEST_DOWNLOAD = 4 << 20  # the link holds the file itself


class Footer:
    def __init__(self, host: Host, export: Callable[[Path, str], Path]) -> None:
        self._export = export
        self._stem = ""
        self.format = ipywidgets.Dropdown(description="Export as").add_class("wb-format")
        self.name = ipywidgets.Text(placeholder="file name").add_class("wb-name")
        self.button = button("Export", lambda: host.attempt(self._write), "Write all pages to this file")
        self.button.button_style = "primary"
        self.toggle = ipywidgets.ToggleButton(
            description="Show code", tooltip="Python that gives what is shown"
        )
        self.message, self._code = ipywidgets.HTML(), ipywidgets.HTML()
        bar = row(self.format, self.name, self.button, self.toggle.add_class("wb-button"), self.message)
        self.widget = ipywidgets.VBox([bar, self._code]).add_class("wb-footer")
        reveal(self._code, False)
        on_change(lambda: reveal(self._code, self.toggle.value), self.toggle)
        on_change(self._suggest_name, self.format)

    def offer(self, stem: str, formats: Collection[str], code: str) -> None:
        """`stem` is the start of the file name, unless the user types another."""
        options = tuple((_FORMATS[each], each) for each in (*formats, MACROS))
        if stem != self._stem:
            self._stem = self.name.value = stem
        if options != self.format.options:
            kept = self.format.value
            self.format.options = options
            self.format.value = kept if kept in formats else options[0][1]
        self._suggest_name()
        self.message.value = ""
        self._code.value = f'<pre class="wb-code">{escape(code)}</pre>'

    def _suggest_name(self) -> None:
        stem, _, suffix = self.name.value.strip().rpartition(".")
        stem = (stem if stem and suffix.lower() in _FORMATS else self.name.value.strip()) or self._stem
        ending = f"-{MACROS}.tex" if self.format.value == MACROS else f".{self.format.value}"
        self.name.value = stem.removesuffix(f"-{MACROS}") + ending

    def _write(self) -> None:
        self.message.value = ""
        typed = self.name.value.strip().rpartition(".")[2].lower()
        if typed in dict(self.format.options).values() and self.format.value != MACROS:
            self.format.value = typed  # a suffix that was typed counts for more than the menu
        self._suggest_name()
        path = Path(self.name.value).expanduser()
        verb = "Replaced" if path.exists() else "Saved"
        try:
            content = self._export(path, self.format.value).read_bytes()
        except WaitlabError as error:
            self.message.value = alert(str(error))  # beside the button: the panel's top may be out of sight
            return
        self.message.value = f"{verb} <code>{escape(str(path))}</code>"
        if len(content) <= _LARGEST_DOWNLOAD:
            source = f"data:application/octet-stream;base64,{base64.b64encode(content).decode()}"
            self.message.value += f' (<a download="{escape(path.name)}" href="{source}">download</a>)'
