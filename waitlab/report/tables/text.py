"""Tables for a terminal."""

import textwrap
from collections.abc import Sequence

import pandas as pd

from waitlab.report.tables.options import ExportOptions
from waitlab.report.tables.table import Column, Table, spans

_WIDTH = 110
_GAP = "  "


def write(frame: pd.DataFrame, options: ExportOptions) -> str:
    return to_text(options.table_of(options.rows_of(frame)))


def to_text(table: Table) -> str:
    body = _grid(table)
    if max(map(len, body), default=0) > _WIDTH:
        table = table.upright() if len(table) == 1 else table.folded()
        body = _grid(table)
    notes = [f"{mark}: {meaning}." for mark, meaning in table.legend().items()] + table.notes()
    parts = (_wrap(table.caption), body, [line for note in notes for line in _wrap(note)])
    return "\n\n".join("\n".join(part) for part in parts if part) + "\n"


def _wrap(text: str, width: int = _WIDTH) -> list[str]:
    return textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False)


def _grid(table: Table) -> list[str]:
    columns = table.columns
    headers = [_header(column) for column in columns]
    widths = [max(map(len, ("", *lines, *each.cells))) for lines, each in zip(headers, columns, strict=True)]
    titles, start = [], 0
    for group, count in spans(columns):
        room = sum(widths[start : start + count]) + len(_GAP) * (count - 1)
        widths[start] += max(0, len(group) - room)
        titles.append(
            f" {group} ".center(room, "-") if group and room > len(group) + 3 else group.rjust(room)
        )
        start += count

    def line(cells: Sequence[str], marks: Sequence[str] = ()) -> str:
        aligned = (
            cell.rjust(width) if column.numeric else cell.ljust(width)
            for cell, width, column in zip(cells, widths, columns, strict=True)
        )
        return _GAP.join([*aligned, *(f"<- {mark}" for mark in marks)]).rstrip()

    depth = max(map(len, headers), default=0)
    lines = [title] if (title := _GAP.join(titles).rstrip()) else []
    lines += map(line, zip(*([""] * (depth - len(each)) + each for each in headers), strict=True))
    lines.append(line(["-" * width for width in widths]))
    rows = zip(*(column.cells for column in columns), strict=True)
    return lines + (list(map(line, rows, table.marks)) or ["(no rows)"])


def _header(column: Column) -> list[str]:
    """An axis keeps the name that the command line gives it."""
    if column.is_axis:
        return [column.name]
    return _wrap(column.heading.header, max(map(len, ("changed", *column.cells))))
