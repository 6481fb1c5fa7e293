"""Tables for a notebook or a browser."""

from html import escape

import pandas as pd

from waitlab.report.markup import badge, note, page
from waitlab.report.tables.options import ExportOptions
from waitlab.report.tables.table import Column, Table, spans

_WIDEST = 12  # columns that fit a notebook
_ROOM_FOR_FILES = 8  # columns
_LONG = 40  # characters of a cell that stays on one line
# Takes a column's place where a sanitiser has removed both its style and its neighbour's colspan.
_FILLER = '<td style="display:none"></td>'


def write(frame: pd.DataFrame, options: ExportOptions) -> str:
    table = options.table_of(options.rows_of(frame))
    return page(table.caption or "Table", to_html(table), options.anonymous)


def to_html(table: Table, *, bare: bool = False, more: str = "") -> str:
    """The table and its notes, without the style sheet. A bare table is for a widget, which is not sanitised.

    `more` says which rows are left out. Nothing is then known to hold in every row, so no column is folded.
    """
    if len(table.columns) > _ROOM_FOR_FILES and not bare and not more:
        table = table.without_files()
    if len(table.columns) > _WIDEST and not bare:
        table = table.upright() if len(table) == 1 else table if more else table.folded()
    legend = table.legend()
    rows = []
    for row, marks in enumerate(table.marks):
        marked = f'<td class="wl-text">{" ".join(map(badge, marks))}</td>' if legend else ""
        body = "".join(_cell(column, column.cells[row], bare) for column in table.columns)
        rows.append(f'<tr class="{" ".join(f"wl-{mark}" for mark in marks)}">{marked}{body}</tr>\n')
    head, body = _head(table, bare), "".join(rows)
    grid = f"<thead>{head}</thead>\n<tbody>{body}</tbody>" if bare else f"{head}\n{body}"
    grid = f'<div class="wl-scroll"><table class="wl-table">{grid}</table></div>'
    if bare:
        return grid + (note(more) if more else "")
    notes = [f"{badge(mark)} {escape(meaning)}." for mark, meaning in legend.items()]
    notes += map(escape, [more if rows else "No rows.", *table.notes()])
    title = f'<div class="wl-caption">{escape(table.caption)}</div>' if table.caption else ""
    return f'{title}{grid}<div class="wl-note">{" ".join(filter(None, notes))}</div>'


def _head(table: Table, bare: bool) -> str:
    def header(text: str, attributes: str = "") -> str:
        if bare:
            return f"<th{attributes}>{escape(text)}</th>"
        return f'<td role="columnheader"{attributes}><b>{escape(text)}</b></td>'

    lead = header("") if table.legend() else ""
    groups = spans(table.columns)
    titles = "".join(
        header(group, f' colspan="{count}" class="{"wl-group" if group else ""}"')
        + _FILLER * (0 if bare else count - 1)
        for group, count in groups
    )
    headers = "".join(
        header(each.heading.header, ' class="wl-text"' * (not each.numeric) + f' title="{escape(each.name)}"')
        for each in table.columns
    )
    above = f'<tr class="wl-header">{lead}{titles}</tr>' if any(group for group, _ in groups) else ""
    return f'{above}<tr class="wl-header wl-ruled">{lead}{headers}</tr>'


def _cell(column: Column, text: str, one_line: bool) -> str:
    if one_line and len(text) > _LONG:
        return f'<td class="wl-text wl-cut" title="{escape(text)}">{escape(text)}</td>'
    kind = ' class="wl-text wl-long"' if len(text) > _LONG else "" if column.numeric else ' class="wl-text"'
    return f"<td{kind}>{escape(text)}</td>"
