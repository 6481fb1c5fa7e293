"""Issue a preheader's loads in the loop's order, so that the loop's waits are as loose on entry as later.

A wait at the top of a loop must suit both the preheader and the back edge. Where they load the same registers
in different orders, it is as strict as the worse of the two. A flush hides that; the same order removes it.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import ClassVar

from waitlab.engine import Policy, Run
from waitlab.errors import DependenceError
from waitlab.isa import registers
from waitlab.policies import loops
from waitlab.program import Function, Instruction, Loop
from waitlab.program.sites import waits_by_site


@dataclass(frozen=True)
class PreheaderOrder(Policy):
    """Put the loads before a loop in the order in which the loop loads the same registers."""

    order: ClassVar[int] = -50  # a flush or a relaxation should judge the order that this leaves
    needs_mir: ClassVar[str] = "later passes have fitted clauses and wait states to the order that it has"
    tests: ClassVar[Mapping[str, str]] = {
        "preheader": "has a preheader",
        "order": "loads in another order",
        "dependence": "the loads can move",
        "gain": "some wait is looser",
    }

    def prepare(self, run: Run, function: Function) -> Function | None:
        if function.final:
            return None
        for loop in function.cfg.loops:
            header = function.blocks[loop.header].name
            if loop.preheader is None:
                run.decide(header, False, "no preheader", "preheader")
            elif not any(_out_of_order(function, loop, kind) for kind in _KINDS):
                run.decide(header, False, "the preheader loads nothing in another order", "order")
            elif (ordered := in_loop_order(function, loop)) is function:
                run.decide(header, False, "a dependence holds the loads in place", "dependence")
            elif not _is_looser(run, function, ordered, loop):
                run.decide(header, False, "no wait would be looser", "gain")
            else:
                run.decide(header, True, "the preheader's loads are in the loop's order")
                run.require(defer_erasure=True)  # a changed wait can make LLVM 22 delete a fence's wait
                function = ordered
        return function


def in_loop_order(function: Function, loop: Loop) -> Function:
    """`function` with the preheader's loads as near the loop's order as their dependences allow."""
    for kind in _KINDS:
        ranks = _out_of_order(function, loop, kind)
        for load in sorted(ranks, key=ranks.__getitem__):
            assert loop.preheader is not None
            block = function.blocks[loop.preheader].instructions
            too_early = [each for each in block[: block.index(load)] if ranks.get(each, -1) > ranks[load]]
            function = _ahead_of(function, load, too_early, loop.preheader)
    return function


def _ahead_of(function: Function, load: Instruction, others: list[Instruction], block: int) -> Function:
    """Lift `load` over as many of `others` as it can pass, and sink the rest below it if they can pass."""
    for passed, other in enumerate(others):
        with suppress(DependenceError):
            function, others = function.moved(load, before=other), others[:passed]
            break
    for other in reversed(others):
        order = function.blocks[block].instructions
        following = order[order.index(load) + 1 :]
        with suppress(DependenceError):
            function = function.moved(other, before=following[0] if following else None)
    return function


def _is_vector_load(instruction: Instruction) -> bool:
    op = instruction.opcode
    return op.vmem and op.may_load and not op.may_store


_KINDS = (loops.is_ds_read, _is_vector_load)  # each completes in order on a counter of its own


def _out_of_order(
    function: Function, loop: Loop, kind: Callable[[Instruction], bool]
) -> dict[Instruction, int]:
    """Each load of the preheader that the loop repeats, with its place there. Empty if the orders agree."""
    if loop.preheader is None:
        return {}
    own = [each.defs & registers.VECTOR for each in loops.body(function, loop) if kind(each)]
    ranks, overwritten = {}, 0
    for instruction in reversed(function.blocks[loop.preheader].instructions):
        live = instruction.defs & ~overwritten
        if kind(instruction) and (rank := loops.highest(own, live)):
            ranks[instruction] = rank
        overwritten |= instruction.defs
    return {} if list(ranks.values()) == sorted(ranks.values(), reverse=True) else ranks


def _is_looser(run: Run, function: Function, ordered: Function, loop: Loop) -> bool:
    """Whether some wait of the loop leaves more in flight, and none less."""
    old, new = (
        waits_by_site(run.trial(each, defer_erasure=True).function, loop.blocks)
        for each in (function, ordered)
    )
    return any(site not in new or new[site].value > wait.value for site, wait in old.items()) and not any(
        site in new and new[site].value < wait.value for site, wait in old.items()
    )
