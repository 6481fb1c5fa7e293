"""Tables for a notebook or a browser."""

from html import escape

from waitlab.report.markup import badge
from waitlab.report.tables.table import Column, Table, spans

_WIDEST = 12  # columns that fit a notebook
_LONG = 40  # characters of a cell that stays on one line


def to_html(table: Table, *, bare: bool = False, more: str = "") -> str:
    """The table and its notes, without the style sheet.

    `more` says which rows are left out. Nothing is then known to hold in every row, so no column is folded.
    """
    if len(table.columns) > _WIDEST and not bare:
        table = table.upright() if len(table) == 1 else table if more else table.folded()
    legend = table.legend()
    lead = "<th></th>" if legend else ""
    groups = spans(table.columns)
    head = ""
    if any(group for group, _ in groups):
        cells = (
            f'<th colspan="{count}" class="{"wl-group" if group else ""}">{escape(group)}</th>'
            for group, count in groups
        )
        head = f"<tr>{lead}{''.join(cells)}</tr>"
    head += f"<tr>{lead}{''.join(map(_header, table.columns))}</tr>"
    rows = []
    for row, marks in enumerate(table.marks):
        marked = f'<td class="wl-text">{" ".join(map(badge, marks))}</td>' if legend else ""
        body = "".join(_cell(column, column.cells[row], bare) for column in table.columns)
        rows.append(f'<tr class="{" ".join(f"wl-{mark}" for mark in marks)}">{marked}{body}</tr>\n')
    grid = f'<table class="wl-table"><thead>{head}</thead>\n<tbody>{"".join(rows)}</tbody></table>'
    grid = f'<div class="wl-scroll">{grid}</div>'
    if bare:
        return grid + (f'<p class="wl-note">{escape(more)}</p>' if more else "")
    notes = [f"{badge(mark)} {escape(meaning)}." for mark, meaning in legend.items()]
    notes += map(escape, [more if rows else "No rows.", *table.notes()])
    title = f'<p class="wl-caption">{escape(table.caption)}</p>' if table.caption else ""
    return f'{title}{grid}<p class="wl-note">{" ".join(filter(None, notes))}</p>'


def _header(column: Column) -> str:
    kind = "" if column.numeric else ' class="wl-text"'
    return f'<th{kind} title="{escape(column.name)}">{escape(column.heading.header)}</th>'


def _cell(column: Column, text: str, one_line: bool) -> str:
    if one_line and len(text) > _LONG:
        return f'<td class="wl-text wl-cut" title="{escape(text)}">{escape(text)}</td>'
    kind = ' class="wl-text wl-long"' if len(text) > _LONG else "" if column.numeric else ' class="wl-text"'
    return f"<td{kind}>{escape(text)}</td>"
