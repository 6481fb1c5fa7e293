"""A table for a paper: the rows and the columns that fit a page of LaTeX, unless the user chooses them."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from waitlab.report.tables.excerpts import ShownRows, top_rows
from waitlab.report.tables.latex import PAGE_WIDTH, can_turn, check_width, fits_a_page, fits_across, to_latex
from waitlab.report.tables.options import ALL, ExportOptions
from waitlab.report.tables.table import FILES, Column, Table

_ROW_COUNTS = (36, 20, 15, 10, 7, 5, 2)  # the most that fit a page are taken
_FEW_COLUMNS = 10
_OTHERS = "*"  # the place of any column that is not named below, such as one that a user added
# What a paper wants most comes first. A column for "before" comes with its "after".
_WANTED = (
    *("speedup", "speedup_typical", "share", "modelled_stall", "counter", "count", "loosest", "after"),
    *("change", "sign", "stall_measured", "stall_modelled", "address", "status", "severity", "rule"),
    *("stall_per_trip", "taken", "changed_typical", "helped", "hurt", "worst_regression"),
    *("kernels_changed", "kernels", "conclusion", "holds", "speedup_high", "break_even_trips", "refused_by"),
    *("instruction", "advice", "relaxed", "added", "cycles", "waits", "verdict", "kernels_unsafe", "kind"),
    *("loop", "speedup_probe", "changed_probe", "removed", "tightened", "pads", "loops_changed"),
    _OTHERS,
)
# Never chosen unasked.
_SPARE = {
    *("family", "block", "changed", "depth", "policy", "families_changed", "as_shipped", "occupancy"),
    *("relaxed_in_loops", "tightened_in_loops", "added_in_loops", "removed_in_loops", "wait", "consumer"),
}
# Each goes wherever its partner does.
_PAIRS = {"before": "after", "speedup_low": "speedup_high"}


def write(frame: pd.DataFrame, options: ExportOptions) -> str:
    page = PAGE_WIDTH if options.width is None else options.width
    check_width(page)
    # Only waitlab's own tables are cut down, since nothing says which part of another matters.
    is_ours = "provenance" in frame.attrs
    as_made = len(frame.columns) == frame.attrs.get("source", {}).get("columns")

    def laid_out(rows: ShownRows) -> tuple[Table, list[str]]:
        whole = options.table_of(rows)
        table = _columns_that_fit(whole, page, as_made) if is_ours and options.columns is None else whole
        shown = {each.name for each in (*table.columns, *table.constants)}
        others = ", ".join(each.name for each in whole.columns if each.name not in shown)
        return table, [f"Left out, unless columns= asks for them: {others}."] if others else []

    # A table of thresholds keeps every row, since its last ones are what the others are compared with.
    if options.rows is not None or not is_ours or "threshold" in frame:
        table, comments = laid_out(options.rows_of(frame))
    else:
        for count in _ROW_COUNTS if len(frame) <= _ROW_COUNTS[0] else _ROW_COUNTS[1:]:
            table, comments = laid_out(top_rows(frame, count))
            # Rows are not given up to make room for the panels of a table that is too wide.
            if fits_a_page(table, page) or not fits_across(table, page):
                break
        if len(table) < len(frame):
            comments.append(f'rows="{ALL}" gives every row.')
    return to_latex(table, options.label, page, comments)


def _columns_that_fit(table: Table, page: float, as_made: bool) -> Table:
    """With the columns that name a row, and as many of the others as fit.

    A few columns that a user has picked, so that the table is not `as_made`, are all kept.
    """
    table = table.without_files()
    few = len(table.columns) <= _FEW_COLUMNS
    if (few and (not as_made or fits_across(table.folded(), page))) or can_turn(table, page):
        return table
    varied = table.folded() if len(table) > 1 else table
    naming = [each for each in table.columns if each.is_key and each.name != "kind"]
    if any(each.name in ("counter", "severity") for each in table.columns):
        naming = [each for each in naming if each.name != "loop"]  # a line says where a wait is
    naming += [each for each in table.columns if each.name in FILES]
    constants = [each for each in naming if len(set(each.cells)) == 1 and len(table) > 1]
    kept = {each.name for each in naming if each not in constants}
    table = replace(table, constants=(*table.constants, *constants))
    for unit in _by_preference([each for each in varied.columns if each not in naming]):
        wider = _with(table, kept | unit)
        if len(wider.columns) <= _FEW_COLUMNS and fits_across(wider, page):
            kept |= unit
    return _with(table, kept) if len(kept) > len(naming) - len(constants) else table


def _by_preference(columns: Sequence[Column]) -> list[set[str]]:
    units: dict[str, set[str]] = {}
    for each in columns:
        if each.name not in _SPARE:
            units.setdefault(_PAIRS.get(each.name, each.name.removesuffix("_base")), set()).add(each.name)
    # The speed-ups that a table heads for itself are what it is about.
    own = {
        each.name: "speedup" for each in columns if each.heading.digits == "ratio" and each.heading.modelled
    }
    ranks = {name: name if name in _WANTED else own.get(name, _OTHERS) for name in units}
    order = sorted(units, key=lambda name: _WANTED.index(ranks[name]))
    return [units[name] for name in order]


def _with(table: Table, names: set[str]) -> Table:
    return replace(table, columns=tuple(each for each in table.columns if each.name in names))
