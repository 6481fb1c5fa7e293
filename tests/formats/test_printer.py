"""Inserted instructions, spelt as assembly."""

from dataclasses import replace

import pytest

from tests.formats.support import run, snippet
from waitlab import isa
from waitlab.errors import WaitlabError
from waitlab.formats.assembly.printer import wait_text
from waitlab.program import Instruction, immediate, register

NULL, VCC = register("sgpr_null", undef=True), register("vcc")
INSERTED = {
    "gfx942": [
        ("S_WAITCNT", 3952, "s_waitcnt vmcnt(0)"),
        ("S_WAITCNT_soft", 0, "s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0)"),
        ("S_WAITCNT", 0xCF7F, "s_waitcnt vmcnt(63) expcnt(7) lgkmcnt(15)"),
        ("BUFFER_INV", 0, register("exec", implicit=True), "buffer_inv"),
        ("BUFFER_INV", 17, "buffer_inv sc0 sc1"),
        ("S_MOV_B64", VCC._replace(is_def=True), VCC, "s_mov_b64 vcc, vcc"),
        ("S_DCACHE_WB", "s_dcache_wb"),
    ],
    "gfx1100": [
        ("S_WAITCNT_VSCNT", NULL, 3, "s_waitcnt_vscnt null, 0x3"),
        ("S_WAITCNT_DEPCTR", 0xFFFE, "s_waitcnt_depctr 0xfffe"),
        ("S_NOP", 0, "s_nop 0"),
        ("S_SENDMSG", 3, "s_sendmsg sendmsg(MSG_DEALLOC_VGPRS)"),
    ],
    "gfx1201": [
        ("S_WAIT_LOADCNT_DSCNT", 257, "s_wait_loadcnt_dscnt 0x101"),
        ("S_WAITCNT_DEPCTR", 0x0F83, "s_wait_alu depctr_va_vdst(0) depctr_vm_vsrc(0)"),
        ("S_SETREG_IMM32_B32", 2, 2074, "s_setreg_imm32_b32 hwreg(HW_REG_WAVE_SCHED_MODE, 0, 2), 2"),
        ("S_ALLOC_VGPR", 0, "s_alloc_vgpr 0"),
    ],
}


@pytest.mark.needs("llvm-mc-22")
@pytest.mark.parametrize("mcpu", INSERTED)
def test_inserted_instructions_are_spelt_as_llvm_prints_them(mcpu):
    texts = []
    for name, *operands, expected in INSERTED[mcpu]:
        made = Instruction.make(name, *(immediate(o) if isinstance(o, int) else o for o in operands))
        assert wait_text(made, isa.target(mcpu)) == expected
        texts.append(expected)
    printed = run("llvm-mc", "-triple=amdgcn", f"-mcpu={mcpu}", text="\n".join(texts))
    assert [line.strip() for line in printed.splitlines()][-len(texts) :] == texts


@pytest.mark.parametrize("written", ["", " wait_exp:7"])
def test_a_changed_wait_goes_by_its_operands(written):
    function = snippet(f"s_waitcnt vmcnt(3)\nv_interp_p10_f32 v0, v1, v2, v3{written}", "gfx1100")
    wait, interpolation = function.instructions()
    operands = list(interpolation.operands)
    operands[interpolation.opcode.operand_names.index("waitexp")] = immediate(1)
    changed = replace(wait, operands=(immediate(0xFC07),)), replace(interpolation, operands=tuple(operands))
    assert [wait_text(each, function.target) for each in changed] == [
        "s_waitcnt lgkmcnt(0)",
        "v_interp_p10_f32 v0, v1, v2, v3 wait_exp:1",
    ]


def test_what_has_no_spelling_is_refused():
    with pytest.raises(WaitlabError, match="'V_NOP_e32' cannot be written"):
        wait_text(Instruction.make("V_NOP_e32"), isa.target("gfx942"))
