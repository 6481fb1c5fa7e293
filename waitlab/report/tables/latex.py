"""Tables in LaTeX: a float that needs only booktabs or, for more than a page of rows, a longtable.

A table that is too wide is cut into panels, each of which repeats the columns that name a row.
"""

import math
import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from waitlab.errors import WaitlabError
from waitlab.report.tables.marks import DEFAULT, HAZARD, INCOMPLETE, UNSAFE
from waitlab.report.tables.table import Column, Table, one_line, spans
from waitlab.report.tables.tex_text import breakable, escape, number, width, wrap

# In points. The article class has the least room of the usual ones: across its one column, and in one of two.
PAGE_WIDTH, _COLUMN = 345.0, 229.0
_WIDEST_COLUMN = 260.0  # of a two-column paper
_GAP = 6.0
_WIDEST_TEXT, _NARROWEST_TEXT, _NARROWEST = 140.0, 70.0, 200.0
_PAGE_LINES = 52  # of a float, with its caption and notes
_HEAD_LINES = 5  # of a panel's headers and rules
_SYMBOLS = {UNSAFE: r"$\dagger$", HAZARD: r"$\mathsection$", INCOMPLETE: r"$\ddagger$", DEFAULT: r"$\ast$"}
_MARK_WIDTH = 6.0
_MOST_TURNED = 3  # rows of a wide table that become its columns
_TYPE = rf"\fontsize{{8}}{{10}}\selectfont\setlength{{\tabcolsep}}{{{_GAP / 2}pt}}"
_NEEDS_LONGTABLE = r"\ifdefined\LTcapwidth\else\errmessage{This table needs the package longtable}\fi"
# A longtable cannot stand in a two-column layout, so that is suspended around it.
_ONE_COLUMN = (
    r"\let\restorecolumns\relax\csname if@twocolumn\endcsname\onecolumn\let\restorecolumns\twocolumn\fi"
)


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
        return 1 if needed <= self.width else math.ceil(needed / (self.width * 0.8))  # lines end ragged


_Panel = Sequence[_Sized]


def check_width(page: float) -> None:
    if not page >= _NARROWEST:
        raise WaitlabError(f"a table's width is in points, from {_NARROWEST:g}; {page} is too little")


def to_latex(table: Table, label: str | None, page: float, comments: Sequence[str] = ()) -> str:
    check_width(page)
    if label and not re.fullmatch(r"[A-Za-z0-9:._/+ -]+", label):
        raise WaitlabError(
            f"a LaTeX label may hold letters, digits and : . _ / + -, which {label!r} does not"
        )
    label = label or _label(table)
    is_float = fits_a_page(table, page)
    table = _narrowed(table, page)
    panels = _panels(table, page)
    lines = [rf"% Needs \usepackage{{{'booktabs' if is_float else 'booktabs,longtable'}}}."]
    lines += [f"% {one_line(comment)}" for comment in comments]
    if len(panels) > 1:
        whole = _width([_sized(column, _WIDEST_TEXT) for column in table.columns], table)
        lines.append(
            f"% In {len(panels)} panels, to fit {page:g}pt. With width={math.ceil(whole)} it would be one."
        )
    lines += [f"% {one_line(f'{key}: {value}')}" for key, value in table.provenance.items()]
    lines += (_float if is_float else _longtables)(table, panels, label, page)
    return "\n".join(lines) + "\n"


def fits_across(table: Table, page: float) -> bool:
    return _width([_sized(column, _WIDEST_TEXT) for column in table.sectioned().columns], table) <= page


def fits_a_page(table: Table, page: float) -> bool:
    if len(table) > _PAGE_LINES:
        return False
    table = _narrowed(table, page)
    panels = _panels(table, page)
    room = page if max(_width(panel, table) for panel in panels) > _COLUMN else min(page, _COLUMN)
    # A caption is set at up to 12 pt, so it takes half as much again each way.
    lines = 3 + (1.5**2 * width(table.caption) + width(_notes(table))) / room
    for panel in panels:
        heights = (max((each.lines(row) for each in panel), default=1) for row in range(len(table)))
        lines += _HEAD_LINES + sum(heights) + 1.3 * sum(map(table.starts_section, range(len(table))))
    return lines <= _PAGE_LINES


def can_turn(table: Table, page: float) -> bool:
    """Whether a table of a few totals fits whole with its columns as rows."""
    names = {each.name for each in table.columns}
    few = len(table) == 1 or (1 < len(table) <= _MOST_TURNED and any(each.is_key for each in table.columns))
    return few and not names & {"kernel", "threshold"} and fits_across(table.upright(), page)


def _float(table: Table, panels: Sequence[_Panel], label: str, page: float) -> list[str]:
    widest = max(_width(panel, table) for panel in panels)
    environment = "table" if widest <= _COLUMN or page <= _WIDEST_COLUMN else "table*"
    tabulars = (
        "\n".join([rf"\begin{{tabular}}{_spec(table, each)}", *_head(table, each), *_body(table, each)])
        + "\n\\bottomrule\n\\end{tabular}"
        for each in panels
    )
    notes = (
        rf"\par\smallskip\parbox{{{max(widest, min(page, _COLUMN)):.0f}pt}}{{\raggedright {_notes(table)}}}"
    )
    return [
        rf"\begin{{{environment}}}[tp]",
        rf"\caption{{{_caption(table)}}}",
        rf"\label{{{label}}}",
        rf"\smallskip\centering{_TYPE}",
        "\n\\par\\medskip\n".join(tabulars),
        *([notes] if _notes(table) else []),
        rf"\end{{{environment}}}",
    ]


def _longtables(table: Table, panels: Sequence[_Panel], label: str, page: float) -> list[str]:
    lines = [_NEEDS_LONGTABLE, _ONE_COLUMN, rf"\begingroup{_TYPE}\setlength{{\LTcapwidth}}{{\linewidth}}"]
    continued = r"\caption[]{(continued)}\\"
    for part, panel in enumerate(panels):
        if part:
            lines.append(r"\addtocounter{table}{-1}")
        first = continued if part else rf"\caption{{{_caption(table)}}}\label{{{label}}}\\"
        first += f"\n{_widest_cells(table, panel)}"
        lines += [rf"\begin{{longtable}}{_spec(table, panel)}", first, *_head(table, panel), r"\endfirsthead"]
        lines += [continued, *_head(table, panel), r"\endhead", r"\bottomrule", r"\endfoot"]
        lines += [*_body(table, panel), r"\end{longtable}"]
    return [*lines, rf"\raggedright {_notes(table)}\par", r"\endgroup\restorecolumns"]


def _widest_cells(table: Table, panel: _Panel) -> str:
    """A row that is measured and not printed. Without it, headers miss their columns until a second run."""
    rows = (max(range(len(table)), key=[*map(width, each.column.cells)].__getitem__) for each in panel)
    marks = ["".join(_SYMBOLS[mark] for mark in max(table.marks, key=len))] * bool(table.legend())
    return " & ".join([*marks, *map(_Sized.cell, panel, rows)]) + r" \kill"


def _caption(table: Table) -> str:
    return breakable(table.caption or "Wait counts.")


def _notes(table: Table) -> str:
    legend = [f"{_SYMBOLS[mark]}~{mark.capitalize()}: {escape(why)}." for mark, why in table.legend().items()]
    return " ".join([*legend, *map(breakable, table.notes())])


def _narrowed(table: Table, page: float) -> Table:
    """The least altered form of the table that needs no panels, or failing that the narrowest."""
    table = table.sectioned()
    forms = [table] if len(table) == 1 else [table, table.folded()]
    turned = [table.upright()] if len(table) == 1 or can_turn(table, page) else []
    return next((form for form in forms + turned if fits_across(form, page)), forms[-1])


def _label(table: Table) -> str:
    """Captions often start alike, so a checksum of the table tells them apart."""
    checksum = zlib.crc32(repr(table).encode(errors="replace"))
    return "tab:" + "-".join([*re.findall(r"[a-z0-9]+", table.caption.lower())[:4], f"{checksum:08x}"])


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
    for widest in (_WIDEST_TEXT, _NARROWEST_TEXT):
        columns = [_sized(column, widest) for column in table.columns]
        keys = [each for each in columns if each.column.is_key]
        rest = [each for each in columns if not each.column.is_key]
        if keys and max((_width([*keys, each], table) for each in rest), default=math.inf) <= page:
            break
    else:
        numbers = tuple(str(row + 1) for row in range(len(table)))
        row = Column("row", table.columns[0].heading._replace(group="", header="Row"), numbers, True, True)
        keys, rest = [_sized(row, _WIDEST_TEXT)], [_sized(column, _WIDEST_TEXT) for column in table.columns]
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


def _alignment(table: Table, panel: _Panel) -> str:
    marks = "l" if table.legend() else ""
    return marks + "".join("r" if each.column.numeric else "l" for each in panel) or "l"


def _spec(table: Table, panel: _Panel) -> str:
    return f"{{@{{}}{_alignment(table, panel)}@{{}}}}"


def _head(table: Table, panel: _Panel) -> list[str]:
    lead = [""] if table.legend() else []
    lines = [r"\toprule"]
    titles, rules, start = [], "", len(lead) + 1
    for group, count in spans(each.column for each in panel):
        end = start + count - 1
        edge = "@{}" if end == len(lead) + len(panel) else ""
        titles += [rf"\multicolumn{{{count}}}{{c{edge}}}{{{escape(group)}}}"] if group else [""] * count
        rules += rf"\cmidrule({'l' if edge else 'lr'}){{{start}-{end}}}" if group else ""
        start = end + 1
    if rules:
        lines += [_row([*lead, *titles]), rules]
    depth = max((len(each.header) for each in panel), default=0)
    for header in zip(*([""] * (depth - len(each.header)) + each.header for each in panel), strict=True):
        lines.append(_row([*lead, *map(escape, header)]))
    return [*lines, r"\midrule"]


def _body(table: Table, panel: _Panel) -> list[str]:
    across, has_marks = len(_alignment(table, panel)), bool(table.legend())
    lines = []
    for row in range(len(table)):
        if table.starts_section(row):
            lines += [r"\addlinespace[3pt]"] * (row > 0)
            if title := escape(table.sections[row]):
                lines.append(_row([rf"\multicolumn{{{across}}}{{@{{}}l}}{{\itshape {title}}}"]))
        marks = ["".join(_SYMBOLS[mark] for mark in table.marks[row])] * has_marks
        lines.append(_row([*marks, *(each.cell(row) for each in panel)]))
    return lines or [_row([rf"\multicolumn{{{across}}}{{c}}{{No rows}}"])]


def _row(cells: Sequence[str]) -> str:
    return " & ".join(cells).strip() + r" \\"
