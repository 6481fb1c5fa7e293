"""The loads of a loop, with their consumers."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from waitlab.analysis.result import loop_headers, modelled
from waitlab.errors import WaitlabError
from waitlab.isa import Counter, registers
from waitlab.program import Function, Instruction, Loop
from waitlab.program.sites import waits_by_site
from waitlab.report.graphs.dot import PALE_BLUE, PALE_ORANGE, THICK, literal, new_graph, picture
from waitlab.report.listing import wait_uses
from waitlab.report.picture import Picture
from waitlab.report.spelling import runs, shortened, span
from waitlab.report.subjects import Drawable, Subject, subject_of
from waitlab.verifier import WaitUse
from waitlab.words import suggest


def loop_dependences(thing: Drawable, loop: str | None = None) -> Picture:
    """Each load that a loop issues, joined to the first instruction that uses it, with the wait for it.

    `loop` names a header. By default it is a loop that changed, or else the one whose waits stall longest.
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
    waits = _waits_for_loads(subject, header)
    was = _waits_for_loads(subject_of(subject.comparison.base), header) if subject.comparison else waits
    racing = {hazard.consumer for hazard in subject.hazards}
    groups: list[tuple[list[int], list[_Use]]] = []
    for consumer, own in groupby(uses, lambda use: use.consumer):
        now, previous = body[consumer], body[groups[-1][0][0]] if groups else None
        if not (
            previous
            and previous.opcode is now.opcode
            and not racing & {now, previous}
            and all(each.get(now.id) == each.get(previous.id) for each in (waits, was))
        ):
            groups.append(([], []))
        groups[-1][0].append(consumer)
        groups[-1][1].extend(own)
    # Laid out from left to right, what is declared first ends up at the bottom.
    for consumers, fed in reversed(groups):
        first = body[consumers[0]]
        now, before = (_spelt(each.get(first.id, ()), first) for each in (waits, was))
        said = [now, *[f"was {before}"] * (now != before), *["hazard"] * (first in racing)]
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

    stalls, own_loop = modelled(function).stalls, loop_headers(function)

    def interest(name: str) -> tuple[bool, float, int]:
        blocks = (block for block in function.blocks if own_loop.get(block.name) == name)
        stall = sum(stalls.get(each, 0) for block in blocks for each in block.instructions)
        return name in changed, stall, sum(map(_is_load, _body(function, loops[name])))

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


class _Wait(NamedTuple):
    counter: str
    value: int
    line: int
    before: int  # the id of the instruction that it stands before


_FULL = _Wait("", 0, 0, 0)  # a wave stops while a counter is full, until the oldest operation is complete


def _fills_its_counter(load: Instruction, later: Sequence[Instruction], function: Function) -> bool:
    """Whether so many like `load` are issued after it that it is complete with no wait."""
    is_ds = load.opcode.ds
    alike = sum(each.opcode.ds if is_ds else each.opcode.vmem for each in later)
    return alike >= function.target.limits[Counter.DS if is_ds else Counter.LOAD]


def _waits_for_loads(subject: Subject, header: str) -> dict[int, tuple[_Wait, ...]]:
    """By the id of each first use, the waits that complete its loads. They may stand well before it."""
    function = subject.function
    loop = function.loop(header)
    body = _body(function, loop)
    sites = {wait.instruction: site.id for site, wait in waits_by_site(function, loop.blocks).items()}
    at_wait: dict[Instruction, list[WaitUse]] = {}
    for each in wait_uses(function, subject.original):
        at_wait.setdefault(each.wait, []).append(each)
    found: dict[int, dict[_Wait, None]] = {}
    for use in _first_uses(body):
        load, end = body[use.load], use.consumer + len(body) * use.next_trip
        between = [body[place % len(body)] for place in range(use.load + 1, end + 1)]
        if first := next((w for each in between for w in at_wait.get(each, ()) if load in w.producers), None):
            counter = function.target.counter_name(first.counter)
            wait = _Wait(counter, first.count, first.wait.line, sites.get(first.wait, 0))
            found.setdefault(body[use.consumer].id, {})[wait] = None
        elif _fills_its_counter(load, between, function):
            found.setdefault(body[use.consumer].id, {})[_FULL] = None
    return {consumer: tuple(waits) for consumer, waits in found.items()}


def _spelt(waits: Sequence[_Wait], consumer: Instruction) -> str:
    """The last of the waits on each counter, with its line unless it stands right before the consumer."""
    last = {wait.counter: wait for wait in waits if wait != _FULL}.values()
    words = (
        f"{each.counter}({each.value})" + f" at line {each.line}" * (each.before != consumer.id)
        for each in last
    )
    return ", ".join(words) or ("done when the counter fills" if waits else "not waited for here")


def _several(instructions: Sequence[Instruction], function: Function) -> tuple[str, str]:
    """The lines of instructions of one opcode, and what they are."""
    first, count = instructions[0], len(instructions)
    lines = ", ".join(span(*run) for run in runs(each.line for each in instructions))
    name = shortened(first.text.split()[0] if function.final else first.opcode.name, 22)
    if count == 1:
        return f"line {lines}", name
    return shortened(f"lines {lines}", 28), f"{count} \N{MULTIPLICATION SIGN} {name}"
