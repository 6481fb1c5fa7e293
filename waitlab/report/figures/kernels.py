"""The speed-up of each kernel, sorted."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from waitlab.errors import WaitlabError
from waitlab.report.figures.frame import GREY, SERIES, footnote, legend, picture
from waitlab.report.picture import Picture
from waitlab.report.spelling import shortened
from waitlab.report.tables.table import one_line
from waitlab.study import captions
from waitlab.study.kernels.manifests import TYPICAL
from waitlab.words import counted

_MOST_NAMED = 30
_BAR = 0.125  # inches
_HATCHES = ("", "////", "....", "xxxx", "\\\\\\\\")


def speedups(source: object) -> Picture:
    """A bar for each kernel whose modelled cycles change, largest gain first. A few are named.

    `source` is a study of one point, two builds from `wl.compare`, or a table of their kernels.
    """
    table = source if isinstance(source, pd.DataFrame) else getattr(source, "table", None)
    table = getattr(source, "kernels", None) if table is None else table
    if not (isinstance(table, pd.DataFrame) and {"kernel", "target", "speedup"} <= set(table)):
        raise WaitlabError(
            "this figure needs a study, two builds, or a table with kernel, target and speedup"
        )
    if loose := [name for name in table.attrs.get("axes", ()) if name in table and table[name].nunique() > 1]:
        raise WaitlabError(f"this figure is of one point; fix {', '.join(loose)} with .at(...) first")
    judged = table.dropna(subset="speedup")
    moved = judged[judged["speedup"] != 1].sort_values("speedup", ascending=False, kind="stable")
    kinds = moved["kind"].to_numpy() if "kind" in moved else np.full(len(moved), "")
    named = len(moved) <= _MOST_NAMED

    def fill(figure: Figure) -> None:
        axes = figure.subplots()
        gains, places = moved["speedup"].to_numpy(float) - 1, np.arange(1, len(moved) + 1)
        in_order = sorted(set(kinds), key=lambda kind: (kind != TYPICAL, kind))
        for number, kind in enumerate(in_order):
            own, hatch = kinds == kind, _HATCHES[number % len(_HATCHES)]
            bars = (
                axes.barh(places[own], gains[own], 0.75, left=1)
                if named
                else axes.bar(places[own], gains[own], 0.9, bottom=1)
            )
            bars.set_label(f" {kind}" if len(in_order) > 1 else None)
            for bar in bars:
                bar.set(fc=SERIES[number % len(SERIES)][0], ec="white", lw=0, hatch=hatch)
        (axes.axvline if named else axes.axhline)(1, color=GREY, lw=0.6)
        values = axes.xaxis if named else axes.yaxis
        values.set(label_text="Modelled speed-up", major_locator=MaxNLocator(3 if named else 6))
        if named:
            axes.set_yticks(places, _names(moved), fontsize=6.5)
            axes.set_ylim(len(moved) + 0.6, 0.4)
            axes.tick_params(axis="y", length=0)
        else:
            axes.set(xlabel="Kernels, by rank", xlim=(0, len(moved) + 1))
        legend(figure)

    about = captions.current(table).provenance
    others = {
        "unchanged": len(judged) - len(moved),
        "not proved safe on both sides": len(table) - len(judged),
    }
    hidden = " and ".join(f"{count:,} {why}" for why, count in others.items() if count)
    shown = f"Shown: {counted(len(moved), 'kernel')}" + (f"; not shown: {hidden}" if hidden else "")
    height = 0.8 + _BAR * len(moved) if named else 2.1
    return picture("Modelled speed-up of each kernel", about, height, footnote(about, True, shown), fill)


def _names(rows: pd.DataFrame) -> list[str]:
    """Long names lose their middle, since those of one family differ at the end."""
    names = [one_line(str(name)) for name in rows["kernel"]]
    short = [name if len(name) <= 26 else shortened(name, 12) + name[-14:] for name in names]
    if rows["target"].nunique() == 1:
        return short
    return [f"{name}, {target}" for name, target in zip(short, rows["target"], strict=True)]
