"""The control-flow graph."""

from collections import Counter as Tally
from itertools import pairwise

import graphviz

from waitlab.errors import WaitlabError
from waitlab.program import Function
from waitlab.program.sites import pads
from waitlab.report.graphs.dot import BLUE, PALE_BLUE, PALE_ORANGE, THICK, literal, new_graph, picture
from waitlab.report.picture import Picture
from waitlab.report.spelling import counts_of
from waitlab.report.subjects import Drawable, Subject, subject_of
from waitlab.verifier import Finding
from waitlab.words import counted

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
    graph = new_graph(subject, caption, ranksep="0.3", nodesep="0.25")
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
            style = THICK if block.name in path else {}
            colour = PALE_ORANGE if said else "white"
            parent.node(
                str(position), literal(block.name, f"{size}, {waits}", *said), fillcolor=colour, **style
            )
        for loop in (each for each in function.cfg.loops if each.parent == header):
            with parent.subgraph(name=f"cluster_{loop.header}") as inner:
                inner.attr(label="loop", labelloc="t", labeljust="l", style="rounded,filled")
                inner.attr(color=BLUE, fillcolor=PALE_BLUE, fontcolor=BLUE)
                fill(inner, loop.header)

    fill(graph, None)
    taken, rank = set(pairwise(path)), function.cfg.rank
    for position, block in enumerate(function.blocks):
        for successor in dict.fromkeys(block.successors):
            on_path = (block.name, function.blocks[successor].name) in taken
            style = THICK if on_path else {}
            back = position in rank and rank[successor] <= rank[position]
            graph.edge(str(position), str(successor), style="dashed" if back else "solid", **style)
    return picture(graph, f"Control flow of {subject.name}", subject)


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
