"""The flush with no test at all, which any threshold has to beat."""

from dataclasses import dataclass

from waitlab.engine import Policy, Run
from waitlab.isa import Counter
from waitlab.program import Function


@dataclass(frozen=True)
class AlwaysFlush(Policy):
    """Wait for all LDS loads before every loop that is entered with some in flight, on gfx12 and later."""

    def prepare(self, run: Run, function: Function) -> Function | None:
        if not function.target.split_counters:
            return None
        plain = run.trial(function)
        for loop in function.cfg.loops:
            header = function.blocks[loop.header].name
            if loop.preheader is None:
                run.decide(header, False, "no preheader to flush in")
            elif not plain.state_after(loop.preheader).pending(Counter.DS):
                run.decide(header, False, "no LDS load in flight on entry")
            else:
                run.decide(header, True, "flushed")
                run.require(defer_erasure=True)  # a flush can make LLVM 22 delete a fence's wait
                function = run.with_flush(function, loop.preheader, {Counter.DS: 0})
        return function
