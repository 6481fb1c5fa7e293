"""How events are counted, which a baseline fixes, and the mechanisms among which policies choose."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Counting:
    """What a version of LLVM believes about the hardware. With all of them off, it is LLVM 22."""

    # Which counter an instruction raises.
    async_marks: bool = False  # async copies have counters of their own, and only marks wait for them
    clamp_all_marks: bool = False  # past 16 marks, as at exactly 16, a wait may leave only 15
    count_write_backs: bool = False  # BUFFER_WBL2 raises vmcnt, in order with loads
    count_cache_operations: bool = False  # BUFFER_INV too; pads that a policy inserts always do
    global_dma_on_vmcnt_only: bool = False  # GLOBAL_LOAD_LDS does not raise lgkmcnt
    lds_dma_on_vmcnt_only: bool = False  # nor does SCRATCH_LOAD_LDS
    tgsplit_flat_in_memory: bool = False  # with no LDS, every FLAT access goes to memory

    # What completes in order.
    kinds_on_vmcnt: bool = False  # stores and samples are kinds of their own on vmcnt, though in order
    unordered_messages: bool = False  # a message may complete before an older one has its reply
    unordered_async_stores: bool = False  # async copies from LDS keep no order with those into it
    saturate_in_order_only: bool = False  # a full expcnt proves nothing while its kinds are mixed
    unordered_flat: bool = False  # on gfx9, a partial wait proves nothing while a FLAT access is in flight
    flat_on_every_path: bool = False  # no load may overwrite a FLAT load's result without a wait
    revisit_for_scc: bool = False  # a join that leaves the writer of SCC in doubt is visited again
    separate_halves: bool = False  # only a VALU instruction waits for the other half of its 16-bit operand

    # The slots by which an LDS access is matched with the copies into LDS that it must wait for.
    merge_lds_slots: bool = False  # a slot means the same alias scope on every path
    slot_for_each_copy: bool = False  # not one for each scope, judged by its first store
    slots_for_unscoped_copies: bool = False
    bare_accesses_meet_copies: bool = False  # one with no memory operand may be to any slot
    whole_wave_copies: bool = False  # a copy fills a piece for each lane; LLVM records four bytes

    # What proves that an address is translated, on gfx1250's XCNT.
    xcnt_implicit_drains: bool = False  # branches, calls, barriers, messages and s_setreg wait for it all
    xcnt_outlives_branches: bool = False  # but not a branch that may fall through
    xcnt_once_for_atomics: bool = (
        False  # of atomics that follow each other, only the first keeps its soft wait
    )
    xcnt_lds_flat_waits: bool = False  # a FLAT access to LDS is not translated, so it proves nothing
    xcnt_fences_first: bool = False  # what an access proves about XCNT does not count for the fence before it
    xcnt_true_sources: bool = False  # operands that only record liveness are not held
    xcnt_without_prefetches: bool = False  # a scalar prefetch is not translated, so it drains nothing
    xcnt_proofs_in_block: bool = False  # an overwrite proves nothing about what only some paths issued
    xcnt_at_calls: bool = False  # the return address may not overwrite a source
    xcnt_mixed_joins: bool = False  # if a join leaves both groups pending, neither vouches for the other

    # Expert scheduling mode.
    valu_holds_sources: bool = False  # a load may not overwrite what a VALU instruction has yet to read
    copies_are_not_valu: bool = False  # a copy into LDS counts on vm_vsrc, and waits on va_vdst
    later_valu_units: bool = False  # f64 adds and multiplies use the double unit; scaled WMMA counts twice
    vm_vsrc_by_one_counter: bool = False  # a wait implies one on vm_vsrc only if no other counter is busy
    vm_vsrc_stands_alone: bool = False  # no other wait ever implies it
    precise_memory_without_depctr: bool = False  # the waits after each access are not for va_vdst or vm_vsrc

    # Waits and other instructions at fixed places.
    keep_partial_soft_waits: bool = False  # a soft count above 0 stays while anything is in flight
    gfx1250_backs_off: bool = False  # nothing need finish before an S_BARRIER there
    bare_invalidates: bool = False  # the operands of BUFFER_GL0_INV and its kin are not looked at
    idle_wait_after_flush: bool = False  # before gfx12, a flush that joins a wait leaves one for nothing
    no_waits_in_naked: bool = False  # a naked function does not wait on entry
    release_by_last_visit: bool = False  # whether VGPRs are released early is decided by the final state
    unclaused_entry: bool = False  # a gfx1250 kernel begins with a prefetch that is in no clause
    wait_around_fixups: bool = False  # what is added after the fixed point gets its waits too

    @property
    def decoding(self) -> tuple[bool, ...]:
        """The rules on which an instruction's `Step` depends."""
        return (
            *(self.async_marks, self.unordered_async_stores),
            *(self.count_write_backs, self.count_cache_operations),
            *(self.global_dma_on_vmcnt_only, self.lds_dma_on_vmcnt_only, self.tgsplit_flat_in_memory),
            *(self.kinds_on_vmcnt, self.flat_on_every_path, self.separate_halves, self.bare_invalidates),
            self.bare_accesses_meet_copies,
            *(self.xcnt_implicit_drains, self.xcnt_outlives_branches),
            *(self.xcnt_true_sources, self.xcnt_without_prefetches),
            *(self.valu_holds_sources, self.copies_are_not_valu, self.later_valu_units),
        )


@dataclass(frozen=True)
class Rules(Counting):
    """The counting rules of one run, with the choices of its heuristics. A policy may set any of them."""

    # Soft waits, which come from fences.
    prune_soft_waits: bool = False  # delete those that cover nothing pending
    defer_erasure: bool = False  # one that looked idle is asked again on every later visit
    delay_promotion: bool = False  # one that looked needed is also decided again on every later visit

    xcnt: Literal["none", "merged", "draft", "before"] = "none"  # how waits on KM or LOAD stand in for XCNT
    unflushed: frozenset[str] = frozenset()  # headers of the loops about which no flush hook is asked
    timelines: bool = False  # LDS results keep their ages while scalar loads share the counter
