"""The views of a study that are tables. Only the open one is computed."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar

import ipywidgets
import pandas as pd

from waitlab.report import FIGURE_FORMATS, Picture, figures
from waitlab.study import Study
from waitlab.study.sensitivity import sensitivity
from waitlab.study.statistics import funnel
from waitlab.widgets.pager import Pager
from waitlab.widgets.parts import Host, Widget, hint, on_change, row
from waitlab.widgets.state import State
from waitlab.words import counted

_VERDICTS = ("verdict_base", "verdict", "unsafe")
_WAITS = "Waits that differ from the baseline. Larger is looser; a dash is no wait."
_NO_CHANGE = "No wait changes at this setting. The Loops tab says why each loop was refused."


class Tab:
    title: ClassVar[str]
    widget: Widget
    table: pd.DataFrame | None = None

    @property
    def stem(self) -> str:
        """What an exported file is called, unless the user says otherwise."""
        return self.title.lower().replace(" ", "-")

    def update(self, study: Study, state: State) -> None:
        """Show `study`, the sweep of the one point that the controls give."""

    def exports(self) -> Mapping[str, object]:
        """What a file of each suffix would hold."""
        return {}

    def code(self) -> list[str]:
        """Python that gets from `study` to what is shown."""
        return []


class TableTab(Tab):
    pager: Pager
    picture: Picture | None = None

    def for_reading(self) -> pd.DataFrame:
        return self.pager.shown

    def exports(self) -> Mapping[str, object]:
        """Files for programs get every column."""
        rows, shown = self.pager.rows, self.for_reading()
        tables = {"tex": shown, "csv": rows, "md": shown, "json": rows, "html": shown, "txt": shown}
        return tables | dict.fromkeys(FIGURE_FORMATS if self.picture else (), self.picture)


class _KernelRows(TableTab):
    """A table in which each row belongs to a kernel, and opens it."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._positions: dict[tuple[str, ...], int] = {}
        self.pager = Pager(self._open, "Open", "Show this kernel before and after")

    def _show(self, study: Study, table: pd.DataFrame, columns: Sequence[str], empty: str) -> None:
        naming = study.corpus.manifest[["file", "kernel", "target"]]
        self._positions = {tuple(key): at for at, key in enumerate(naming.to_numpy().tolist())}
        # Probes are built to sit on the thresholds, so they come last. A user's own kernels come first.
        order = table["kind"].map({"user": 0, "probe": 2}).fillna(1)
        self.pager.show(
            table.iloc[order.argsort(kind="stable")], ["kind", "kernel", "target", *columns], empty
        )

    def _open(self, label: int) -> None:
        cells: Any = self.pager.rows.loc[label]
        position = self._positions[cells["file"], cells["kernel"], cells["target"]]
        is_wait = "counter" in cells
        self._host.open_kernel(position, int(cells["line"]) if is_wait else None, cells.get("counter"))


class Waits(_KernelRows):
    title = "Waits"

    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self._about = ipywidgets.HTML()
        self._last: tuple[State, set[tuple[Any, ...]]] | None = None
        self.widget = ipywidgets.VBox([self._about, self.pager.widget])

    def update(self, study: Study, state: State) -> None:
        self.table = study.waits
        self._about.value = hint(f"{_WAITS} {self._news(self.table, state)}")
        columns = ("loop", "line", "counter", "before", "after", "change", *_VERDICTS)
        self._show(study, self.table, columns, _NO_CHANGE)

    def code(self) -> list[str]:
        return ["table = study.waits"]

    def _news(self, table: pd.DataFrame, state: State) -> str:
        """Which kernels a move of the policy's controls has affected, since they may be on another page."""
        sites = table[["kernel", "target", "file", "line", "counter", "after"]]
        rows = set(map(tuple, sites.itertuples(index=False)))
        last, self._last = self._last, (state, rows)
        if last is None or last[0] == state or replace(last[0], policy=state.policy) != state:
            return ""
        names = sorted({f"{kernel} on {target}" for kernel, target, *_ in rows ^ last[1]})
        others = f" and {counted(len(names) - 1, 'other')}" if len(names) > 1 else ""
        return f"That move affected {names[0]}{others}." if names else "That move made no difference."


class Kernels(_KernelRows):
    title = "Kernels"
    _NOTABLE = "changed or verdict != 'safe'"

    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self._all = ipywidgets.Checkbox(description="also kernels that are safe and unchanged", indent=False)
        on_change(host.refresh, self._all)
        self.widget = ipywidgets.VBox([row(self._all), self.pager.widget])

    def update(self, study: Study, state: State) -> None:
        table = study.kernels
        if not self._all.value:
            table = study.labelled(table.query(self._NOTABLE), "The kernels that change or are not safe")
        self.table = table
        counts = _in_use(table, "loop_drains_removed", "relaxed", "tightened", "added", "removed", "pads")
        columns = (*counts, "speedup", *_VERDICTS)
        self._show(study, table.sort_values("changed", ascending=False, kind="stable"), columns, _NO_CHANGE)

    def code(self) -> list[str]:
        return ["table = study.kernels" + ("" if self._all.value else f".query({self._NOTABLE!r})")]


class Loops(_KernelRows):
    title = "Loops"
    _ORDER = ".sort_values(['changed', 'taken'], ascending=False, kind='stable')"

    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self._funnel = ipywidgets.HTML()
        about = hint(
            "Why each loop was taken or refused. To see one cause, find its words, such as 'density'."
        )
        self.widget = ipywidgets.VBox([ipywidgets.HTML(about), self.pager.widget, self._funnel])

    def update(self, study: Study, state: State) -> None:
        self.table = study.loops.sort_values(["changed", "taken"], ascending=False, kind="stable")
        why = ("taken", "reason") if (self.table["policy"] != "").any() else ("changed",)
        columns = (
            "loop",
            *why,
            "stall_per_trip_base",
            "stall_per_trip",
            "break_even_trips",
            "verdict",
            "unsafe",
        )
        self._show(study, self.table, columns, "These kernels have no loop.")
        self.picture = figures.funnel(funnel(study)) if len(self.table) else None
        self._funnel.value = self.picture.html() if self.picture else ""

    def code(self) -> list[str]:
        return [f"table = study.loops{self._ORDER}", "picture = figures.funnel(wl.funnel(study))"]


class Sensitivity(TableTab):
    title = "Sensitivity"

    def __init__(self) -> None:
        self.pager = Pager(size=20)
        about = "One threshold at a time, with the others where the sliders have them. Equal rows are merged."
        self.widget = ipywidgets.VBox([ipywidgets.HTML(hint(about)), self.pager.widget])

    def update(self, study: Study, state: State) -> None:
        self.table = sensitivity(study)
        spare = ("loop_drains_removed", "kernels_unsafe_base")  # with them it is wider than a notebook
        self.pager.show(self.table, [name for name in self.table.columns if name not in spare])

    def for_reading(self) -> pd.DataFrame:
        return self.pager.rows

    def code(self) -> list[str]:
        return ["table = wl.sensitivity(study)"]


def _in_use(table: pd.DataFrame, *names: str) -> list[str]:
    return [name for name in names if table[name].any()]
