"""The tabs that read files of their own, not the corpus: two builds side by side, and a hardware trace."""

from collections.abc import Hashable, Mapping
from html import escape
from pathlib import Path
from typing import Any, Generic, TypeVar

import ipywidgets

from waitlab.errors import WaitlabError
from waitlab.report import views
from waitlab.report.markup import fragment
from waitlab.report.traces import trace_html, trace_listing
from waitlab.study.conclusions.builds import Builds, compare_builds
from waitlab.study.conclusions.traces import TracedKernel, trace
from waitlab.widgets.pager import Pager
from waitlab.widgets.parts import (
    Host,
    Widget,
    button,
    hint,
    on_change,
    path_box,
    reveal,
    row,
    target_menu,
    typed_path,
)
from waitlab.widgets.recipes import call
from waitlab.widgets.state import State
from waitlab.widgets.tabs import TableTab

T = TypeVar("T")


class FileTab(TableTab, Generic[T]):
    """It reads once all its paths are given, and again when its button is pressed."""

    def __init__(
        self, host: Host, about: str, paths: Mapping[str, Widget], target: Widget, verb: str
    ) -> None:
        self._host, self._paths, self._target = host, paths, target
        self._found: tuple[Hashable, T] | None = None
        self.pager = Pager(host)
        self._above, self._below = ipywidgets.HTML(), ipywidgets.HTML()
        self._results = ipywidgets.VBox([self._above, self.pager.widget, self._below])
        menus = row(*paths.values(), target, button(verb, self._read_again, "Read the files as they are now"))
        self.widget = ipywidgets.VBox([ipywidgets.HTML(hint(about)), menus, self._results])
        on_change(host.refresh, *paths.values(), target)

    @property
    def inputs(self) -> dict[str, Widget]:
        return {**self._paths, "mcpu": self._target, **super().inputs}

    def follow(self, state: State, **run_options: Any) -> None:
        """Show the files under this state's model. `run_options` say how to run a sweep."""
        paths, mcpu = list(map(typed_path, self._paths.values())), self._target.value or None
        self.table = None
        reveal(self._results, False)
        if all(paths):
            key = (*paths, mcpu, state.model, state.baseline)
            if self._found is None or self._found[0] != key:
                self._found = key, self._read(paths, mcpu, state, run_options)
            self._draw(self._found[1], paths, mcpu, state)
            reveal(self._results, True)

    def _read_again(self) -> None:
        self._found = None
        self._host.refresh()

    def _read(self, paths: list[str], mcpu: str | None, state: State, run_options: Mapping[str, Any]) -> T:
        raise NotImplementedError

    def _draw(self, found: T, paths: list[str], mcpu: str | None, state: State) -> None:
        raise NotImplementedError


class BuildsTab(FileTab[Builds]):
    title = "Two builds"
    _FIGURES = ("waits", "loop_drains", "cycles")

    def __init__(self, host: Host) -> None:
        about = (
            "Two files, folders or libraries, each kernel with the waits that it has; the policy plays no "
            "part. Kernels are paired by name and target. MIR and LLVM IR get the baseline's waits."
        )
        paths = {name: path_box(name.capitalize(), f"The {name} build") for name in ("old", "new")}
        super().__init__(host, about, paths, target_menu("as the files say"), "Compare")

    def _read(
        self, paths: list[str], mcpu: str | None, state: State, run_options: Mapping[str, Any]
    ) -> Builds:
        return compare_builds(*paths, mcpu=mcpu, baseline=state.baseline, profile=state.model, **run_options)

    def _draw(self, found: Builds, paths: list[str], mcpu: str | None, state: State) -> None:
        settings = ("baseline=baseline", f"profile={state.model_code}")
        self.table = found.table
        self.recipe = [
            f"builds = {call('wl.compare', *map(repr, paths), *settings, mcpu=mcpu)}",
            "display(builds.totals)",
            "shown = builds.table.sort_values('status', key=lambda status: status == 'same', kind='stable')",
        ]
        self._above.value = fragment(views.errors_html(found.errors), views.table_html(found.totals))
        both = [each for name in self._FIGURES for each in (f"{name}_base", name)]
        self.pager.show(
            self.table.sort_values("status", key=lambda status: status == "same", kind="stable"),
            ["kernel", "target", "status", *both, "speedup", "verdict_base", "verdict"],
        )


class TraceTab(FileTab[TracedKernel]):
    title = "Trace"
    _COLUMNS = (
        "address",
        "line",
        "instruction",
        "stall_measured",
        "stall_modelled",
        "share_measured",
        "advice",
    )

    def __init__(self, host: Host) -> None:
        about = (
            "A thread trace from a real GPU, as rocprofv3 writes it: each wait's measured stall, beside the "
            "model's under the latencies chosen above. A trace does not name its GPU, so choose it."
        )
        paths = {"folder": path_box("Folder", "A ui_output_* folder, or its parent")}
        super().__init__(host, about, paths, target_menu("choose one"), "Read")

    def exports(self) -> Mapping[str, object]:
        """As HTML it has its listing too."""
        found = super().exports()
        return {**found, "html": trace_html(self._found[1])} if found and self._found else found

    def _read(
        self, paths: list[str], mcpu: str | None, state: State, run_options: Mapping[str, Any]
    ) -> TracedKernel:
        if mcpu is None:
            raise WaitlabError("choose the GPU that was traced in the Target menu")
        return trace(Path(paths[0]).expanduser(), mcpu, state.profile)

    def _draw(self, found: TracedKernel, paths: list[str], mcpu: str | None, state: State) -> None:
        self.table = found.table
        self.recipe = [
            f"traced = {call('wl.trace', repr(paths[0]), repr(mcpu), repr(state.profile))}",
            "shown = traced.table",
        ]
        self._above.value = fragment(
            f"<p><b>{escape(found.title)}</b>. A wave: {escape(str(found.agreement))}.</p>"
        )
        self._below.value = trace_listing(found)
        self.pager.show(self.table, self._COLUMNS, "The traced code has no wait.")
