"""A table sorted and searched in Python, and shown a page at a time: a browser is slow to draw it all."""

from collections.abc import Callable, Sequence
from functools import partial

import ipywidgets
import pandas as pd

from waitlab.report.tables.columns import heading
from waitlab.report.tables.table import UNSAFE, marks_of
from waitlab.report.views import table_html
from waitlab.widgets.parts import button, hint, on_change, reveal, row

_AS_GIVEN = ""


class Pager:
    """With `opened`, each row has a button that calls it with the row's label in the table's index."""

    def __init__(
        self, opened: Callable[[int], object] | None = None, verb: str = "", tooltip: str = "", size: int = 12
    ) -> None:
        self.size = size
        self.rows = self._table = pd.DataFrame()  # `rows` is what was found, in the order shown
        self._columns: list[str] = []
        self._empty = ""
        self._page = 0
        self._opened = opened
        self.sort = ipywidgets.Dropdown(description="Sort by", options=[("", _AS_GIVEN)]).add_class("wb-sort")
        self.descending = ipywidgets.Checkbox(description="descending", indent=False)
        self.find = ipywidgets.Text(placeholder="Find text, then Enter", continuous_update=False)
        self.previous = button("Previous", partial(self._turn, -1), "The page before")
        self.next = button("Next", partial(self._turn, 1), "The next page")
        self._new_button = partial(button, verb, tooltip=tooltip, css="wb-open")
        self._where = ipywidgets.HTML().add_class("wb-where")
        self._body = ipywidgets.HTML().add_class("wb-rows")
        self.bar = row(self.sort, self.descending, self.find, self._where, self.previous, self.next)
        self._buttons = ipywidgets.VBox().add_class("wb-opens")
        self.page = ipywidgets.HBox([self._buttons, self._body]).add_class("wb-page")
        self.widget = ipywidgets.VBox([self.bar, self.page])
        self.find.add_class("wb-find")
        on_change(self._rearrange, self.sort, self.descending, self.find)

    @property
    def shown(self) -> pd.DataFrame:
        """`rows`, with only the columns on the screen."""
        return self.rows[self._columns]

    def show(self, table: pd.DataFrame, columns: Sequence[str] = (), empty: str = "No rows.") -> None:
        """Show `columns` of `table`, or all. The order, the search and the page stay as they were."""
        self._table, self._empty = table, empty
        self._columns = [name for name in columns or table.columns if name in table]
        labels = table.attrs.get("labels", {})
        sortable = (name for name in self._columns if name not in (UNSAFE, "default"))
        options = (
            ("nothing", _AS_GIVEN),
            *((labels.get(name, heading(name).words), name) for name in sortable),
        )
        if options != self.sort.options:
            kept = self.sort.value if self.sort.value in self._columns else _AS_GIVEN
            self.sort.options = options
            self.sort.value = kept
        reveal(self.find, bool(self._text_columns))
        self._arrange()

    def turn_to(self, label: int) -> None:
        """Show the page that holds a row, if it was found."""
        if label in self.rows.index:
            self._page = self.rows.index.tolist().index(label) // self.size
            self._draw()

    @property
    def _text_columns(self) -> list[str]:
        return [name for name in self._columns if not pd.api.types.is_numeric_dtype(self._table[name])]

    def _rearrange(self) -> None:
        self._page = 0
        self._arrange()

    def _arrange(self) -> None:
        rows, text = self._table, self.find.value.strip()
        if text and self._text_columns:
            found = pd.Series(False, index=rows.index)
            for name in self._text_columns:
                found |= rows[name].astype(str).str.contains(text, case=False, regex=False)
            rows = rows[found]
            caption = f"{rows.attrs.get('caption', '')} Only the rows that hold '{text}'."
            rows.attrs = rows.attrs | {"caption": caption.strip()}
        if self.sort.value in self._columns:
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
        page = self.shown.iloc[first : first + self.size]
        nothing = f"No row holds '{self.find.value.strip()}'." if len(self._table) else self._empty
        self._body.value = table_html(page, caption=False) if total else hint(nothing)
        # Counted over all pages, so that paging never hides a hazard.
        unsafe = sum(UNSAFE in marks for marks in marks_of(self.rows))
        where = f"Rows {first + 1:,} to {first + len(page):,} of {total:,}" if total else ""
        self._where.value = where + (f"; <b>{unsafe:,} unsafe</b>" if unsafe else "")
        self.previous.disabled, self.next.disabled = first == 0, first + self.size >= total
        reveal(self.bar, len(self._table) > 0)
        if self._opened:
            lacking = range(len(self._buttons.children), len(page))
            self._buttons.children += tuple(self._new_button(partial(self._open, at)) for at in lacking)
        for at, each in enumerate(self._buttons.children):
            reveal(each, at < len(page))

    def _open(self, at: int) -> None:
        # A click may arrive after the table that it was aimed at has been replaced by a shorter one.
        if self._opened and (position := self._page * self.size + at) < len(self.rows):
            self._opened(self.rows.index[position])
