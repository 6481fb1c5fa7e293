"""The tabs that are the study's tables."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import ipywidgets
import pandas as pd

from waitlab.formats import folders
from waitlab.report import figures
from waitlab.study import Study
from waitlab.study.conclusions.nearest import kernel_positions, loops_with_nearest
from waitlab.study.conclusions.sensitivity import sensitivity
from waitlab.study.conclusions.shipped import waits_with_addresses
from waitlab.study.conclusions.statistics import funnel
from waitlab.study.kernels.manifests import PROBE, USER
from waitlab.widgets.pager import Action, Pager
from waitlab.widgets.parts import Focus, Host, Widget, hint, on_change, row
from waitlab.widgets.state import State
from waitlab.widgets.tabs import TableTab
from waitlab.words import counted

_VERDICTS = ("verdict_base", "verdict", "unsafe")
_WAITS = "Waits that differ from the baseline. Larger is looser; a dash is no wait."
_NO_CHANGE = "No wait changes at this setting. The Loops tab says why each loop was refused."
# Probes are built to sit on the thresholds, so they come last. A user's own kernels come first.
_RANKS = {USER: 0, PROBE: 2}
_RANKING = f"shown = shown.sort_values('kind', key=lambda kind: kind.map({_RANKS}).fillna(1), kind='stable')"


def line_note(files: Sequence[str]) -> str:
    """What a line number means, where it is not a line of the file itself."""
    suffixes = set(map(folders.suffix, files))
    notes = (
        "For LLVM IR, lines are those of the MIR made from it." * bool(suffixes & set(folders.IR)),
        "For a code object, lines are those of its disassembly." * bool(suffixes & set(folders.BINARY)),
    )
    return " ".join(filter(None, notes))


class _KernelRows(TableTab):
    """A table in which each row belongs to a kernel, and opens it."""

    def __init__(self, host: Host, *actions: Action) -> None:
        self._host = host
        self._positions: dict[Any, int] = {}
        self.pager = Pager(
            host, Action("Open", "Show this in its kernel, before and after", self._open), *actions
        )

    def _show(self, study: Study, table: pd.DataFrame, columns: Sequence[str], empty: str) -> None:
        self._positions = kernel_positions(study, table)
        kinds = set(study.corpus.column("kind"))
        naming = ["kind", *(["file"] if USER in kinds else [])]
        if len(kinds) > 1:
            table = table.sort_values("kind", key=lambda kind: kind.map(_RANKS).fillna(1), kind="stable")
            self.recipe = [*self.recipe, _RANKING]
        self.pager.show(table, [*naming, "kernel", "target", *columns], empty)

    def _open(self, label: int) -> None:
        self._host.open_kernel(self._focus(label, self.pager.rows.loc[label]))

    def _focus(self, label: int, cells: Any) -> Focus:
        raise NotImplementedError


class WaitsTab(_KernelRows):
    title = "Waits"

    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self._about = ipywidgets.HTML()
        self._last: tuple[State, set[tuple[Any, ...]]] | None = None
        self.widget = ipywidgets.VBox([self._about, self.pager.widget])

    def update(self, study: Study, state: State) -> None:
        self.table = waits_with_addresses(study)
        self.recipe = [
            f"shown = {'waits_with_addresses(study)' if 'address' in self.table else 'study.waits'}"
        ]
        notes = (_WAITS, line_note(self.table["file"].unique().tolist()), self._news(self.table, state))
        self._about.value = hint(" ".join(filter(None, notes)))
        columns = ("loop", "line", "address", "counter", "before", "after", "change", *_VERDICTS)
        self._show(study, self.table, columns, _NO_CHANGE)

    def _focus(self, label: int, cells: Any) -> Focus:
        return Focus(self._positions[label], int(cells["line"]), cells["counter"])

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


class KernelsTab(_KernelRows):
    title = "Kernels"
    _NOTABLE = "changed or verdict_base != 'safe' or verdict != 'safe'"

    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self._all = ipywidgets.Checkbox(description="also kernels that are safe and unchanged", indent=False)
        self._chart = ipywidgets.Checkbox(description="chart of speed-ups", indent=False)
        self._figure = ipywidgets.HTML()
        on_change(host.refresh, self._all, self._chart)
        self.widget = ipywidgets.VBox([row(self._all, self._chart), self._figure, self.pager.widget])

    @property
    def inputs(self) -> dict[str, Widget]:
        return super().inputs | {"unchanged": self._all, "chart": self._chart}

    def update(self, study: Study, state: State) -> None:
        table, code = study.kernels, "study.kernels"
        if not self._all.value:
            subject = "The kernels that change or are not safe"
            table = study.labelled(table.query(self._NOTABLE), subject)
            code = f"study.labelled({code}.query({self._NOTABLE!r}), {subject!r})"
        self.table = table
        self.recipe = [
            f"shown = {code}",
            "shown = shown.sort_values('changed', ascending=False, kind='stable')",
        ]
        self.picture = figures.speedups(study) if self._chart.value else None
        self._figure.value = self.picture.html() if self.picture else ""
        self.recipe += ["picture = figures.speedups(study)"] if self.picture else []
        counts = ("loop_drains_removed", "relaxed", "tightened", "added", "removed", "pads", "moved")
        final = ["as_shipped"] if study.corpus.has_final_code and not study.shipped else []
        columns = (
            "speedup",
            *_VERDICTS,
            *(name for name in counts if table[name].any()),
            *final,
            "occupancy",
        )
        self._show(study, table.sort_values("changed", ascending=False, kind="stable"), columns, _NO_CHANGE)

    def _focus(self, label: int, cells: Any) -> Focus:
        return Focus(label)


class LoopsTab(_KernelRows):
    title = "Loops"

    def __init__(self, host: Host) -> None:
        super().__init__(host, Action("Take", "Move the sliders to", self._take, needs="nearest"))
        self._about, self._funnel = ipywidgets.HTML(), ipywidgets.HTML()
        self.widget = ipywidgets.VBox([self._about, self.pager.widget, self._funnel])

    def update(self, study: Study, state: State) -> None:
        loops = loops_with_nearest(study, state.policy.name)
        order = ["changed", "taken", "nearest"]
        self.table = loops.sort_values(order, ascending=False, kind="stable")
        self.recipe = [
            f"shown = loops_with_nearest(study, {state.policy.name!r})",
            f"shown = shown.sort_values({order}, ascending=False, kind='stable')",
            *(["picture = figures.funnel(wl.funnel(study))"] if len(loops) else []),
        ]
        why = ("outlook", "nearest") if (loops["policy"] != "").any() else ("changed",)
        columns = (
            "loop",
            *why,
            "stall_per_trip_base",
            "stall_per_trip",
            "break_even_trips",
            "verdict",
            "unsafe",
        )
        self._about.value = hint(f"Why each loop was taken or refused. {_outlook(loops)}")
        self._show(study, self.table, columns, "These kernels have no loop.")
        self.picture = figures.funnel(funnel(study)) if len(loops) else None
        self._funnel.value = self.picture.html() if self.picture else ""

    def _focus(self, label: int, cells: Any) -> Focus:
        return Focus(self._positions[label], loop=cells["loop"])

    @property
    def for_a_paper(self) -> dict[str, Any]:
        return {
            "columns": ["kernel", "target", "loop", "outlook" if "outlook" in self.columns else "changed"]
        }

    def _take(self, label: int) -> None:
        moves = filter(None, str(self.pager.rows.at[label, "nearest"]).split(", "))
        self._host.choose(dict(move.split("=") for move in moves))


class SensitivityTab(TableTab):
    title = "Sensitivity"
    recipe = ("shown = wl.sensitivity(study)",)

    def __init__(self, host: Host) -> None:
        self.pager = Pager(host, size=20)
        about = "One threshold at a time, with the others where the sliders have them. Equal rows are merged."
        self.widget = ipywidgets.VBox([ipywidgets.HTML(hint(about)), self.pager.widget])

    def update(self, study: Study, state: State) -> None:
        self.table = sensitivity(study)
        spare = ("loop_drains_removed", "kernels_unsafe_base")  # with them it is wider than a notebook
        self.pager.show(self.table, [name for name in self.table.columns if name not in spare])

    @property
    def columns(self) -> list[str]:
        return list(self.pager.rows.columns)

    @property
    def for_a_paper(self) -> dict[str, Any]:
        return {"rows": "all"}


def _outlook(loops: pd.DataFrame) -> str:
    reachable, never = (loops["outlook"].str.startswith(words).sum() for words in ("not yet", "never"))
    sentences = (
        f"Other thresholds would take {reachable:,}: find 'not yet', and Take moves to the nearest."
        * bool(reachable),
        f"No thresholds would take {never:,}; each 'never' says what is left in the way." * bool(never),
    )
    return " ".join(filter(None, sentences))
