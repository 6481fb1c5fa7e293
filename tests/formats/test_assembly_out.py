"""Assembly written back with other waits."""

import re
import textwrap
from dataclasses import replace

import pytest

import waitlab as wl
from benchmarks import wait_states
from tests.formats.support import RACE, assemble, kernel_text
from waitlab import bundled, formats, verifier
from waitlab.errors import InputError
from waitlab.formats.assembly.writing.writer import write_assembly
from waitlab.program import Block, Instruction, Operand, immediate

pytestmark = pytest.mark.needs("llvm-mc-22")


def clean(text):
    return textwrap.dedent(text).lstrip("\n")


def written(text, change, mcpu="gfx942"):
    source = formats.parse(clean(text), "k.s", formats.ReadOptions(mcpu))
    return write_assembly(source, map(change, source.functions))[0]


def inserted(function):
    return wl.insert(function).function


def edited(change):
    return lambda f: f.with_blocks(b.with_instructions(change(list(b.instructions))) for b in f.blocks)


stripped = edited(lambda code: [each for each in code if not each.is_wait])


def wait_before(start, name="S_WAITCNT", count=1):
    def add(each):
        return [Instruction.make(name, immediate(0))] * count if each.text.startswith(start) else []

    return edited(lambda code: [new for each in code for new in (*add(each), each)])


def swapped(a, b):
    def swap(code):
        code[a], code[b] = code[b], code[a]
        return code

    return edited(swap)


def test_comments_labels_and_directives_stay():
    text = """
        ; a kernel
        top: s_waitcnt vmcnt(0) ; needless
            global_load_dword v1, v[2:3], off /* first
            of two lines */
            .p2align 4
        use: v_mov_b32 v0, v1 // the use
            ds_read_b32 v2, v0
            s_waitcnt lgkmcnt(3) ; too weak
            v_mov_b32 v0, v2
            s_endpgm
    """
    assert written(text, lambda function: function) == clean(text)
    assert written(text, lambda f: inserted(stripped(f))) == clean("""
        ; a kernel
        top: ; needless
            global_load_dword v1, v[2:3], off /* first
            of two lines */
            .p2align 4
        use:
        \ts_waitcnt vmcnt(0)
        \tv_mov_b32 v0, v1 // the use
            ds_read_b32 v2, v0
            s_waitcnt lgkmcnt(0) ; too weak
            v_mov_b32 v0, v2
            s_endpgm
    """)


def test_a_wait_that_comes_back_changes_nothing():
    text = """
        global_load_b32 v1, v[2:3], off
        v_mov_b32 v4, 0
        s_waitcnt vmcnt(0) & expcnt(7)
        s_delay_alu instid0(VALU_DEP_1)
        v_add_f32 v0, v1, v4
    """
    assert written(text, lambda f: inserted(stripped(f)), "gfx1100") == clean(text)


@pytest.mark.parametrize("first", ["", "n = 0\ns_nop n\n"])
def test_a_statement_may_go_on_after_a_comment_of_several_lines(first):
    text = f"{first}ds_read_b32 v1, /* a\nb */ v0\ns_waitcnt /* c\nd */ vmcnt(0)\nv_mov_b32 v0, v1\n"
    assert written(text, inserted) == text.replace("/* c\nd */ vmcnt", "lgkmcnt")


def test_a_moved_instruction_takes_its_comment():
    text = "ds_read_b32 v1, v0 ; one\nds_read_b32 v2, v0 ; two\nv_mov_b32 v3, v1\n"
    assert written(text, lambda f: inserted(swapped(0, 1)(f))).split("\n")[:3] == [
        "ds_read_b32 v2, v0 ; two",
        "ds_read_b32 v1, v0 ; one",
        "s_waitcnt lgkmcnt(0)",
    ]


@pytest.mark.parametrize(
    ("mcpu", "first", "second", "between"),
    [
        ("gfx942", "v_mov_b32 v0, 0", "v_add_f32 v1, v0, v0", ""),
        ("gfx942", "v_readfirstlane_b32 s0, v0\ns_nop 3", "global_load_dword v1, v0, s[0:1]", "s_nop 4"),
        ("gfx942", "v_readfirstlane_b32 s0, v0\ns_nop 4", "global_load_dword v1, v0, s[0:1]", "s_nop 4"),
        ("gfx942", "s_mov_b32 m0, 0", "global_load_lds_dword v[0:1], off", "s_nop 0"),
        ("gfx906", "v_exp_f32 v0, v0", "v_add_f32 v1, v0, v0", ""),
        ("gfx942", "v_exp_f32 v0, v0", "v_add_f32 v1, v0, v0", "s_nop 0"),
        ("gfx942", "s_load_dword s2, s[0:1], 0", "s_load_dword s0, s[4:5], 0", "s_nop 0"),
        ("gfx942:xnack-", "s_load_dword s2, s[0:1], 0", "s_load_dword s0, s[4:5], 0", ""),
        ("gfx1030", "global_atomic_fmax v[0:1], v2, off", "s_denorm_mode 0", "s_nop 2"),
        ("gfx1100", "v_readfirstlane_b32 s0, v0", "global_load_b32 v1, v0, s[0:1]", ""),
    ],
)
def test_a_removed_wait_leaves_a_no_op_only_where_a_hazard_counted_on_it(mcpu, first, second, between):
    expected = [first.split("\n")[0], *filter(None, [between]), second]
    assert written(f"{first}\ns_waitcnt 0\n{second}", stripped, mcpu).split("\n") == expected


def test_wait_states_are_counted_round_a_loop():
    text = "top:\ns_waitcnt 0\nv_mov_b32_dpp v1, v0 row_shr:1\nv_mov_b32 v0, 0\ns_cbranch_scc0 top\ns_endpgm"
    assert written(text, stripped) == text.replace("s_waitcnt", "s_nop")


@pytest.mark.needs("llc-22")
@pytest.mark.parametrize("kernel", ["gemm/matmul_split_k.gfx942", "gemm_int4/gemm_int4_2x2.gfx90a"])
def test_llvms_hazard_recognizer_asks_for_no_more(kernel):
    compared = wait_states.compare(bundled.CORPUS / f"{kernel}.mir.xz")
    assert compared.lacking == [] and compared.ours > 0


def test_waits_that_avoid_a_hardware_hazard_stay():
    text = "ds_load_b32 v1, v0\ns_waitcnt 0\nlds_param_load v0, attr0.x\ns_waitcnt_depctr 0xfff\ns_endpgm"
    assert written(text, stripped, "gfx1100") == text


LOADS = "".join(f"global_load_b32 v{n}, v[8:9], off\n" for n in range(5))


@pytest.mark.parametrize(
    ("before", "shape"),
    [
        ("v0", "W C4 L L L L L"),
        ("v1", "L W C3 L L L L"),
        ("v2", "C1 L L W C2 L L L"),
        ("v4", "C3 L L L L W L"),
    ],
)
def test_no_wait_goes_inside_a_clause(before, shape):
    text = written(f"s_clause 0x4\n{LOADS}", wait_before(f"global_load_b32 {before}"), "gfx1100")
    letters = {"s_w": "W", "glo": "L"}
    assert " ".join(letters.get(line[:3], "C" + line[-1]) for line in text.splitlines()) == shape


DELAYED = """
    v_mov_b32 v0, 0
    v_mov_b32 v1, 0
    s_delay_alu instid0(VALU_DEP_2) | instskip(SKIP_1) | instid1(VALU_DEP_2)
    v_add_f32 v2, v0, v0
    s_waitcnt vmcnt(0)
    v_mul_f32 v3, v1, v1
"""


@pytest.mark.parametrize(
    ("change", "hints"),
    [
        (stripped, ["instid0(VALU_DEP_2) | instskip(NEXT) | instid1(VALU_DEP_2)"]),
        (wait_before("v_add"), ["instid0(VALU_DEP_2) | instskip(SKIP_1) | instid1(VALU_DEP_2)"]),
        (wait_before("v_mul"), ["instid0(VALU_DEP_2) | instskip(SKIP_2) | instid1(VALU_DEP_2)"]),
        (wait_before("v_mul", count=4), ["instid0(VALU_DEP_2)", "instid0(VALU_DEP_2)"]),
        (swapped(0, 1), ["instid0(VALU_DEP_1) | instskip(SKIP_1) | instid1(VALU_DEP_3)"]),
    ],
)
def test_delays_hold_up_the_instructions_that_they_did(change, hints):
    found = re.findall(r"s_delay_alu (.*)\n(\w)", written(DELAYED, change, "gfx1100"))
    assert found == [(hint, "v") for hint in hints]


def test_moving_instructions_from_gfx11_comes_with_a_note():
    source = formats.parse(clean(DELAYED), "k.s", formats.ReadOptions("gfx1100"))
    assert write_assembly(source, map(stripped, source.functions))[1] == []
    assert "are not checked" in write_assembly(source, map(swapped(0, 1), source.functions))[1][0]


def test_offsets_from_the_pc_are_corrected():
    text = "s_getpc_b64 s[4:5]\ns_add_u32 s4, s4, f@rel32@lo+4\ns_addc_u32 s5, s5, f@rel32@hi+12\n"
    assert re.findall(r"\+\d+", written(text, wait_before("s_addc"))) == ["+4", "+16"]
    assert re.findall(r"\+\d+", written(text, wait_before("s_add_"))) == ["+8", "+16"]
    with pytest.raises(InputError, match=r"k\.s:1: .*distance from the PC is a number"):
        written(re.sub(r"f@\S+", "0x100", text), wait_before("s_add_"))


def test_a_branch_by_a_number_gets_a_label(tmp_path):
    text = written("ds_read_b32 v1, v0\nv_mov_b32 v0, v1\ns_cbranch_scc0 -4\ns_endpgm\n", inserted)
    assert text.startswith(".Lwaitlab0:\nds_read") and "s_cbranch_scc0 .Lwaitlab0" in text
    assemble(text, tmp_path / "k.o")


def test_a_branch_that_would_be_too_far_is_refused():
    text = f"s_cbranch_scc0 far\n.fill 32763, 4, 0xbf800000\n{RACE}far: s_endpgm"
    with pytest.raises(InputError, match="a branch would no longer reach"):
        written(text, wait_before("v_mov"))


def test_a_new_block_gets_a_label():
    def split(function):
        entry, middle, end = function.blocks
        branch = entry.instructions[0].with_operand(0, Operand("%bb.9"))
        pad = Block(
            "bb.9",
            (Instruction.make("BUFFER_INV", immediate(0)), Instruction.make("S_BRANCH", Operand("%out"))),
            (2,),
        )
        return function.with_blocks(
            [replace(entry, instructions=(branch,), successors=(3, 1)), middle, end, pad]
        )

    assert written("s_cbranch_scc0 out\ns_nop 0\nout:\ns_endpgm", split).split("\n") == [
        *("s_cbranch_scc0 .Lwaitlab0", "s_nop 0", "out:", "s_endpgm"),
        *(".Lwaitlab0:", "buffer_inv", "s_branch out"),
    ]


def test_the_preload_header_keeps_its_size():
    def kernel(padding):
        body = f"s_load_dword s2, s[0:1], 0\ns_waitcnt 0\ns_branch .Lin\n{padding}\n.Lin:\ns_endpgm"
        return kernel_text(body).replace(".end_", ".amdhsa_user_sgpr_kernarg_preload_length 1\n.end_")

    assert "s_waitcnt" not in written(kernel(".p2align 8"), stripped)
    with pytest.raises(InputError, match="would no longer be 256 bytes"):
        written(kernel(".fill 60, 4, 0xbf800000"), stripped)


def test_macros_are_written_expanded(tmp_path):
    text = clean("""
        .set base, 4 ; the first register
        .macro copy to
            ds_read_b32 v[base+\\to], v0
            v_mov_b32 v1, v[base+\\to]
        .endm
        .rept 2
            copy 1
        .endr
        .if 0
            s_nop 7
        .else
            .long 0xD86C0000, 0x04000000
        .endif
        copy 2 ; once more
        v_mov_b32 v2, v[base] ; kept
        s_endpgm
    """)
    source = formats.parse(text, "k.s", formats.ReadOptions("gfx906"))
    (function,) = source.functions
    assert len({each.id for each in function.instructions()}) == function.size == 9
    out, notes = write_assembly(source, [inserted(function)])
    assert "expanded" in notes[0] and not re.search(r"\.macro|\.rept|\.if|s_nop", out)
    assert all(
        kept in out for kept in ("; the first register", "; once more", "v[base] ; kept", ".long 0xD86C0000")
    )
    assert verifier.check(formats.read(assemble(out, tmp_path / "k.o")).functions[0]).verdict == "safe"


def test_an_instruction_encoded_over_two_lines_is_written_once():
    text = written(".long 0xD86C0000\n.long 0x01000000, 0x7E000301\ns_endpgm", inserted)
    assert [line.partition(";")[0].strip() for line in text.splitlines()] == [
        *(".long 0xD86C0000, 0x01000000", "s_waitcnt lgkmcnt(0)", ".long 0x7E000301", "s_endpgm")
    ]


def test_each_target_of_a_bundle_is_written_for_itself():
    def part(mcpu):
        triple, mark = f"amdgcn-amd-amdhsa--{mcpu}", "# __CLANG_OFFLOAD_BUNDLE__"
        return (
            f'{mark}__START__ hip-{triple}\n.amdgcn_target "{triple}"\nk:\n{RACE}{mark}__END__ hip-{triple}\n'
        )

    text = part("gfx90a") + part("gfx1201")
    out = written(text, inserted, None)
    assert re.findall(r"s_wait.*", out) == ["s_waitcnt vmcnt(0)", "s_wait_loadcnt 0x0"]
    assert re.sub(r"s_wait.*\n", "", out) == text


def test_dumps_and_code_objects_are_refused(tmp_path):
    with pytest.raises(InputError, match="a disassembly does not assemble again"):
        written("s_endpgm // 000000001010: BF810000", inserted)
    source = formats.read(assemble(RACE, tmp_path / "k.o"))
    with pytest.raises(InputError, match="code objects are not written back"):
        write_assembly(source, source.functions)
