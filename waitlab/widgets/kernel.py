"""One kernel before and after, down to a single wait."""

from collections.abc import Mapping
from html import escape

import ipywidgets

from waitlab import analysis
from waitlab.analysis import Change, Comparison
from waitlab.report import FIGURE_FORMATS, Picture, figures, graphs, views
from waitlab.study import Study
from waitlab.study.inspection import Explanations
from waitlab.widgets.parts import Host, hint, on_change, reveal, row
from waitlab.widgets.recipes import call
from waitlab.widgets.state import State
from waitlab.widgets.tabs import Tab
from waitlab.words import counted

LISTING, WAITS, CFG, LOADS, TIMELINE = "Listing", "Every wait", "Control flow", "Loads and uses", "Timeline"
_ALL = -1


class Kernel(Tab):
    title = "Listing"

    def __init__(self, host: Host) -> None:
        self.comparison: Comparison | None = None
        self._keys: list[tuple[str, ...]] = []  # of the kernels in the menu, by position in the corpus
        self._wanted: tuple[int, int | None, str | None] | None = None
        self._changes: tuple[Change, ...] = ()
        self._exports: dict[str, object] = {}
        self._code: list[str] = []
        self.kernel = ipywidgets.Dropdown(description="Kernel").add_class("wb-kernel")
        self.wait = ipywidgets.Dropdown(description="Wait").add_class("wb-wait")
        self.view = ipywidgets.ToggleButtons(options=(LISTING, WAITS, CFG, LOADS, TIMELINE))
        self.view.add_class("wb-views")
        self._body = ipywidgets.HTML()
        self.widget = ipywidgets.VBox([row(self.kernel, self.wait), self.view, self._body])
        on_change(host.refresh, self.kernel, self.wait, self.view)

    def aim(self, position: int, line: int | None, counter: str | None) -> None:
        """Have the next update show this kernel of the study's corpus, at the wait before `line` if any."""
        self._wanted = position, line, counter

    def update(self, study: Study, state: State) -> None:
        before = self.comparison
        focus = self._changes[self.wait.value] if self.wait.value not in (None, _ALL) else None
        position, line, counter = self._wanted or (None, None, None)
        self._wanted = None
        self._list_kernels(study, position)
        comparison = self.comparison = study.comparison(self.kernel.value)
        if position is not None:
            self.view.value = LISTING
        elif focus and before and before.base.original is comparison.base.original:
            line, counter = focus.line, focus.counter
        self._list_waits(comparison, line, counter)
        _, name, target = self._keys[self.kernel.value]
        is_unique = sum(key[1:] == (name, target) for key in self._keys) == 1
        self._code = [
            f"comparison = study.comparison({f'{name!r}, {target!r}' if is_unique else self.kernel.value})"
        ]
        self._body.value = self._draw(comparison, state)

    def exports(self) -> Mapping[str, object]:
        return self._exports

    def code(self) -> list[str]:
        return self._code

    def _list_kernels(self, study: Study, position: int | None) -> None:
        rows = study.kernels
        kept = self._keys[self.kernel.value] if self._keys else None
        self._keys = [tuple(key) for key in rows[["file", "kernel", "target"]].to_numpy().tolist()]
        options = [
            (f"{kernel} on {target}{' (changed)' * changed}{f' ({verdict})' * (verdict != 'safe')}", at)
            for at, (kernel, target, changed, verdict) in enumerate(
                zip(rows["kernel"], rows["target"], rows["changed"], rows["verdict"], strict=True)
            )
        ]
        order = list(zip(~rows["changed"], rows["kind"] == "probe", strict=True))
        options.sort(key=lambda option: order[option[1]])
        if position is None:
            position = self._keys.index(kept) if kept in self._keys else options[0][1]
        _offer(self.kernel, options, position)

    def _list_waits(self, comparison: Comparison, line: int | None, counter: str | None) -> None:
        self._changes = comparison.changes
        options = [
            ("all that changed", _ALL),
            *((_describe(each), at) for at, each in enumerate(self._changes)),
        ]
        matches = (
            at
            for at, each in enumerate(self._changes)
            if each.line == line and counter in (None, each.counter)
        )
        _offer(self.wait, options, next(matches, _ALL))
        reveal(self.wait, bool(self._changes) and self.view.value == LISTING)

    def _draw(self, comparison: Comparison, state: State) -> str:
        self.table = None
        if self.view.value == LISTING:
            focus = None if self.wait.value == _ALL else self._changes[self.wait.value]
            line = focus.line if focus else None
            listing = views.comparison_html(
                comparison, focus_line=line, profile=state.profile, trips=state.trips
            )
            self._exports = {"html": listing, "mir": comparison.candidate}
            return (_why(comparison, focus, state) if focus else "") + listing
        if self.view.value == WAITS:
            explained = Explanations(tuple(_explained(comparison.candidate, state)))
            self.table = explained.table
            self._exports = dict.fromkeys(("csv", "json"), self.table)
            code = call("wl.explain", "comparison.candidate", profile=state.profile, trips=state.trips)
            self._code += [f"table = {code}.table"]
            return views.explanations_html(explained)
        if self.view.value == LOADS and not comparison.base.original.cfg.loops:
            self._exports = {}
            return hint("This kernel has no loop.")
        picture, code = self._picture(comparison, state)
        self._exports = dict.fromkeys(FIGURE_FORMATS, picture)
        self._code += [f"picture = {code}"]
        return picture.html()

    def _picture(self, comparison: Comparison, state: State) -> tuple[Picture, str]:
        if self.view.value == CFG:
            return graphs.cfg(comparison), "graphs.cfg(comparison)"
        if self.view.value == LOADS:
            return graphs.loop_dependences(comparison), "graphs.loop_dependences(comparison)"
        picture = figures.timeline(comparison, profile=state.profile)
        return picture, f"figures.timeline(comparison, profile={state.profile!r})"


def _offer(menu: ipywidgets.Dropdown, options: list[tuple[str, int]], value: int) -> None:
    if tuple(options) != menu.options:
        menu.options = options
    menu.value = value


def _describe(change: Change) -> str:
    before, after = ("none" if count is None else count for count in (change.before, change.after))
    return f"line {change.line}: {change.counter} {before} → {after}"


def _explained(result: analysis.Result, state: State) -> list[analysis.Explanation]:
    return analysis.explain(result.function, result.original, state.profile, state.trips)


def _why(comparison: Comparison, change: Change, state: State) -> str:
    """What one changed wait is for: the candidate's, or the baseline's if the candidate has none there."""
    result = comparison.base if change.after is None else comparison.candidate
    site = (change.block, change.line, change.counter)
    waits = [each.wait for each in result.waits if (each.block, each.line, each.counter) == site]
    found = [
        each
        for each in _explained(result, state)
        if each.use.wait in waits and each.counter == change.counter
    ]
    if not found:
        return ""
    why, use = found[0], found[0].use
    needs = f" Line {use.consumer.line} needs {use.register or 'it'}." if use.consumer else ""
    whose = "The baseline's" if change.after is None else "This"
    text = (
        f"{whose} wait, {why.counter} {use.count}, covers {counted(len(use.producers), 'operation')}.{needs} "
        f"The verifier says: {why.advice}. Modelled stall: {why.stall:,.0f} cycles."
    )
    return f'<p class="wb-why">{escape(text)}</p>'
