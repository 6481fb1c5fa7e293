"""A figure of a study along one axis, or over two."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch, Rectangle
from matplotlib.path import Path
from matplotlib.ticker import MaxNLocator, PercentFormatter
from numpy.typing import NDArray

from waitlab.errors import WaitlabError
from waitlab.report.figures.frame import GREY, RED, SERIES, UNSAFE_MARKER, footnote, legend, picture
from waitlab.report.picture import Picture
from waitlab.report.tables.columns import format_cells, heading, is_modelled, is_number
from waitlab.study import Study, captions
from waitlab.study.conclusions.alternatives import declared, title_of
from waitlab.study.kernels.manifests import TYPICAL
from waitlab.study.running.grid import is_model_axis, shown
from waitlab.timing import DEFAULT_PROFILE, DEFAULT_TRIPS, OWN_OCCUPANCY
from waitlab.words import suggest

_MOST_TICKS = 9
_MOST_MARKERS = 24
_MOST_CROSSES = 12  # along a side of a heat map
_CHOSEN: dict[str, Any] = {"marker": "o", "ls": "", "ms": 9, "mfc": "none", "mew": 1.1, "label": "current"}


class _Axis(NamedTuple):
    name: str
    label: str
    values: list[Any]  # in the order drawn, as the table of points holds them
    default: Any

    @property
    def numeric(self) -> bool:
        return all(map(is_number, self.values))

    def ticks(self, drawn: Axis, offset: float = 0) -> None:
        """For an axis on which each value has a place of its own."""
        step = -(-len(self.values) // _MOST_TICKS)
        places = range(0, len(self.values), step)
        labels = [f"{value:g}" if is_number(value) else str(value) for value in self.values[::step]]
        crowded = isinstance(drawn, XAxis) and len(labels) * max(map(len, labels)) > 38
        tilt: dict[str, Any] = {"rotation": 30, "ha": "right"} if crowded else {}
        drawn.set_ticks([place + offset for place in places], labels, **tilt)


def curve(
    study: Study,
    axis: str | None = None,
    metric: str = "speedup",
    *,
    by: str | None = None,
    current: Mapping[str, Any] | None = None,
) -> Picture:
    """A point column along one axis, with a line for each value of the manifest column `by`.

    Other axes are held at the candidate's value, or at their first if they lack it. `current` rings a point.
    """
    (along,), study, held = _sliced(study, [axis])
    table = _with_metric(study.points_by(by) if by else study.points, metric)
    places = {value: value if along.numeric else place for place, value in enumerate(along.values)}
    chosen = shown((current or {}).get(along.name, ""))

    def fill(figure: Figure) -> None:
        axes = figure.subplots()
        groups = list(table.groupby(by, sort=False)) if by else [("", table)]
        groups.sort(key=lambda group: group[0] != TYPICAL)  # so that it has one colour in every figure
        for (name, rows), (colour, dashes, marker) in zip(groups, cycle(SERIES)):
            rows = rows.assign(x=[places[value] for value in rows[along.name]]).sort_values("x")
            marker = marker if len(rows) <= _MOST_MARKERS else ""
            label = f" {name!s}" if by else None  # matplotlib hides a label that starts with an underscore
            dashes = dashes if along.numeric else ""
            axes.plot(rows["x"], rows[metric], color=colour, ls=dashes, marker=marker, label=label)
            if len(unsafe := rows[rows["unsafe"]]):
                # A point at which every kernel is unsafe has no speed-up, and must still be seen.
                # Crosses can cover a whole line, so they shrink and take its colour.
                cross: dict[str, Any] = UNSAFE_MARKER | {"ms": 7 if marker else 4.5, "mew": 0.3}
                cross |= {"color": colour, "label": f"unsafe, {name!s}"} if by else {"label": "unsafe"}
                axes.plot(unsafe["x"], unsafe[metric].fillna(1), zorder=3, **cross)
            if len(here := rows[rows[along.name] == chosen]):
                axes.plot(here["x"], here[metric], mec="black", **_CHOSEN)
        if along.default in places or (along.numeric and is_number(along.default)):
            default = places.get(along.default, along.default)
            axes.axvline(default, color=GREY, ls=":", lw=0.9, zorder=0, label=f"default ({along.default})")
        if not along.numeric:
            along.ticks(axes.xaxis)
        elif all(isinstance(value, int) for value in along.values):
            axes.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 4, 8, 10], integer=True))
        axes.set(xlabel=along.label, ylabel=heading(metric).words)
        axes.grid(axis="y", color="#e4e4e4", lw=0.5)
        axes.set_axisbelow(True)
        _scale(axes.yaxis, metric, table[metric])
        legend(figure)

    title = f"{heading(metric).words} against {along.name}"
    return picture(title, study.provenance, 2.1, _note(study, metric, table, held), fill)


def heat_map(
    study: Study,
    x: str | None = None,
    y: str | None = None,
    metric: str = "speedup",
    *,
    current: Mapping[str, Any] | None = None,
) -> Picture:
    """A point column over two axes. The other arguments are as for `curve`."""
    (across, up), study, held = _sliced(study, [x, y])
    table = _with_metric(study.points, metric)
    columns = np.array([across.values.index(value) for value in table[across.name]])
    rows = np.array([up.values.index(value) for value in table[up.name]])
    grid = np.full((len(up.values), len(across.values)), np.nan)
    grid[rows, columns] = table[metric].to_numpy(float)
    unsafe = table["unsafe"].to_numpy(bool)
    chosen = [shown((current or {}).get(each.name, "")) for each in (across, up)]

    def fill(figure: Figure) -> None:
        axes = figure.subplots()
        mesh = axes.pcolormesh(grid, cmap="cividis", edgecolors="face", linewidth=0.3)
        bar = figure.colorbar(mesh, label=heading(metric).words, aspect=25, pad=0.03)
        if bar.solids:
            bar.solids.set(rasterized=False, edgecolor="face")
        _scale(bar.ax.yaxis, metric, table[metric])
        if unsafe.any():
            _mark_cells(axes, columns[unsafe], rows[unsafe], max(grid.shape))
        if across.default in across.values and up.default in up.values:
            corner = across.values.index(across.default), up.values.index(up.default)
            label = f"default ({across.default}, {up.default})"
            axes.add_patch(Rectangle(corner, 1, 1, fill=False, ec="white", lw=2.6, clip_on=False, zorder=3))
            axes.add_patch(Rectangle(corner, 1, 1, fill=False, lw=1.1, clip_on=False, zorder=3, label=label))
        if chosen[0] in across.values and chosen[1] in up.values:
            place = across.values.index(chosen[0]) + 0.5, up.values.index(chosen[1]) + 0.5
            axes.plot(*place, "o", ms=_CHOSEN["ms"], mfc="none", mec="white", mew=2.6)
            axes.plot(*place, mec="black", **_CHOSEN)
        across.ticks(axes.xaxis, 0.5)
        up.ticks(axes.yaxis, 0.5)
        axes.set(xlabel=across.label, ylabel=up.label)
        legend(figure)

    title = f"{heading(metric).words} over {across.name} and {up.name}"
    return picture(title, study.provenance, 2.6, _note(study, metric, table, held), fill)


def _mark_cells(axes: Axes, columns: NDArray[np.intp], rows: NDArray[np.intp], side: int) -> None:
    """A cross in each unsafe cell or, where cells are too small to hold one, hatching over them all."""
    if side <= _MOST_CROSSES:
        axes.plot(columns + 0.5, rows + 0.5, label="unsafe", **UNSAFE_MARKER)
        return
    squares = np.column_stack([columns, rows])[:, None] + np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
    cells = Path.make_compound_path_from_polys(squares)
    axes.add_patch(PathPatch(cells, fill=False, lw=0, ec=RED, hatch="xxx", label="unsafe"))


def _sliced(study: Study, wanted: Sequence[str | None]) -> tuple[list[_Axis], Study, dict[str, Any]]:
    """The axes to draw, the study with all others fixed, and the values at which they are."""
    named = [name and _full_name(study, name) for name in wanted]
    spare = sorted((name for name in study.axes if name not in named), key=lambda n: len(study.axes[n]) == 1)
    names = [name or (spare.pop(0) if spare else "") for name in named]
    if not all(names) or len(set(names)) < len(names):
        needs = "an axis" if len(names) == 1 else "two different axes"
        raise WaitlabError(f"this figure needs {needs}; the study has {', '.join(study.axes) or 'none'}")
    own = study.candidate.values() | {"profile": DEFAULT_PROFILE, "trips": DEFAULT_TRIPS}
    own["waves"] = OWN_OCCUPANCY
    held = {
        name: own[name] if name in own and own[name] in study.axes[name] else study.axes[name][0]
        for name in spare
    }
    return [_axis(study, name) for name in names], study.at(held) if held else study, held


def _full_name(study: Study, name: str) -> str:
    matches = [each for each in study.axes if name in (each, each.partition(".")[2])]
    if len(matches) != 1:
        raise WaitlabError(f"the study has no one axis '{name}'{suggest(name, study.axes)}")
    return matches[0]


def _axis(study: Study, name: str) -> _Axis:
    values = list(dict.fromkeys(map(shown, study.axes[name])))
    values = sorted(filter(is_number, values)) + [value for value in values if not is_number(value)]
    if is_model_axis(name):
        return _Axis(name, heading(name).words, values, None)
    parameter = declared(study, name)
    return _Axis(name, title_of(parameter), values, shown(parameter.default))


def _with_metric(table: pd.DataFrame, metric: str) -> pd.DataFrame:
    numeric = list(table.select_dtypes("number").columns)
    if metric not in numeric:
        raise WaitlabError(f"points have no numeric column '{metric}'{suggest(metric, numeric)}")
    return table


def _scale(axis: Axis, metric: str, values: "pd.Series[Any]") -> None:
    if heading(metric).digits == "percent":
        axis.set_major_formatter(PercentFormatter(1))
    elif pd.api.types.is_integer_dtype(values):
        axis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))


def _note(study: Study, metric: str, table: pd.DataFrame, held: Mapping[str, Any]) -> str:
    settings = ", ".join(
        f"{name.partition('.')[2]} {format_cells([shown(value)], 'exact')[0]}"
        for name, value in held.items()
        if "." in name
    )
    left_out = (
        "Kernels not proved safe are left out"
        if metric == "speedup" and table["kernels_left_out"].any()
        else ""
    )
    return footnote(
        captions.current(table).provenance,
        is_modelled(metric),
        f"Held at {settings}" if settings else "",
        left_out,
    )
