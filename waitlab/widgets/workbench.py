"""The panel: it reads its controls into a `State`, sweeps that one point, and has the open tab show it."""

import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from html import escape
from pathlib import Path
from typing import Any

import ipywidgets
import pandas as pd

from waitlab import formats, report, timing
from waitlab.analysis import Comparison, Result, resolve_policy
from waitlab.engine import Pipeline, Policy
from waitlab.engine.policy import summary_of
from waitlab.errors import PolicyError, WaitlabError
from waitlab.formats.storage import plain_name
from waitlab.policies import LLVM22, DsRelax
from waitlab.report import views
from waitlab.report.macros import headline_macros
from waitlab.report.markup import fragment
from waitlab.report.spelling import pipeline_name
from waitlab.study import Corpus, Study, load, sweep
from waitlab.study.corpus import Kernels
from waitlab.study.grid import check_value
from waitlab.widgets import grids, tabs
from waitlab.widgets.context import Context
from waitlab.widgets.controls import Control, is_number
from waitlab.widgets.footer import MACROS, Footer
from waitlab.widgets.kernel import Kernel
from waitlab.widgets.parts import Host, Widget, button, hint, markup_in, on_change, reveal, row
from waitlab.widgets.recipes import call, corpus_code
from waitlab.widgets.state import State, presets_of
from waitlab.widgets.status import Status
from waitlab.widgets.uploads import Uploads
from waitlab.words import counted, suggest

Filter = str | Iterable[str] | None
_INTERRUPTED = "Interrupted. Move a control or open a tab to go on."


class Workbench(ipywidgets.VBox):  # type: ignore[misc]
    """A panel for any policy: a control for each parameter, and what it does to each kernel, loop and wait.

    `policy` is a class, an instance whose values the controls start from, or a name. `corpus` is anything
    that `sweep` takes, by default the bundled corpus. The other arguments are those of `use`.
    """

    def __init__(
        self,
        policy: Policy | type[Policy] | str = DsRelax,
        corpus: Kernels | None = None,
        baseline: Pipeline = LLVM22,
        *,
        preset: str | None = None,
        profile: timing.Profile | str | Path = timing.DEFAULT_PROFILE,
        trips: int = timing.DEFAULT_TRIPS,
        jobs: int | None = None,
        **filters: Filter,
    ) -> None:
        super().__init__()
        (start,) = Pipeline([resolve_policy(policy) if isinstance(policy, str) else policy])
        self._class, self._jobs = type(start), jobs
        self._given = load() if corpus is None else Corpus.of(corpus)
        self._path = os.fspath(corpus) if isinstance(corpus, str | Path) else None
        self._presets = presets_of(self._class)
        self._swept: tuple[State, Study] | None = None
        self._fault: Exception | None = None  # why the results are hidden
        self._is_held = False
        self._status = Status()
        with self._status.alone(), self._holding():
            self._build()
            self._set({name: getattr(start, name) for name in self._controls})
            chosen = None if preset and baseline is LLVM22 else baseline  # a preset brings its own
            self.use(preset=preset, baseline=chosen, profile=profile, trips=trips, **filters)

    @property
    def policy(self) -> Policy:
        """The policy, with the values of the controls."""
        return self._class(**{name: control.value for name, control in self._controls.items()})

    @property
    def baseline(self) -> Pipeline:
        return self._context.baseline

    @property
    def corpus(self) -> Corpus:
        """The kernels that pass the filters, and those that were added."""
        return self.study.corpus

    @property
    def study(self) -> Study:
        """The sweep of the one point that the controls give."""
        state = self._state()
        if self._swept is None or self._swept[0] != state:
            self._swept = None
            study = sweep(
                state.kernels(self._given),
                state.policy,
                baseline=state.baseline,
                profile=state.profile,
                trips=state.trips,
                jobs=self._jobs,
                progress=self._status.advance,
            )
            self._swept = state, study
        return self._swept[1]

    @property
    def table(self) -> pd.DataFrame | None:
        """The table of the open tab, with every row and column."""
        return self._shown().table

    @property
    def comparison(self) -> Comparison | None:
        """The kernel in the Listing tab before and after, if that tab is open."""
        return self._kernel.comparison if self._shown() is self._kernel else None

    @property
    def code(self) -> str:
        """Python that gives the same `study`, and the open tab's `table` or `picture`, without the panel."""
        return self._state().code(self._corpus_code, self._shown().code())

    @property
    def error(self) -> str:
        """The message that the panel shows, if any."""
        return self._status.error

    def set(self, **parameters: object) -> None:
        """Move the policy's controls. A slider stretches to hold a value beyond its ends."""
        with self._holding():
            self._set(parameters)

    def reset(self) -> None:
        """Put every parameter at its default, but keep the preset."""
        defaults = {name: each.default for name, each in self._class.parameters().items()}
        preset = self._presets.get(self._preset.value)
        self.set(**{**defaults, **(preset.values if preset else {})})

    def use(
        self,
        *,
        preset: str | None = None,
        baseline: Pipeline | None = None,
        profile: timing.Profile | str | Path | None = None,
        trips: int | None = None,
        **filters: Filter,
    ) -> None:
        """Choose a preset, the baseline, the cycle model, or filters by `target`, `kind` and `family`."""
        context = self._context
        if preset is not None and preset not in self._presets:
            raise WaitlabError(f"{self._class.name} has no preset '{preset}'{suggest(preset, self._presets)}")
        if not isinstance(baseline, Pipeline | None):
            raise PolicyError(f"a baseline is a pipeline, such as LLVM22.without(DsFlush), not {baseline!r}")
        origin = timing.load_profile(context.profile if profile is None else profile).origin
        trips = check_value("trips", context.trips if trips is None else trips, LLVM22)
        chosen = context.checked(filters)
        with self._holding():
            context.profile, context.trips = origin, trips
            for column, values in chosen.items():
                context.lists[column].value = values
            if preset is not None:
                self._set(self._presets[preset].values)
                context.baseline = self._presets[preset].baseline
            if baseline is not None:
                context.baseline = baseline

    def show(self, tab: str) -> None:
        """Open a tab by its title, such as "Loops"."""
        titles = [each.title.lower() for each in self._tabs]
        if tab.lower() not in titles:
            raise WaitlabError(f"the panel has no tab '{tab}'{suggest(tab.lower(), titles)}")
        self._folder.selected_index = titles.index(tab.lower())

    def show_kernel(self, kernel: str | int, target: str | None = None, line: int | None = None) -> None:
        """Open a kernel's listing, at the changed wait before `line` if one is given."""
        self._open_kernel(self.corpus.index(kernel, target), line, None)

    def export(self, path: str | Path, *, caption: str | None = None, label: str | None = None) -> Path:
        """Write what the open tab shows, all pages of it, in the format that the suffix names."""
        things = self._shown().exports()
        suffix = Path(plain_name(path)).suffix.lower().removeprefix(".")
        if suffix not in things:
            offered = f"; end the name in .{', .'.join(things)}" if things else ""
            raise WaitlabError(f"the tab {self._tab.title} cannot be exported as '{path}'{offered}")
        if isinstance(thing := things[suffix], Result):
            formats.write_atomically(path, thing.mir())
            return Path(path)
        return report.export(thing, path, caption=caption, label=label)

    def _build(self) -> None:
        host = Host(self._refresh, self._attempt, self._choose, self._open_kernel)
        parameters = self._class.parameters()
        numbers = [each for each in parameters.values() if is_number(each)]
        self._controls = {name: Control(each, self._refresh) for name, each in parameters.items()}
        self._context = Context(self._given, self._refresh)
        helps = [each.help for each in self._presets.values()]
        self._preset = ipywidgets.ToggleButtons(options=list(self._presets), value=None, tooltips=helps)
        on_change(self._on_preset, self._preset)
        self._kernel, self._uploads = Kernel(host), Uploads(host, self._on_upload)
        self._tabs: list[tabs.Tab] = [
            tabs.Waits(host),
            tabs.Kernels(host),
            tabs.Loops(host),
            self._kernel,
            *([tabs.Sensitivity()] if any(each.span for each in numbers) else []),
            *([grids.Curve(host, numbers)] if numbers else []),
            *([grids.HeatMap(host, numbers)] if len(numbers) > 1 else []),
            self._uploads,
        ]
        self._folder = ipywidgets.Tab(
            [each.widget for each in self._tabs], titles=[each.title for each in self._tabs]
        )
        self._folder.observe(lambda _: self._refresh(), "selected_index")
        self._headline, self._footer = (
            ipywidgets.HTML().add_class("wb-headline"),
            Footer(host, self._export_as),
        )
        controls = ipywidgets.Box([each.widget for each in self._controls.values()]).add_class("wb-controls")
        self._results = ipywidgets.VBox([self._headline, self._folder, self._footer.widget]).add_class(
            "wb-results"
        )
        self.children = [self._heading(), controls, self._context.widget, self._status.widget, self._results]
        self.add_class("wb")

    def _heading(self) -> Widget:
        style = f"<style>{Path(__file__).with_name('panel.css').read_text(encoding='utf-8')}</style>"
        summary = summary_of(self._class)
        self._title = ipywidgets.HTML(f"{style}<b>{escape(self._class.name)}</b> {escape(summary)}")
        reset = button("Reset", lambda: self._attempt(self.reset), "Put every parameter at its default")
        reveal(reset, bool(self._controls))
        return row(self._title.add_class("wb-title"), self._preset.add_class("wb-presets"), reset)

    def _state(self) -> State:
        context = self._context
        return State(
            self.policy,
            context.baseline,
            context.profile,
            context.trips,
            context.filters,
            self._uploads.added,
        )

    @property
    def _tab(self) -> tabs.Tab:
        return self._tabs[int(self._folder.selected_index or 0)]

    def _shown(self) -> tabs.Tab:
        """The open tab, unless what it holds is left over from before an error."""
        if self._fault is not None:
            raise self._fault
        return self._tab

    @cached_property
    def _corpus_code(self) -> str:
        return corpus_code(self._given) if self._path is None else call("wl.load", repr(self._path))

    def _set(self, values: Mapping[str, object]) -> None:
        checked = {
            name: self._class.parameter(name).check(value, self._class.name) for name, value in values.items()
        }
        for name, value in checked.items():
            self._controls[name].value = value

    @contextmanager
    def _holding(self) -> Iterator[None]:
        """Controls that move together are followed by one refresh."""
        was_held, self._is_held = self._is_held, True
        try:
            yield
        finally:
            self._is_held = was_held
        self._refresh()

    def _refresh(self) -> None:
        if not self._is_held:
            self._attempt(self._redraw)

    def _redraw(self) -> None:
        self._is_held, self._fault = True, None  # a tab may set its own menus as it updates
        self._results.add_class("wb-busy")
        try:
            self._describe_context()
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "left out: ")  # the headline lists them
                study = self.study
            left_out = "".join(hint(f"Left out: {error}") for error in study.errors)
            self._headline.value = left_out + views.headline_html(study)
            self._tab.update(study, self._state())
            self._footer.offer(self._tab.stem, self._tab.exports(), self.code)
        except BaseException as error:
            self._fault = error if isinstance(error, Exception) else WaitlabError(_INTERRUPTED)
            raise
        finally:
            self._is_held = False
            self._results.remove_class("wb-busy")
            # The tabs' own titles stay, so that the user can leave the one that failed.
            (self._results.add_class if self._fault else self._results.remove_class)("wb-failed")
            reveal(self._footer.widget, not self._fault and self._tab is not self._uploads)

    def _describe_context(self) -> None:
        context = self._context
        values = {name: control.value for name, control in self._controls.items()}
        holding = (name for name, each in self._presets.items() if each.holds(values, context.baseline))
        self._preset.value = next(holding, None)
        kernels = (
            "; ".join(", ".join(chosen) for chosen in context.filters.values()) or f"all {len(self._given):,}"
        )
        model = f"{Path(context.profile).name} latencies, {counted(context.trips, 'trip')}"
        context.widget.titles = (
            f"Baseline: {pipeline_name(context.baseline)}.  Model: {model}.  Corpus: {kernels}.",
        )

    def _attempt(self, action: Callable[[], object]) -> None:
        """Run what a control asks for. There is no cell to show an error, so the panel does."""
        self._status.start()
        try:
            action()
        except (WaitlabError, OSError) as error:
            self._status.fail(str(error))
        except KeyboardInterrupt:
            self._status.fail(_INTERRUPTED)
        except Exception as error:
            self._status.fail(f"{type(error).__name__}: {error}")
            raise  # for its traceback, which goes to JupyterLab's log
        finally:
            self._status.rest()

    def _choose(self, values: Mapping[str, object]) -> None:
        self._attempt(lambda: self.set(**values))

    def _open_kernel(self, position: int, line: int | None, counter: str | None) -> None:
        with self._holding():
            self._kernel.aim(position, line, counter)
            self.show(self._kernel.title)

    def _on_preset(self) -> None:
        if not self._is_held:
            self._attempt(lambda: self.use(preset=self._preset.value))

    def _on_upload(self, newest: Corpus | None) -> None:
        self._refresh()
        if newest is not None and self._fault is None:
            files = self.corpus.column("file").tolist()
            if (name := newest.parts[0].file.name) in files:
                self._open_kernel(files.index(name), None, None)

    def _export_as(self, path: Path, format: str) -> Path:
        return report.export(headline_macros(self.study), path) if format == MACROS else self.export(path)

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        """With a snapshot, for an exported page or a viewer that runs no widgets."""
        about = hint(f"A snapshot of the panel; run the notebook to use it. {self._context.widget.titles[0]}")
        settings = ", ".join(f"{name}={control.value}" for name, control in self._controls.items())
        shown = [self._status.widget] if self._fault else [self._headline, self._tab.widget]
        parts = [
            f"<p>{self._title.value}</p>",
            hint(settings),
            about,
            *(each for widget in shown for each in markup_in(widget)),
        ]
        bundle: dict[str, Any] = super()._repr_mimebundle_(**options)
        return bundle | {"text/html": fragment(*parts)}

    def __repr__(self) -> str:
        return f"<Workbench for {self._class.name}: run this cell to use it>"
