"""The switches of one run of the engine: those of its baseline, and those that policies set."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from waitlab.baselines import Counting


@dataclass(frozen=True)
class Rules(Counting):
    """The counting rules of one run, with the choices of its heuristics. A policy may set any of them."""

    # Soft waits, which come from fences.
    prune_soft_waits: bool = False  # delete those that cover nothing pending
    defer_erasure: bool = False  # a pruned one is considered again on every later visit
    delay_promotion: bool = False  # a kept one stays soft, so a later visit may still prune it

    xcnt: Literal["none", "merged", "draft", "before"] = "none"  # how waits on KM or LOAD stand in for XCNT
    unflushed: frozenset[str] = frozenset()  # headers of the loops about which no flush hook is asked
    timelines: bool = False  # LDS results keep their ages while scalar loads share the counter

    @staticmethod
    @lru_cache(maxsize=16)  # each run asks, and a frozen class of this size is slow to build
    def of(counting: Counting) -> "Rules":
        return Rules(**vars(counting))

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
