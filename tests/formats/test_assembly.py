"""Whole files of assembly: targets, functions, control flow, banks and macros."""

import pickle

import pytest

from tests.formats.support import RACE, functions, hazards, kernel_text, snippet, summary
from waitlab import formats, verifier
from waitlab.errors import InputError

LOOP = """
    .amdgcn_target "amdgcn-amd-amdhsa--gfx906:xnack-"
    .file 1 "naïve;kernel.py"
    .type k,@function
    k:  ; it begins
        .loc 1 7 0
        s_mov_b32 s0, 4  // trips
    again: v_add_f32 v0, v0, v1 /* a comment
        of two lines */
        global_load_dword v1, v[2:3], off
        s_cbranch_scc0 done
        s_branch again
    done:
        s_endpgm
    .amdgpu_metadata
    ---
    amdhsa.kernels: [{.name: k}]
    ...
    .end_amdgpu_metadata
"""
needs_assembler = pytest.mark.needs("llvm-mc-22")


def test_a_loop_among_directives_and_comments(no_llvm):
    function = snippet(LOOP, None)
    assert (function.name, function.target.name, function.target.mattr) == ("k", "gfx906", "-xnack")
    assert function.final and function.is_entry
    assert [(block.name, block.successors) for block in function.blocks] == [
        ("k", (1,)),
        ("again", (3, 2)),
        ("line 11", (1,)),
        ("done", ()),
    ]
    assert function.blocks[1].instructions[0].text == "v_add_f32 v0, v0, v1"
    assert hazards(function) == [(9, 7, "v1")]
    assert hazards(pickle.loads(pickle.dumps(function))) == [(9, 7, "v1")]


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", " \t\n"),
        lambda text: "\ufeff" + text,
        lambda text: text.rstrip(),
        lambda text: text.replace(", ", ","),
        lambda text: text.replace("    ", "\t"),
        str.upper,
    ],
)
def test_as_people_save_it(change, tmp_path, no_llvm):
    path = tmp_path / "größe 1.s"
    path.write_bytes(change(LOOP.lstrip("\n")).encode())
    assert hazards(formats.read(path).functions[0]) == [(9, 7, "v1")]


def test_a_source_made_from_a_dump_goes_by_its_labels():
    function = snippet("""
        again:
        v_mov_b32 v0, v1      // 000000001000: 7E000301
        ds_read_b32 v1, v0    // 000000001004: D86C0000 01000000
        s_cbranch_scc0 again  // 00000000100C: BF840000
        s_endpgm              // 000000001010: BF810000
    """)
    assert hazards(function) == [(3, 2, "v1")]


def test_the_target_is_never_guessed():
    with pytest.raises(InputError, match=r"k\.s: no target.*--mcpu"):
        snippet(RACE, None)
    assert snippet("// RUN: llvm-mc -mcpu=gfx90a %s\n" + RACE, None).target.name == "gfx90a"
    with pytest.warns(UserWarning, match="written for gfx906:xnack-, but is read as gfx942"):
        assert snippet(LOOP, "gfx942").target.name == "gfx942"


def test_each_kernel_has_its_own_size_of_wave():
    body = "s_cbranch_vccz {0}\n{0}: s_endpgm"
    text = kernel_text(body.format("x"), "a", wave32=True) + kernel_text(body.format("y"), "b", wave32=False)
    found = functions(text, "gfx1100")
    assert [summary(each.blocks[0].instructions[0])[2] for each in found] == ["vcc_lo", "vcc_lo, vcc_hi"]


def test_undeclared_functions_begin_where_control_does_not_pass():
    found = functions("""
        first: s_cbranch_scc0 late
            s_endpgm
        late: s_endpgm
        second: s_nop 0
        inner: s_endpgm
        callee: s_setpc_b64 s[30:31]
    """)
    assert [(each.name, each.is_entry) for each in found] == [
        ("first", True),
        ("second", True),
        ("callee", False),
    ]
    assert snippet(RACE).name == "k"


def test_hipcc_writes_the_host_and_every_target_to_one_file():
    def part(triple, text):
        mark = "# __CLANG_OFFLOAD_BUNDLE__"
        return f"{mark}__START__ {triple}\n{text}{mark}__END__ {triple}\n"

    triples = [f"amdgcn-amd-amdhsa--{mcpu}" for mcpu in ("gfx90a", "gfx1030")]
    text = "".join(part(f"hip-{each}", f'.amdgcn_target "{each}"\n{RACE}') for each in triples)
    text += part("host-x86_64-unknown-linux-gnu-", "movq %rsp, %rbp\n")
    assert [each.target.name for each in functions(text, None)] == ["gfx90a", "gfx1030"]
    assert hazards(snippet(text, "gfx1030")) == [(9, 10, "v1")]


@pytest.mark.parametrize(
    ("mcpu", "jump"),
    [
        (
            "gfx906",
            "s_getpc_b64 s[4:5]\n.Lpost:\ns_add_u32 s4, s4, (far-.Lpost)&4294967295\n"
            "s_addc_u32 s5, s5, (far-.Lpost)>>32\ns_setpc_b64 s[4:5]",
        ),
        (
            "gfx906",
            "s_getpc_b64 s[4:5]\ns_add_i32 s6, far, 4\ns_add_u32 s4, s4, s6\n"
            "s_addc_u32 s5, s5, 0\ns_setpc_b64 s[4:5]",
        ),
        ("gfx1250", "s_add_pc_i64 far-.Lpost\n.Lpost:"),
    ],
)
def test_long_branches(mcpu, jump, no_llvm):
    body = f"global_load_dword v1, v[2:3], off\n{jump}\ns_endpgm\nfar: v_mov_b32 v0, v1\ns_endpgm"
    report = verifier.check(snippet(kernel_text(body), mcpu))
    assert [each.register for each in report.hazards] == ["v1"] and not report.unchecked


@pytest.mark.parametrize(
    "body",
    [
        "s_setpc_b64 s[4:5]",
        "s_getpc_b64 s[4:5]\ns_add_u32 s4, s4, far\ns_load_dwordx2 s[4:5], s[4:5], 0\ns_waitcnt 0\n"
        "s_setpc_b64 s[4:5]\nfar: s_endpgm",
        "v_frobnicate_b32 v0, v[x]\ns_endpgm",
        ".long 0xdeadbeef\ns_endpgm",
        "s_call_b64 s[4:5], local\ns_endpgm\nlocal: s_setpc_b64 s[4:5]",
    ],
)
def test_what_cannot_be_followed_is_incomplete(body):
    assert verifier.check(snippet(kernel_text(body), "gfx906")).verdict == "incomplete"


def test_a_subroutine_with_its_own_link_register_owes_no_callees_waits():
    text = "s_call_b64 s[10:11], sub\ns_endpgm\nsub:\nv_mov_b32 v0, v1\ns_setpc_b64 s[10:11]"
    (function,) = formats.parse(text, "k.s", formats.ReadOptions("gfx942")).functions
    assert verifier.check(function).verdict == "incomplete"


def test_returns_and_tail_calls():
    found = functions("""
        .type plain,@function
        .type tail,@function
        plain: s_waitcnt 0
            ds_read_b32 v0, v0
            s_setpc_b64 s[30:31]
        tail: s_waitcnt 0
            s_getpc_b64 s[4:5]
            s_add_u32 s4, s4, plain@rel32@lo+4
            s_addc_u32 s5, s5, plain@rel32@hi+12
            s_setpc_b64 s[4:5]
    """)
    assert [each.blocks[-1].instructions[-1].opcode.name for each in found] == [
        "S_SETPC_B64_return",
        "SI_TCRETURN",
    ]
    assert [verifier.check(each).verdict for each in found] == ["hazard", "safe"]


def test_banks_reach_every_operand():
    function = snippet(
        """
        s_set_vgpr_msb 0xf9
        v_fma_f32 v0, v1, v2, v3
        ds_store_2addr_b32 v1, v2, v3
        global_store_b32 v1, v2, s[0:1]
        v_dual_fmac_f32 v0, v1, v2 :: v_dual_mov_b32 v5, v4
        s_set_vgpr_msb 0xf900
        v_mov_b32 v0, v1
        """,
        "gfx1250",
    )
    assert [summary(each)[1:] for each in function.instructions() if not each.opcode.salu] == [
        ("v768", "v257, v514, v771"),
        ("", "v257, v514, v771"),
        ("", "s[0:1], v257, v514"),
        ("v768, v773", "v257, v260, v514, v768"),
        ("v0", "v1"),
    ]


def test_banks_follow_branches():
    text = "s_set_vgpr_msb 0x40\nglobal_load_b32 v1, v[2:3], off\ns_set_vgpr_msb 1\ns_cbranch_scc0 join\n{}\n"
    text += "join: v_mov_b32 v0, v1"
    assert hazards(snippet(text.format("s_nop 0"), "gfx1250")) == [(2, 6, "v257")]
    assert verifier.check(snippet(text.format("s_set_vgpr_msb 0"), "gfx1250")).verdict == "incomplete"


def test_a_16_bit_load_writes_one_half():
    function = snippet(
        "buffer_load_d16_hi_b16 v1, v0, s[0:3], null offen\nglobal_load_d16_b16 v1, v[2:3], off\n"
        "s_wait_loadcnt 1\nds_store_b16_d16_hi v0, v1",
        "gfx1201",
    )
    high, low, _, store = function.instructions()
    assert high.defs.bit_count() == low.defs.bit_count() == 1
    assert high.defs & store.uses and not low.defs & store.uses


def test_overwriting_an_address_is_a_hazard_only_with_replay_on():
    body = "global_load_b32 v1, v[2:3], off\nv_mov_b32 v2, 0\ns_endpgm"
    off = verifier.check(snippet(body, "gfx1250"))
    on = verifier.check(snippet(f"s_setreg_imm32_b32 hwreg(HW_REG_WAVE_MODE, 25, 1), 1\n{body}", "gfx1250"))
    assert (off.verdict, len(off.warnings), on.verdict) == ("safe", 1, "hazard")


MACROS = """
    .set base, 4
    .macro fetch to
        global_load_dword v[base+\\to], v[0:1], off offset:4 * \\to
    .endm
    fetch 0
    .rept 2
        fetch 1
    .endr
    s_waitcnt vmcnt(base/2)
    v_add_f32 v2, v[base], v[base+1]
    s_endpgm
"""


@needs_assembler
@pytest.mark.parametrize("spell", [str, lambda text: text.replace("v[", "V[").replace("vmcnt", "VMCNT")])
def test_findings_in_macros_point_at_the_users_lines(spell):
    function = snippet(spell(MACROS))
    assert hazards(function) == [(7, 10, "v5")]
    assert function.blocks[0].instructions[-2].text == spell("v_add_f32 v2, v[base], v[base+1]")


@needs_assembler
@pytest.mark.parametrize(
    "text",
    [
        "x = 1\nglobal_load_dword v[x], v[2:3], off\nv_mov_b32 v0, v1",
        "s_nop 0\nglobal_load_dword v1, v[2:3], off\nv_accvgpr_write a0, v1",
        "s_branch 2f\n1: ds_read_b32 v1, v0\n2: v_mov_b32 v0, v1\ns_branch 1b",
        "s_branch 2\nds_read_b32 v1, v0\nv_mov_b32 v0, v1\ns_branch -4",
    ],
)
def test_symbols_aliases_and_numbered_branches(text):
    assert hazards(snippet(text)) == [(2, 3, "v1")]


@needs_assembler
def test_an_included_file_is_found_beside_the_source(tmp_path):
    (tmp_path / "loads.inc").write_text(".macro fetch\nds_read_b32 v1, v0\n.endm\n")
    assert hazards(snippet('.include "loads.inc"\nfetch\nv_mov_b32 v0, v1', file=str(tmp_path / "k.s"))) == [
        (2, 3, "v1")
    ]


@needs_assembler
def test_the_assemblers_refusal_names_the_users_line():
    with pytest.raises(InputError, match=r"k\.s:5: llvm-mc: "):
        snippet(MACROS.replace("fetch 0", "fetch nothing"))


@needs_assembler
@pytest.mark.parametrize("count", [50_000, 10**12])
def test_a_repetition_is_held_to_the_limit(count):
    with pytest.raises(InputError, match="more than 1 MiB"):
        snippet(f".rept {count}\ns_nop 0\n.endr", max_mib=1)


def test_without_llvm_macros_say_what_to_install(no_llvm):
    with pytest.raises(InputError, match=r"k\.s:2: .*llvm-mc was not found; install LLVM 22"):
        snippet(MACROS)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("s_nop 0\ns_branch nowhere", ":2: unknown label 'nowhere'"),
        ("a: s_nop 0\na: s_endpgm", ":2: the label 'a' is defined twice"),
        (".type k,@function\nk: s_nop 0\nv_mov_b32 v0, v1", ":3: 'k' stops before its end"),
        ("s_endpgm\n.amdhsa_kernel k\n.amdhsa_next_free_vgpr 1", ":2: .end_amdhsa_kernel is missing"),
        ("s_endpgm\n.amdgpu_metadata\n---", ":2: this amdgpu_metadata is not closed"),
        ("s_nop 0\n/* s_endpgm", ":2: this comment is not closed"),
        ("#define N 0\ns_waitcnt vmcnt(N)", ":1: this is for the C preprocessor"),
        ("Dear reader,\nthis is no kernel.", ": it holds no MIR, LLVM IR or AMDGPU assembly"),
        (".globl s_nothing", ": it holds no AMDGPU instruction"),
    ],
)
def test_bad_files(text, message):
    with pytest.raises(InputError) as caught:
        snippet(text)
    assert str(caught.value).startswith(f"k.s{message}")
