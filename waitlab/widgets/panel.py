"""The parts put together: the controls are read into a `State`, that point is swept, and a tab shows it."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import ipywidgets

from waitlab import report
from waitlab.engine import Policy
from waitlab.errors import WaitlabError
from waitlab.report import views
from waitlab.report.files import Saved
from waitlab.report.macros import headline_macros
from waitlab.report.markup import fragment, paragraph
from waitlab.study import Corpus, Study
from waitlab.study.conclusions.shipped import shipped_verdicts
from waitlab.widgets import grids
from waitlab.widgets.added import Added
from waitlab.widgets.context import Context
from waitlab.widgets.controls import is_number
from waitlab.widgets.exporting import export_tab
from waitlab.widgets.file_tabs import BuildsTab, FileTab, TraceTab
from waitlab.widgets.footer import MACROS, Footer
from waitlab.widgets.kernel import ListingTab
from waitlab.widgets.parts import Focus, Host, hint, reveal
from waitlab.widgets.policy_form import PolicyForm, Preset
from waitlab.widgets.recipes import call, corpus_code
from waitlab.widgets.restoring import Restorer, set_inputs
from waitlab.widgets.state import State
from waitlab.widgets.status import INTERRUPTED, Status, collected_warnings
from waitlab.widgets.table_tabs import KernelsTab, LoopsTab, SensitivityTab, WaitsTab
from waitlab.widgets.tabs import Tab, TabStrip
from waitlab.widgets.uploads import Uploads
from waitlab.words import counted

_STYLE = Path(__file__).with_name("panel.css")
_FILES_NAMED = 3


class _Swept(NamedTuple):
    state: State
    study: Study
    warnings: list[str]
    racing_as_shipped: list[int]  # the positions of the kernels that have a hazard with their files' waits


class Panel:
    def __init__(
        self,
        policy: type[Policy],
        corpus: Corpus,
        path: str | None,
        jobs: int | None,
        settings: str | Path | bool,
    ) -> None:
        """`path` is where `corpus` was loaded from, if that is how it was given."""
        self._given, self._path = corpus, path
        self._swept: _Swept | None = None
        self._fault: Exception | None = None  # why the results are hidden
        self._is_held = False
        self.status = Status()
        self._options: dict[str, Any] = {"jobs": jobs, "progress": self.status.advance}
        host = Host(self._refresh, self._rearranged, self.status.attempt, self._choose, self.open_kernel)
        numbers = list(filter(is_number, policy.parameters().values()))
        self.form = PolicyForm(policy, host, self._on_preset)
        self.context = Context(corpus, self._refresh, self.together)
        self.kernel, self.uploads = ListingTab(host), Uploads(host, self._show_added)
        tabs: list[Tab] = [
            WaitsTab(host),
            KernelsTab(host),
            LoopsTab(host),
            self.kernel,
            *([SensitivityTab(host)] if any(each.span for each in numbers) else []),
            *([grids.Curve(host, numbers)] if numbers else []),
            *([grids.HeatMap(host, numbers)] if len(numbers) > 1 else []),
            self.uploads,
            BuildsTab(host),
            TraceTab(host),
        ]
        self._strip = TabStrip(tabs, self._refresh)
        self._restorer = Restorer(settings, policy.name, host, self.together)
        self._headline, self._footer = ipywidgets.HTML().add_class("wb-headline"), Footer(host, self._export)
        self._results = ipywidgets.VBox([self._headline, self._strip.widget, self._footer.widget])
        style = ipywidgets.HTML(f"<style>{_STYLE.read_text(encoding='utf-8')}</style>")
        self.widgets = [
            style.add_class("wb-style"),
            self.form.widget,
            self.context.widget,
            self._restorer.widget,
            self.status.widget,
            self._results.add_class("wb-results"),
        ]

    @property
    def state(self) -> State:
        context, policy = self.context, self.form.type(**self.form.values)
        added = tuple(each for each in self.uploads.added if len(each.corpus))
        only_added = bool(added) and self.uploads.only_added.value
        return State(
            policy,
            context.baseline,
            context.shipped.value,
            *context.model,
            context.filters,
            added,
            only_added,
        )

    @property
    def study(self) -> Study:
        state = self.state
        if self._swept is None or self._swept.state != state:
            self._swept = None
            with collected_warnings() as warned:
                study = state.sweep(state.kernels(self._given), **self._options)
                shipped = shipped_verdicts(study, **self._options)
            self._swept = _Swept(state, study, warned, [at for at in shipped if shipped[at] == "hazard"])
        return self._swept.study

    @property
    def tab(self) -> Tab:
        """The open one, unless what it holds is left over from before an error."""
        if self._fault is not None:
            raise self._fault
        return self._strip.open

    @property
    def view_code(self) -> str:
        return self.state.code(None if isinstance(self.tab, FileTab) else self._corpus_code, self.tab.code())

    @property
    def panel_code(self) -> str:
        tab, state = self._strip.open, self.state
        only_added = [call("panel.show", repr(self.uploads.title), only_added=True)] * state.only_added
        view = {} if tab is self.uploads else self._restorer.moved(tab.inputs)
        return state.panel_code(self._corpus_code, [*only_added, call("panel.show", repr(tab.title), **view)])

    @contextmanager
    def together(self) -> Iterator[None]:
        """Controls that move together are followed by one refresh."""
        was_held, self._is_held = self._is_held, True
        try:
            yield
        finally:
            self._is_held = was_held
        self._refresh()

    def restore(self) -> None:
        """Once the controls are as the cell gives them: put them as they were left."""
        self._restorer.restore(self.form.inputs | self.context.inputs | self._strip.inputs)

    def use_preset(self, preset: Preset) -> None:
        with self.together():
            self.form.set(preset.values)
            self.context.baseline = preset.baseline

    def show(self, title: str, **controls: object) -> None:
        tab = self._strip.named(title)
        with self.together():
            set_inputs(tab.inputs, controls, f"the tab {tab.title}")
            self._strip.titles.value = tab.title

    def open_kernel(self, focus: Focus) -> None:
        with self.together():
            self.kernel.aim(focus)
            self.show(self.kernel.title)

    def show_warnings(self) -> None:
        """Those that hold as long as the results do."""
        warnings = [*self.form.warnings(), *self._restorer.warnings]
        if (swept := self._swept) and not isinstance(self._strip.open, FileTab):
            if swept.racing_as_shipped and not swept.state.shipped:
                warnings.append(_hidden_hazards(swept))
            warnings += [*swept.warnings, *(f"Left out: {error}" for error in swept.study.errors)]
        self.status.warn([*warnings, *(warning for each in self.uploads.added for warning in each.warnings)])

    def appear(self) -> str:
        """Called as it is put on the screen. Gives a snapshot, for a viewer that runs no widgets."""
        self._restorer.appear()
        tab, status = self._strip.open, self.status
        headline = "" if isinstance(tab, FileTab) else self._headline.value
        return fragment(
            paragraph(self.form.title),
            hint(", ".join(f"{name}={value}" for name, value in self.form.values.items())),
            hint(f"A snapshot of the panel; run the notebook to use it. {self.context.widget.titles[0]}"),
            *map(hint, filter(None, [status.error, *status.warnings])),
            *([] if self._fault else [headline, tab.snapshot()]),
        )

    @cached_property
    def _corpus_code(self) -> str:
        return corpus_code(self._given) if self._path is None else call("wl.load", repr(self._path))

    def _refresh(self) -> None:
        if not self._is_held:
            self.status.attempt(self._redraw)

    def _redraw(self) -> None:
        self._is_held, self._fault = True, None  # a tab may set its own menus as it updates
        self._results.add_class("wb-busy")
        tab = self._strip.open
        try:
            self.form.mark_preset(self.context.baseline)
            self.uploads.follow_edits()
            state = self.state
            self.context.describe(state)
            self._restorer.keep()  # before the work, which the user may end by restarting the kernel
            reveal(self._headline, not isinstance(tab, FileTab))
            if isinstance(tab, FileTab):
                tab.follow(state, **self._options)
            else:
                self._headline.value = views.headline_html(self.study)
                tab.update(self.study, state)
            self._offer()
        except BaseException as error:
            self._fault = error if isinstance(error, Exception) else WaitlabError(INTERRUPTED)
            raise
        finally:
            self._is_held = False
            self.show_warnings()
            self._results.remove_class("wb-busy")
            # The tabs' own titles stay, so that the user can leave the one that failed.
            (self._results.add_class if self._fault else self._results.remove_class)("wb-failed")
            reveal(self._footer.widget, not self._fault and bool(tab.exports()))

    def _offer(self) -> None:
        self._footer.offer(self.tab, self.view_code, self.panel_code)
        self._restorer.keep()

    def _rearranged(self) -> None:
        if not (self._is_held or self._fault):
            self.status.attempt(self._offer)

    def _choose(self, values: Mapping[str, object]) -> None:
        def choose() -> None:
            with self.together():
                self.form.set(values)

        self.status.attempt(choose)

    def _on_preset(self, name: str) -> None:
        if not self._is_held:
            self.use_preset(self.form.preset(name))

    def _show_added(self, added: Added, unless_racing: bool) -> None:
        """Its one kernel, or a table of them. Findings in a file's own waits are on the tab that added it."""
        if self._fault or not self._swept:
            return
        corpus = self.study.corpus
        positions = added.positions_in(corpus)
        if not positions or (unless_racing and set(positions) & set(self._swept.racing_as_shipped)):
            return
        if len(positions) == 1:
            self.open_kernel(Focus(positions[0]))
        else:
            self.show(
                KernelsTab.title,
                unchanged=True,
                find="" if len(positions) == len(corpus) else added.words,
            )

    def _export(self, path: Path, format: str, **options: Any) -> Saved:
        if format == MACROS:
            return report.save(headline_macros(self.study), path, **options)
        return export_tab(self.tab, path, **options)


def _hidden_hazards(swept: _Swept) -> str:
    files = swept.study.corpus.column("file")[swept.racing_as_shipped].unique()
    named = ", ".join(files[:_FILES_NAMED]) + ", …" * (len(files) > _FILES_NAMED)
    return (
        f"With the waits as shipped there is a hazard in {counted(len(swept.racing_as_shipped), 'kernel')} "
        f"({named}). The tables are of waits inserted again: to see the shipped ones, choose them under "
        "Compare with, in the grey bar."
    )
