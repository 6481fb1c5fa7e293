"""The assumptions that go beyond AMD's manuals. Each can be switched off by name."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from waitlab.errors import WaitlabError


class Rule(NamedTuple):
    name: str
    help: str
    source: str


RULES: Mapping[str, Rule] = {
    rule.name: rule
    for rule in (
        Rule(
            "full-counter",
            "A full counter stalls issue, so an operation is complete once as many younger ones of its class "
            "have issued as the counter can hold. Off: only a wait completes anything.",
            "RDNA4 and CDNA5 manuals; assumed on earlier targets by ACO and AMD's race detector",
        ),
        Rule(
            "samples-in-order",
            "Before gfx12, samples, BVH queries and loads leave vmcnt in one order. Off: in three.",
            "LLVM and ACO",
        ),
        Rule(
            "flat-in-order",
            "From gfx10, each half of a FLAT access keeps order with its own class. Off: FLAT needs a wait "
            "of 0, as on gfx9.",
            "LLVM; the RDNA3 manual still advises 0",
        ),
        Rule(
            "flat-address-space",
            "A FLAT access that cannot reach LDS is on the vector counters alone, and one that reaches only "
            "LDS is on the LDS counter alone. Off: each is on all of them.",
            "LLVM",
        ),
        Rule(
            "lds-dma-wait",
            "An LDS access must wait for any load straight to LDS that it may overlap. Off: not checked.",
            "LLVM and AMD's race detector",
        ),
        Rule(
            "lds-dma-vmcnt-only",
            "A load straight to LDS raises vmcnt alone. Off: global_load_lds is an LDS operation too.",
            "AMD's race detector; LLVM pull request 179305",
        ),
        Rule(
            "cache-counted",
            "buffer_inv and buffer_wbl2 raise vmcnt. Off: they raise no counter.",
            "LLVM pull requests 178316 and 220694",
        ),
        Rule(
            "cache-in-order",
            "Cache operations and loads straight to LDS retire in order with vector loads. Off: in no order.",
            "LLVM",
        ),
        Rule(
            "load-overwrite",
            "Before gfx12, a vector load may overwrite the pending result of one of the same type. "
            "Off: it must wait.",
            "LLVM and ACO; beyond the RDNA2 and RDNA3 manuals",
        ),
        Rule(
            "lds-overwrite",
            "An LDS load may overwrite the pending result of another. Off: it must wait, as in LLVM 22.",
            "ACO",
        ),
        Rule(
            "d16-whole-register",
            "A 16-bit load holds up both halves of its register. Off: only on targets that can have ECC.",
            "LLVM",
        ),
        Rule(
            "gds-sources",
            "The vector sources of a GDS operation, and EXEC, must stay unchanged until expcnt frees them. "
            "Off: not checked.",
            "LLVM",
        ),
        Rule(
            "late-scc",
            "A barrier instruction that writes SCC does so late, under kmcnt. Off: at once.",
            "LLVM",
        ),
        Rule(
            "barrier-settles-scc",
            "A wait on a barrier settles the SCC of the signal to it. Off: only kmcnt does.",
            "LLVM",
        ),
        Rule(
            "barrier-drain",
            "On targets that cannot back off a barrier, nothing may be in flight at s_barrier. "
            "Off: not checked.",
            "LLVM",
        ),
        Rule(
            "callee-drains",
            "A callee waits for all but stores on entry and before it returns. Off: calls and returns need "
            "only their operands, and complete nothing.",
            "LLVM's calling convention",
        ),
        Rule(
            "xcnt",
            "The sources of a memory instruction must stay unchanged until its address is translated. "
            "Off: not checked.",
            "LLVM",
        ),
        Rule("xcnt-in-order", "Vector translations finish in order. Off: in no order.", "LLVM"),
        Rule(
            "xcnt-switch",
            "A switch between scalar and vector memory instructions drains xcnt. Off: it does not.",
            "LLVM",
        ),
        Rule(
            "xcnt-completion",
            "A completed operation is translated, so waits on kmcnt, loadcnt and storecnt cover xcnt. "
            "Off: they do not.",
            "LLVM",
        ),
        Rule(
            "xcnt-overwrite",
            "A vector memory instruction may overwrite the sources of an earlier one, which proves that one "
            "translated. Off: it must wait.",
            "LLVM",
        ),
        Rule(
            "xcnt-outlives-branches",
            "Barriers, messages and branches leave xcnt as it is. Off: they drain it, as later LLVM assumes.",
            "LLVM 22",
        ),
    )
}


def in_force(without: Iterable[str]) -> frozenset[str]:
    """The names of the rules that are left."""
    names = {without} if isinstance(without, str) else set(without)
    if unknown := sorted(names - RULES.keys()):
        raise WaitlabError(f"unknown rule '{unknown[0]}'; these can be switched off: {', '.join(RULES)}")
    return frozenset(RULES.keys() - names)
