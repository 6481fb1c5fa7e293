"""The panel as a widget, with what Python can ask of it and do to it."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import ipywidgets
import pandas as pd
from IPython import get_ipython

from waitlab import timing
from waitlab.analysis import Comparison, resolve_policy
from waitlab.engine import Pipeline, Policy
from waitlab.errors import PolicyError
from waitlab.policies import LLVM22, DsRelax, baseline_for
from waitlab.study import Corpus, Study, load
from waitlab.study.kernels.corpus import Kernels
from waitlab.study.running.grid import SHIPPED, check_value
from waitlab.widgets.added import Added
from waitlab.widgets.exporting import export_tab
from waitlab.widgets.panel import Panel
from waitlab.widgets.parts import Focus

Filter = str | Iterable[str] | None


class Workbench(ipywidgets.VBox):  # type: ignore[misc]
    """A panel for any policy: a control for each parameter, and what it does to each kernel, loop and wait.

    `policy` is a class, an instance whose values the controls start from, or a name. `corpus` is anything
    that `sweep` takes, by default the bundled corpus. `settings` is the file in which the panel keeps what is
    moved: by default one named after the notebook, and with False none. The rest are as for `use`.
    """

    def __init__(
        self,
        policy: Policy | type[Policy] | str = DsRelax,
        corpus: Kernels | None = None,
        baseline: Pipeline | str = LLVM22,
        *,
        preset: str | None = None,
        llvm: int | str | None = None,
        shipped: bool | None = None,
        profile: timing.ModelChoice = timing.DEFAULT_PROFILE,
        trips: int | None = None,
        waves: int | str | None = None,
        jobs: int | None = None,
        settings: str | Path | bool = True,
        **filters: Filter,
    ) -> None:
        super().__init__()
        (start,) = Pipeline([resolve_policy(policy) if isinstance(policy, str) else policy])
        given = load() if corpus is None else Corpus.of(corpus)
        path = os.fspath(corpus) if isinstance(corpus, str | Path) else None
        self._jobs, self._panel = jobs, Panel(type(start), given, path, jobs, settings)
        self.children = self._panel.widgets
        self.add_class("wb")
        with self._panel.status.alone(), self._panel.together():
            self._panel.form.set({name: getattr(start, name) for name in start.parameters()})
            self.use(
                preset=preset,
                baseline=None if preset and baseline is LLVM22 else baseline,  # a preset brings its own
                llvm=llvm,
                shipped=shipped,
                profile=profile,
                trips=trips,
                waves=waves,
                **filters,
            )
            self._panel.restore()
        if (shell := get_ipython()) and not start.is_builtin():  # any cell may define the policy again
            shell.events.register("post_run_cell", lambda _: self._panel.show_warnings())

    @property
    def policy(self) -> Policy:
        """The policy, with the values of the controls."""
        return self._panel.state.policy

    @property
    def baseline(self) -> Pipeline:
        """What the policy is added to."""
        return self._panel.context.baseline

    @property
    def corpus(self) -> Corpus:
        """The kernels that pass the filters, and those that were added."""
        return self.study.corpus

    @property
    def study(self) -> Study:
        """The sweep of the one point that the controls give."""
        return self._panel.study

    @property
    def table(self) -> pd.DataFrame | None:
        """The table of the open tab, with every row and column."""
        return self._panel.tab.table

    @property
    def comparison(self) -> Comparison | None:
        """The kernel in the Listing tab before and after, if that tab is open."""
        return self._panel.kernel.comparison if self._panel.tab is self._panel.kernel else None

    @property
    def code(self) -> str:
        """Python that gives the same `study`, and the open tab's rows (`shown`) or `picture`, by itself."""
        return self._panel.view_code

    @property
    def panel_code(self) -> str:
        """Python that makes this panel again, as `panel`."""
        return self._panel.panel_code

    @property
    def error(self) -> str:
        """The message that the panel shows, if any."""
        return self._panel.status.error

    @property
    def warnings(self) -> list[str]:
        """Those that the panel shows."""
        return self._panel.status.warnings

    def set(self, **parameters: object) -> None:
        """Move the policy's controls. A slider stretches to hold a value beyond its ends."""
        with self._panel.together():
            self._panel.form.set(parameters)

    def reset(self) -> None:
        """Put every parameter at its default, but keep the preset."""
        self.set(**self._panel.form.defaults)

    def use(
        self,
        *,
        preset: str | None = None,
        baseline: Pipeline | str | None = None,
        llvm: int | str | None = None,
        shipped: bool | None = None,
        profile: timing.ModelChoice = None,
        trips: int | None = None,
        waves: int | str | None = None,
        **filters: Filter,
    ) -> None:
        """Choose a preset, the baseline, the cycle model, or filters by `target`, `kind` and `family`.

        `llvm` moves the baseline to that version. With `shipped`, or the baseline "shipped", the candidate is
        compared with the waits in the files of final code. `waves` is a number, or "own" for the occupancy.
        """
        context = self._panel.context
        chosen = None if preset is None else self._panel.form.preset(preset)
        if not (isinstance(baseline, Pipeline | None) or baseline == SHIPPED):
            raise PolicyError(
                f"a baseline is a pipeline, such as LLVM22.without(DsFlush), or '{SHIPPED}', not {baseline!r}"
            )
        version = None if llvm is None else baseline_for(llvm).llvm
        now, trips_now, waves_now = context.model
        model = (
            profile
            if isinstance(profile, timing.Model)
            else timing.Model(profile or now, trips_now, waves_now)
        )
        model = timing.Model(model, None if trips is None else check_value("trips", trips, LLVM22), waves)
        lists = context.checked(filters)
        with self._panel.together():
            context.use_model(model)
            for column, values in lists.items():
                context.lists[column].value = values
            if chosen is not None:
                self._panel.use_preset(chosen)
            if isinstance(baseline, Pipeline):
                context.baseline = baseline
            if version is not None:
                context.llvm.value = version
            if shipped is not None or baseline is not None:
                context.shipped.value = bool(shipped) or baseline == SHIPPED

    def add(self, path: str | Path, mcpu: str | None = None) -> None:
        """Add the kernels of a file or a folder, whatever the filters."""
        with self._panel.together():
            self._panel.uploads.add(Added.read(os.fspath(path), os.fspath(path), mcpu))

    def sweep(self, vary: Mapping[str, Any] | None = None, **axes: Any) -> Study:
        """A sweep along some axes, given as for `wl.sweep`, with all else as the controls have it."""
        return self._panel.state.sweep(self.corpus, vary={**(vary or {}), **axes}, jobs=self._jobs)

    def show(self, tab: str, **controls: object) -> None:
        """Open a tab by its title, such as "Loops", and set its own controls, such as `find` and `sort`."""
        self._panel.show(tab, **controls)

    def show_kernel(self, kernel: str | int, target: str | None = None, line: int | None = None) -> None:
        """Open a kernel's listing, at the changed wait before `line` if one is given."""
        self._panel.open_kernel(Focus(self.corpus.index(kernel, target), line))

    def export(self, path: str | Path, **options: Any) -> Path:
        """Write what the open tab shows, in the format that the suffix names. Options are `wl.export`'s."""
        return export_tab(self._panel.tab, Path(path).expanduser(), **options).path

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        bundle: dict[str, Any] = super()._repr_mimebundle_(**options)
        return bundle | {"text/html": self._panel.appear()}

    def __repr__(self) -> str:
        return f"<Workbench for {self._panel.form.type.name}: run this cell to use it>"
