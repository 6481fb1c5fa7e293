"""The control-flow graph."""

from collections import Counter as Tally
from itertools import pairwise
from typing import NamedTuple

import graphviz

from waitlab.errors import WaitlabError
from waitlab.program import Function
from waitlab.program.sites import pads
from waitlab.report.graphs.dot import BLUE, PALE_BLUE, PALE_ORANGE, THICK, literal, new_graph, picture
from waitlab.report.picture import Picture
from waitlab.report.subjects import Drawable, Subject, flushes, subject_of
from waitlab.verifier import Finding
from waitlab.words import counted

MOST_BLOCKS = 2000  # layout takes minutes beyond this
_MOST_UNFOLDED = 10  # blocks, which fill a column of a page


def cfg(thing: Drawable, *, hazard: Finding | None = None, fold: bool = True) -> Picture:
    """The blocks, with loops boxed, flushes and pads named, and a hazard's path: by default the first's.

    In a large graph, neighbouring blocks with nothing to show share a box, unless `fold` is false.
    """
    subject = subject_of(thing)
    function = subject.function
    if len(function.blocks) > MOST_BLOCKS:
        raise WaitlabError(
            f"{subject.name} has {len(function.blocks):,} blocks; {MOST_BLOCKS:,} can be drawn"
        )
    hazard = hazard or next(iter(subject.hazards), None)
    path = hazard.path if hazard else ()
    caption = [f"Hazard: {hazard.message}.", "Its path is drawn thick."] if hazard else []
    notes = _block_notes(subject, hazard)
    fold = fold and len(function.blocks) > _MOST_UNFOLDED
    boxes = _boxes(function, {*notes, *path} if fold else {block.name for block in function.blocks})
    if len(boxes) < len(function.blocks):
        caption.append("A doubled box stands for several blocks.")
    graph = new_graph(subject, caption, ranksep="0.3", nodesep="0.25")
    drawn = {box.loop for box in boxes}

    def fill(parent: graphviz.Digraph, header: int | None) -> None:
        for box in (box for box in boxes if box.loop == header):
            blocks = [function.blocks[position] for position in box.blocks]
            said = notes.get(blocks[0].name, [])
            code = [each for block in blocks for each in block.instructions]
            size = (
                f"{counted(len(code), 'instruction')}, {counted(sum(each.is_wait for each in code), 'wait')}"
            )
            name, style = blocks[0].name, THICK if blocks[0].name in path else {}
            if len(blocks) > 1:
                name, style = f"{len(blocks)} blocks from {name}", {"peripheries": "2"}
            colour = PALE_ORANGE if said else "white"
            parent.node(str(box.blocks[0]), literal(name, size, *said), fillcolor=colour, **style)
        for loop in (each for each in function.cfg.loops if each.parent == header and each.header in drawn):
            with parent.subgraph(name=f"cluster_{loop.header}") as inner:
                inner.attr(label="loop", labelloc="t", labeljust="l", style="rounded,filled")
                inner.attr(color=BLUE, fillcolor=PALE_BLUE, fontcolor=BLUE)
                fill(inner, loop.header)

    fill(graph, None)
    taken, rank = set(pairwise(path)), function.cfg.rank
    box_of = {position: box.blocks[0] for box in boxes for position in box.blocks}
    edges: dict[tuple[int, int], dict[str, str]] = {}
    for position, block in enumerate(function.blocks):
        for successor in block.successors:
            on_path = (block.name, function.blocks[successor].name) in taken
            back = position in rank and rank[successor] <= rank[position]
            if back or box_of[position] != box_of[successor]:
                style = {"style": "dashed" if back else "solid"} | (THICK if on_path else {})
                edges.setdefault((box_of[position], box_of[successor]), style)
    for (tail, head), style in edges.items():
        graph.edge(str(tail), str(head), **style)
    return picture(graph, f"Control flow of {subject.name}", subject)


class _Box(NamedTuple):
    loop: int | None  # the header of the innermost loop that it is drawn in
    blocks: list[int]


def _boxes(function: Function, notable: set[str]) -> list[_Box]:
    """A box for each notable block, and one for each run of others in a loop, or in loops with none."""
    cfg = function.cfg
    marked = {position for position, block in enumerate(function.blocks) if block.name in notable}
    marked = marked or {loop.header for loop in cfg.loops if loop.parent is None}
    drawn = {loop.header for loop in cfg.loops if marked.intersection(loop.blocks)}
    boxes: list[_Box] = []
    # In reverse post-order, so that only a back edge leads to an earlier box.
    for position in sorted(range(len(function.blocks)), key=lambda at: cfg.rank.get(at, len(cfg.rank))):
        header = cfg.loop_of[position].header if position in cfg.loop_of else None
        while header is not None and header not in drawn:
            header = cfg.loop_of[header].parent
        if boxes and boxes[-1].loop == header and not marked & {position, boxes[-1].blocks[0]}:
            boxes[-1].blocks.append(position)
        else:
            boxes.append(_Box(header, [position]))
    return boxes


def _block_notes(subject: Subject, hazard: Finding | None) -> dict[str, list[str]]:
    function = subject.function
    notes: dict[str, list[str]] = {}
    for wait in flushes(subject.result) if subject.result else ():
        notes.setdefault(wait.block, []).append(f"flush: {wait.counter}({wait.value})")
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
