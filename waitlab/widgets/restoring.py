"""Puts the controls back as they were left, says so, and offers the way back to what the cell gives."""

from collections.abc import Mapping
from pathlib import Path

import ipywidgets
from IPython.display import display
from traitlets import TraitError

from waitlab.errors import WaitlabError
from waitlab.report.markup import unseen
from waitlab.widgets.context import Together
from waitlab.widgets.parts import Host, Widget, button, hint, put, reveal, row
from waitlab.widgets.settings_file import Settings, SettingsFile, running_cell
from waitlab.widgets.status import collected_warnings
from waitlab.words import suggest

# Once its kernel is gone, JupyterLab says only "model not found" of a widget. This output, saved with the
# notebook, then takes the place of those words. A running panel's style sheet hides it.
_WHILE_NOT_RUNNING = (
    '<div class="wb-asleep">The panel is not running. '
    "Choose Run ▸ Run All Cells, and it comes back as you left it.</div>"
) + unseen(
    "<style>.jp-OutputArea-child:has(.wb-asleep) + .jp-OutputArea-child:has(.jupyter-widgets):not(:has(.wb))"
    " { display: none }</style>"
)


class Restorer:
    def __init__(self, settings: str | Path | bool, policy: str, host: Host, together: Together) -> None:
        if isinstance(settings, bool):
            self._file = SettingsFile.of_this_cell() if settings else None
        else:
            self._file = SettingsFile(Path(settings), policy)
        self._together, self._is_asked_for = together, not isinstance(settings, bool)
        # A panel that a cell only computes with must give the same results each time that the cell runs.
        self._is_on_screen = False
        self.warnings: list[str] = []
        self._inputs: Mapping[str, Widget] = {}
        self._given: Settings = {}
        self._notice = ipywidgets.HTML()
        forget = button(
            "Start afresh", lambda: host.attempt(self._forget), "Put everything as the cell gives it"
        )
        self.widget = row(self._notice, forget).add_class("wb-restored")
        reveal(self.widget, False)

    def restore(self, inputs: Mapping[str, Widget]) -> None:
        """`inputs` are as the cell gives them, and in the order in which to set them."""
        self._inputs = inputs
        self._given = self._values()
        if self._file is None:
            return
        with collected_warnings() as warned:
            left = self._file.recall(self._given)
        self.warnings = warned
        for name, value in (self._given | left if left else {}).items():
            try:
                set_inputs(inputs, {name: value}, self._file.path.name)
            except WaitlabError as error:
                self.warnings.append(f"Not restored: {error}")
        if left:
            self._notice.value = hint(f"As you left it, from {self._file.path.name}.")
            reveal(self.widget, True)

    def appear(self) -> None:
        """Called as the panel is put on the screen."""
        self._is_on_screen = True
        if self._file and running_cell():
            display({"text/html": _WHILE_NOT_RUNNING}, raw=True)  # type: ignore[no-untyped-call]

    def keep(self) -> None:
        if self._file and (self._is_on_screen or self._is_asked_for):
            self._file.keep(self._given, self._values())

    def moved(self, inputs: Mapping[str, Widget]) -> Settings:
        """The values of those of `inputs` that are no longer as the cell gives them."""
        given = {id(each): self._given[name] for name, each in self._inputs.items()}
        return {name: each.value for name, each in inputs.items() if each.value != given[id(each)]}

    def _values(self) -> Settings:
        return {name: each.value for name, each in self._inputs.items()}

    def _forget(self) -> None:
        self.warnings = []
        reveal(self.widget, False)
        with self._together():
            set_inputs(self._inputs, self._given, "the cell")


def set_inputs(inputs: Mapping[str, Widget], values: Mapping[str, object], owner: str) -> None:
    """`owner` is where the names come from, for the message if one is refused."""
    for name, value in values.items():
        if name not in inputs:
            raise WaitlabError(f"{owner} has no control '{name}'{suggest(name, inputs)}")
        try:
            put(inputs[name], value)
        except (TraitError, WaitlabError, KeyError, TypeError):
            raise WaitlabError(f"{name} cannot be {value!r}, in {owner}") from None
