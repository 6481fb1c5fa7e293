"""Tables for a pull request, led by the totals in the helped/hurt style of shader-db."""

import html
import re
from collections.abc import Iterable

import pandas as pd

from waitlab.report.tables.table import DEFAULT, Table

_WIDEST = 10  # columns that a pull request shows without scrolling
# An underscore between letters is no emphasis, and is left alone so that the source stays readable.
_MARKUP = re.compile(r"[\\`*\[\]|~$#]|(?<![A-Za-z0-9])_|_(?![A-Za-z0-9])|:(?=//)")


def escape(text: str) -> str:
    return html.escape(_MARKUP.sub(r"\\\g<0>", text), quote=False)


def to_markdown(table: Table, frame: pd.DataFrame) -> str:
    totals = _totals(table, frame)
    if len(table.columns) > _WIDEST:
        table = table.upright() if len(table) == 1 else table.folded()
    legend = table.legend()
    header = [escape(column.heading.words) for column in table.columns] + ["Note"] * bool(legend)
    rule = ["---:" if column.numeric else ":---" for column in table.columns] + [":---"] * bool(legend)
    lines = [_row(header), _row(rule)]
    for row, marks in enumerate(table.marks):
        note = ", ".join(mark if mark == DEFAULT else f"**{mark}**" for mark in marks)
        lines.append(_row([escape(column.cells[row]) for column in table.columns] + [note] * bool(legend)))
    notes = [f"{mark.capitalize()}: {meaning}." for mark, meaning in legend.items()] + table.notes()
    parts = [escape(table.caption), totals, "\n".join(lines), *map(escape, notes)]
    return "\n\n".join(filter(None, parts)) + "\n"


def _row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _totals(table: Table, frame: pd.DataFrame) -> str:
    """For one point, given as its own row or as a row for each kernel."""
    names = set(frame.columns)
    settings = (each for each in table.columns if each.is_axis or each.name in ("profile", "trips"))
    if not names >= {"cycles_base", "cycles"} or any(len(set(each.cells)) > 1 for each in settings):
        return ""
    if len(frame) == 1 and names >= {"helped", "hurt"}:
        counted, helped, hurt = frame, frame["helped"].sum(), frame["hurt"].sum()
        left_out = frame["kernels_left_out"].sum() if "kernels_left_out" in names else 0
    elif names >= {"kernel", "verdict_base", "verdict"}:
        counted = frame[(frame["verdict_base"] == "safe") & (frame["verdict"] == "safe")]
        gain = counted["cycles_base"] - counted["cycles"]
        helped, hurt, left_out = (gain > 0).sum(), (gain < 0).sum(), len(frame) - len(counted)
    else:
        return ""
    before, after = counted["cycles_base"].sum(), counted["cycles"].sum()
    change = f" ({after / before - 1:+.2%})" if before else ""
    lines = [
        f"total modelled cycles: {before:,.0f} -> {after:,.0f}{change}",
        f"helped: {helped}",
        f"HURT: {hurt}",
    ]
    if left_out:
        total = ", though in the total" if counted is frame else ""
        lines.append(f"not proved safe, so left out{total}: {left_out}")
    return "\n".join(["```", *lines, "```"])
