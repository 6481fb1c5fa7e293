"""The size, type and colours that all figures share."""

import math
import textwrap
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from typing import Any

import matplotlib.style
from matplotlib.figure import Figure

from waitlab.errors import WaitlabError
from waitlab.report.picture import Appearance, Picture, figure_data
from waitlab.report.tables.table import model_note, one_line

WIDTH = 3.15  # inches, which fits the narrowest of the usual columns
# Okabe and Ito's colours. Line styles and markers differ too, for print in grey.
BLUE, ORANGE, GREEN, PURPLE, SKY, RED, GREY = (
    "#0072b2",
    "#e69f00",
    "#009e73",
    "#cc79a7",
    "#56b4e9",
    "#d55e00",
    "#666666",
)
SERIES = ((BLUE, "-", "o"), (ORANGE, "--", "s"), (GREEN, "-.", "^"), (PURPLE, ":", "D"), (SKY, "-", "v"))
UNSAFE_MARKER: dict[str, Any] = {"marker": "X", "ls": "", "color": RED, "mec": "white", "mew": 0.5, "ms": 7}

_STYLE = {
    "font.size": 8,
    "axes.titlesize": 8,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "axes.linewidth": 0.6,
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
    "legend.fontsize": 7,
    "legend.frameon": False,
    "legend.columnspacing": 1.0,
    "legend.handlelength": 1.6,
    "legend.handletextpad": 0.4,
    "lines.linewidth": 1.2,
    "lines.markersize": 3,
    "hatch.linewidth": 0.6,
    "text.parse_math": False,  # a kernel's name may hold dollar signs
}
_NOTE_COLUMNS, _LEGEND_COLUMNS = 69, 59  # characters to a line
_NOTE_LINE = 0.105  # inches


def picture(
    title: str, provenance: Mapping[str, str], height: float, note: str, fill: Callable[[Figure], None]
) -> Picture:
    """`fill` draws on a new figure for each format, since a layout that is solved twice moves a little."""

    def figure(appearance: Appearance) -> Figure:
        inches = appearance.inches or WIDTH
        lines = textwrap.wrap(one_line(note), int(_NOTE_COLUMNS * inches / WIDTH))
        made = Figure((inches, height + _NOTE_LINE * len(lines)), layout="constrained")
        fill(made)
        if lines:
            made.supxlabel("\n".join(lines), x=0.01, ha="left", fontsize=6, color="#444444")
        return made

    def draw(format: str, appearance: Appearance) -> bytes:
        with _styled(appearance):
            return figure_data(figure(appearance), format, title, appearance.note(provenance))

    def to_change(appearance: Appearance) -> Figure:
        with _styled(appearance):
            made = figure(appearance)
            made.draw_without_rendering()  # ticks take their style when they are first drawn
        return made

    return Picture(one_line(title), draw, WIDTH, to_change)


def _styled(appearance: Appearance) -> AbstractContextManager[None]:
    if unknown := [name for name in appearance.style if name not in matplotlib.rcParams]:
        raise WaitlabError(f"matplotlib has no setting '{unknown[0]}'; see matplotlib.rcParams")
    return matplotlib.style.context({**_STYLE, **appearance.style}, after_reset=True)


def footnote(provenance: Mapping[str, str], modelled: bool, *more: str) -> str:
    """What the figure is of, in the figure itself, where it cannot get lost."""
    baseline = provenance.get("baseline")
    candidate = (
        provenance.get("candidate", "").partition(", varying ")[0].replace("baseline", baseline or "", 1)
    )
    sides = f"{candidate} against {baseline}".strip() if baseline else ""
    about = "; ".join(filter(None, (provenance.get("corpus"), sides)))
    model = f"Modelled: {model_note(provenance) or 'not measured'}" if modelled else ""
    return " ".join(f"{each}." for each in (about, *more, model) if each)


def legend(figure: Figure) -> None:
    """Above the axes, with each label once."""
    entries: dict[str, Any] = {}
    for axes in figure.axes:
        handles, labels = axes.get_legend_handles_labels()
        entries.update(zip(labels, handles, strict=True))
    if entries:
        rows = math.ceil(sum(len(label) + 6 for label in entries) / _LEGEND_COLUMNS)
        columns = math.ceil(len(entries) / rows)
        figure.legend(list(entries.values()), list(entries), loc="outside upper center", ncols=columns)
