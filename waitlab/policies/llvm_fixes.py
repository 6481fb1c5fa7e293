"""One switch for each wait that LLVM 22 or LLVM 24 is known to miss."""

from dataclasses import dataclass

from waitlab.engine import Policy, Run, parameter
from waitlab.program import Function

_RULES = {
    "loop_fence": "defer_erasure",
    "partial_fence": "keep_partial_soft_waits",
    "lds_dma_counter": "lds_dma_on_vmcnt_only",
    "cache_operations": "count_cache_operations",
    "lds_dma_joins": "merge_lds_slots",
    "lds_dma_size": "whole_wave_copies",
    "lds_dma_same_scope": "slot_for_each_copy",
    "lds_dma_no_scope": "slots_for_unscoped_copies",
    "xcnt_joins": "xcnt_mixed_joins",
    "xcnt_lds_flat": "xcnt_lds_flat_waits",
    "xcnt_fence": "xcnt_fences_first",
    "xcnt_liveness": "xcnt_true_sources",
    "xcnt_prefetch": "xcnt_without_prefetches",
    "xcnt_overwrite": "xcnt_proofs_in_block",
    "xcnt_call": "xcnt_at_calls",
    "full_expcnt": "saturate_in_order_only",
    "message_replies": "unordered_messages",
    "flat_partial_wait": "unordered_flat",
    "flat_overwrite": "flat_on_every_path",
    "tgsplit_flat": "tgsplit_flat_in_memory",
    "late_additions": "wait_around_fixups",
    "expert_sources": "valu_holds_sources",
    "expert_copies": "copies_are_not_valu",
    "expert_units": "later_valu_units",
    "expert_vm_vsrc": "vm_vsrc_by_one_counter",
    "expert_precise": "precise_memory_without_depctr",
    "async_many_marks": "clamp_all_marks",
    "lds_dma_no_operand": "bare_accesses_meet_copies",
    "barrier_scc": "revisit_for_scc",
    "early_release": "release_by_last_visit",
    "xcnt_branch": "xcnt_outlives_branches",
    "async_order": "unordered_async_stores",
}
# The rules of LLVM 24 that are faults themselves.
_WITHDRAWN = {
    "half_registers": "separate_halves",
    "xcnt_atomics": "xcnt_once_for_atomics",
    "store_in_loop": "kinds_on_vmcnt",
}


@dataclass(frozen=True)
class LlvmFixes(Policy):
    """Add the waits that LLVM is known to miss."""

    loop_fence: bool = parameter(True, "Keep a fence's wait that only the back edge of a loop needs")
    partial_fence: bool = parameter(True, "Keep a soft wait for a count above 0 that only later trips reach")
    lds_dma_counter: bool = parameter(
        True, "Do not count global_load_lds on lgkmcnt, which it does not raise"
    )
    cache_operations: bool = parameter(
        True, "Count buffer_wbl2 and buffer_inv on vmcnt, so the wait after them stays"
    )
    lds_dma_joins: bool = parameter(
        True, "Keep the alias scopes of copies into LDS from every arm of a branch"
    )
    lds_dma_size: bool = parameter(True, "Take a copy into LDS to fill a piece for each lane, not four bytes")
    lds_dma_same_scope: bool = parameter(
        True, "Compare an LDS access with every copy of a scope, not the first"
    )
    lds_dma_no_scope: bool = parameter(
        True, "Let an LDS access that has alias data wait for a copy with no scope"
    )
    xcnt_joins: bool = parameter(
        True, "Keep an XCNT wait where scalar and vector translations are both pending"
    )
    xcnt_lds_flat: bool = parameter(True, "Keep the XCNT wait before a FLAT access that reaches only LDS")
    xcnt_fence: bool = parameter(
        True, "Keep a fence's XCNT wait before a load that overwrites an older source"
    )
    xcnt_liveness: bool = parameter(
        True, "Take no proof of translation from an operand that only marks liveness"
    )
    xcnt_prefetch: bool = parameter(True, "Do not take a scalar prefetch to drain vector translations")
    xcnt_overwrite: bool = parameter(
        True, "Take no proof of translation from a source that only one path holds"
    )
    xcnt_call: bool = parameter(True, "Wait on XCNT before a call's return address overwrites a source")
    full_expcnt: bool = parameter(True, "Do not take seven exports of other kinds to complete an older one")
    message_replies: bool = parameter(True, "Do not take a later message as proof that a reply has arrived")
    flat_partial_wait: bool = parameter(
        True, "On gfx9, trust no partial wait while a FLAT access is in flight"
    )
    flat_overwrite: bool = parameter(True, "Wait on vmcnt before a load overwrites the result of a FLAT load")
    tgsplit_flat: bool = parameter(True, "With tgsplit, count a FLAT access marked as LDS on vmcnt")
    late_additions: bool = parameter(
        True, "Give s_dcache_wb and s_alloc_vgpr, which are added last, their waits"
    )
    expert_sources: bool = parameter(
        True, "In expert mode, wait on va_vdst before a load overwrites a VALU source"
    )
    expert_copies: bool = parameter(
        True, "In expert mode, do not take a copy into LDS for a VALU instruction"
    )
    expert_units: bool = parameter(
        True, "In expert mode, let f64 adds and multiplies complete apart from others"
    )
    expert_vm_vsrc: bool = parameter(
        True, "Keep a vm_vsrc wait if a counter besides the one waited on is busy"
    )
    expert_precise: bool = parameter(
        True, "In expert mode with precise memory, trust no wait that is then deleted"
    )
    expert_prefetch: bool = parameter(
        True, "Let no other wait stand in for vm_vsrc where a prefetch may hold it"
    )
    lds_dma_no_operand: bool = parameter(
        True, "Let an LDS access with no memory operand wait for copies into LDS"
    )
    barrier_scc: bool = parameter(True, "Wait for SCC where a loop brings a signal to another barrier")
    early_release: bool = parameter(
        True, "Do not release VGPRs if a loop leaves a store to scratch in flight"
    )
    xcnt_branch: bool = parameter(True, "LLVM 24: do not take a branch that falls through to drain XCNT")
    async_order: bool = parameter(
        True, "LLVM 24: do not take async loads and stores to complete in one order"
    )
    async_many_marks: bool = parameter(
        True, "LLVM 24: do not lose the wait for a mark more than 15 back in a loop"
    )
    half_registers: bool = parameter(
        True, "LLVM 24: let a 16-bit load wait for one to the register's other half"
    )
    xcnt_atomics: bool = parameter(True, "LLVM 24: keep the XCNT wait of each atomic, not only the first")
    store_in_loop: bool = parameter(True, "LLVM 24: on gfx9, see the stores of a loop that follows a call")

    def rules(self, run: Run) -> dict[str, object]:
        rules: dict[str, object] = {rule: True for switch, rule in _RULES.items() if getattr(self, switch)}
        rules |= {rule: False for switch, rule in _WITHDRAWN.items() if getattr(self, switch)}
        if self.expert_prefetch and _reads_sources_uncounted(run.function):
            rules["vm_vsrc_stands_alone"] = True
        return rules


def _reads_sources_uncounted(function: Function) -> bool:
    """Whether some instruction counts on vm_vsrc and, as LLVM sees it, on no other counter."""
    opcodes = (each.opcode for each in function.instructions()) if function.expert_scheduling else ()
    return any((op.flat or op.ds) and not (op.vm_cnt or op.lgkm_cnt) for op in opcodes)
