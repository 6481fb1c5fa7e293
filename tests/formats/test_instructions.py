"""Single lines of assembly, and what they read, write and wait for."""

# ruff: noqa: E501  (a table, one instruction a row)

import random
import re

import pytest

from tests.formats.support import assemble, run, snippet, summary
from waitlab import formats
from waitlab.errors import InputError
from waitlab.isa import Counter

pytestmark = pytest.mark.usefixtures("no_llvm")


def decoded(text, mcpu):
    return snippet(f"{text}\ns_endpgm", mcpu).blocks[0].instructions[0]


@pytest.mark.parametrize(("mcpu", "text", "opcode", "written", "read"), [
    ("gfx942", "global_load_dwordx2 v[4:5], v1, s[2:3] nt", "GLOBAL_LOAD_DWORDX2_SADDR", "v[4:5]", "s[2:3], v1"),
    ("gfx942", "global_store_dword v[2:3], a7, off", "GLOBAL_STORE_DWORD", "", "v[2:3], a7"),
    ("gfx90a", "ds_read_b64 a[0:1], v9 offset:8", "DS_READ_B64_gfx9", "a[0:1]", "v9"),
    ("gfx90a", "global_load_dword v0, v[2:3], off glc scc", "GLOBAL_LOAD_DWORD", "v0", "v[2:3]"),
    ("gfx90a", "buffer_load_dword v1, s[4:7], 0 offen lds", "BUFFER_LOAD_DWORD_LDS_OFFEN", "", "m0, s[4:7], v1"),
    ("gfx90a", "buffer_load_dword v0, v1, s[4:7], s2, offen offset:4", "BUFFER_LOAD_DWORD_OFFEN", "v0", "s2, s[4:7], v1"),
    ("gfx942", "buffer_atomic_add v1, off, s[4:7], 0", "BUFFER_ATOMIC_ADD_OFFSET", "", "s[4:7], v1"),
    ("gfx942", "buffer_atomic_add v1, off, s[4:7], 0 sc0", "BUFFER_ATOMIC_ADD_OFFSET_RTN", "v1", "s[4:7], v1"),
    ("gfx942", "v_fmac_f32 v0, -|v1|, s3", "V_FMAC_F32_e64", "v0", "s3, v[0:1]"),
    ("gfx942", "v_add_co_u32 v0, vcc, v1, v2", "V_ADD_CO_U32_e32", "vcc_lo, vcc_hi, v0", "v[1:2]"),
    ("gfx942", "v_add_co_u32 v0, s[8:9], v1, v2", "V_ADD_CO_U32_e64", "s[8:9], v0", "v[1:2]"),
    ("gfx942", "v_mov_b32 v0, v1 row_shr:1 bound_ctrl:0", "V_MOV_B32_dpp", "v0", "v[0:1]"),
    ("gfx942", "s_load_dwordx2 [s0, s1], s[ 4 : 5 ]", "S_LOAD_DWORDX2_IMM", "s[0:1]", "s[4:5]"),
    ("gfx942", "s_add_u32 s0, s0, table@rel32@lo+4", "S_ADD_U32", "scc, s0", "s0"),
    ("gfx950", "v_permlane32_swap_b32 v1, v3", "V_PERMLANE32_SWAP_B32_e32", "v1, v3", "v1, v3"),
    ("gfx1030", "v_cmp_lt_f32 v0, v1", "V_CMP_LT_F32_e32", "vcc_lo", "v[0:1]"),
    ("gfx1030", "v_cndmask_b32_e32 v0, v1, v2, vcc", "V_CNDMASK_B32_e32", "v0", "vcc_lo, vcc_hi, v[1:2]"),
    ("gfx1030", "exp null off, off, v2, off done", "EXP_DONE", "", "v2"),
    ("gfx1100", "v_add_f16 v0.h, v1.l, v2.h", "V_ADD_F16_t16_e32", "v0", "v[1:2]"),
    ("gfx1100", "global_load_dword v0, v[2:3], off", "GLOBAL_LOAD_DWORD", "v0", "v[2:3]"),
    ("gfx1100", "image_load v0, [v4, v9], s[0:7] dmask:1 dim:2D a16", "IMAGE_LOAD_V1_V2_nsa_gfx11", "v0", "s[0:7], v4, v9"),
    ("gfx1100", "v_dual_mov_b32 v0, s1 :: v_dual_fmac_f32 v3, v4, v6", "V_DUAL_MOV_B32_e32_X_FMAC_F32_e32_gfx11", "v0, v3", "s1, v[3:4], v6"),
    ("gfx1201", "global_atomic_add_u32 v0, v1, v2, s[0:1] th:TH_ATOMIC_RETURN", "GLOBAL_ATOMIC_ADD_SADDR_RTN", "v0", "s[0:1], v[1:2]"),
    ("gfx1201", "s_barrier_signal m0", "S_BARRIER_SIGNAL_M0", "", "m0"),
    ("gfx1250", "global_load_async_to_lds_b128 v1, v[2:3], off", "GLOBAL_LOAD_ASYNC_TO_LDS_B128", "", "v[1:3]"),
    ("gfx1250", "tensor_load_to_lds s[0:3], s[4:11]", "TENSOR_LOAD_TO_LDS_D2", "", "s[0:11]"),
])  # fmt: skip
def test_operands(mcpu, text, opcode, written, read):
    assert summary(decoded(text, mcpu)) == (opcode, written, read)
    assert summary(decoded(text.upper(), mcpu)) == (opcode, written, read)


def test_operands_are_where_mir_has_them():
    store = decoded("ds_write2_b32 v1, v2, v3 offset1:0x10", "gfx942")
    assert [store.named(name).register for name in ("addr", "data0", "data1")] == ["vgpr1", "vgpr2", "vgpr3"]
    assert [store.value(name) for name in ("offset0", "offset1", "gds")] == [0, 16, 0]
    assert decoded("ds_add_u32 v1, v2 gds", "gfx1030").value("gds") == 1
    assert decoded("exp pos1 v0, v0, v0, v0", "gfx1030").value("tgt") == 13
    assert decoded("v_mov_b16 v1.h, v2.l", "gfx1100").operands[0].register == "vgpr1_hi16"


@pytest.mark.parametrize(
    ("mcpu", "text", "counts"),
    [
        ("gfx942", "s_waitcnt vmcnt(17) lgkmcnt(2)", {Counter.LOAD: 17, Counter.DS: 2}),
        ("gfx942", "s_waitcnt vmcnt (0) & expcnt( 0x1 ), lgkmcnt(15)", {Counter.LOAD: 0, Counter.EXP: 1}),
        ("gfx942", "s_waitcnt lgkmcnt_sat(99) vmcnt_sat(3)", {Counter.LOAD: 3}),
        ("gfx942", "s_waitcnt 0", {Counter.LOAD: 0, Counter.DS: 0, Counter.EXP: 0}),
        ("gfx942", "S_WAITCNT 0XC07F", {Counter.DS: 0}),
        ("gfx1030", "s_waitcnt_vscnt null, 0x2", {Counter.STORE: 2}),
        ("gfx1030", "s_waitcnt_vmcnt s0, 0", {}),
        ("gfx1100", "v_interp_p10_f32 v0, v1, v2, v3 wait_exp:3", {Counter.EXP: 3}),
        ("gfx1201", "s_wait_loadcnt_dscnt 0x102", {Counter.LOAD: 1, Counter.DS: 2}),
        ("gfx1201", "s_wait_alu depctr_va_vdst(2) depctr_sa_sdst(0)", {Counter.VA_VDST: 2}),
        ("gfx1250", "s_wait_asynccnt 4", {Counter.ASYNC: 4}),
        ("gfx1250", "s_wait_tensorcnt 010", {Counter.TENSOR: 8}),
    ],
)
def test_waits(mcpu, text, counts):
    function = snippet(text, mcpu)
    assert function.blocks[0].instructions[0].counts(function.target) == counts


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("s_waitcnt lgkmcnt(16)", "lgkmcnt goes from 0 to 15 on gfx942"),
        ("s_waitcnt loadcnt(0)", "no counter 'loadcnt'"),
        ("s_waitcnt", "no count"),
        ("s_waitcnt vmcnt(", "cannot read the wait"),
        ("s_wait_loadcnt 0", "gfx942 has no instruction s_wait_loadcnt"),
        ("v_add_f32 v0, v1", "do not fit"),
        ("global_load_dword s0, v[0:1], off", "do not fit"),
        ("v_mov_b32 v0, v[1:", "brackets do not match"),
        ("s_mov_b32 s200, 0", "no register s200"),
        ("s_mov_b64 s[3:2], 0", "no register"),
        ("s_mov_b64 [s0, s2], 0", "must follow one another"),
        ("<<<<<<< HEAD", "expected an instruction"),
    ],
)
def test_bad_lines(text, cause):
    with pytest.raises(InputError, match=rf"k\.s:2: .*{re.escape(cause)}"):
        snippet(f"s_nop 0\n{text}\ns_endpgm")


@pytest.mark.needs("llvm-mc-22", "llvm-objdump-22")
@pytest.mark.parametrize("mcpu", ["gfx1030", "gfx1151", "gfx1201", "gfx1250"])
def test_whatever_the_disassembler_prints_is_known(mcpu, tmp_path, no_llvm):
    no_llvm.undo()
    generator = random.Random(mcpu)

    def sparse():
        return generator.getrandbits(32) & generator.getrandbits(32) & generator.getrandbits(32)

    words = (
        f"l{i}: .long {generator.getrandbits(16) << 16 | sparse() >> 16}, {sparse()}, 0, 0"
        for i in range(1500)
    )
    dump = run("llvm-objdump", "-d", assemble("\n".join(words), tmp_path / "random.o", mcpu))
    found = formats.parse(dump, options=formats.ReadOptions(mcpu)).functions
    printed = [each for function in found for each in function.instructions() if each.text[0] != "."]
    sensible = [each for each in printed if not re.search("(?i)invalid|/\\*|branch", each.text)]
    assert len({each.opcode for each in sensible}) > 100
    assert [each.text for each in sensible if not each.opcode.known and " " not in each.opcode.name] == []
