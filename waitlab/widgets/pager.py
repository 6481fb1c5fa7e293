"""A table sorted and searched in Python, and shown a page at a time: a browser is slow to draw it all."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import NamedTuple

import ipywidgets
import pandas as pd

from waitlab.report.search import rows_with
from waitlab.report.tables.columns import heading
from waitlab.report.tables.marks import DEFAULT, HAZARD, UNSAFE, marks_of
from waitlab.report.views import table_html
from waitlab.study.kernels.manifests import USER
from waitlab.widgets.parts import Host, OpenMenu, Widget, button, hint, on_change, reveal, row
from waitlab.widgets.recipes import call

_AS_GIVEN = ""
_COUNTED = {UNSAFE: "unsafe", HAZARD: "with a hazard"}
_NAMING = ("kind", "file", "target")  # said once, if every row has the same
_PATH_SHOWN = 24  # characters


class Action(NamedTuple):
    """A button beside each row. `call` gets the row's label in the table's index."""

    verb: str
    tooltip: str
    call: Callable[[int], object]
    needs: str = ""  # a column whose cell ends the tooltip; where it is empty, there is no button


class Pager:
    def __init__(self, host: Host, *actions: Action, size: int = 12) -> None:
        self._host, self.size = host, size
        self.rows = self._table = pd.DataFrame()  # `rows` is what was found, in the order shown
        self.columns: list[str] = []  # those on the screen
        self._empty = ""
        self._page = 0
        self.sort = OpenMenu(description="Sort by", options=[("nothing", _AS_GIVEN)]).add_class("wb-sort")
        self.descending = ipywidgets.Checkbox(description="descending", indent=False)
        self.find = ipywidgets.Text(placeholder="Find words, then Enter", continuous_update=False)
        self.previous = button("Previous", partial(self._turn, -1), "The page before")
        self.next = button("Next", partial(self._turn, 1), "The next page")
        self._where = ipywidgets.HTML().add_class("wb-where")
        self._body = ipywidgets.HTML().add_class("wb-rows")
        self.bar = row(self.sort, self.descending, self.find, self._where, self.previous, self.next)
        self._buttons = {action: ipywidgets.VBox().add_class("wb-opens") for action in actions}
        self.page = ipywidgets.HBox([*self._buttons.values(), self._body]).add_class("wb-page")
        self._alike = ipywidgets.HTML().add_class("wb-alike")
        self.widget = ipywidgets.VBox([self.bar, self._alike, self.page])
        self.find.add_class("wb-find")
        on_change(self._rearrange, self.sort, self.descending, self.find)

    @property
    def inputs(self) -> dict[str, Widget]:
        return {"find": self.find, "sort": self.sort, "descending": self.descending}

    def show(self, table: pd.DataFrame, columns: Sequence[str] = (), empty: str = "No rows.") -> None:
        """Show `columns` of `table`, or all. The order and the search stay; a new table starts at its top."""
        if not table.equals(self._table):
            self._page = 0
        self._table, self._empty = table, empty
        self.columns = [name for name in columns or table.columns if name in table]
        labels = table.attrs.get("labels", {})
        sortable = (name for name in self.columns if name not in (UNSAFE, DEFAULT))
        self.sort.offer(
            [("nothing", _AS_GIVEN), *((labels.get(name, heading(name).words), name) for name in sortable)]
        )
        self._arrange()

    def turn_to(self, label: int) -> None:
        """Show the page that holds a row, if it was found."""
        if label in self.rows.index:
            self._page = self.rows.index.tolist().index(label) // self.size
            self._draw()

    def snapshot(self) -> str:
        return table_html(self.rows[self.columns], max_rows=self.size)

    def code(self) -> list[str]:
        """Python that searches and sorts the table `shown` as it is here."""
        lines = []
        if self.find.value.split():
            lines.append(f"shown = {call('rows_with', 'shown', repr(self.find.value), repr(self._searched))}")
        if self.sort.value in self.columns:
            order = {"ascending": not self.descending.value, "kind": "stable"}
            lines.append(f"shown = {call('shown.sort_values', repr(self.sort.value), **order)}")
        elif self.descending.value:
            lines.append("shown = shown.iloc[::-1]")
        return lines

    @property
    def _searched(self) -> list[str]:
        return [name for name in dict.fromkeys([*self.columns, "file"]) if name in self._table]

    def _rearrange(self) -> None:
        self._page = 0
        self._arrange()
        self._host.rearranged()

    def _arrange(self) -> None:
        rows = rows_with(self._table, self.find.value, self._searched) if len(self._table) else self._table
        if self.sort.value in self.columns:
            rows = rows.sort_values(self.sort.value, ascending=not self.descending.value, kind="stable")
        elif self.descending.value:
            rows = rows.iloc[::-1]
        self.rows = rows
        self._draw()

    def _turn(self, pages: int) -> None:
        self._page += pages
        self._draw()

    def _draw(self) -> None:
        total = len(self.rows)
        self._page = max(0, min(self._page, (total - 1) // self.size))
        first = self._page * self.size
        page = self.rows.iloc[first : first + self.size]
        nothing = f"No row holds '{self.find.value.strip()}'." if len(self._table) else self._empty
        alike = [name for name in _NAMING if name in self.columns and self.rows[name].nunique() == 1]
        self._alike.value = hint(
            f"In every row: {'; '.join(f'{name} {page[name].iloc[0]}' for name in alike)}."
        )
        reveal(self._alike, bool(alike))
        shown = _narrowed(page[self.columns], alike)
        self._body.value = table_html(shown, caption=False) if total else hint(nothing)
        # Counted over all pages, so that paging never hides a hazard.
        marks = Counter(mark for marks in marks_of(self.rows) for mark in marks)
        counts = (f"; <b>{marks[mark]:,} {words}</b>" for mark, words in _COUNTED.items() if marks[mark])
        where = f"Rows {first + 1:,} to {first + len(page):,} of {total:,}" if total else ""
        self._where.value = where + "".join(counts)
        self.previous.disabled, self.next.disabled = first == 0, first + self.size >= total
        reveal(self.bar, len(self._table) > 0)
        for action, box in self._buttons.items():
            self._draw_buttons(action, box, page)

    def _draw_buttons(self, action: Action, box: Widget, page: pd.DataFrame) -> None:
        box.children += tuple(
            button(action.verb, partial(self._press, action, at), action.tooltip, "wb-open")
            for at in range(len(box.children), len(page))
        )
        for at, each in enumerate(box.children):
            reveal(each, at < len(page))
            if action.needs and at < len(page):
                cell = page[action.needs].iloc[at]
                each.disabled, each.tooltip = not cell, f"{action.tooltip} {cell}"

    def _press(self, action: Action, at: int) -> None:
        # A click may arrive after the table that it was aimed at has been replaced by a shorter one.
        if (position := self._page * self.size + at) < len(self.rows):
            action.call(self.rows.index[position])


def _narrowed(page: pd.DataFrame, alike: Collection[str]) -> pd.DataFrame:
    """Without the columns that are blank here or in `alike`, and with only the end of a long path."""
    if "file" in page:
        own = page["kind"] == USER if "kind" in page else True
        ends = page["file"].map(
            lambda path: path if len(path) <= _PATH_SHOWN else f"…{path[1 - _PATH_SHOWN :]}"
        )
        page = page.assign(file=ends.where(pd.Series(own, page.index), ""))
    return page[[name for name in page.columns if name not in alike and set(page[name].astype(str)) != {""}]]
