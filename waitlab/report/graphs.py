"""Control flow, and the loads of a loop with their consumers. Graphviz comes inside pygraphviz."""

import os
import re
import textwrap
from collections import Counter as Tally
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from html import escape
from itertools import pairwise

import graphviz
import pygraphviz

from waitlab.engine.policy import suggest
from waitlab.errors import WaitlabError
from waitlab.isa import registers
from waitlab.program import Function, Instruction, Loop
from waitlab.program.sites import pads, waits_by_site
from waitlab.report.markup import counted
from waitlab.report.picture import Picture
from waitlab.report.spelling import counts_of, runs, shortened, span
from waitlab.report.subjects import Drawable, Subject, subject_of
from waitlab.report.tables.table import one_line, provenance_note
from waitlab.verifier import Finding

_FONT = {"fontname": "Helvetica", "fontsize": "10"}
_BLUE, _PALE_BLUE, _PALE_ORANGE, _RED, _GREY = "#0072b2", "#dcecf8", "#fbe8bf", "#c24400", "#666666"
_COLUMN_INCHES, _PAGE_INCHES = 3.3, 8.5
_CAPTION_COLUMNS = 52
_EPOCH = "SOURCE_DATE_EPOCH"
MOST_BLOCKS = 2000  # layout takes minutes beyond this


def cfg(thing: Drawable, *, hazard: Finding | None = None) -> Picture:
    """The blocks, with loops boxed, flushes and pads named, and a hazard's path: by default the first's."""
    subject = subject_of(thing)
    function = subject.function
    if len(function.blocks) > MOST_BLOCKS:
        raise WaitlabError(
            f"{subject.name} has {len(function.blocks):,} blocks; {MOST_BLOCKS:,} can be drawn"
        )
    hazard = hazard or next(iter(subject.hazards), None)
    path = hazard.path if hazard else ()
    caption = [f"Hazard: {hazard.message}.", "Its path is drawn thick."] if hazard else []
    graph = _graph(subject, caption, ranksep="0.3", nodesep="0.25")
    notes = _block_notes(subject, hazard)
    members: dict[int | None, list[int]] = {}
    for position in range(len(function.blocks)):
        loop = function.cfg.loop_of.get(position)
        members.setdefault(loop.header if loop else None, []).append(position)

    def fill(parent: graphviz.Digraph, header: int | None) -> None:
        for position in members.get(header, ()):
            block = function.blocks[position]
            said = notes.get(block.name, [])
            size = counted(len(block.instructions), "instruction")
            waits = counted(sum(each.is_wait for each in block.instructions), "wait")
            style = {"color": _RED, "penwidth": "2.5"} if block.name in path else {}
            colour = _PALE_ORANGE if said else "white"
            parent.node(
                str(position), _label(block.name, f"{size}, {waits}", *said), fillcolor=colour, **style
            )
        for loop in (each for each in function.cfg.loops if each.parent == header):
            with parent.subgraph(name=f"cluster_{loop.header}") as inner:
                inner.attr(label="loop", labelloc="t", labeljust="l", style="rounded,filled")
                inner.attr(color=_BLUE, fillcolor=_PALE_BLUE, fontcolor=_BLUE)
                fill(inner, loop.header)

    fill(graph, None)
    taken, rank = set(pairwise(path)), function.cfg.rank
    for position, block in enumerate(function.blocks):
        for successor in dict.fromkeys(block.successors):
            on_path = (block.name, function.blocks[successor].name) in taken
            style = {"color": _RED, "penwidth": "2.5"} if on_path else {}
            back = position in rank and rank[successor] <= rank[position]
            graph.edge(str(position), str(successor), style="dashed" if back else "solid", **style)
    return _picture(graph, f"Control flow of {subject.name}", subject)


def _block_notes(subject: Subject, hazard: Finding | None) -> dict[str, list[str]]:
    function = subject.function
    notes: dict[str, list[str]] = {}
    for loop in function.cfg.loops:
        if loop.preheader is not None and (flush := _flush(function, loop.preheader)):
            notes.setdefault(function.blocks[loop.preheader].name, []).append(f"flush: {flush}")
    for name, count in pads(function).items():
        notes.setdefault(name, []).append(counted(count, "pad"))
    changes = (
        Tally((each.block, each.change) for each in subject.comparison.changes) if subject.comparison else {}
    )
    for (name, change), count in changes.items():
        notes.setdefault(name, []).append(f"{counted(count, 'wait')} {change}")
    if hazard and hazard.path:
        if hazard.producer:
            notes.setdefault(hazard.path[0], []).append(f"hazard starts: line {hazard.producer.line}")
        notes.setdefault(hazard.path[-1], []).append(f"hazard ends: line {hazard.line}")
    return notes


def _flush(function: Function, preheader: int) -> str:
    """The waits that end a preheader."""
    block = function.blocks[preheader]
    found = []
    for instruction in reversed(block.instructions[: block.first_terminator]):
        if instruction.is_wait:
            found.append(counts_of(instruction, function))
        elif not instruction.opcode.meta:
            break
    return " ".join(filter(None, reversed(found)))


def loop_dependences(thing: Drawable, loop: str | None = None) -> Picture:
    """Each load that a loop issues, joined to the first instruction that uses it, with the wait in between.

    `loop` names a header. By default it is a loop that changed, or else the innermost with most loads.
    """
    subject = subject_of(thing)
    function = subject.function
    chosen = _chosen_loop(subject, loop)
    header = function.blocks[chosen.header].name
    body = _body(function, chosen)
    uses = _first_uses(body)
    caption = [f"Loads of the loop at {header}, and their first uses.", "Dashed: used on the next trip."]
    graph = _graph(subject, caption if uses else [f"The loop at {header} uses no load of its own."])
    graph.attr(rankdir="LR", ranksep="0.5", nodesep="0.08")
    waits = _waits_before(function, header)
    was = _waits_before(subject.comparison.base.function, header) if subject.comparison else waits
    racing = {hazard.consumer for hazard in subject.hazards}
    # Laid out from left to right, what is declared first ends up at the bottom.
    for consumer in dict.fromkeys(consumer for consumer, _, _ in reversed(uses)):
        instruction = body[consumer]
        now, before = (each.get(instruction.line, "no wait") for each in (waits, was))
        said = [now if now == before else f"{now}; was {before}", *["hazard"] * (instruction in racing)]
        style = {"color": _RED, "penwidth": "2.5"} if instruction in racing else {}
        colour = "white" if now == before else _PALE_ORANGE
        label = _label(f"line {instruction.line}", _mnemonic(instruction, function), *said)
        graph.node(f"use{consumer}", label, fillcolor=colour, **style)
    for (consumer, next_trip, _), places in reversed(uses.items()):
        lines = ", ".join(span(*run) for run in runs(body[place].line for place in places))
        what = f"{len(places)} \N{MULTIPLICATION SIGN} " * (len(places) > 1) + _mnemonic(
            body[places[0]], function
        )
        label = _label(shortened(f"line{'s' * (len(places) > 1)} {lines}", 36), what)
        graph.node(f"load{places[0]}", label, fillcolor=_PALE_BLUE)
        graph.edge(f"load{places[0]}", f"use{consumer}", style="dashed" if next_trip else "solid")
    return _picture(graph, f"Loads and their consumers in the loop at {header} of {subject.name}", subject)


def _chosen_loop(subject: Subject, header: str | None) -> Loop:
    function = subject.function
    loops = {function.blocks[loop.header].name: loop for loop in function.cfg.loops}
    if not loops:
        raise WaitlabError(f"{subject.name} has no loop")
    if header is not None and header not in loops:
        raise WaitlabError(f"{subject.name} has no loop at '{header}'{suggest(header, loops)}")
    changed = (
        {each.header for each in subject.comparison.loops if each.changed} if subject.comparison else set()
    )

    def interest(name: str) -> tuple[bool, bool, int]:
        return name in changed, loops[name].innermost, sum(map(_is_load, _body(function, loops[name])))

    return loops[header or max(loops, key=interest)]


def _body(function: Function, loop: Loop) -> list[Instruction]:
    everything = (each for block in loop.blocks for each in function.blocks[block].instructions)
    return [each for each in everything if not (each.opcode.meta or each.opcode.name == "BUNDLE")]


def _is_load(instruction: Instruction) -> bool:
    op = instruction.opcode
    return bool(instruction.defs) and (op.ds or op.ldsdir or (op.may_load and (op.vmem or op.smem)))


def _first_uses(body: Sequence[Instruction]) -> dict[tuple[int, bool, str], list[int]]:
    """The places of loads, by their first reader's place, whether it is a trip later, and their opcode."""
    found: dict[tuple[int, bool, str], list[int]] = {}
    pending: dict[int, int] = {}  # the units that still hold each load's result
    for next_trip in (False, True):
        for place, instruction in enumerate(body):
            for load, units in list(pending.items()):
                if units & instruction.uses:
                    found.setdefault((place, next_trip, body[load].opcode.name), []).append(load)
                pending[load] = 0 if units & instruction.uses else units & ~instruction.defs
                if not pending[load]:
                    del pending[load]
            if _is_load(instruction) and not next_trip:
                pending[place] = instruction.defs & (registers.VECTOR | registers.SCALAR)
    return dict(sorted(found.items()))


def _waits_before(function: Function, header: str) -> dict[int, str]:
    """The waits of a loop, by the line that they stand before."""
    found: dict[int, str] = {}
    for site, wait in waits_by_site(function, function.loop(header).blocks).items():
        count = f"{function.target.counter_name(site.counter)}({wait.value})"
        found[site.line] = f"{found.get(site.line, '')} {count}".strip()
    return found


def _mnemonic(instruction: Instruction, function: Function) -> str:
    return shortened(instruction.text.split()[0] if function.final else instruction.opcode.name, 24)


def _graph(subject: Subject, caption: Iterable[str], **attributes: str) -> graphviz.Digraph:
    said = [subject.name, *caption, subject.pipeline and f"Waits by {subject.pipeline}."]
    lines = (line for sentence in said for line in textwrap.wrap(sentence, _CAPTION_COLUMNS))
    return graphviz.Digraph(
        graph_attr={**_FONT, **attributes, "label": _label(*lines), "margin": "0", "pad": "0.1"},
        node_attr={**_FONT, "shape": "box", "style": "filled", "margin": "0.08,0.04", "height": "0.3"},
        edge_attr={"color": _GREY, "arrowsize": "0.7"},
    )


def _label(*lines: str) -> str:
    """DOT gives a meaning to backslashes, to entities and to angle brackets around the whole."""
    literal = (one_line(line).replace("\\", "\\\\").replace("&", "&amp;") for line in lines)
    label: str = graphviz.nohtml("\\n".join(literal).replace('"', "&quot;"))
    return label


def _picture(graph: graphviz.Digraph, title: str, subject: Subject) -> Picture:
    note = provenance_note(subject.provenance)

    @cache
    def draw(format: str) -> bytes:
        parsed = pygraphviz.AGraph(string=graph.source)
        if format == "pdf":
            parsed.graph_attr["size"] = f"{_COLUMN_INCHES},{_PAGE_INCHES}"
        with _undated():
            data: bytes = parsed.draw(format=format, prog="dot")
        if format == "svg":
            return data.replace(b"<g id=", f"<desc>{escape(note)}</desc>\n<g id=".encode(), 1)
        # An old Cairo dates a PDF regardless. Blanks keep the file's offsets right.
        return re.sub(rb"/CreationDate \(D:[^)]*\)", lambda date: b" " * len(date[0]), data)

    return Picture(one_line(title), draw)


@contextmanager
def _undated() -> Iterator[None]:
    """Graphviz takes the date of a PDF from this variable, and from nowhere else."""
    unset = _EPOCH not in os.environ
    os.environ.setdefault(_EPOCH, "0")
    try:
        yield
    finally:
        if unset:
            del os.environ[_EPOCH]
