"""One small kernel for each fact about the hardware, and for each assumption both with and without it."""

from dataclasses import replace
from pathlib import Path

import pytest

from tests.verifier.cases import LGKMCNT, VMCNT, build, hazards, summary
from waitlab import isa
from waitlab.cli import main
from waitlab.errors import WaitlabError
from waitlab.isa import Counter
from waitlab.verifier import RULES, check

IN_LDS = " :: (load (s32), addrspace 3)"
HALF = "$vgpr0_lo16 = GLOBAL_LOAD_SHORT_D16_t16 $vgpr100_vgpr101, 0, 0, implicit $exec"
READ_OTHER_HALF = "$vgpr9_lo16 = V_MOV_B16_t16_e64 0, $vgpr0_hi16, 0, implicit $exec"
D16 = "$vgpr0 = GLOBAL_LOAD_SHORT_D16_HI $vgpr100_vgpr101, 0, 0, $vgpr0, implicit $exec"
SIGNAL = "S_BARRIER_SIGNAL_ISFIRST_IMM -1, implicit-def $scc, implicit $scc"
READ_SCC = "$sgpr0 = S_CSELECT_B32 1, 0, implicit $scc"
PARAMETER = "$vgpr{} = LDS_PARAM_LOAD 0, 0, 15, implicit $m0, implicit $exec"
INTERPOLATE = "$vgpr5 = V_INTERP_P10_F32_inreg 0, $vgpr0, 0, $vgpr9, 0, $vgpr0, 0, {}, implicit $m0"
GDS = "DS_ADD_U32 $vgpr1, $vgpr2, 0, 1, implicit $m0, implicit $exec"
ASYNC = "GLOBAL_LOAD_ASYNC_TO_LDS_B32 $vgpr104, $vgpr100_vgpr101, 0, 0, implicit $exec"
ASYNC_STORE = "GLOBAL_STORE_ASYNC_FROM_LDS_B32 $vgpr100_vgpr101, $vgpr104, 0, 0, implicit $exec"
TENSOR = (
    "TENSOR_LOAD_TO_LDS_D2 $sgpr0_sgpr1_sgpr2_sgpr3, $sgpr4_sgpr5_sgpr6_sgpr7_sgpr8_sgpr9_sgpr10_sgpr11, 0, 0"
)
PERMUTE = "$vgpr0 = DS_BPERMUTE_B32 $vgpr1, $vgpr2, 0, implicit $exec"
RETURN = "S_SETPC_B64_return $sgpr30_sgpr31"
DRAIN = "S_WAITCNT 0"
OTHER_HALF = HALF.replace("lo16", "hi16")
LDS_OTHER_HALF = "$vgpr0_hi16 = DS_READ_U16_t16 $vgpr104, 0, 0, implicit $exec"
STORE_HALF = "GLOBAL_STORE_SHORT_t16 $vgpr102_vgpr103, $vgpr0_{}16, 0, 0, implicit $exec"
SPILL = "SCRATCH_STORE_DWORD_SADDR $vgpr0, $sgpr4, 0, 0, implicit $exec, implicit $flat_scr"
NEW_ADDRESS = "$vgpr104 = V_MOV_B32_e32 $vgpr50, implicit $exec"
ATOMIC = "GLOBAL_ATOMIC_ADD $vgpr102_vgpr103, $vgpr1, 0, 0, implicit $exec"
RELEASE = "S_SENDMSG 3, implicit $exec, implicit $m0"
BRANCH = "S_CBRANCH_{0} %bb.2, implicit ${1}"
ON_EXEC, ON_SCC = BRANCH.format("EXECZ", "exec"), BRANCH.format("SCC1", "scc")
MARKED = "GLOBAL_LOAD_LDS_DWORD $vgpr100_vgpr101, 0, 0, 1, implicit $m0, implicit $exec; ASYNCMARK"
EXPERT = "S_SETREG_IMM32_B32 2, 2074, implicit-def $mode, implicit $mode"
SCALED = "V_WMMA_SCALE_F32_16X16X128_F8F6F4_f8_f8_w32_twoaddr " + ", ".join(["0"] * 16)


@pytest.mark.parametrize("mcpu", isa.processors())
def test_every_target_tracks_vector_lds_and_scalar_results(mcpu):
    name = isa.target(mcpu).counter_name
    assert hazards("load vgpr0; load vgpr1; read vgpr0", mcpu) == [f"read {name(Counter.LOAD)}(1)"]
    assert hazards("lds vgpr0; lds vgpr1; write vgpr0", mcpu) == [f"overwrite {name(Counter.DS)}(1)"]
    scalar = name(isa.target(mcpu).scalar_counter)
    assert hazards("scalar sgpr0; scalar sgpr1; read sgpr0", mcpu) == [f"read {scalar}(0)"]
    drain = "S_WAIT_IDLE" if isa.target(mcpu).split_counters else DRAIN
    assert (
        hazards(f"load vgpr0; lds vgpr1; scalar sgpr0; {drain}; read vgpr0; read vgpr1; read sgpr0", mcpu)
        == []
    )


@pytest.mark.parametrize(
    ("mcpu", "code", "expected"),
    [
        ("gfx942", "load vgpr0; store vgpr1; read vgpr0", "read vmcnt(1)"),
        ("gfx1030", "load vgpr0; store vgpr1; read vgpr0", "read vmcnt(0)"),
        ("gfx942", "store vgpr1; write vgpr1", ""),
        ("gfx942", f"scalar sgpr0; lds vgpr0; lds vgpr1; {LGKMCNT[1]}; read vgpr0", ""),
        ("gfx942", f"lds vgpr0; scalar sgpr0; {LGKMCNT[1]}; read vgpr0", "read lgkmcnt(0)"),
        ("gfx942", "scalar sgpr0; scalar sgpr0", "overwrite lgkmcnt(0)"),
        ("gfx942", "$sgpr0_sgpr1 = S_MEMTIME; read sgpr1", "read lgkmcnt(0)"),
        ("gfx1200", "$sgpr0 = S_SENDMSG_RTN_B32 128; read sgpr0", "read kmcnt(0)"),
        ("gfx942", "scalar vcc_lo; read src_vccz", "read lgkmcnt(0)"),
        ("gfx1030", "scalar sgpr_null; read sgpr_null", ""),
        ("gfx942", f"flat vgpr0; load vgpr1; {VMCNT[1]}; {LGKMCNT[0]}; read vgpr0", "read vmcnt(0)"),
        ("gfx942", f"flat vgpr0; {VMCNT[0]}; read vgpr0", "read lgkmcnt(0)"),
        ("gfx1100", "flat vgpr0; flat vgpr0", "overwrite vmcnt(0)"),
        ("gfx1100", "load vgpr0; flat vgpr0", "overwrite vmcnt(0)"),
        ("gfx1200", "load vgpr0; load vgpr0", "overwrite loadcnt(0)"),
        ("gfx1030", "sample vgpr0; load vgpr0", "overwrite vmcnt(0)"),
        ("gfx1100", "sample vgpr0; sample vgpr0", ""),
        ("gfx1150", "sample vgpr0; sample vgpr0", "overwrite vmcnt(0)"),
        ("gfx1200", "sample vgpr0; load vgpr1; S_WAIT_LOADCNT 0; read vgpr0", "read samplecnt(0)"),
        ("gfx942", f"load vgpr0; {D16}", ""),
        ("gfx942", f"lds vgpr0; {D16}", "overwrite lgkmcnt(0)"),
        ("gfx1200", "load vgpr0; GLOBAL_INV 8; GLOBAL_WB 8; read vgpr0", "read loadcnt(1)"),
        ("gfx1030", "load vgpr0; BUFFER_GL0_INV; read vgpr0", "read vmcnt(0)"),
        ("gfx1200", "export 0 vgpr0; read vgpr0; export 1 vgpr1; write vgpr0", "source expcnt(1)"),
        ("gfx1200", "export 0 vgpr0; export 12 vgpr1; write vgpr0", "source expcnt(0)"),
        ("gfx1200", "export 0 vgpr0; write exec_lo", "source expcnt(0)"),
        ("gfx1100", f"{PARAMETER.format(0)}; {PARAMETER.format(1)}; {INTERPOLATE.format(1)}", ""),
        (
            "gfx1100",
            f"{PARAMETER.format(0)}; {PARAMETER.format(1)}; {INTERPOLATE.format(2)}",
            "read expcnt(1)",
        ),
        ("gfx1030", f"lds vgpr0; {GDS}; read vgpr0", "read lgkmcnt(0)"),
        ("gfx1200", "load vgpr0; S_WAITCNT 65535; read vgpr0", ""),
        ("gfx1200", "load vgpr0; S_WAIT_IDLE; read vgpr0", ""),
        ("gfx1030", "load vgpr0; S_WAITCNT_VMCNT $sgpr_null, 0; read vgpr0", ""),
        ("gfx1030", "load vgpr0; S_WAITCNT_VMCNT $sgpr4, 0; read vgpr0", "read vmcnt(0)"),
        ("gfx1200", "load vgpr0; S_ENDPGM 0, implicit $vgpr0", ""),
        ("gfx1200", "load vgpr0; KILL $vgpr0; $vgpr0 = IMPLICIT_DEF", ""),
        ("gfx1200", f"{PERMUTE}, implicit-def $vgpr4; read vgpr4", ""),
        ("gfx1200", "load vgpr0; S_NOP 0, implicit $vgpr0", "read loadcnt(0)"),
        ("gfx1200", "load vgpr1; $vgpr4 = V_MOV_B32_e32 $vgpr0, implicit $exec, implicit $vgpr0_vgpr1", ""),
        ("gfx1200", "load vgpr0; BUNDLE implicit $vgpr0 {; S_WAIT_LOADCNT 0; read vgpr0; }", ""),
        ("gfx1200", "BUNDLE implicit-def $vgpr0 {; load vgpr0; read vgpr0; }", "read loadcnt(0)"),
        ("gfx1200", "S_WAIT_DSCNT 64", "range dscnt(None)"),
        ("gfx1200", "S_WAIT_KMCNT 32", "range kmcnt(None)"),
        ("gfx1200", "S_WAIT_DSCNT 65536", "range dscnt(None)"),
        ("gfx1200", "S_WAIT_DSCNT 62", ""),
        ("gfx1200", "bb.0:; S_ENDPGM 0; bb.1:; load vgpr0; read vgpr0", ""),
        ("gfx1250", "load vgpr0; write exec_lo", "xcnt xcnt(0)"),
        ("gfx1250", "store vgpr0; load vgpr1; S_WAIT_LOADCNT 1; write vgpr0", "xcnt xcnt(1)"),
        ("gfx1250", "store vgpr0; GLOBAL_INV 8; S_WAIT_LOADCNT 0; write vgpr0", "xcnt xcnt(0)"),
        ("gfx1250", "scalar sgpr0; scalar sgpr1; S_WAIT_XCNT 1; write sgpr60", "xcnt xcnt(0)"),
        ("gfx1250", f"{ASYNC}; write vgpr100", ""),
        ("gfx1250", f"flat vgpr0{IN_LDS}; write vgpr100", ""),
        ("gfx942", "S_SENDMSG 1, implicit $exec, implicit $m0, implicit-def $vgpr0; read vgpr0", ""),
        ("gfx1250", f"store vgpr0; {ASYNC}; write vgpr0", "xcnt xcnt(0)"),
        ("gfx1250", f"{SIGNAL}; S_BARRIER_WAIT 1; {READ_SCC}", "read kmcnt(0)"),
        ("gfx1250", "store vgpr0; S_BARRIER", "barrier storecnt(0)"),
        ("gfx90a", "load vgpr0; S_BARRIER", ""),
        ("gfx942", "lds vgpr105;" + "lds vgpr1;" * 13 + "lds-store", "read lgkmcnt(13)"),
        ("gfx942", "lds vgpr105;" + "lds vgpr1;" * 14 + "lds-store", ""),
        ("gfx942", "lds vgpr105;" + "lds vgpr1;" * 14 + "store vgpr105", "read lgkmcnt(14)"),
        ("gfx1100", f"{HALF}; {STORE_HALF.format('hi')}", ""),
        ("gfx1100", f"{HALF}; {STORE_HALF.format('lo')}", "read vmcnt(0)"),
        ("gfx1200", f"{HALF}; {HALF}", "overwrite loadcnt(0)"),
        ("gfx1200", f"{HALF}; {LDS_OTHER_HALF}", "overwrite loadcnt(0)"),
        ("gfx1200", f"load vgpr0; {OTHER_HALF}", "overwrite loadcnt(0)"),
        ("gfx1200", f"{HALF}; {OTHER_HALF}; S_WAIT_LOADCNT 1; {READ_OTHER_HALF}", "read loadcnt(0)"),
        ("gfx1250", f"{HALF}; {OTHER_HALF}", "overwrite loadcnt(0)"),
        ("gfx1100", f"store vgpr0; {RELEASE}", ""),
        ("gfx1200", f"{SPILL}; store vgpr0; S_WAIT_STORECNT 1; {RELEASE}", ""),
        ("gfx1200", f"call; {RELEASE}", "release storecnt(0)"),
        ("gfx1030", f"{SPILL}; {RELEASE}", ""),
        ("gfx1250", f"bb.0:; store vgpr0; {ON_EXEC}; bb.1:; S_ENDPGM 0; bb.2:; write vgpr0", ""),
        ("gfx1250", f"store vgpr0; {RELEASE}; write vgpr0", ""),
        ("gfx1250", "scalar sgpr0; S_BARRIER_WAIT -1; write sgpr60", ""),
        ("gfx1250", "store vgpr0; S_SLEEP 1; write vgpr0", "xcnt xcnt(0)"),
        ("gfx950", f"{MARKED}; {MARKED}; WAIT_ASYNCMARK 1; {VMCNT[1]}; S_NOP 0", ""),
        ("gfx950", f"{MARKED}; WAIT_ASYNCMARK 0; SCHED_BARRIER 0; {VMCNT[0]}", ""),
        ("gfx1250", "load vgpr0; GLOBAL_PREFETCH_B8_SADDR undef $sgpr0_sgpr1, undef $vgpr0, 0, 8", ""),
        ("gfx950", f"{MARKED}; {MARKED}; WAIT_ASYNCMARK 1; ASYNCMARK; {VMCNT[1]}", ""),
        ("gfx950", f"{MARKED}; {MARKED}; WAIT_ASYNCMARK 1; ASYNCMARK; {VMCNT[2]}", "mark vmcnt(1)"),
        ("gfx950", f"{MARKED}; {MARKED}; {VMCNT[1]}; WAIT_ASYNCMARK 1", ""),
        ("gfx950", f"{MARKED}; {MARKED}; WAIT_ASYNCMARK 1; {VMCNT[2]}", "mark vmcnt(1)"),
        ("gfx950", f"{MARKED}; WAIT_ASYNCMARK 0; S_NOP 0; {VMCNT[0]}", "mark vmcnt(0)"),
        ("gfx950", f"{MARKED}; WAIT_ASYNCMARK 1; dma; ASYNCMARK; {VMCNT[1]}; WAIT_ASYNCMARK 0", ""),
        ("gfx950", f"bb.0:; bb.1:; bb.2:; {MARKED}; WAIT_ASYNCMARK 2; {VMCNT[2]}; {ON_SCC}; bb.3:", ""),
        (
            "gfx950",
            f"bb.0:; bb.1:; bb.2:; {MARKED}; WAIT_ASYNCMARK 2; {VMCNT[3]}; {ON_SCC}; bb.3:",
            "mark vmcnt(2)",
        ),
        ("gfx1250", f"{TENSOR}; ASYNCMARK; WAIT_ASYNCMARK 0; S_WAIT_ASYNCCNT 0", "mark tensorcnt(0)"),
        # A wait between two branches does nothing for the first one's edge.
        (
            "gfx942",
            f"bb.0:; load vgpr0; {ON_SCC}; {VMCNT[0]}; S_BRANCH %bb.1; bb.1:; S_ENDPGM 0; bb.2:; read vgpr0",
            "read vmcnt(0)",
        ),
        (
            "gfx942",
            f"bb.0:; load vgpr0; {ON_SCC}; {VMCNT[0]}; S_BRANCH %bb.1; bb.1:; read vgpr0; S_ENDPGM 0; bb.2:",
            "",
        ),
        ("gfx1250", f"{ASYNC}; lds vgpr0", "lds asynccnt(0)"),
        ("gfx1250", f"{ASYNC_STORE}; lds-store", "lds asynccnt(0)"),
        ("gfx942", "scalar sgpr4; call", "read lgkmcnt(0)"),
        ("gfx942", "scalar sgpr30; call", "overwrite lgkmcnt(0)"),
    ],
)
def test_facts(mcpu, code, expected):
    assert hazards(code, mcpu) == ([expected] if expected else [])


# For each rule: a kernel, its hazard under the rule, and its hazard without.
ASSUMPTIONS = {
    "full-counter": ("gfx942", "lds vgpr0;" + "lds-store;" * 15 + "read vgpr0", "", "read lgkmcnt(14)"),
    "samples-in-order": ("gfx1030", "sample vgpr0; load vgpr1; read vgpr0", "read vmcnt(1)", "read vmcnt(0)"),
    "flat-in-order": (
        "gfx1100",
        "flat vgpr0; load vgpr1; lds vgpr2; read vgpr0",
        "read vmcnt(1)",
        "read vmcnt(0)",
    ),
    "flat-address-space": (
        "gfx942",
        f"flat vgpr0 :: (load (s32), addrspace 1); {VMCNT[0]}; read vgpr0",
        "",
        "read lgkmcnt(0)",
    ),
    "lds-dma-wait": ("gfx942", f"dma; load vgpr1; lds vgpr0{IN_LDS}", "lds vmcnt(1)", ""),
    "lds-dma-vmcnt-only": ("gfx942", f"lds vgpr0; dma; {LGKMCNT[1]}; read vgpr0", "read lgkmcnt(0)", ""),
    "cache-counted": ("gfx942", f"load vgpr0; BUFFER_INV 0; {VMCNT[1]}; read vgpr0", "", "read vmcnt(0)"),
    "cache-in-order": ("gfx942", f"load vgpr0; dma; {VMCNT[1]}; read vgpr0", "", "read vmcnt(0)"),
    "load-overwrite": ("gfx1030", "load vgpr0; load vgpr0", "", "overwrite vmcnt(0)"),
    "lds-overwrite": ("gfx1200", "lds vgpr0; lds vgpr0", "", "overwrite dscnt(0)"),
    "d16-whole-register": ("gfx1100", f"{HALF}; {READ_OTHER_HALF}", "read vmcnt(0)", ""),
    "gds-sources": ("gfx1030", f"{GDS}; write vgpr2", "source expcnt(0)", ""),
    "late-scc": ("gfx1200", f"{SIGNAL}; {READ_SCC}", "read kmcnt(0)", ""),
    "barrier-settles-scc": ("gfx1200", f"{SIGNAL}; S_BARRIER_WAIT -1; {READ_SCC}", "", "read kmcnt(0)"),
    "barrier-drain": ("gfx908", "load vgpr0; S_BARRIER", "barrier vmcnt(0)", ""),
    "callee-drains": ("gfx942", "load vgpr0; call; read vgpr0", "", "read vmcnt(0)"),
    "xcnt": ("gfx1250", "store vgpr0; write vgpr0", "xcnt xcnt(0)", ""),
    "xcnt-in-order": ("gfx1250", "store vgpr0; store vgpr1; S_WAIT_XCNT 1; write vgpr0", "", "xcnt xcnt(0)"),
    "xcnt-switch": ("gfx1250", "store vgpr0; scalar sgpr0; write vgpr0", "", "xcnt xcnt(0)"),
    "xcnt-completion": (
        "gfx1250",
        "store vgpr0; load vgpr1; S_WAIT_LOADCNT 0; write vgpr0",
        "",
        "xcnt xcnt(1)",
    ),
    "xcnt-overwrite": ("gfx1250", "store vgpr0; store vgpr1; load vgpr1; write vgpr0", "", "xcnt xcnt(0)"),
    "xcnt-outlives-branches": (
        "gfx1250",
        f"store vgpr0; {ON_EXEC}; bb.1:; write vgpr0; bb.2:",
        "xcnt xcnt(0)",
        "",
    ),
    "xcnt-drains": ("gfx1250", "store vgpr0; S_BRANCH %bb.1; bb.1:; write vgpr0", "", "xcnt xcnt(0)"),
    "memory-ordered-bit": (
        "gfx1100",
        "sample vgpr0; load vgpr1; read vgpr0",
        "read vmcnt(0)",
        "read vmcnt(1)",
    ),
    "xcnt-atomic-runs": ("gfx1250", f"{ATOMIC}; S_WAIT_XCNT_soft 0; {ATOMIC}", "", "fence xcnt(0)"),
    "valu-interlock": (
        "gfx1200",
        f"{EXPERT}; $vgpr0 = V_EXP_F32_e32 $vgpr5; write vgpr0; write vgpr1; store vgpr0",
        "read va_vdst(1)",
        "read va_vdst(0)",
    ),
    "wide-wmma-last": (
        "gfx1250",
        f"{EXPERT}; write vgpr9; ${'_'.join(f'vgpr{n}' for n in range(8))} = {SCALED}; store vgpr9",
        "read va_vdst(1)",
        "read va_vdst(0)",
    ),
    "d16-same-queue": ("gfx1200", f"{HALF}; {OTHER_HALF}", "", "overwrite loadcnt(0)"),
    "async-copy": ("gfx1250", f"{ASYNC}; lds vgpr0", "lds asynccnt(0)", ""),
    "lds-across-barrier": (
        "gfx942",
        "write vgpr104; lds vgpr0; S_BARRIER; lds-store",
        "barrier lgkmcnt(0)",
        "",
    ),
    "lds-same-base": ("gfx942", "lds vgpr0; S_BARRIER; lds-store", "barrier lgkmcnt(0)", ""),
    "release-after-scratch": ("gfx1100", f"{SPILL}; store vgpr0; {RELEASE}", "release vscnt(1)", ""),
    "vskip": (
        "gfx942",
        "load vgpr0; S_SETVSKIP 1, 0; store vgpr1; S_SETVSKIP 0, 0; read vgpr0",
        "read vmcnt(0)",
        "read vmcnt(1)",
    ),
    "correlated-branches": (
        "gfx942",
        f"{ON_SCC}; bb.1:; load vgpr0; bb.2:; S_CBRANCH_SCC0 %bb.4, implicit $scc; bb.3:; read vgpr0; bb.4:",
        "",
        "read vmcnt(0)",
    ),
    "expert-scheduling": ("gfx1200", f"{EXPERT}; write vgpr0; store vgpr0", "read va_vdst(0)", ""),
    "valu-sources": ("gfx1200", f"{EXPERT}; read vgpr0; load vgpr0", "source va_vdst(0)", ""),
    "valu-pipes": (
        "gfx1200",
        f"{EXPERT}; write vgpr0; write vgpr1; store vgpr0",
        "read va_vdst(1)",
        "read va_vdst(0)",
    ),
    "scaled-wmma-twice": (
        "gfx1250",
        f"{EXPERT}; $vgpr0 = {SCALED}; $vgpr8 = {SCALED}; store vgpr0",
        "read va_vdst(2)",
        "read va_vdst(1)",
    ),
    "vsrc-in-order": (
        "gfx1200",
        f"{EXPERT}; store vgpr0; store vgpr1; write vgpr0",
        "source vm_vsrc(1)",
        "source vm_vsrc(0)",
    ),
    "vsrc-completion": (
        "gfx1200",
        f"{EXPERT}; store vgpr0; S_WAIT_STORECNT 0; write vgpr0",
        "",
        "source vm_vsrc(0)",
    ),
    "vsrc-translation": (
        "gfx1250",
        f"{EXPERT}; store vgpr0; S_WAIT_XCNT 0; write vgpr0",
        "",
        "source vm_vsrc(0)",
    ),
}


@pytest.mark.parametrize("rule", RULES)
def test_each_assumption_can_be_switched_off(rule):
    mcpu, code, with_it, without_it = ASSUMPTIONS[rule]
    function = build(f"bb.0:; {code}", mcpu)
    if rule == "memory-ordered-bit":
        function = replace(function, attributes={"memory-ordered": "false"})
    result = function.with_blocks(
        block.with_instructions(each for each in block.instructions if not each.is_soft)
        for block in function.blocks
    )
    assert summary(check(result, function).hazards) == ([with_it] if with_it else [])
    assert summary(check(result, function, without=[rule]).hazards) == ([without_it] if without_it else [])


def test_an_unknown_rule_is_refused_with_the_known_ones():
    with pytest.raises(WaitlabError, match=r"unknown rule 'nope'.*full-counter"):
        check(build("S_NOP 0"), without=["nope"])


def test_a_counter_is_not_full_one_short_of_its_limit():
    assert hazards("lds vgpr0;" + "lds-store;" * 14 + "read vgpr0", "gfx942") == ["read lgkmcnt(14)"]


def test_a_counter_does_not_fill_in_a_loop_that_may_run_once():
    code = "bb.0:; lds vgpr0; bb.1:; lds-store; S_CBRANCH_SCC1 %bb.1, implicit $scc; bb.2:; read vgpr0"
    assert hazards(code) == ["read dscnt(1)"]


@pytest.mark.parametrize(
    ("mcpu", "code", "expected"),
    [
        ("gfx942", "write sgpr4", ["overwrite lgkmcnt(0)"]),
        ("gfx942", f"{VMCNT[0]}; read vgpr0", ["read lgkmcnt(0)"]),
        ("gfx942", f"{DRAIN}; read vgpr0; {RETURN}", []),
        ("gfx942", f"{DRAIN}; store vgpr0; {RETURN}", ["return vmcnt(0)"]),
        ("gfx1030", f"{DRAIN}; store vgpr0; {RETURN}", []),
        ("gfx1200", f"{DRAIN}; GLOBAL_INV 8; {RETURN}", []),
        ("gfx1200", f"{DRAIN}; lds vgpr0; {RETURN}", ["return dscnt(0)"]),
        ("gfx1200", f"{DRAIN}; lds vgpr0; SI_TCRETURN $sgpr4_sgpr5, 0, 0, implicit $vgpr0", []),
        ("gfx1250", f"S_WAIT_LOADCNT_DSCNT 0; S_WAIT_KMCNT 0; write vgpr0; {RETURN}", []),
    ],
)
def test_callees(mcpu, code, expected):
    assert hazards(code, mcpu, entry=False) == expected


def test_a_split_workgroup_has_no_lds_for_flat_to_reach():
    assert hazards(f"flat vgpr0; {VMCNT[0]}; read vgpr0", "gfx90a", mattr="+tgsplit") == []


def test_a_load_at_an_old_barrier_is_a_warning_in_final_code():
    report = check(build("load vgpr0; S_BARRIER", "gfx908", final=True))
    assert (report.verdict, summary(report.warnings)) == ("safe", ["barrier vmcnt(0)"])


def test_a_function_can_promise_that_only_scratch_instructions_reach_scratch():
    def findings(store):
        function = build(f"{store}; {RELEASE}", "gfx1100")
        report = check(replace(function, attributes={"amdgpu-no-flat-scratch-init": ""}))
        return summary(report.hazards + report.warnings)

    assert findings("FLAT_STORE_DWORD $vgpr0_vgpr1, $vgpr2, 0, 0, implicit $exec") == []
    assert findings(SPILL) == ["release vscnt(0)"]


def test_xcnt_findings_are_warnings_without_replay():
    function = build("store vgpr0; write vgpr0", "gfx1250", final=True)
    report = check(replace(function, attributes={"xcnt-replay": "false"}))
    assert (report.verdict, summary(report.warnings)) == ("safe", ["xcnt xcnt(0)"])


@pytest.mark.parametrize(
    ("mcpu", "code", "expected"),
    [
        ("gfx1200", "lds-store; S_BARRIER_SIGNAL_IMM -1; S_BARRIER_WAIT -1", ["barrier dscnt(0)"]),
        ("gfx942", "lds-store; lds vgpr0; S_BARRIER", ["barrier lgkmcnt(1)"]),
        ("gfx942", "lds vgpr0; S_BARRIER", []),
        ("gfx942", "dma; lds vgpr0", ["lds vmcnt(0)"]),
        ("gfx942", f"dma; {PERMUTE}", []),
        ("gfx1250", f"{ASYNC}; {NEW_ADDRESS}; lds vgpr0{IN_LDS}", ["lds asynccnt(0)"]),
        (
            "gfx1250",
            f"{ASYNC}; {ASYNC_STORE}; S_WAIT_ASYNCCNT 1; {NEW_ADDRESS}; lds vgpr0",
            ["lds asynccnt(0)"],
        ),
        ("gfx1250", f"{ASYNC}; S_WAIT_ASYNCCNT 0; lds vgpr0", []),
        ("gfx1250", f"{ASYNC_STORE}; lds vgpr0", []),
        ("gfx1250", f"{ASYNC_STORE}; {NEW_ADDRESS}; lds-store", ["lds asynccnt(0)"]),
        ("gfx1250", f"{TENSOR}; S_WAIT_ASYNCCNT 0; lds vgpr0", ["lds tensorcnt(0)"]),
        ("gfx1250", f"{TENSOR}; S_WAIT_TENSORCNT 0; lds vgpr0", []),
        ("gfx950", f"{MARKED}; lds vgpr0{IN_LDS}", ["lds vmcnt(0)"]),
        ("gfx1250", f"bb.0:; store vgpr0; {ON_SCC}; bb.1:; write vgpr0; bb.2:", ["xcnt xcnt(0)"]),
        (
            "gfx1100",
            f"FLAT_STORE_DWORD $vgpr0_vgpr1, $vgpr2, 0, 0, implicit $exec; {RELEASE}",
            ["release vscnt(0)"],
        ),
        ("gfx1200", "S_WAIT_DSCNT 63", ["range dscnt(None)"]),
    ],
)
def test_warnings(mcpu, code, expected):
    report = check(build(code, mcpu))
    assert (report.verdict, summary(report.warnings)) == ("safe", expected)


@pytest.mark.parametrize(("offset", "expected"), [(0, ["lds vmcnt(0)"]), (252, ["lds vmcnt(0)"]), (256, [])])
def test_a_load_to_lds_fills_a_piece_for_each_lane(offset, expected):
    code = (
        "dma :: (store (s32) into %ir.tile, addrspace 3);"
        f"lds vgpr0 :: (load (s32) from %ir.tile + {offset}, addrspace 3)"
    )
    assert hazards(code, "gfx942") == expected


def test_the_manual_names_every_assumption_and_the_command_gives_its_source(capsys):
    manual = (Path(__file__).parents[2] / "docs" / "verifier.md").read_text("utf-8")
    assert [name for name in RULES if f"`{name}`" not in manual] == []
    assert main(["policies"]) == 0
    printed = "".join(capsys.readouterr().out.split())
    for rule in RULES.values():
        assert "".join(f"{rule.name} {rule.help} Source: {rule.source}".split()) in printed
