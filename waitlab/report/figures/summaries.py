"""Figures of a study's conclusions: the funnel, the heuristics, and the model against measurements."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter
from numpy.typing import NDArray

from waitlab.errors import WaitlabError
from waitlab.report.figures.frame import BLUE, GREY, RED, UNSAFE_MARKER, footnote, legend, picture
from waitlab.report.picture import Picture
from waitlab.report.spelling import shortened
from waitlab.report.tables.columns import MISSING
from waitlab.report.tables.marks import UNSAFE, marks_of
from waitlab.report.tables.table import one_line
from waitlab.study.captions import current

_LARGEST_SHARE = 10  # having no waits at all gains so much more than best that its share says nothing
_BAR = 0.25  # inches


def funnel(table: pd.DataFrame) -> Picture:
    """Of `wl.funnel`: the loops that are left after each of a policy's tests."""
    _require(table, "wl.funnel", "step", "refused", "left")

    def fill(figure: Figure) -> None:
        (axes,) = _bars(figure, table["step"].tolist())
        places = range(len(table))
        axes.barh(places, table["left"], color=BLUE, label="left")
        refused = axes.barh(
            places,
            table["refused"],
            left=table["left"],
            fc="white",
            ec=GREY,
            lw=0.5,
            hatch="////",
            label="refused",
        )
        pairs = zip(table["left"], table["refused"], strict=True)
        labels = [f"{left:,}" + (f" (\N{MINUS SIGN}{gone:,})" if gone else "") for left, gone in pairs]
        axes.bar_label(refused, labels, padding=2, fontsize=7)
        room = 1 + max([8, *map(len, labels)]) / 12  # for the label at the end of the longest bar
        axes.set(xlabel="Loops", xlim=(0, room * max([1, *(table["left"] + table["refused"])])))
        axes.xaxis.set_major_locator(MaxNLocator(4, integer=True))
        legend(figure)

    about = current(table).provenance
    return picture("Loops left after each test", about, 0.7 + _BAR * len(table), footnote(about, False), fill)


def heuristics(table: pd.DataFrame) -> Picture:
    """Of `wl.compare_heuristics`: each one's modelled gain, with a panel for each kind of kernel."""
    columns = getattr(table, "columns", ())
    metrics = [name for name in columns if str(name).startswith("speedup")] or ["speedup"]
    _require(table, "wl.compare_heuristics", "heuristic", *metrics)
    unsafe = np.array([UNSAFE in marks for marks in marks_of(table)], bool)
    shares = table["share"].to_numpy(float) if "share" in table else np.full(len(table), np.nan)
    names = [
        shortened(str(name), 36) + (f" ({share:z.0%})" if abs(share) < _LARGEST_SHARE else "")
        for name, share in zip(table["heuristic"], shares, strict=True)
    ]

    def fill(figure: Figure) -> None:
        for axes, metric in zip(_bars(figure, names, len(metrics)), metrics, strict=True):
            _gains(axes, table[metric].to_numpy(float) - 1, unsafe)
            axes.set_title(metric.partition("_")[2].capitalize())
        legend(figure)

    about = current(table).provenance
    note = footnote(about, True, "Speed-up, as a geometric mean; in brackets, the share of what best gains")
    return picture("The heuristics compared", about, 0.45 + _BAR * len(table), note, fill)


def _gains(axes: Axes, gains: NDArray[np.float64], unsafe: NDArray[np.bool_]) -> None:
    """The scale is that of the safe rows. Having no waits at all would dwarf them, so its bar is cut."""
    lengths, places = np.nan_to_num(gains), np.arange(len(gains))
    low, high = min([0, *lengths]), max([1e-3, *lengths[~unsafe]])
    cut = np.minimum(lengths, 1.1 * high)
    axes.barh(places[~unsafe], cut[~unsafe], 0.7, color=BLUE)
    if unsafe.any():
        axes.barh(
            places[unsafe], cut[unsafe], 0.7, fc="white", ec=RED, hatch="xxxx", lw=0.6, label="✗ unsafe"
        )
    for place, gain, length, races in zip(places, gains, cut, unsafe, strict=True):
        digits = 0 if abs(gain) >= 0.2 else 2 if high < 0.02 else 1
        text = MISSING if np.isnan(gain) else "▸" * bool(gain > length) + f"{gain:z.{digits}%}"
        text, at = text + " ✗" * bool(races), (max(length, 0), place)
        axes.annotate(text, at, xytext=(2, 0), textcoords="offset points", va="center", fontsize=6.5)
    axes.axvline(0, color="black", lw=0.6)
    axes.spines[["left", "bottom"]].set_visible(False)
    axes.set(xticks=[], xlim=(low, 1.1 * high + 0.8 * (high - low)))


def measured(joined: Any) -> Picture:
    """Of `wl.join_measured`: a point for each kernel."""
    table = getattr(joined, "table", joined)
    _require(table, "wl.join_measured", "modelled_change", "measured_change")
    unsafe = np.array([UNSAFE in marks for marks in marks_of(table)], bool)
    x, y = (table[name].to_numpy(float) for name in ("modelled_change", "measured_change"))

    def fill(figure: Figure) -> None:
        axes = figure.subplots()
        axes.axline((0, 0), slope=1, color=GREY, ls="--", lw=0.7, label="agreement")
        axes.axhline(0, color="#dddddd", lw=0.6, zorder=0)
        axes.axvline(0, color="#dddddd", lw=0.6, zorder=0)
        axes.plot(x[~unsafe], y[~unsafe], "o", color=BLUE, ms=3.5, alpha=0.8, label="a kernel")
        if unsafe.any():
            axes.plot(x[unsafe], y[unsafe], label="unsafe", **UNSAFE_MARKER)
        axes.set(xlabel="Modelled change in cycles", ylabel="Measured change in time")
        for axis in (axes.xaxis, axes.yaxis):
            axis.set(major_locator=MaxNLocator(5), major_formatter=PercentFormatter(1))
        legend(figure)

    correlation = getattr(joined, "correlation", None)
    ranked = "" if correlation is None or np.isnan(correlation) else f"Rank correlation {correlation:.2f}"
    about = current(table).provenance
    return picture("Modelled against measured change", about, 2.7, footnote(about, True, ranked), fill)


def _require(table: object, maker: str, *columns: str) -> None:
    if not (isinstance(table, pd.DataFrame) and set(columns) <= set(table.columns)):
        raise WaitlabError(f"this figure needs the columns {', '.join(columns)}, as {maker} gives them")


def _bars(figure: Figure, names: Sequence[object], panels: int = 1) -> list[Axes]:
    """Panels side by side, with a row for each name."""
    found: list[Axes] = list(figure.subplots(1, panels, sharey=True, squeeze=False)[0])
    labels = [textwrap.fill(shortened(one_line(str(name)), 46), 25) for name in names]
    found[0].set_yticks(range(len(names)), labels, linespacing=0.95)
    found[0].set_ylim(max(len(names), 1) - 0.4, -0.6)
    for axes in found:
        axes.tick_params(axis="y", length=0)
    return found
