"""Tables for a notebook or a browser."""

from html import escape

from waitlab.report.markup import badge
from waitlab.report.tables.table import Column, Table, spans

_WIDEST = 12  # columns that fit a notebook
_LONG = 40  # characters of a cell that stays on one line


def to_html(table: Table, *, caption: bool = True, more: str = "") -> str:
    """The table and its notes, without the style sheet. `more` says which rows are left out."""
    if len(table.columns) > _WIDEST and len(table) == 1 and caption:
        table = table.upright()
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
        body = "".join(_cell(column, column.cells[row]) for column in table.columns)
        rows.append(f'<tr class="{" ".join(f"wl-{mark}" for mark in marks)}">{marked}{body}</tr>\n')
    notes = [f"{badge(mark)} {escape(meaning)}." for mark, meaning in legend.items()]
    notes += map(escape, [more if rows else "No rows.", *(table.notes() if caption else ())])
    title = f'<p class="wl-caption">{escape(table.caption)}</p>' if caption and table.caption else ""
    return (
        f'{title}<div class="wl-scroll"><table class="wl-table"><thead>{head}</thead>\n'
        f'<tbody>{"".join(rows)}</tbody></table></div><p class="wl-note">{" ".join(filter(None, notes))}</p>'
    )


def _header(column: Column) -> str:
    kind = "" if column.numeric else ' class="wl-text"'
    return f'<th{kind} title="{escape(column.name)}">{escape(column.heading.header)}</th>'


def _cell(column: Column, text: str) -> str:
    kind = ' class="wl-text wl-long"' if len(text) > _LONG else "" if column.numeric else ' class="wl-text"'
    return f"<td{kind}>{escape(text)}</td>"
