"""The waits of the input, honoured or not."""

import pytest

from tests.support import mir
from tests.verifier.cases import LGKMCNT, VMCNT, build, summary
from waitlab import formats
from waitlab.errors import WaitlabError
from waitlab.program import Instruction, immediate
from waitlab.verifier import check

SOFT_VMCNT = [text.replace("S_WAITCNT", "S_WAITCNT_soft") for text in VMCNT]
FROM_LDS = "BUFFER_STORE_LDS_DWORD $sgpr8_sgpr9_sgpr10_sgpr11, $sgpr8, 0, 0, 0, implicit $exec, implicit $m0"
SKIP = "S_CBRANCH_SCC1 %bb.{}, implicit $scc"
INTERPOLATE = "$vgpr5 = V_INTERP_P10_F32_inreg 0, $vgpr8, 0, $vgpr9, 0, $vgpr8, 0, {}, implicit $m0"


@pytest.mark.parametrize(
    ("mcpu", "before", "after", "expected"),
    [
        ("gfx1200", "lds-store; S_WAIT_DSCNT_soft 0; S_NOP 1", "lds-store; S_NOP 1", "dscnt(0)"),
        ("gfx1200", "lds-store; S_WAIT_DSCNT 0; S_NOP 1", "lds-store; S_NOP 1; S_WAIT_DSCNT 0", "dscnt(0)"),
        ("gfx1200", "lds-store; S_WAIT_DSCNT_soft 0", "lds-store", "dscnt(0)"),
        ("gfx1200", "lds-store; S_NOP 1; S_WAIT_DSCNT 0", "lds-store; S_WAIT_STORECNT_DSCNT 0; S_NOP 1", ""),
        ("gfx1200", "load vgpr0; S_WAIT_DSCNT_soft 0; S_NOP 1", "load vgpr0; S_NOP 1", ""),
        ("gfx1200", "call; S_WAIT_STORECNT_soft 0; S_NOP 1", "call; S_NOP 1", "storecnt(0)"),
        ("gfx942", f"store vgpr0; {SOFT_VMCNT[1]}", "store vgpr0", ""),
        (
            "gfx942",
            f"store vgpr0; store vgpr0; {VMCNT[1]}",
            f"store vgpr0; store vgpr0; {VMCNT[2]}",
            "vmcnt(1)",
        ),
        ("gfx942", f"store vgpr0; {SOFT_VMCNT[1]}", "store vgpr0; BUFFER_INV 0", ""),
        (
            "gfx942",
            f"BUFFER_WBL2 16; {SOFT_VMCNT[0]}; store vgpr0",
            "BUFFER_WBL2 16; store vgpr0",
            "vmcnt(0)",
        ),
        ("gfx90a", f"BUFFER_WBL2 1; {SOFT_VMCNT[0]}; store vgpr0", "BUFFER_WBL2 1; store vgpr0", "vmcnt(0)"),
        ("gfx942", "dma; S_WAITCNT_lds_direct; S_BARRIER", "dma; S_BARRIER", "vmcnt(0)"),
        ("gfx90a", f"{FROM_LDS}; S_WAITCNT_lds_direct", FROM_LDS, ""),
        ("gfx942", "dma; load vgpr0; S_WAITCNT_lds_direct", f"dma; load vgpr0; {VMCNT[1]}", ""),
        ("gfx942", f"{LGKMCNT[0]}; S_ENDPGM 0", f"{LGKMCNT[0]}; S_DCACHE_WB; S_ENDPGM 0", ""),
        ("gfx1200", "S_WAIT_KMCNT_soft 0; S_ENDPGM 0", "S_NOP 0; S_SENDMSG 3; S_ENDPGM 0", ""),
        (
            "gfx1100",
            f"export 0 vgpr0; S_WAITCNT_soft 65520; {INTERPOLATE.format(7)}",
            f"export 0 vgpr0; {INTERPOLATE.format(0)}",
            "",
        ),
        (
            "gfx1100",
            f"export 0 vgpr0; {INTERPOLATE.format(0)}",
            f"export 0 vgpr0; {INTERPOLATE.format(7)}",
            "expcnt(0)",
        ),
    ],
)
def test_what_the_wait_would_have_completed_is_complete(mcpu, before, after, expected):
    report = check(build(after, mcpu), build(before, mcpu))
    assert summary(report.hazards) == ([f"fence {expected}"] if expected else [])


def test_a_fence_that_spares_some_counts_every_trip():
    loop = f"bb.0:; bb.1:; store vgpr0; {SKIP.format(1)}; bb.2:; {{}} S_NOP 1"
    report = check(build(loop.format(""), "gfx942"), build(loop.format(f"{SOFT_VMCNT[3]};"), "gfx942"))
    assert [hazard.path for hazard in report.hazards] == [("bb.1",) * 4 + ("bb.2",)]


def test_the_input_settles_whether_a_store_matters_at_a_barrier():
    function = build("lds-store; S_BARRIER", "gfx942")
    assert check(function).warnings and not check(function, function).warnings


@pytest.mark.parametrize(
    "after",
    [
        f"bb.0:; store vgpr0; {SKIP.format(3)}; bb.1:; load vgpr1; bb.2:; {{}} S_ENDPGM 0;"
        "bb.3:; BUFFER_INV 0; S_BRANCH %bb.2",
        f"bb.0:; store vgpr0; {SKIP.format(3)}; bb.1:; BUFFER_INV 0; bb.2:; load vgpr1;"
        "bb.3:; {} S_ENDPGM 0",
        f"bb.7:; store vgpr0; {SKIP.format(0)}; bb.1:; load vgpr1; BUFFER_INV 0; bb.0:; {{}} S_ENDPGM 0",
    ],
)
def test_blocks_may_be_added_and_renumbered(after):
    before = f"bb.0:; store vgpr0; {SKIP.format(2)}; bb.1:; load vgpr1; bb.2:; {SOFT_VMCNT[0]}; S_ENDPGM 0"
    for wait, expected in (("", ["fence vmcnt(0)"]), (f"{VMCNT[0]};", [])):
        assert (
            summary(check(build(after.format(wait), "gfx942"), build(before, "gfx942")).hazards) == expected
        )


def test_a_result_that_shares_the_instructions_of_its_input():
    before = build("lds-store; S_WAIT_DSCNT_soft 0; S_BARRIER_SIGNAL_IMM -1")
    store, fence, barrier = before.blocks[0].instructions
    made = Instruction.make("S_WAIT_DSCNT", immediate(0), line=barrier.line)
    for kept, verdict in (([], "hazard"), ([made], "safe"), ([fence.with_wait("S_WAIT_DSCNT", 1)], "hazard")):
        after = before.with_blocks([before.blocks[0].with_instructions([store, *kept, barrier])])
        assert check(after, before).verdict == verdict


@pytest.mark.parametrize(
    ("after", "options", "cause"),
    [
        (f"bb.0:; load vgpr1; {SKIP.format(0)}; bb.1:", {}, r"line 8, '\$vgpr1 = .*does not match line 8"),
        (f"bb.0:; {SKIP.format(0)}; bb.1:", {}, "bb.0 lacks line 8 of the input"),
        (f"bb.0:; load vgpr0; {SKIP.format(0)}; bb.1:; store vgpr0", {}, "does not match the input"),
        ("bb.0:; load vgpr0", {}, "1 blocks, and the input has 2"),
        (f"bb.0:; load vgpr0; {SKIP.format(1)}; bb.1:", {}, "leads to other blocks"),
        ("load vgpr0", {"mcpu": "gfx942"}, "it is for gfx942, and the input is for gfx1200"),
        ("load vgpr0", {"final": True}, "one is MIR"),
    ],
)
def test_another_function_is_refused(after, options, cause):
    with pytest.raises(WaitlabError, match=cause):
        check(build(after, **options), build(f"bb.0:; load vgpr0; {SKIP.format(0)}; bb.1:"))


def test_inline_assembly_matches_its_input_in_either_versions_spelling():
    code = 'INLINEASM &"", {}, {}, def $vgpr1\nS_ENDPGM 0'.format
    given = formats.parse(mir(code(1, 1245194), "gfx1030"), "in.mir").functions[0]
    printed = formats.parse(mir(code("sideeffect attdialect", "regdef:VGPR_32"), "gfx1030"), "out.mir")
    assert check(printed.functions[0], given).verdict == "safe"
