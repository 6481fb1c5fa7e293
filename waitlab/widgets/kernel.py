"""One kernel before and after, down to a single wait."""

from collections import Counter
from collections.abc import Mapping
from html import escape

import ipywidgets

from waitlab import analysis, timing
from waitlab.analysis import Change, Comparison, Result
from waitlab.report import FIGURE_FORMATS, Picture, figures, graphs, tables, views
from waitlab.report.tables.marks import racing_first
from waitlab.study import Study
from waitlab.study.conclusions.inspection import explain
from waitlab.study.kernels.manifests import PROBE, USER
from waitlab.widgets.pager import Pager
from waitlab.widgets.parts import Focus, Host, OpenMenu, Widget, hint, on_change, reveal, row
from waitlab.widgets.state import State
from waitlab.widgets.table_tabs import line_note
from waitlab.widgets.tabs import CODE_FORMATS, Tab
from waitlab.words import counted

LISTING, WAITS, CFG, LOADS, TIMELINE = "Listing", "Every wait", "Control flow", "Loads and uses", "Timeline"
_ALL = ""
# Whose waits to explain, each as code.
_CANDIDATE, _BASE, _SHIPPED = "comparison.candidate", "comparison.base", "comparison.base.original"
_WAIT_COLUMNS = (
    *("line", "address", "loop", "counter", "count", "loosest"),
    *("modelled_stall", "advice", "register", "producer_lines"),
)


class ListingTab(Tab):
    title = "Listing"

    def __init__(self, host: Host) -> None:
        self.comparison: Comparison | None = None
        self._wanted: Focus | None = None
        self._drawn: str | None = None  # the kernel that the menus of waits and loops are for
        self._changes: dict[str, Change] = {}
        self._exports: dict[str, object] = {}
        self._code: list[str] = []
        self.kernel = OpenMenu(description="Kernel").add_class("wb-kernel")
        self.wait = OpenMenu(description="Wait").add_class("wb-wait")
        self.loop = OpenMenu(description="Loop").add_class("wb-loop")
        self.side = OpenMenu(description="Waits of", options=[("the candidate", _CANDIDATE)])
        self.view = ipywidgets.ToggleButtons(options=(LISTING, WAITS, CFG, LOADS, TIMELINE))
        self.view.add_class("wb-views")
        self.pager = Pager(host, size=20)
        self._source, self._body = ipywidgets.HTML(), ipywidgets.HTML()
        menus = row(self.kernel, self.loop, self.wait, self.side)
        self.widget = ipywidgets.VBox([menus, self.view, self._source, self._body, self.pager.widget])
        on_change(host.refresh, self.kernel, self.wait, self.loop, self.side, self.view)

    @property
    def inputs(self) -> dict[str, Widget]:
        return {"kernel": self.kernel, "view": self.view, "side": self.side, **self.pager.inputs}

    @property
    def columns(self) -> list[str]:
        return self.pager.columns

    def aim(self, focus: Focus) -> None:
        """Have the next update show this kernel, loop or wait."""
        self._wanted = focus

    def update(self, study: Study, state: State) -> None:
        focus, self._wanted = self._wanted, None
        position = self._list_kernels(study, focus)
        comparison = self.comparison = study.comparison(position)
        if focus is not None:
            self.view.value = LISTING
        self._list_loops_and_waits(
            comparison, focus or (None if self._drawn == self.kernel.value else Focus(position))
        )
        self._drawn = self.kernel.value
        rows = study.kernels
        file, name, target = (rows[column][position] for column in ("file", "kernel", "target"))
        is_unique = ((rows["kernel"] == name) & (rows["target"] == target)).sum() == 1
        self._code = [f"comparison = study.comparison({f'{name!r}, {target!r}' if is_unique else position})"]
        self._source.value = hint(f"From {file}. {line_note([file])}")
        self.table, self._exports = None, {}
        reveal(self.pager.widget, self.view.value == WAITS)
        reveal(self.side, self.view.value == WAITS)
        self._body.value = self._draw(comparison, state)

    def exports(self) -> Mapping[str, object]:
        """Whatever the view, the kernel can be written with the candidate's waits."""
        assert self.comparison is not None
        candidate = self.comparison.candidate
        rows = dict.fromkeys(tables.by_suffix() if self.view.value == WAITS else (), self.pager.rows)
        code = {suffix: candidate for suffix, each in CODE_FORMATS.items() if each.name in candidate.formats}
        return rows | self._exports | code

    def code(self) -> list[str]:
        return [*self._code, *self.pager.code(), "shown"] if self.view.value == WAITS else self._code

    def snapshot(self) -> str:
        return str(self._body.value) + (self.pager.snapshot() if self.view.value == WAITS else "")

    def _list_kernels(self, study: Study, focus: Focus | None) -> int:
        """The position of the kernel to show. The menu holds names, which outlast a change of corpus."""
        rows, seen = study.kernels, Counter[str]()
        options = []
        for each in rows.to_dict("records"):
            name = f"{each['kernel']} on {each['target']}"
            name += f" in {each['file']}" if each["kind"] == USER else ""
            seen[name] += 1
            name += f" #{seen[name]}" if seen[name] > 1 else ""
            remarks = [*(["changed"] if each["changed"] else []), *({each["verdict"]} - {"safe"})]
            options.append((name + "".join(f" ({remark})" for remark in remarks), name))
        names = [name for _, name in options]
        order = list(zip(~rows["changed"], rows["kind"] == PROBE, strict=True))
        self.kernel.offer(options[at] for at in sorted(range(len(options)), key=order.__getitem__))
        if focus is not None:
            self.kernel.value = names[focus.position]
        return names.index(self.kernel.value)

    def _list_loops_and_waits(self, comparison: Comparison, focus: Focus | None) -> None:
        """The menus of loops and of changed waits. Without a `focus` they stay where they are."""
        loops = [(f"{each.header}{' (changed)' * each.changed}", each.header) for each in comparison.loops]
        self.loop.offer([("any", _ALL), *loops])
        if focus is not None:
            self.loop.value = focus.loop
        self._changes = {
            f"{each.block} {each.line} {each.counter}": each
            for each in comparison.changes
            if self.loop.value in (_ALL, each.loop)
        }
        waits = [(_describe(each, comparison), key) for key, each in self._changes.items()]
        self.wait.offer([("all that changed", _ALL), *waits])
        if focus is not None:
            matches = (
                key
                for key, each in self._changes.items()
                if each.line == focus.line and focus.counter in (None, each.counter)
            )
            self.wait.value = next(matches, _ALL)
        reveal(self.loop, bool(loops) and self.view.value == LISTING)
        reveal(self.wait, bool(waits) and self.view.value == LISTING)

    def _draw(self, comparison: Comparison, state: State) -> str:
        if self.view.value == LISTING:
            return self._listing(comparison, state)
        if self.view.value == WAITS:
            return self._every_wait(comparison, state)
        if self.view.value == LOADS and not comparison.base.original.cfg.loops:
            return hint("This kernel has no loop.")
        picture, code = self._picture(comparison, state)
        self._exports = dict.fromkeys(FIGURE_FORMATS, picture)
        self._code += [f"picture = {code}", "picture"]
        return picture.html()

    def _listing(self, comparison: Comparison, state: State) -> str:
        change = self._changes.get(self.wait.value)
        headers = (each.line for each in comparison.loops if each.header == self.loop.value)
        line = change.line if change else next(headers, None)
        listing = views.comparison_html(comparison, focus_line=line, profile=state.model)
        self._exports = {"html": listing}
        self._code += [f"views.comparison_html(comparison, focus_line={line}, profile={state.model_code})"]
        return (_why(comparison, change, state.model) if change else "") + listing

    def _every_wait(self, comparison: Comparison, state: State) -> str:
        base, candidate = comparison.base, comparison.candidate
        sides = {_CANDIDATE: ("the candidate", candidate), _BASE: ("the baseline", base)}
        if base.original.final:
            sides[_SHIPPED] = ("the file", analysis.as_shipped(base.original))
        self.side.offer((words, code) for code, (words, _) in sides.items())
        _, result = sides[self.side.value]
        table = explain(result, profile=state.model).table
        self._code += [
            f"shown = wl.explain({self.side.value}, profile={state.model_code}).table",
            "shown = racing_first(shown)",
        ]
        if addresses := base.original.addresses:
            table["address"] = table["line"].map(addresses).astype("Int64")
            self._code += [f"shown['address'] = shown['line'].map({_SHIPPED}.addresses).astype('Int64')"]
        self.table = table
        self.pager.show(racing_first(table), _WAIT_COLUMNS, "This kernel has no wait.")
        return views.report_html(result.report)

    def _picture(self, comparison: Comparison, state: State) -> tuple[Picture, str]:
        if self.view.value == CFG:
            return graphs.cfg(comparison), "graphs.cfg(comparison)"
        if self.view.value == LOADS:
            return graphs.loop_dependences(comparison), "graphs.loop_dependences(comparison)"
        picture = figures.timeline(comparison, profile=state.model)
        return picture, f"figures.timeline(comparison, profile={state.model_code})"


def _describe(change: Change, comparison: Comparison) -> str:
    before, after = ("none" if count is None else count for count in (change.before, change.after))
    address = comparison.base.original.addresses.get(change.line)
    where = f"line {change.line}" if address is None else f"line {change.line}, at {address:#x}"
    return f"{where}: {change.counter} {before} → {after}"


def _why(comparison: Comparison, change: Change, model: timing.Model) -> str:
    """What one changed wait is for: the candidate's, or the baseline's if the candidate has none there."""
    result: Result = comparison.base if change.after is None else comparison.candidate
    site = (change.block, change.line, change.counter)
    waits = [each.wait for each in result.waits if (each.block, each.line, each.counter) == site]
    explained = explain(result, profile=model).waits
    found = [each for each in explained if each.use.wait in waits and each.counter == change.counter]
    if not found:
        return ""
    why, use = found[0], found[0].use
    needs = f" Line {use.consumer.line} needs {use.register or 'it'}." if use.consumer else ""
    whose = "The baseline's" if change.after is None else "This"
    text = (
        f"{whose} wait, {why.counter} {use.count}, covers {counted(len(use.producers), 'operation')}.{needs} "
        f"The verifier says: {why.advice}. Modelled stall: {why.stall:,.0f} cycles."
    )
    return f'<div class="wb-why">{escape(text)}</div>'
