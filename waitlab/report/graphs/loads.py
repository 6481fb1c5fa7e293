"""The loads of a loop, with their consumers."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from waitlab.errors import WaitlabError
from waitlab.isa import registers
from waitlab.program import Function, Instruction, Loop
from waitlab.program.sites import waits_by_site
from waitlab.report.graphs.dot import PALE_BLUE, PALE_ORANGE, THICK, literal, new_graph, picture
from waitlab.report.picture import Picture
from waitlab.report.spelling import runs, shortened, span
from waitlab.report.subjects import Drawable, Subject, subject_of
from waitlab.words import suggest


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
    graph = new_graph(subject, caption if uses else [f"The loop at {header} uses no load of its own."])
    graph.attr(rankdir="LR", ranksep="0.5", nodesep="0.08")
    waits = _waits_before(function, header)
    was = _waits_before(subject.comparison.base.function, header) if subject.comparison else waits
    racing = {hazard.consumer for hazard in subject.hazards}
    groups: list[tuple[list[int], list[_Use]]] = []
    for consumer, own in groupby(uses, lambda use: use.consumer):
        instruction = body[consumer]
        stands_out = instruction.line in waits | was or instruction in racing
        if stands_out or not groups or body[groups[-1][0][0]].opcode is not instruction.opcode:
            groups.append(([], []))
        groups[-1][0].append(consumer)
        groups[-1][1].extend(own)
    # Laid out from left to right, what is declared first ends up at the bottom.
    for consumers, fed in reversed(groups):
        first = body[consumers[0]]
        now, before = (each.get(first.line, "no wait") for each in (waits, was))
        said = [now if now == before else f"{now}; was {before}", *["hazard"] * (first in racing)]
        style = THICK if first in racing else {}
        label = literal(*_several([body[place] for place in consumers], function), *said)
        graph.node(f"use{consumers[0]}", label, fillcolor="white" if now == before else PALE_ORANGE, **style)
        alike: dict[tuple[bool, str], list[int]] = {}
        for use in fed:
            alike.setdefault((use.next_trip, body[use.load].opcode.name), []).append(use.load)
        for (next_trip, _), loads in alike.items():
            label = literal(*_several([body[place] for place in loads], function))
            graph.node(f"load{loads[0]}", label, fillcolor=PALE_BLUE)
            graph.edge(f"load{loads[0]}", f"use{consumers[0]}", style="dashed" if next_trip else "solid")
    return picture(graph, f"Loads and their consumers in the loop at {header} of {subject.name}", subject)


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


class _Use(NamedTuple):
    consumer: int  # places in the loop's body
    next_trip: bool
    load: int


def _first_uses(body: Sequence[Instruction]) -> list[_Use]:
    """Blocks are taken one after another, whichever way the loop's branches go."""
    found = []
    pending: dict[int, int] = {}  # the units that still hold each load's result
    for next_trip in (False, True):
        for place, instruction in enumerate(body):
            for load, units in list(pending.items()):
                if units & instruction.uses:
                    found.append(_Use(place, next_trip, load))
                pending[load] = 0 if units & instruction.uses else units & ~instruction.defs
                if not pending[load]:
                    del pending[load]
            if _is_load(instruction) and not next_trip:
                pending[place] = instruction.defs & (registers.VECTOR | registers.SCALAR)
    return sorted(found)


def _waits_before(function: Function, header: str) -> dict[int, str]:
    """The waits of a loop, by the line that they stand before."""
    found: dict[int, str] = {}
    for site, wait in waits_by_site(function, function.loop(header).blocks).items():
        count = f"{function.target.counter_name(site.counter)}({wait.value})"
        found[site.line] = f"{found.get(site.line, '')} {count}".strip()
    return found


def _several(instructions: Sequence[Instruction], function: Function) -> tuple[str, str]:
    """The lines of instructions of one opcode, and what they are."""
    first, count = instructions[0], len(instructions)
    lines = ", ".join(span(*run) for run in runs(each.line for each in instructions))
    name = shortened(first.text.split()[0] if function.final else first.opcode.name, 22)
    if count == 1:
        return f"line {lines}", name
    return shortened(f"lines {lines}", 28), f"{count} \N{MULTIPLICATION SIGN} {name}"
