"""The two safe forms. Both flush at the very end of the preheader, and the solver adds any wait still needed.

A flush can make LLVM 22 delete a fence's wait, so they set `defer_erasure` whenever they change a function.
"""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from waitlab.engine import Hooks, Run, Solution
from waitlab.isa import Counter
from waitlab.policies.ds_relax.shape import Shape, Tally
from waitlab.program import Function, Instruction, Loop
from waitlab.program.sites import waits_by_site

if TYPE_CHECKING:
    from waitlab.policies.ds_relax.policy import DsRelax

DS = Counter.DS


class _BehindFlush(Hooks):
    def __init__(self, policy: "DsRelax", shapes: list[Shape]) -> None:
        self._tallies = [Tally(policy, shape) for shape in shapes]

    def prepare(self, run: Run, function: Function) -> Function | None:
        # Both trials keep their fences' waits, or a wait kept in only one would distort the gain.
        plain = run.trial(function, defer_erasure=True)
        flushed = run.trial(_with_flushes(run, function, self._tallies), defer_erasure=True)
        for tally in self._tallies:
            function = self.relax(run, function, tally, plain, flushed)
            tally.report(run)
        taken = [tally for tally in self._tallies if tally.raised]
        if not taken:
            return None
        run.require(defer_erasure=True)
        return _with_flushes(run, function, taken)

    def relax(
        self, run: Run, function: Function, tally: Tally, plain: Solution, flushed: Solution
    ) -> Function:
        raise NotImplementedError


class WaitByWait(_BehindFlush):
    def relax(
        self, run: Run, function: Function, tally: Tally, plain: Solution, flushed: Solution
    ) -> Function:
        """Choose each wait from two states: the back edge's alone (loose), or joined with the entry's."""
        loop = function.loop(tally.shape.header)
        steady = flushed.state_after(loop.header)
        joined = steady.copy()
        joined.merge(plain.state_after(_preheader(loop)))
        body: list[Instruction] = []
        for instruction in function.blocks[loop.header].instructions:
            op = instruction.opcode
            if (instruction.defs | instruction.uses) & joined.pending(DS):
                units = run.operands(instruction)
                strict, loose = joined.demand(DS, units), steady.demand(DS, units)
                if strict is not None:
                    gain = (loose.wanted if loose else len(tally.shape.tail)) - strict.wanted
                    chosen = loose if tally.accepts(instruction, strict.wanted, gain) else strict
                    if chosen is not None:
                        body += run.waits({DS: chosen.wanted}, instruction)
                        steady.retire(DS, chosen.wanted)
                        joined.retire(DS, chosen.wanted)
            if op.lgkm_cnt or op.call or instruction.is_wait:
                run.issue(instruction, steady)
                run.issue(instruction, joined)
            body.append(instruction)
        return function.with_instructions(loop.header, body) if tally.raised else function


class AllOrNothing(_BehindFlush):
    def relax(
        self, run: Run, function: Function, tally: Tally, plain: Solution, flushed: Solution
    ) -> Function:
        shape = tally.shape
        blocks = function.loop(shape.header).blocks
        after = waits_by_site(flushed.function, blocks)
        in_flight = len(shape.tail) if len(blocks) == 1 and shape.tail else shape.ds_loads
        for site, wait in waits_by_site(plain.function, blocks).items():
            if site.counter is DS:
                gain = (after[site].value if site in after else in_flight) - wait.value
                tally.accepts(wait.before, wait.value, gain, any_wait=True)
        return function


def _preheader(loop: Loop) -> int:
    assert loop.preheader is not None, "loops with no preheader are refused"
    return loop.preheader


def _with_flushes(run: Run, function: Function, tallies: Iterable[Tally]) -> Function:
    for tally in tallies:
        function = run.with_flush(function, _preheader(function.loop(tally.shape.header)), {DS: 0})
    return function
