"""Code as HTML: one side or two, each wait linked to the operations that it waits for.

Rows come in chunks that the browser lays out only when they scroll into view, which keeps thousands of lines
quick. Folds and links are plain HTML, so a listing works in a widget and in a saved page alike.
"""

import re
import zlib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from html import escape, unescape
from itertools import groupby

from waitlab import verifier
from waitlab.analysis import Comparison, Result
from waitlab.analysis.result import loop_headers
from waitlab.program import Function, Instruction
from waitlab.program.per_function import PerFunction
from waitlab.program.sites import PAD, waits_by_site
from waitlab.report.alignment import ListingRow, paired_rows, rows_of
from waitlab.report.markup import badge, unseen
from waitlab.report.spelling import brief, runs, span, waits_name
from waitlab.report.subjects import fenced_input
from waitlab.words import counted

_CHUNK, _ROW_HEIGHT = 100, 17
_SHORTEST_FOLD = 4
_MOST_ROWS = 20_000  # some 5 MB in a notebook
_MOST_LINKS = 4
_LOADS_ABOVE, _LOADS_ABOVE_A_FOCUS = 20, 8
_MOST_HIGHLIGHTS = 200  # each is a style rule that the browser tests whenever the pointer moves
_PLAIN_COLUMN = 64  # characters of the left side, without the style sheet
_TAG = re.compile("<[^>]*>")
_SIGNS = {"": " ", "was": "\N{MINUS SIGN}", "now": "+", "hazard": "✗"}
_USES: PerFunction[list[verifier.WaitUse]] = PerFunction()
_SPELT: PerFunction[dict[Instruction, str]] = PerFunction()


@dataclass
class Side:
    title: str
    function: Function
    against: Function | None = None  # the input, if it is known
    hazards: Sequence[verifier.Finding] = ()
    marks: dict[Instruction, str] = field(default_factory=dict)  # a key of _SIGNS
    remarks: dict[Instruction, list[str]] = field(default_factory=lambda: defaultdict(list))

    @classmethod
    def of(cls, title: str, result: Result) -> "Side":
        return cls(title, result.function, fenced_input(result), result.report.hazards)


def wait_uses(function: Function, against: Function | None) -> list[verifier.WaitUse]:
    key = (function.content, against and against.content)
    return _USES.get(function, key, lambda: verifier.explain_waits(function, against))


def annotated(side: Side, stalls: Mapping[Instruction, float], context: int | None) -> str:
    """One function with every wait and pad marked."""
    for instruction in side.function.instructions():
        if instruction.is_wait or _is_pad(instruction):
            side.marks[instruction] = "now"
        if stalls.get(instruction, 0) >= 0.5:
            side.remarks[instruction].append(f"modelled stall {stalls[instruction]:,.0f}")
    return _Listing([side], list(rows_of(side.function))).html(context, None)


def side_by_side(comparison: Comparison, context: int | None, focus_line: int | None) -> str:
    """Two results with the waits and pads that differ marked."""
    left = Side.of(f"Before: {waits_name(comparison.base)}", comparison.base)
    right = Side.of(f"After: {waits_name(comparison.candidate)}", comparison.candidate)
    kinds = {(change.before, change.after): change.change for change in comparison.changes}
    old, new = waits_by_site(left.function), waits_by_site(right.function)
    for site in old | new:
        before, after = (waits[site].value if site in waits else None for waits in (old, new))
        if before == after:
            continue
        for side, waits, mark in ((left, old, "was"), (right, new, "now")):
            if site in waits:
                side.marks[waits[site].instruction] = mark
        side, wait = (right, new[site]) if site in new else (left, old[site])
        counter = side.function.target.counter_name(site.counter)
        packed = f"{counter} " if len(wait.instruction.counts(side.function.target)) > 1 else ""
        since = "" if before is None or after is None else f" from {before}"
        side.remarks[wait.instruction].append(f"{packed}{kinds[before, after]}{since}")
    rows = list(paired_rows(left.function, right.function))
    for was, now in (row.cells for row in rows if row.cells):
        if was and now and (was.is_wait or was.text == now.text):
            continue
        for side, instruction, mark in ((left, was, "was"), (right, now, "now")):
            if instruction and not instruction.is_wait:
                side.marks[instruction] = mark
    lone = [{cell.id for cell in side.marks if not cell.is_wait} for side in (left, right)]
    changed_in_place = {row.cells[1].id for row in rows if row.cells and row.cells[0] and row.cells[1]}
    moved = (lone[0] & lone[1]) - changed_in_place - {0}
    for side in (left, right):
        for instruction in (each for each in side.marks if each.id in moved):
            side.remarks[instruction].append("moved")
    return _Listing([left, right], rows).html(context, focus_line)


def _is_pad(instruction: Instruction) -> bool:
    return instruction.inserted and instruction.opcode.name == PAD


class _Listing:
    def __init__(self, sides: Sequence[Side], rows: Sequence[ListingRow]) -> None:
        self._sides, self._rows = sides, rows
        function = sides[-1].function
        identity = repr([(side.title, side.function, side.function.file) for side in sides])
        self._id = f"wl{zlib.crc32(identity.encode(errors='replace')):08x}"
        self._loops = loop_headers(function)
        self._producers: list[dict[Instruction, set[int]]] = [self._annotate(side) for side in sides]
        waits = [lines for producers in self._producers for lines in producers.values() if lines]
        self._numbers = {id(lines): number for number, lines in enumerate(waits[:_MOST_HIGHLIGHTS])}
        self._awaited_by: dict[int, list[int]] = defaultdict(list)
        for number, lines in enumerate(waits[:_MOST_HIGHLIGHTS]):
            for line in lines:
                self._awaited_by[line].append(number)
        self._waits = waits
        self._linked = {line for lines in waits for line in lines}
        self._anchored: set[int] = set()  # a macro puts many instructions on one line
        self._addresses = function.addresses

    def _annotate(self, side: Side) -> dict[Instruction, set[int]]:
        """Marks the side's hazards, and gives the lines that each marked instruction waits for."""
        producers: dict[Instruction, set[int]] = defaultdict(set)
        if any(each.is_wait for each in side.marks):
            for use in wait_uses(side.function, side.against):
                if use.wait in side.marks:
                    producers[use.wait].update(each.line for each in use.producers)
        for hazard in side.hazards:
            if hazard.consumer:
                side.marks[hazard.consumer] = "hazard"
                side.remarks[hazard.consumer].append(hazard.message)
                producers[hazard.consumer].update([hazard.producer.line] if hazard.producer else [])
        return dict(producers)

    def html(self, context: int | None, focus_line: int | None) -> str:
        marked = [self._is_marked(row) for row in self._rows]
        focused = [bool(focus_line) and row.line == focus_line for row in self._rows]
        centres = focused if any(focused) else marked
        # Focus on a loop's label takes in what is marked in that loop.
        loops = {row.block for row, own in zip(self._rows, focused, strict=True) if own and not row.cells}
        in_loops = (
            own and self._loops.get(row.block) in loops for row, own in zip(self._rows, marked, strict=True)
        )
        shown = self._shown([a or b for a, b in zip(centres, in_loops, strict=True)], context, any(focused))
        parts, room = [], _MOST_ROWS
        for visible, members in groupby(range(len(shown)), shown.__getitem__):
            places = list(members)
            folded = not visible and len(places) >= _SHORTEST_FOLD
            listed = places[: 0 if folded and len(shown) > _MOST_ROWS else room]
            room -= len(listed)
            rows = [self._row(self._rows[place], focused[place], not folded) for place in listed]
            if len(listed) < len(places):
                left_out = f"{counted(len(places) - len(listed), 'line')} left out of so long a listing"
                rows.append(f'<div class="wl-row"><i></i><em>{left_out}</em></div>')
            if folded:
                hidden = sum(marked[place] for place in places)
                summary = counted(len(places), "line") + (f", {hidden} marked" if hidden else "")
                awaited = len(self._linked & {self._rows[place].line for place in places})
                summary += f", {awaited} waited for" if awaited else ""
                parts.append(f"<details><summary>{summary}</summary>{_chunks(rows)}</details>")
            else:
                parts.append(_chunks(rows))
        titles = "".join(
            f'<span title="{escape(side.title)}">{escape(side.title)}</span>{_gap(len(side.title))}'
            for side in self._sides
        )
        kinds = " wl-pair" * (len(self._sides) > 1) + " wl-addressed" * bool(self._addresses)
        rules = ",".join(f"#{self._id}:has(.w{n}:hover) .p{n}" for n in self._numbers.values())
        return (
            (unseen(f"<style>{rules}{{background:var(--orange)}}</style>") if rules else "")
            + f'<pre id="{self._id}" class="wl-listing{kinds}"><code>'
            f'<div class="wl-row wl-head"><i>  Line </i>{titles}</div>{"".join(parts)}</code></pre>'
        )

    def _is_marked(self, row: ListingRow) -> bool:
        return any(cell in side.marks for side, cell in zip(self._sides, row.cells, strict=False))

    def _shown(self, centres: Sequence[bool], context: int | None, is_focused: bool) -> list[bool]:
        """The rows near a centre, the operations that they wait for, and the labels of their blocks."""
        if context is None:
            return [True] * len(centres)
        near: set[int] = set()
        awaited: set[int] = set()
        for place in (place for place, centre in enumerate(centres) if centre):
            near.update(range(place - context, place + context + 1))
            for producers, cell in zip(self._producers, self._rows[place].cells, strict=False):
                awaited.update(producers.get(cell, ()) if cell else ())
        # A long run of loads above the first centre would push it off the screen.
        start = max(min(near, default=0), 0)
        above = sum(row.line in awaited for row in self._rows[:start])
        start = 0 if above <= (_LOADS_ABOVE_A_FOCUS if is_focused else _LOADS_ABOVE) else start
        # A browser opens a fold to follow a link, but in a cell's output JupyterLab follows links itself and
        # does not. So no link ends in a fold, except around a focus, which is for a widget.
        targets = (
            set()
            if is_focused
            else {first for lines in self._waits for first, _ in runs(lines)[:_MOST_LINKS]}
        )
        shown = [
            place in near or row.line in targets or (place >= start and row.line in awaited)
            for place, row in enumerate(self._rows)
        ]
        blocks = {row.block for row, visible in zip(self._rows, shown, strict=True) if visible}
        return [
            visible or (not row.cells and row.block in blocks)
            for row, visible in zip(self._rows, shown, strict=True)
        ]

    def _row(self, row: ListingRow, focused: bool, with_source: bool) -> str:
        classes = "wl-row" + " wl-loop" * (row.block in self._loops) + " wl-focus" * focused
        if not row.cells:
            header = self._loops.get(row.block)
            loop = "" if not header else "loop header" if header == row.block else f"in the loop at {header}"
            label = f"<span>{escape(row.block)}:{f' <em>{escape(loop)}</em>' if loop else ''}</span>"
            labels = _gap(len(f"{row.block}: {loop}")).join([label] * len(self._sides))
            return f'<div class="{classes} wl-label">{self._gutter(row.line)}{labels}</div>'
        instruction = next(filter(None, reversed(row.cells)))
        attributes = f' title="{escape(instruction.text)}"' if with_source else ""
        if row.line in self._linked and not (instruction.inserted or instruction.is_wait):
            attributes += f' id="{self._id}-{row.line}"' * (row.line not in self._anchored)
            self._anchored.add(row.line)
            classes += "".join(f" p{number}" for number in self._awaited_by.get(row.line, ()))
        cells = list(map(self._cell, self._sides, self._producers, row.cells))
        if len(cells) > 1:
            cells[0] += _gap(len(unescape(_TAG.sub("", cells[0]))))
        gutter = self._gutter(0 if instruction.inserted else row.line)
        return f'<div class="{classes}"{attributes}>{gutter}{"".join(cells)}</div>'

    def _gutter(self, line: int) -> str:
        address = f"{self._addresses[line]:#x}" if line in self._addresses else ""
        return f"<i>{line or '':>6}{f' {address:>8}' if self._addresses else ''} </i>"

    def _cell(self, side: Side, producers: Mapping[Instruction, set[int]], cell: Instruction | None) -> str:
        if cell is None:
            return "<span></span>"
        spelt = _SPELT.get(side.function, None, dict)
        if cell not in spelt:
            spelt[cell] = escape(brief(cell, side.function))
        text = "  " * cell.bundled + spelt[cell]
        mark = side.marks.get(cell)
        if mark is None:
            return f"<span>  {text}</span>"
        remarks = [escape(each) for each in side.remarks.get(cell, ())] + ["pad"] * _is_pad(cell)
        lines = producers.get(cell)
        if lines:
            remarks.append(f"{'issued at' if mark == 'hazard' else 'waits for'} {self._links(lines)}")
        elif lines is not None and mark != "hazard":
            remarks.append("nothing to wait for")
        number = self._numbers.get(id(lines))
        sign = _SIGNS[mark if len(self._sides) > 1 or mark == "hazard" else ""]
        note = f"  {badge('hazard') + ' ' if mark == 'hazard' else ''}<em>{'; '.join(remarks)}</em>"
        return f'<span class="wl-{mark}{"" if number is None else f" w{number}"}">{sign} {text}{note}</span>'

    def _links(self, lines: Iterable[int]) -> str:
        found = runs(lines)
        links = [f'<a href="#{self._id}-{run[0]}">{span(*run)}</a>' for run in found[:_MOST_LINKS]]
        more = sum(last - first + 1 for first, last in found[_MOST_LINKS:])
        return ", ".join(links) + (f" and {more} more" if more else "")


def _gap(taken: int) -> str:
    """Lines up the right side where a sanitiser has removed the style sheet, which otherwise hides this."""
    return f"<b>{' ' * max(2, _PLAIN_COLUMN - taken)}</b>"


def _chunks(rows: Sequence[str]) -> str:
    pieces = (rows[start : start + _CHUNK] for start in range(0, len(rows), _CHUNK))
    return "".join(
        f'<div class="wl-chunk" style="contain-intrinsic-size:auto {len(piece) * _ROW_HEIGHT}px">'
        f"{''.join(piece)}</div>"
        for piece in pieces
    )
