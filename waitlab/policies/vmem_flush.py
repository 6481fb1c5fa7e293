"""Wait once before a loop for a value loaded outside it. A wait inside would drain the loop's VMEM too."""

from dataclasses import dataclass

from waitlab.engine import Counts, Policy, Preheader, parameter, reaches_vmem
from waitlab.isa import Counter
from waitlab.policies import loops

_COUNTERS = (Counter.LOAD, Counter.SAMPLE, Counter.BVH)


@dataclass(frozen=True)
class VmemFlush(Policy):
    """Wait for all vector memory loads in a loop's preheader."""

    any_target: bool = parameter(
        False, "Also from gfx12, where loads write their registers in no fixed order"
    )

    def flush(self, preheader: Preheader) -> Counts | None:
        function, loop, state = preheader
        pending = state.pending(Counter.LOAD) | state.pending(Counter.SAMPLE) | state.pending(Counter.BVH)
        if not pending:
            return None
        used = loaded = 0
        loads = stores = False
        for block in loop.blocks:
            for instruction in loops.as_llvm_scans(function, block):
                used |= loops.vector_uses(instruction)
                if reaches_vmem(instruction):
                    loads |= instruction.opcode.may_load
                    stores |= instruction.opcode.may_store
                    loaded |= instruction.defs if instruction.opcode.may_load else 0
                if used & loaded:
                    return None
        target = function.target
        if loads:
            gains = self.any_target or "vmem-write-vgpr-in-order" in target.features
        else:
            gains = stores and Counter.STORE not in target.limits
        if gains and used & pending:
            return {counter: 0 for counter in _COUNTERS if counter in target.limits}
        return None
