"""Drain LDS loads once before a loop, so that the waits inside it reflect the back edge alone."""

from dataclasses import dataclass

from waitlab.engine import Counts, Policy, Preheader, parameter
from waitlab.isa import Counter
from waitlab.policies import loops
from waitlab.program import Function, Loop

# The barriers after which an earlier DS store of the same block no longer blocks the flush.
_EXCUSES = {
    "llvm22": ("S_BARRIER",),
    "no_stores": (),
    "flush_points": (),
    "split_barriers": loops.BARRIERS,
}


@dataclass(frozen=True)
class DsFlush(Policy):
    """Wait for all LDS loads in a loop's preheader (LLVM pull request 172728)."""

    form: str = parameter(
        "llvm22",
        "llvm22: as released; no_stores: no barrier excuses a DS store (179818); flush_points: also take "
        "loops that read some of their own loads (175658); split_barriers: a gfx12 barrier excuses a store",
        choices=tuple(_EXCUSES),
    )
    any_target: bool = parameter(False, "Also before gfx12, where LDS shares its counter with scalar loads")

    def flush(self, preheader: Preheader) -> Counts | None:
        function, loop, state = preheader
        if not (function.target.split_counters or self.any_target):
            return None
        in_vmem = state.pending(Counter.LOAD) | state.pending(Counter.SAMPLE) | state.pending(Counter.BVH)
        in_lds = state.pending(Counter.DS) & ~in_vmem
        if not in_lds:
            return None
        if any(self._ends_with_store(function, block) for block in loop.blocks):
            return None
        used, reads_own_loads = self._uses(function, loop)
        if used & in_lds and (not reads_own_loads or self._has_flush_point(function, loop)):
            return {Counter.DS: 0}
        return None

    def _ends_with_store(self, function: Function, block: int) -> bool:
        """Whether the block has a DS store that no later barrier excuses."""
        excuses = _EXCUSES[self.form]
        for instruction in reversed([*loops.as_llvm_scans(function, block)]):
            if instruction.opcode.name in excuses:
                break
            if loops.is_ds_store(instruction):
                return True
        return False

    def _uses(self, function: Function, loop: Loop) -> tuple[int, bool]:
        """The vector units that the loop reads, and whether an earlier DS read in it wrote any."""
        used = loaded = 0
        reads_own_loads = False
        for block in loop.blocks:
            for instruction in loops.as_llvm_scans(function, block):
                uses = loops.vector_uses(instruction)
                used |= uses
                reads_own_loads |= bool(uses & loaded)
                if loops.is_ds_read(instruction):
                    loaded |= instruction.defs
        return used, reads_own_loads

    def _has_flush_point(self, function: Function, loop: Loop) -> bool:
        """Whether some of the loop's loads are still in flight at its back edge."""
        if self.form != "flush_points" or len(loop.blocks) > 1:
            return False
        results, flush_point = loops.number_ds_reads(loops.as_llvm_scans(function, loop.header), whole=False)
        return len(results) > flush_point
