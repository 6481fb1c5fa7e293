"""The ways in which versions of LLVM count differently, one switch each. The engine obeys them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Counting:
    """What a version of LLVM believes about the hardware. With all of them off, it is LLVM 22."""

    # Which counter an instruction raises.
    async_marks: bool = False  # async copies have counters of their own, and only marks wait for them
    clamp_all_marks: bool = False  # with over 16 marks, as with exactly 16, at most 15 stay pending
    count_write_backs: bool = False  # BUFFER_WBL2 raises vmcnt, in order with loads
    count_cache_operations: bool = False  # so does BUFFER_INV; those that a policy inserts always do
    global_dma_on_vmcnt_only: bool = False  # GLOBAL_LOAD_LDS does not raise lgkmcnt
    lds_dma_on_vmcnt_only: bool = False  # nor does SCRATCH_LOAD_LDS
    tgsplit_flat_in_memory: bool = False  # tgsplit mode has no LDS, so every FLAT access is VMEM

    # What completes in order.
    kinds_on_vmcnt: bool = False  # stores and samples are kinds of their own on vmcnt, though in order
    unordered_messages: bool = False  # a message may complete before an older one has its reply
    unordered_async_stores: bool = False  # async copies from LDS keep no order with those into it
    saturate_in_order_only: bool = False  # expcnt overflow retires old events only if all are of one kind
    unordered_flat: bool = False  # on gfx9, a partial wait proves nothing while a FLAT access is in flight
    flat_on_every_path: bool = False  # no load may overwrite a FLAT load's result without a wait
    revisit_for_scc: bool = False  # revisit a join whose paths have different SCC writes pending
    separate_halves: bool = False  # only a VALU instruction waits for the other half of its 16-bit operand

    # The slots by which an LDS access is matched with the copies into LDS that it must wait for.
    merge_lds_slots: bool = False  # a slot means the same alias scope on every path
    slot_for_each_copy: bool = False  # a slot for each destination, not one for each alias scope
    slots_for_unscoped_copies: bool = False
    bare_accesses_meet_copies: bool = False  # an LDS access with no memory operand waits for every copy
    whole_wave_copies: bool = False  # a copy fills a piece for each lane; LLVM records four bytes

    # gfx1250's XCNT, which counts accesses whose addresses are not yet translated. Until then their source
    # registers may not be overwritten. Scalar and vector accesses form two groups.
    xcnt_implicit_drains: bool = False  # branches, calls, barriers, messages and s_setreg drain XCNT
    xcnt_outlives_branches: bool = False  # but not a branch that may fall through
    xcnt_once_for_atomics: bool = False  # of consecutive atomics, only the first keeps its soft wait
    xcnt_lds_flat_waits: bool = False  # a FLAT access to LDS is not translated, so it needs XCNT waits
    xcnt_fences_first: bool = False  # the XCNT wait that an access implies does not prune a fence before it
    xcnt_true_sources: bool = False  # operands that only record liveness are not held
    xcnt_without_prefetches: bool = False  # a scalar prefetch is not translated, so it drains nothing
    xcnt_proofs_in_block: bool = False  # an overwrite retires XCNT only if this block issued the reader
    xcnt_at_calls: bool = False  # a call waits on XCNT before it writes the return address
    xcnt_mixed_joins: bool = False  # with both groups pending after a join, no other wait implies XCNT's

    # Expert scheduling mode.
    valu_holds_sources: bool = False  # a load may not overwrite what a VALU instruction has yet to read
    copies_are_not_valu: bool = False  # a copy into LDS counts on vm_vsrc, and waits on va_vdst
    later_valu_units: bool = False  # f64 adds and multiplies use the double unit; scaled WMMA counts twice
    vm_vsrc_by_one_counter: bool = False  # a wait implies one on vm_vsrc only if no other counter is busy
    vm_vsrc_stands_alone: bool = False  # no other wait ever implies it
    precise_memory_without_depctr: bool = False  # precise-memory waits omit va_vdst and vm_vsrc

    # Waits and other instructions at fixed places.
    keep_partial_soft_waits: bool = False  # a soft count above 0 stays while anything is in flight
    gfx1250_backs_off: bool = False  # gfx1250 needs no wait before S_BARRIER
    bare_invalidates: bool = False  # the operands of BUFFER_GL0_INV and its kin are not looked at
    idle_wait_after_flush: bool = False  # before gfx12, a flush merged into a wait also emits an empty one
    no_waits_in_naked: bool = False  # a naked function does not wait on entry
    release_by_last_visit: bool = False  # only the last visit decides whether VGPRs are released early
    unclaused_entry: bool = False  # a gfx1250 kernel begins with a prefetch that is in no clause
    wait_around_fixups: bool = False  # instructions added after the fixed point get waits too
