"""What a tab is, and the strip that holds them. Only the open one is computed."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import ipywidgets
import pandas as pd

from waitlab.errors import WaitlabError
from waitlab.report import FIGURE_FORMATS, Picture, tables
from waitlab.study import Study
from waitlab.widgets.pager import Pager
from waitlab.widgets.parts import Widget, on_change, reveal
from waitlab.widgets.state import State
from waitlab.words import suggest


class CodeFormat(NamedTuple):
    name: str  # as `Result.save` takes it
    title: str


CODE_FORMATS = {  # by suffix
    "mir": CodeFormat("mir", "MIR"),
    "s": CodeFormat("asm", "Assembly"),
    "o": CodeFormat("obj", "Object file"),
    "hsaco": CodeFormat("hsaco", "Code object"),
    "dis": CodeFormat("listing", "Disassembly"),
}


class Tab:
    title: ClassVar[str]
    widget: Widget
    table: pd.DataFrame | None = None

    @property
    def stem(self) -> str:
        """What an exported file is called, unless the user says otherwise."""
        return self.title.lower().replace(" ", "-")

    @property
    def inputs(self) -> dict[str, Widget]:
        """Its own controls, by the names under which they are kept and `Workbench.show` takes them."""
        return {}

    @property
    def columns(self) -> list[str]:
        """Those of its table that are on the screen."""
        return []

    @property
    def for_a_paper(self) -> dict[str, Any]:
        """The `columns` and `rows` for LaTeX, where the top rows and the columns that fit would not do."""
        return {}

    def enter(self) -> None:
        """Called as it is opened, before the sweep, which may fail."""

    def update(self, study: Study, state: State) -> None:
        """Show `study`, the sweep of the one point that the controls give."""

    def exports(self) -> Mapping[str, object]:
        """What a file of each suffix would hold."""
        return {}

    def code(self) -> list[str]:
        """Python that gets from `study` to what is shown, and shows it."""
        return []

    def snapshot(self) -> str:
        """What is shown, as HTML with no widgets."""
        return ""


class TableTab(Tab):
    pager: Pager
    picture: Picture | None = None
    recipe: Sequence[str] = ()  # Python that makes the table, as `shown`, and any `picture`

    @property
    def inputs(self) -> dict[str, Widget]:
        return self.pager.inputs

    @property
    def columns(self) -> list[str]:
        return self.pager.columns

    def exports(self) -> Mapping[str, object]:
        rows = dict.fromkeys(tables.by_suffix() if self.table is not None else (), self.pager.rows)
        return rows | dict.fromkeys(FIGURE_FORMATS if self.picture else (), self.picture)

    def code(self) -> list[str]:
        drawn = ["display(picture)"] if self.picture else []
        return [*self.recipe, *self.pager.code(), *drawn, "shown"] if self.table is not None else []

    def snapshot(self) -> str:
        return self.pager.snapshot() if self.table is not None else ""


class _Titles(ipywidgets.ToggleButtons):  # type: ignore[misc]
    """`ipywidgets.Tab` ignores clicks once the page has been reloaded, so these buttons stand in for it."""


class TabStrip:
    def __init__(self, tabs: Sequence[Tab], changed: Callable[[], None]) -> None:
        self.tabs = {each.title: each for each in tabs}
        self.titles = _Titles(options=list(self.tabs)).add_class("wb-tabs")
        pages = ipywidgets.VBox([each.widget for each in tabs]).add_class("wb-tab")
        self.widget = ipywidgets.VBox([self.titles, pages])
        on_change(self._turn, self.titles)
        on_change(changed, self.titles)
        self._turn()

    @property
    def open(self) -> Tab:
        return self.tabs[self.titles.value]

    @property
    def inputs(self) -> dict[str, Widget]:
        own = {
            f"{title}.{name}": each for title, tab in self.tabs.items() for name, each in tab.inputs.items()
        }
        return own | {"tab": self.titles}

    def named(self, title: str) -> Tab:
        by_title = {each.lower(): tab for each, tab in self.tabs.items()}
        if title.lower() not in by_title:
            raise WaitlabError(f"the panel has no tab '{title}'{suggest(title.lower(), by_title)}")
        return by_title[title.lower()]

    def _turn(self) -> None:
        for tab in self.tabs.values():
            reveal(tab.widget, tab is self.open)
        self.open.enter()
