"""The proposal as written, races included: it recomputes waits from the order of the loop's body alone."""

from typing import TYPE_CHECKING

from waitlab.engine import Counts, Hooks, Request, Run
from waitlab.isa import Counter
from waitlab.policies import loops
from waitlab.policies.ds_relax.shape import Shape, Tally
from waitlab.program import Function

if TYPE_CHECKING:
    from waitlab.policies.ds_relax.policy import DsRelax


class AsProposed(Hooks):
    def __init__(self, policy: "DsRelax", shapes: list[Shape]) -> None:
        self._flushes = policy.form != "stage2"
        self._tallies = {shape.header: Tally(policy, shape) for shape in shapes}

    def adjust(self, request: Request) -> Counts | None:
        tally = self._tallies.get(request.function.blocks[request.block].name)
        wait = request.counts.get(Counter.DS)
        if tally is None or wait is None:
            return None
        shape = tally.shape
        position = loops.highest(shape.tail, loops.vector_uses(request.instruction))
        if not (position or shape.has_flush_point):
            return None
        candidate = len(shape.tail) - position  # not capped to the counter's range
        if tally.accepts(request.instruction, wait, candidate - wait):
            return request.counts | {Counter.DS: candidate}
        return None

    def finish(self, run: Run, function: Function) -> Function:
        for tally in self._tallies.values():
            tally.report(run)
            preheader = function.loop(tally.shape.header).preheader
            if self._flushes and tally.raised and preheader is not None:
                function = _flush_near_end(run, function, preheader)
        return function


def _flush_near_end(run: Run, function: Function, preheader: int) -> Function:
    """Stage 3's flush. With no terminator it goes before the last instruction, which may be a load."""
    block = function.blocks[preheader]
    instructions = list(block.instructions)
    at = block.first_terminator
    if instructions and at == len(instructions):
        at -= 1
        while instructions[at].bundled:
            at -= 1
    if at and Counter.DS in (counts := instructions[at - 1].counts(function.target)):
        instructions[at - 1 : at] = run.waits(counts | {Counter.DS: 0}, instructions[at - 1])
    else:
        instructions[at:at] = run.waits(
            {Counter.DS: 0}, instructions[at] if instructions else block.last_line
        )
    return function.with_instructions(preheader, instructions)
