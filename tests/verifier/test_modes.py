"""Expert scheduling and VSKIP: what a wave must wait for depends on the mode that it has set."""

import pytest

from tests.verifier.cases import assembled, build, summary
from waitlab.verifier import check, explain_waits

SWITCH = "s_setreg_imm32_b32 hwreg(HW_REG_WAVE_SCHED_MODE, 0, 2), {}"
ON, OFF = SWITCH.format(2), SWITCH.format(0)
VALU = "s_wait_alu depctr_va_vdst({})".format
SOURCES = "s_wait_alu depctr_vm_vsrc({})".format
STORE = "global_store_b32 v[10:11], v{}, off".format
MAKE = "v_mov_b32 v{}, 0".format
COPY = "global_load_async_to_lds_b32 v1, v[2:3], off"


def hazards(code, mcpu):
    report = check(assembled(code, mcpu))
    assert not report.unchecked
    return ", ".join(summary(report.hazards))


@pytest.mark.parametrize("mcpu", ["gfx1201", "gfx1250"])
@pytest.mark.parametrize(
    ("code", "expected"),
    [
        (f"{MAKE(1)}; v_add_f32 v2, v1, v1; {MAKE(1)}", ""),
        (f"{MAKE(1)}; {VALU(0)}; {STORE(1)}", ""),
        (f"{MAKE(1)}; {MAKE(2)}; {VALU(1)}; {STORE(1)}", ""),
        (f"{MAKE(1)}; {MAKE(2)}; {VALU(1)}; {STORE(2)}", "read va_vdst(0)"),
        (f"v_exp_f32 v1, v0; {MAKE(2)}; {VALU(1)}; {STORE(1)}", "read va_vdst(0)"),
        (f"v_add_f64 v[2:3], v[4:5], v[6:7]; {MAKE(1)}; {VALU(1)}; {STORE(2)}", "read va_vdst(0)"),
        (f"{MAKE(1)}; v_exp_f32 v2, v0; {MAKE(3)}; {VALU(1)}; {STORE(1)}", ""),
        (f"{MAKE(1)};" + f"{MAKE(2)};" * 40 + STORE(1), "read va_vdst(14)"),
        (f"{MAKE(1)}; ds_load_b32 v1, v5", "overwrite va_vdst(0)"),
        ("v_add_f32 v2, v1, v1; ds_load_b32 v1, v5", "source va_vdst(0)"),
        ("v_add_f32 v2, v1, v1; ds_store_b32 v5, v1", ""),
        (f"{STORE(1)}; {SOURCES(0)}; {MAKE(1)}", ""),
        (f"{STORE(1)}; ds_load_b32 v1, v5", "source vm_vsrc(0)"),
        (f"ds_store_b32 v5, v1; {STORE(2)}; ds_store_b32 v5, v3; {SOURCES(1)}; {MAKE(1)}", ""),
        (f"ds_store_b32 v5, v1; {STORE(2)}; {SOURCES(1)}; {MAKE(1)}", "source vm_vsrc(0)"),
        (f"ds_store_b32 v5, v1; ds_store_b32 v5, v2; s_wait_dscnt 1; {MAKE(1)}", ""),
        (f"ds_store_b32 v5, v1; ds_store_b32 v5, v2; s_wait_dscnt 1; {MAKE(2)}", "source vm_vsrc(0)"),
        (f"ds_store_b32 v5, v1; {STORE(2)}; s_wait_storecnt 0; {MAKE(1)}", "source vm_vsrc(0)"),
        (f"{STORE(1)}; global_load_b32 v2, v[10:11], off; s_wait_loadcnt 0; {MAKE(1)}", ""),
        (f"again: {STORE(1)}; {SOURCES(0)}; {MAKE(1)}; s_cbranch_vccz again", "read va_vdst(0)"),
        (f"{MAKE(1)}; s_cbranch_vccz past; {MAKE(2)}; past: {VALU(1)}; {STORE(1)}", "read va_vdst(0)"),
        (f"{MAKE(1)}; {OFF}; {STORE(1)}; {MAKE(1)}", ""),
        (f"s_cbranch_vccz past; {OFF}; past: {MAKE(1)}; {STORE(1)}", "read va_vdst(0)"),
        (f"s_setreg_imm32_b32 hwreg(26, 2, 1), 0; {MAKE(1)}; {STORE(1)}", "read va_vdst(0)"),
    ],
)
def test_expert_mode(code, expected, mcpu):
    assert hazards(f"{ON}; {code}", mcpu) == expected
    assert hazards(code, mcpu) == ""


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        (f"{ON}; {MAKE(1)}; {COPY}", "read va_vdst(0)"),
        (f"{ON}; {MAKE(4)}; {COPY}; {VALU(1)}; {STORE(4)}", "read va_vdst(0)"),
        (f"{ON}; {COPY}; s_wait_dscnt 0; {MAKE(2)}", "source vm_vsrc(0)"),
        (f"{ON}; {COPY}; s_wait_xcnt 0; {MAKE(2)}", "source vm_vsrc(0)"),
        (f"{ON}; {COPY}; s_wait_asynccnt 0; {MAKE(2)}", ""),
        (f"{ON}; {STORE(1)}; {STORE(2)}; s_wait_xcnt 1; {MAKE(1)}", ""),
        (f"{ON}; {STORE(1)}; s_barrier_signal -1; {MAKE(1)}", "source vm_vsrc(0)"),
        (f"{ON}; ds_store_b32 v5, v1; s_wait_xcnt 0; {MAKE(1)}", "source vm_vsrc(0)"),
        (f"{MAKE(1)}; {STORE(1)}; {ON}", ""),
        (f"s_setreg_b32 hwreg(26, 0, 2), s0; {MAKE(1)}; {STORE(1)}", "read va_vdst(0)"),
        (f"s_mov_b32 s0, 0; s_setreg_b32 hwreg(26, 0, 2), s0; {MAKE(1)}; {STORE(1)}", ""),
    ],
)
def test_expert_mode_on_gfx1250(code, expected):
    assert hazards(code, "gfx1250") == expected


def test_inline_assembly_takes_part_in_expert_mode():
    on = "S_SETREG_IMM32_B32 2, 2074"
    make, wait = (f'INLINEASM &"{text}", 1' for text in (MAKE(1), VALU(0)))
    assert summary(check(build([on, make, "store vgpr1"])).hazards) == ["read va_vdst(0)"]
    assert check(build([on, make, wait, "store vgpr1"])).verdict == "safe"


def test_a_wait_that_frees_a_source_is_needed():
    (use,) = explain_waits(assembled(f"{ON}; ds_load_b32 v1, v5; s_wait_dscnt 0; {MAKE(5)}", "gfx1201"))
    assert (use.loosest, use.register) == (0, "v5")


LOAD = "global_load_dword v{}, v[10:11], off".format
USE = "v_mov_b32 v9, v{}".format


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        (f"{LOAD(1)}; s_setvskip 0, 0; {LOAD(2)}; {USE(1)}", "read vmcnt(1)"),
        (f"{LOAD(1)}; s_setvskip 1, 1; {LOAD(2)}; {USE(1)}", "read vmcnt(1)"),
        (f"{LOAD(1)}; s_setvskip s0, 0; {LOAD(2)}; s_setvskip 0, 0; {USE(1)}", "read vmcnt(0)"),
        (f"s_setvskip s0, 0; {LOAD(1)}; s_setvskip 0, 0; {LOAD(2)}; {USE(1)}", "read vmcnt(1)"),
        (f"s_setvskip 1, 0; {LOAD(1)}; s_setvskip 0, 0; {USE(1)}", ""),
        (f"{LOAD(1)}; s_setvskip 1, 0; {USE(1)}", ""),
        (f"{LOAD(1)}; s_setvskip s0, 0; {USE(1)}", "read vmcnt(0)"),
        (f"{LOAD(1)}; s_cbranch_vccz past; s_setvskip 1, 0; past: {LOAD(2)}; {USE(1)}", "read vmcnt(0)"),
        (
            f"{LOAD(1)}; s_setreg_imm32_b32 hwreg(1, 28, 1), 1; {LOAD(2)}; s_setvskip 0, 0; {USE(1)}",
            "read vmcnt(0)",
        ),
        (f"{LOAD(1)}; s_setreg_b32 hwreg(HW_REG_MODE, 0, 4), s0; {LOAD(2)}; {USE(1)}", "read vmcnt(1)"),
    ],
)
def test_vskip(code, expected):
    assert hazards(code, "gfx90a") == expected
