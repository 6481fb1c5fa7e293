"""What cannot be checked is never called safe, and what can be is not given up on."""

import pytest

from tests.verifier.cases import VMCNT, build, summary
from waitlab.verifier import check

MOVE_FROM_ARRAY = "$vgpr9 = V_MOVRELS_B32_e32 $vgpr4, implicit $m0, implicit $exec"
INDEX_ON = "S_SET_GPR_IDX_ON $sgpr0, 1, implicit-def $m0, implicit $m0"


def asm(text, operands=""):
    return f'INLINEASM &"{text}", 1 /* sideeffect attdialect */{operands}'


@pytest.mark.parametrize(
    ("code", "kind"),
    [
        (["$vgpr0 = V_FROM_THE_FUTURE $vgpr1"], "unknown-opcode"),
        (["SI_SPILL_V32_SAVE $vgpr0, 0, $sgpr32, 0, implicit $exec"], "unknown-opcode"),
        (["S_SETPC_B64 $sgpr0_sgpr1"], "indirect-jump"),
        (["S_RFE_B64 $sgpr0_sgpr1"], "indirect-jump"),
        ([asm("global_load_dword $0, $1, off")], "inline-asm"),
        ([asm(r"v_mov_b32 v0, 0\0A\09DS_READ_B32 v1, v0")], "inline-asm"),
        ([asm("s_load_dword s0, s[2:3], 0")], "inline-asm"),
        ([asm("s_memtime s[0:1]")], "inline-asm"),
        ([asm("s_sendmsg 1")], "inline-asm"),
        ([asm("s_cbranch_scc1 done")], "inline-asm"),
        ([asm(".long 0xdc508000")], "inline-asm"),
        ([asm("s_waitcnt vmcnt($0)")], "inline-asm"),
        *(
            ([asm(f"v_mov_b32 v0, {register}")], "inline-asm")
            for register in (
                "v[$0]",
                "v$0",
                "v${0:c}",
                "v[1+2]",
                "v[base]",
                "v[0x10]",
                "v[010]",
                "s[2:$0]",
                "v1$0",
            )
        ),
        ([asm("s_setvskip 1, 0")], "inline-asm"),
        ([asm("s_setreg_b32 hwreg(HW_REG_MODE), s0")], "inline-asm"),
        (["load vgpr6", MOVE_FROM_ARRAY], "indexed-register"),
        (["load vgpr120", INDEX_ON, "read vgpr4", "S_SET_GPR_IDX_OFF"], "indexed-register"),
        ([INDEX_ON], "indexed-register"),
    ],
)
def test_incomplete_with_the_reason(code, kind):
    report = check(build(code, "gfx942"))
    assert report.verdict == "incomplete"
    assert [finding.kind for finding in report.unchecked] == [kind]
    assert f":{report.unchecked[0].line}: unchecked: " in str(report)


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ([asm(""), asm("; ds_read_b32 in a comment"), asm(r"s_nop 0\0Av_pk_mul_f32 $0, $1, $2")], []),
        (["load vgpr0", asm("v_mov_b32 v9, $0", ", 9, $vgpr0")], ["read vmcnt(0)"]),
        (["load vgpr1", asm("v_lshlrev_b64 v[8:9], 1, v[0:1]")], ["read vmcnt(0)"]),
        (["load vgpr0", asm("s_waitcnt vmcnt(0)", ", 9, $vgpr0"), "read vgpr0"], []),
        (["load vgpr0", asm(r"S_WAITCNT vmcnt(0) & lgkmcnt(0)\0As_barrier"), "read vgpr0"], []),
        (["load vgpr0", asm("s_waitcnt 0"), "read vgpr0"], []),
        (["load vgpr0", asm("s_waitcnt lgkmcnt(0)"), "read vgpr0"], ["read vmcnt(0)"]),
        (["load vgpr0", asm(r"v_mov_b32 v9, v0\0As_waitcnt vmcnt(0)")], ["read vmcnt(0)"]),
        (["load vgpr6", VMCNT[0], MOVE_FROM_ARRAY], []),
        (["load vgpr3", MOVE_FROM_ARRAY], []),
        (["load vgpr6", f"{MOVE_FROM_ARRAY}, implicit $vgpr4_vgpr5_vgpr6_vgpr7"], ["read vmcnt(0)"]),
        (["load vgpr8", f"{MOVE_FROM_ARRAY}, implicit $vgpr4_vgpr5_vgpr6_vgpr7"], []),
        (
            ["bb.0:", "successors: %bb.1", "load vgpr0", "S_SETPC_B64 $sgpr0_sgpr1", "bb.1:", "read vgpr0"],
            ["read vmcnt(0)"],
        ),
        (["load vgpr1", asm("v_mov_b32 v9, v [ 1 ]")], ["read vmcnt(0)"]),
        (["load vgpr1", asm("v_lshlrev_b64 [v8, v9], 1, [v0, v1]")], ["read vmcnt(0)"]),
        (
            [
                "load vgpr1",
                asm("v_add_u32 ${0:r}, $1, v2"),
                asm("s_setreg_imm32_b32 hwreg(HW_REG_MODE, 0, 4), 1"),
            ],
            [],
        ),
        (["scalar vcc_lo", asm("v_cndmask_b32 v0, v1, v2")], ["read lgkmcnt(0)"]),
    ],
)
def test_checked_in_full(code, expected):
    report = check(build(code, "gfx942"))
    assert (summary(report.hazards), report.unchecked) == (expected, ())


def test_a_hazard_outranks_what_was_not_checked():
    report = check(build("load vgpr0; V_FROM_THE_FUTURE; read vgpr0"))
    assert report.verdict == "hazard" and report.unchecked
