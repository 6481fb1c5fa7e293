"""The views that sweep one parameter or two around the point that the controls give."""

from collections.abc import Sequence
from typing import Any, ClassVar

import ipywidgets

from waitlab.engine import Parameter
from waitlab.report import Picture, figures
from waitlab.report.tables.columns import heading
from waitlab.report.views import essentials
from waitlab.study import Study
from waitlab.study.kernels.manifests import probes_last
from waitlab.widgets.controls import axis_values
from waitlab.widgets.pager import Action, Pager
from waitlab.widgets.parts import Host, OpenMenu, Widget, on_change, reveal, row
from waitlab.widgets.recipes import call
from waitlab.widgets.state import State
from waitlab.widgets.tabs import TableTab

_METRICS = (
    "kernels_changed",
    "loops_changed",
    "loop_drains_removed",
    "relaxed",
    "helped",
    "hurt",
    "speedup",
    "worst_regression",
    "kernels_unsafe",
)


class _Grid(TableTab):
    """A figure beside its points. Choosing a point moves the controls there."""

    # Stops on an axis. Thresholds share their runs, while any other parameter costs a run for each value.
    threshold_stops: ClassVar[int]
    other_stops: ClassVar[int]

    def __init__(self, host: Host, parameters: Sequence[Parameter], *captions: str) -> None:
        self._host = host
        self._names: list[str] = []
        options = [(each.label, each.name) for each in parameters]
        self.axes = [
            ipywidgets.Dropdown(options=options, index=at, description=text)
            for at, text in enumerate(captions)
        ]
        self.metric = ipywidgets.Dropdown(
            options=[(heading(name).words, name) for name in _METRICS], description="Show"
        )
        on_change(host.refresh, *self.axes, self.metric)
        self.pager = Pager(host, Action("Use", "Move the sliders to this point", self._choose))
        self._figure = ipywidgets.HTML()
        side_by_side = ipywidgets.HBox([self._figure, self.pager.page]).add_class("wb-beside")
        self._menus = row(*self.axes, self.metric)
        self.widget = ipywidgets.VBox([self._menus, self.pager.bar, side_by_side])

    @property
    def inputs(self) -> dict[str, Widget]:
        return (
            super().inputs | {each.description.lower(): each for each in self.axes} | {"metric": self.metric}
        )

    @property
    def columns(self) -> list[str]:
        return list(essentials(self.pager.rows).columns)

    @property
    def for_a_paper(self) -> dict[str, Any]:
        """Every point, since the first few of a grid are not the ones that matter."""
        wanted = (*self.pager.columns, "kernels_changed", "helped", "hurt", "speedup")
        return {"rows": "all", "columns": [name for name in dict.fromkeys(wanted) if name != "unsafe"]}

    def draw(self, grid: Study, current: dict[str, object]) -> tuple[Picture, str]:
        """The figure, and the code that draws it."""
        raise NotImplementedError

    def update(self, study: Study, state: State) -> None:
        vary, current = {}, {}
        for parameter in (state.policy.parameter(each.value) for each in self.axes):
            name, value = f"{state.policy.name}.{parameter.name}", getattr(state.policy, parameter.name)
            vary[name] = axis_values(
                parameter, value, self.threshold_stops if parameter.is_threshold else self.other_stops
            )
            current[name] = value
        self._names = list(vary)
        grid = study.instead(study.candidate, vary)
        self.picture, drawing = self.draw(grid, current)
        self._figure.value = self.picture.html()
        # Probes are built to react to the thresholds, so they are never pooled with other kernels.
        by_kind = study.corpus.column("kind").nunique() > 1
        self.recipe = [
            f"grid = {state.sweep_code(f'vary={vary}')}",
            f"picture = figures.{drawing}",
            "shown = grid.points_by('kind')" if by_kind else "shown = grid.points",
        ]
        self.table = grid.points_by("kind") if by_kind else grid.points
        self.pager.show(self.table, [*vary, "kind", self.metric.value, "unsafe"])
        here = self.table[list(current)].eq(list(current.values())).all(axis="columns")
        self.pager.turn_to(int(here.to_numpy().argmax()))

    def _choose(self, label: int) -> None:
        self._host.choose({name.partition(".")[2]: self.pager.rows.at[label, name] for name in self._names})


class Curve(_Grid):
    title = "Curve"
    threshold_stops, other_stops = 101, 9

    def __init__(self, host: Host, parameters: Sequence[Parameter]) -> None:
        super().__init__(host, parameters, "Along")

    def draw(self, grid: Study, current: dict[str, object]) -> tuple[Picture, str]:
        by = "kind" if grid.corpus.column("kind").nunique() > 1 else None
        options = {"metric": self.metric.value, "by": by, "current": current}
        return figures.curve(grid, **options), call("curve", "grid", **options)


class HeatMap(_Grid):
    title = "Heat map"
    threshold_stops, other_stops = 21, 5

    def __init__(self, host: Host, parameters: Sequence[Parameter]) -> None:
        super().__init__(host, parameters, "Across", "Up")
        self._kind = OpenMenu(description="Kernels", tooltip="A map is of one kind of kernel")
        self._menus.children += (self._kind,)
        on_change(host.refresh, self._kind)

    @property
    def inputs(self) -> dict[str, Widget]:
        return super().inputs | {"kind": self._kind}

    def update(self, study: Study, state: State) -> None:
        across, up = self.axes
        if up.index == across.index:
            up.index = (across.index + 1) % len(up.options)
        super().update(study, state)

    def draw(self, grid: Study, current: dict[str, object]) -> tuple[Picture, str]:
        options = {"metric": self.metric.value, "current": current}
        kinds = probes_last(grid.corpus.column("kind"))
        self._kind.offer((kind, kind) for kind in kinds)
        reveal(self._kind, len(kinds) > 1)
        if len(kinds) == 1:
            return figures.heat_map(grid, **options), call("heat_map", "grid", **options)
        part = call("grid.filter", kind=self._kind.value)
        picture = figures.heat_map(grid.filter(kind=self._kind.value), **options)
        return picture, call("heat_map", part, **options)
