"""Tables for a paper, needing booktabs and no other package.

Nothing can be scaled, rotated or run over a page without another package, so sizes are worked out here. A
table that is too wide is cut into panels that repeat the key columns; one too long goes on in further floats.
"""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from waitlab.errors import WaitlabError
from waitlab.report.tables.table import DEFAULT, INCOMPLETE, UNSAFE, Column, Table, one_line, spans
from waitlab.report.tables.tex_text import breakable, escape, number, width, wrap

# In points. The article class has the least room of the usual ones: across its one column, and in one of two.
PAGE_WIDTH, _COLUMN, _HEIGHT = 345.0, 229.0, 530.0
_WIDEST_COLUMN = 260.0  # of a two-column paper
_GAP = 6.0
_LINE = 10.0
_RULES = 22.0
_WIDEST_TEXT, _NARROWEST = 120.0, 200.0
_FLOATS_HELD = 12  # LaTeX stops when too many are waiting for a page
_SYMBOLS = {UNSAFE: r"$\dagger$", INCOMPLETE: r"$\ddagger$", DEFAULT: r"$\ast$"}
_MARK_WIDTH = 6.0
_MOST_TURNED = 3  # rows of a wide table that become its columns


@dataclass(frozen=True)
class _Sized:
    column: Column
    header: list[str]
    width: float

    def cell(self, row: int) -> str:
        text = self.column.cells[row]
        if self.lines(row) > 1:
            return rf"\parbox[t]{{{self.width:.0f}pt}}{{\raggedright {breakable(text)}\strut}}"
        return number(text) if self.column.numeric else escape(text)

    def lines(self, row: int) -> int:
        needed = width(self.column.cells[row])
        return 1 if needed <= self.width else math.ceil(needed / (self.width * 0.72))  # lines end ragged


_Panel = Sequence[_Sized]


def check_width(page: float) -> None:
    if not page >= _NARROWEST:
        raise WaitlabError(f"a table's width is in points, from {_NARROWEST:g}; {page} is too little")


def to_latex(table: Table, label: str | None, page: float) -> str:
    check_width(page)
    if label and not re.fullmatch(r"[A-Za-z0-9:._/+ -]+", label):
        raise WaitlabError(
            f"a LaTeX label may hold letters, digits and : . _ / + -, which {label!r} does not"
        )
    table = _narrowed(table.sectioned(), page)
    panels = _panels(table, page)
    widest = max(_width(panel, table) for panel in panels)
    environment, room = (
        ("table", min(page, _COLUMN)) if widest <= _COLUMN or page <= _WIDEST_COLUMN else ("table*", page)
    )
    legend = [f"{_SYMBOLS[mark]}~{mark.capitalize()}: {escape(why)}." for mark, why in table.legend().items()]
    notes = " ".join([*legend, *map(breakable, table.notes())])
    # A caption is set larger than the table, at up to 12 pt.
    caption_height = 15 * (2 + 1.5 * width(table.caption) / room)
    notes_height = _LINE * (1 + len(legend) + width(" ".join(table.notes())) / room)
    floats = list(_floats(table, panels, max(_HEIGHT / 3, _HEIGHT - caption_height - notes_height)))
    lines = [r"% Needs \usepackage{booktabs}."]
    if len(panels) > 1:
        whole = _width([_sized(column, _WIDEST_TEXT) for column in table.columns], table)
        lines.append(
            f"% In {len(panels)} panels, to fit {page:g}pt. With width={math.ceil(whole)} it would be one."
        )
    lines += [f"% {one_line(f'{key}: {value}')}" for key, value in table.provenance.items()]
    for part, tabulars in enumerate(floats):
        caption = breakable(table.caption or "Wait counts.")
        lines.append(rf"\begin{{{environment}}}[{'tp' if len(floats) == 1 else 'p'}]")
        if part:
            lines.append(rf"\addtocounter{{table}}{{-1}}\caption[]{{(continued) {caption}}}")
        else:
            lines += [rf"\caption{{{caption}}}", rf"\label{{{label or _label(table.caption)}}}"]
        lines.append(
            rf"\smallskip\centering\fontsize{{8}}{{10}}\selectfont\setlength{{\tabcolsep}}{{{_GAP / 2}pt}}"
        )
        lines.append("\n\\par\\medskip\n".join(tabulars))
        if notes:
            lines.append(
                rf"\par\smallskip\parbox{{{max(widest, min(page, _COLUMN)):.0f}pt}}{{\raggedright {notes}}}"
            )
        lines.append(rf"\end{{{environment}}}")
        if (part + 1) % _FLOATS_HELD == 0:
            lines.append(r"\clearpage")
    return "\n".join(lines) + "\n"


def _narrowed(table: Table, page: float) -> Table:
    """The least altered form of the table that needs no panels, or failing that the narrowest."""
    forms = [table] if len(table) == 1 else [table, table.folded()]
    turns = len(table) == 1 or (1 < len(table) <= _MOST_TURNED and any(each.is_key for each in table.columns))
    turned = [table.upright()] if turns and not table.sections else []
    return next((form for form in forms + turned if len(_panels(form, page)) == 1), forms[-1])


def _label(caption: str) -> str:
    return "tab:" + ("-".join(re.findall(r"[a-z0-9]+", caption.lower())[:6]) or "waitlab")


def _sized(column: Column, widest: float) -> _Sized:
    body = max(map(width, set(column.cells)), default=0) + (4 if column.numeric else 0)  # a minus is wide
    room = max([min(body, widest), *map(width, column.heading.header.split())])
    return _Sized(column, wrap(column.heading.header, max(room, 39)), room)


def _width(panel: _Panel, table: Table) -> float:
    total = _MARK_WIDTH + _GAP if table.legend() else 0.0
    for group, members in groupby(panel, lambda each: each.column.heading.group):
        own = sum(max([each.width, *map(width, each.header)]) + _GAP for each in members)
        total += max(own, width(group) + _GAP)
    return total - _GAP


def _panels(table: Table, page: float) -> list[_Panel]:
    for widest in (page, 2 * _WIDEST_TEXT, 1.5 * _WIDEST_TEXT, _WIDEST_TEXT):
        columns = [_sized(column, widest) for column in table.columns]
        if _width(columns, table) <= page:
            return [columns]
    keys = [each for each in columns if each.column.is_key]
    rest = [each for each in columns if not each.column.is_key]
    roomiest = max((_width([*keys, each], table) for each in rest), default=math.inf)
    if not keys or roomiest > page or _width(keys, table) > 0.6 * page:
        numbers = tuple(str(row + 1) for row in range(len(table)))
        row = Column("row", table.columns[0].heading._replace(group="", header="Row"), numbers, True, True)
        keys, rest = [_sized(row, _WIDEST_TEXT)], columns
    panels: list[list[_Sized]] = []
    for _, members in groupby(rest, lambda each: each.column.heading.group or each.column.name):
        group = list(members)
        for piece in [group] if _width([*keys, *group], table) <= page else [[each] for each in group]:
            roomy = next((each for each in panels if _width([*keys, *each, *piece], table) <= page), None)
            if roomy is None:
                panels.append(piece)
            else:
                roomy += piece
    return [[*keys, *panel] for panel in panels]


def _floats(table: Table, panels: Sequence[_Panel], height: float) -> Iterator[list[str]]:
    """The tabulars of each float. A panel that would fit a float of its own is not cut."""
    tabulars: list[str] = []
    left = height
    for panel in panels:
        head = _RULES + _LINE * (1 + max((len(each.header) for each in panel), default=0))
        heights = [_LINE * max((each.lines(row) for each in panel), default=1) for row in range(len(table))]
        heights = [own + 1.3 * _LINE * table.starts_section(row) for row, own in enumerate(heights)]
        if tabulars and head + sum(heights) > left:
            yield tabulars
            tabulars, left = [], height
        start, left = 0, left - head
        for row, needed in enumerate(heights):
            if needed > left and row > start:
                yield [*tabulars, _tabular(table, panel, range(start, row))]
                tabulars, start, left = [], row, height - head
            left -= needed
        tabulars.append(_tabular(table, panel, range(start, len(table))))
    yield tabulars


def _tabular(table: Table, panel: _Panel, rows: range) -> str:
    lead = [""] if table.legend() else []
    alignment = "l" * len(lead) + "".join("r" if each.column.numeric else "l" for each in panel)
    lines = [rf"\begin{{tabular}}{{@{{}}{alignment or 'l'}@{{}}}}", r"\toprule"]
    titles, rules, start = [], "", len(lead) + 1
    for group, count in spans(each.column for each in panel):
        end = start + count - 1
        edge = "@{}" if end == len(alignment) else ""
        titles += [rf"\multicolumn{{{count}}}{{c{edge}}}{{{escape(group)}}}"] if group else [""] * count
        rules += rf"\cmidrule({'l' if edge else 'lr'}){{{start}-{end}}}" if group else ""
        start = end + 1
    if rules:
        lines += [_row([*lead, *titles]), rules]
    depth = max((len(each.header) for each in panel), default=0)
    for header in zip(*([""] * (depth - len(each.header)) + each.header for each in panel), strict=True):
        lines.append(_row([*lead, *map(escape, header)]))
    lines.append(r"\midrule")
    for row in rows:
        if table.starts_section(row) or (row == rows.start and table.sections):
            lines += [r"\addlinespace[3pt]"] * (row > rows.start)
            if title := escape(table.sections[row]):
                lines.append(_row([rf"\multicolumn{{{len(alignment)}}}{{@{{}}l}}{{\itshape {title}}}"]))
        marks = ["".join(_SYMBOLS[mark] for mark in table.marks[row])] * len(lead)
        lines.append(_row([*marks, *(each.cell(row) for each in panel)]))
    if not rows:
        lines.append(_row([rf"\multicolumn{{{len(alignment) or 1}}}{{c}}{{No rows}}"]))
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}"])


def _row(cells: Sequence[str]) -> str:
    return " & ".join(cells).strip() + r" \\"
