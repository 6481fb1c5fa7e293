"""The assumptions that go beyond AMD's manuals. Each can be switched off by name."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from waitlab.errors import WaitlabError
from waitlab.program import Function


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
            "have issued as the counter can hold, the consumer included. Off: only a wait completes "
            "anything.",
            "RDNA4 and CDNA5 manuals; assumed on earlier targets by ACO and AMD's race detector",
        ),
        Rule(
            "samples-in-order",
            "Before gfx12, samples, BVH queries and loads leave vmcnt in one order. Off: in three.",
            "LLVM and ACO",
        ),
        Rule(
            "memory-ordered-bit",
            "In a kernel with .amdhsa_memory_ordered 0, samples, BVH queries and loads leave vmcnt in three "
            "orders. Off: the bit is ignored.",
            "LLVM's AMDGPUUsage, on MEM_ORDERED",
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
            "async-copy",
            "An LDS access races with an async or tensor copy of its own wave that it may overlap, and so "
            "does a copy out of LDS with a store in flight. Off: not checked.",
            "LLVM's AMDGPUAsyncOperations",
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
            "Before gfx12, a vector load may overwrite the pending result of one of the same type. Off: it "
            "must wait.",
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
            "d16-same-queue",
            "While one half of a register is being loaded, a store may read the other half and a load of the "
            "same class may write it, unless the target can have ECC. Off: they must wait.",
            "LLVM pull request 194477",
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
            "On targets that cannot back off a barrier, nothing may be in flight at s_barrier. In final code "
            "that is a warning. Off: not checked.",
            "LLVM",
        ),
        Rule(
            "lds-across-barrier",
            "An LDS access or copy that is in flight at a barrier races with what other waves do to its "
            "bytes before the next one. Off: only a store in flight there is reported, as a warning.",
            "Triton pull request 11765; ROCm/aiter pull request 5561",
        ),
        Rule(
            "lds-same-base",
            "The base of an LDS address is the same in every wave unless it is computed from the work-item "
            "ID, a vector load or a wave's own state. Off: accesses from a symbolic base may always overlap.",
            "waitlab's own",
        ),
        Rule(
            "callee-drains",
            "A callee waits for all but stores on entry and before it returns. Off: calls and returns need "
            "only their operands, and complete nothing.",
            "LLVM's calling convention",
        ),
        Rule(
            "release-after-scratch",
            "The message that releases VGPRs releases scratch too, so no store to scratch may be in flight. "
            "Off: not checked.",
            "LLVM pull requests 77439, 160669 and 178401",
        ),
        Rule(
            "vskip",
            "On gfx9, a vector instruction that VSKIP skips raises no counter. Off: the mode is ignored.",
            "CDNA3 manual, on s_setvskip",
        ),
        Rule(
            "correlated-branches",
            "Branches on one unchanged scalar condition, or on a flag set to a constant, go together. EXEC "
            "is not empty where a branch masks its condition with it. Off: every path through the graph can "
            "run.",
            "The manuals' scalar instructions; how LLVM lowers uniform branches",
        ),
        Rule(
            "xcnt",
            "The sources of a memory instruction must stay unchanged until its address is translated. Off: "
            "not checked.",
            "LLVM",
        ),
        Rule(
            "xcnt-in-order",
            "Vector translations finish in order. Off: in no order.",
            "LLVM",
        ),
        Rule(
            "xcnt-switch",
            "A switch between scalar and vector memory instructions drains xcnt. Off: it does not.",
            "LLVM",
        ),
        Rule(
            "xcnt-completion",
            "A completed operation is translated, so waits on kmcnt, loadcnt and storecnt cover xcnt. Off: "
            "they do not.",
            "LLVM",
        ),
        Rule(
            "xcnt-overwrite",
            "A vector memory instruction may overwrite the sources of an earlier one, which proves that one "
            "translated. Off: it must wait.",
            "LLVM",
        ),
        Rule(
            "xcnt-atomic-runs",
            "The input's soft xcnt wait before an atomic need not wait for earlier atomics. Off: it must, as "
            "in LLVM 22.",
            "LLVM 24; the replay hazard pass of ROCm/rocm-libraries pull request 10104",
        ),
        Rule(
            "xcnt-drains",
            "A barrier, a message, a call, a taken branch, s_setreg, s_getreg, s_trap and s_set_vgpr_msb "
            "drain xcnt. Off: they leave it as it is, as LLVM 22 assumes.",
            "LLVM pull requests 198823 and 188527",
        ),
        Rule(
            "xcnt-outlives-branches",
            "A branch that falls through leaves xcnt as it is; past a branch on SCC that gives a warning. "
            "Off: every branch drains it, as later LLVM assumes, and so does all that xcnt-drains lists.",
            "LLVM issue 213394 and pull request 219206, which was not merged",
        ),
        Rule(
            "expert-scheduling",
            "While expert scheduling is on, a memory instruction needs va_vdst before it touches a VALU "
            "result, and anything needs vm_vsrc before it overwrites a memory instruction's source. Off: not "
            "checked.",
            "LLVM pull requests 170319 and 203292; ROCm/aiter pull request 5402",
        ),
        Rule(
            "valu-sources",
            "In expert mode, a load needs va_vdst before it overwrites the source of a VALU instruction. "
            "Off: not checked, as in LLVM 22.",
            "LLVM pull request 201619; ROCm/rocm-libraries pull request 9438",
        ),
        Rule(
            "valu-pipes",
            "VALU instructions leave va_vdst in order within a pipe: matrix, transcendental, double "
            "precision or the rest. Off: in no order.",
            "LLVM; ROCm/rocm-libraries pull request 9842",
        ),
        Rule(
            "valu-interlock",
            "A VALU write waits for earlier VALU instructions that use its register, so a wait for it covers "
            "them there. Off: each needs its own count.",
            "LLVM",
        ),
        Rule(
            "wide-wmma-last",
            "On gfx1250, a WMMA that writes eight VGPRs or more leaves va_vdst after every earlier VALU "
            "instruction. Off: only after those of its pipe.",
            "LLVM pull request 218326",
        ),
        Rule(
            "scaled-wmma-twice",
            "A scaled WMMA raises va_vdst twice. Off: once, as in LLVM 22.",
            "LLVM pull request 196353",
        ),
        Rule(
            "vsrc-in-order",
            "LDS instructions leave vm_vsrc in one order, and the other memory instructions in another. Off: "
            "in no order.",
            "ROCm/rocm-libraries pull request 9842; ROCm/rocm-systems issue 11864",
        ),
        Rule(
            "vsrc-completion",
            "A completed operation has read its sources, so a wait on its own counter covers vm_vsrc for it. "
            "Off: it does not.",
            "LLVM pull requests 178711 and 212481",
        ),
        Rule(
            "vsrc-translation",
            "An operation that s_wait_xcnt has waited for has read its sources. Off: only vm_vsrc or its "
            "completion shows that.",
            "ROCm/rocm-systems issue 11864",
        ),
    )
}


def in_force(without: Iterable[str], function: Function) -> frozenset[str]:
    """The names of the rules that are left, and that hold for `function`."""
    names = {without} if isinstance(without, str) else set(without)
    if unknown := sorted(names - RULES.keys()):
        raise WaitlabError(f"unknown rule '{unknown[0]}'; these can be switched off: {', '.join(RULES)}")
    if function.attributes.get("memory-ordered") == "false" and "memory-ordered-bit" not in names:
        names.add("samples-in-order")
    return frozenset(RULES.keys() - names)
