"""How events are counted, which a baseline fixes, and the mechanisms among which policies choose."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Counting:
    """What a version of LLVM believes about the hardware. With all of them off, it is LLVM 22."""

    # Events and their order.
    count_cache_operations: bool = False  # BUFFER_INV and BUFFER_WBL2 raise vmcnt; inserted pads always do
    lds_dma_on_vmcnt_only: bool = False
    unordered_messages: bool = False  # a message may complete before an older one has its reply
    saturate_in_order_only: bool = False  # a full expcnt proves nothing while its kinds are mixed
    unordered_flat: bool = False  # on gfx9, a partial wait proves nothing while a FLAT access is in flight
    flat_on_every_path: bool = False  # no load may overwrite a FLAT load's result without a wait
    tgsplit_flat_in_memory: bool = False  # with no LDS, every FLAT access goes to memory
    wait_around_fixups: bool = False  # what is added after the fixed point gets its waits too

    # The slots by which an LDS access is matched with the copies into LDS that it must wait for.
    merge_lds_slots: bool = False  # a slot means the same alias scope on every path
    slot_for_each_copy: bool = False  # not one for each scope, judged by its first store
    slots_for_unscoped_copies: bool = False
    whole_wave_copies: bool = False  # a copy fills a piece for each lane; LLVM records four bytes

    # What proves that an address is translated, on gfx1250's XCNT.
    xcnt_lds_flat_waits: bool = False  # a FLAT access to LDS is not translated, so it proves nothing
    xcnt_fences_first: bool = False  # what an access proves about XCNT does not count for the fence before it
    xcnt_true_sources: bool = False  # operands that only record liveness are not held
    xcnt_without_prefetches: bool = False  # a scalar prefetch is not translated, so it drains nothing
    xcnt_proofs_in_block: bool = False  # an overwrite proves nothing about what only some paths issued
    xcnt_at_calls: bool = False  # the return address may not overwrite a source
    xcnt_mixed_joins: bool = False  # if a join leaves both groups pending, neither vouches for the other

    keep_partial_soft_waits: bool = False  # a soft count above 0 stays while anything is in flight

    @property
    def decoding(self) -> tuple[bool, ...]:
        """The rules on which an instruction's `Step` depends."""
        return (
            *(self.count_cache_operations, self.lds_dma_on_vmcnt_only),
            *(self.flat_on_every_path, self.tgsplit_flat_in_memory),
            *(self.xcnt_true_sources, self.xcnt_without_prefetches),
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
