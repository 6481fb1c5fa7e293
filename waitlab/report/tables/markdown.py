"""Tables for a pull request, led by the totals in the helped/hurt style of shader-db."""

import html
import re
from collections.abc import Iterable

import pandas as pd

from waitlab.report.tables.marks import DEFAULT
from waitlab.report.tables.options import ExportOptions
from waitlab.report.tables.table import Table
from waitlab.study.running.grid import MODEL_AXES
from waitlab.study.running.tables import NOISE

_WIDEST = 10  # columns that a pull request shows without scrolling
# An underscore between letters is no emphasis, and is left alone so that the source stays readable.
_MARKUP = re.compile(r"[\\`*\[\]|~$#]|(?<![A-Za-z0-9])_|_(?![A-Za-z0-9])|:(?=//)")


def write(frame: pd.DataFrame, options: ExportOptions) -> str:
    shown = options.rows_of(frame)
    return to_markdown(options.table_of(shown), shown.rows)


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
    settings = [*frame.attrs.get("axes", ()), *MODEL_AXES, *(c.name for c in table.columns if c.is_axis)]
    if not names >= {"cycles_base", "cycles"} or any(frame[n].nunique() > 1 for n in settings if n in names):
        return ""
    if len(frame) == 1 and names >= {"helped", "hurt"}:
        lines = _shader_db(frame, frame["helped"].sum(), frame["hurt"].sum())
        if left_out := frame["kernels_left_out"].sum() if "kernels_left_out" in names else 0:
            lines.append(f"not proved safe, so left out, though in the total: {left_out}")
    elif names >= {"kernel", "verdict_base", "verdict"} and len(frame):
        safe = (frame["verdict_base"] == "safe") & (frame["verdict"] == "safe")
        lines = _of_kernels(frame[safe]) if safe.any() else []
        if others := int((~safe).sum()):
            # Racing code can be as fast as it likes, so it is never added to the rest. But its cost is shown.
            title = "not proved safe, so left out" if lines else "not proved safe both before and after"
            lines += [f"{title}: {others}", *(f"  {line}" for line in _of_kernels(frame[~safe]))]
    else:
        return ""
    return "\n".join(["```", *lines, "```"])


def _of_kernels(rows: pd.DataFrame) -> list[str]:
    gain = (rows["cycles_base"] - rows["cycles"]) / rows["cycles_base"]
    return _shader_db(rows, (gain > NOISE).sum(), (gain < -NOISE).sum())


def _shader_db(rows: pd.DataFrame, helped: int, hurt: int) -> list[str]:
    before, after = rows["cycles_base"].sum(), rows["cycles"].sum()
    change = f" ({after / before - 1:+.2%})" if before else ""
    return [
        f"total modelled cycles: {before:,.0f} -> {after:,.0f}{change}",
        f"helped: {helped}",
        f"HURT: {hurt}",
    ]
