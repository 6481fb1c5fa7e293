"""Never safe by misreading: odd spellings, sections, entries and jumps, each checked or said not to be."""

import pytest

from tests.formats import spellings
from tests.formats.support import RACE, assemble, functions, hazards, kernel_text, snippet
from waitlab import formats, verifier
from waitlab.errors import InputError
from waitlab.program.function import Resources

pytestmark = pytest.mark.needs("llvm-mc-22", "llvm-objdump-22")

LOAD, USE = "global_load_dword v1, v[2:3], off", "v_mov_b32 v0, v1"


def verdicts(text, tmp_path, mcpu="gfx906"):
    """As text, and as the object that the assembler makes of it."""
    return spellings.as_text(text, mcpu)[0], spellings.as_object(text, mcpu, tmp_path)[0]


@pytest.mark.needs("ld.lld-22")
def test_text_in_any_spelling_is_judged_as_its_object(tmp_path):
    found = []
    for kernel in map(spellings.Kernel, range(20)):
        found.append(spellings.as_text(kernel.text, kernel.mcpu))
        assert found[-1] == spellings.as_object(kernel.text, kernel.mcpu, tmp_path), kernel.text
    assert {verdict for verdict, _ in found} == {"safe", "hazard"}


@pytest.mark.parametrize(
    "use",
    [
        "v_add_f32_e64 v0, abs( v1 ), v0",
        "v_add_f32_e64 v0, - v1, v0",
        "v_add_f32_e64 v0, | v1 |, v0",
        "v_add_f32 v0, v [1], v0",
        "v_add_f32 v0, v[011-010], v0",
        "v_add_f32 v0, /* a\nb */ v1, v0",
        ".long 0x7E000301",
        ".short 0x0301\n.byte 0, 0x7e",
    ],
)
def test_a_use_is_seen_however_it_is_spelt(use):
    assert hazards(snippet(f"{LOAD}\n{use}\ns_endpgm")) == [(1, 2, "v1")]


def test_a_symbol_has_its_value_in_any_operand():
    (read,) = snippet("slot = 8\nds_read_b32 v1, v0 offset:slot").instructions()
    assert read.value("offset") == 8


@pytest.mark.parametrize(
    "line",
    [
        "global_load_dwordx4 v4, v[2:3], off",
        "s_load_dwordx2 s4, s[0:1], 0",
        "v_add_f64 v[0:1], s2, v[2:3]",
        "image_load v4, v0, s[0:7] dmask:0xf",
        ".frob",
        '"',
        ".org 64",
    ],
)
def test_what_the_assembler_refuses_or_the_reader_cannot_follow_is_refused(line):
    with pytest.raises(InputError, match=r"k\.s:2: "):
        snippet(f"s_nop 0\n{line}\ns_endpgm")


def preloading(body):
    fields = (
        ".amdhsa_accum_offset 32\n.amdhsa_user_sgpr_kernarg_preload_length 1\n.amdhsa_user_sgpr_count 4\n"
    )
    return kernel_text(body).replace(".end_", fields + ".end_")


@pytest.mark.parametrize(
    "header",
    [
        "s_endpgm\n.p2align 8",
        "s_endpgm\n.fill 63, 4, 0xbf800000",
        "s_branch .Lend\n.rept 63\ns_nop 0\n.endr",
        "v_mov_b32 v0, 0\ns_branch .Lend\n.balign 256",
    ],
)
def test_the_entry_for_preloaded_arguments_is_checked(header, tmp_path):
    text = preloading(f"{header}\n{LOAD}\n{USE}\n.Lend: s_endpgm")
    assert verdicts(text, tmp_path, "gfx942") == ("hazard", "hazard")
    function = snippet(text)
    (entry,) = (block for block in function.blocks if block.name == function.attributes["preload-entry"])
    assert entry.instructions[0].text == LOAD


def test_a_compilers_preload_header_needs_neither_llvm_nor_another_block(no_llvm):
    function = snippet(
        preloading("s_load_dword s2, s[0:1], 0\ns_waitcnt 0\ns_branch .Lin\n.p2align 8\n.Lin: s_endpgm")
    )
    assert [block.name for block in function.blocks] == ["k", ".Lin"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (kernel_text(f"s_endpgm\n{RACE}"), "hazard"),
        (kernel_text("s_endpgm") + f".text\n{RACE}", "hazard"),
        (kernel_text(f"s_endpgm\n{USE}\ns_endpgm"), "safe"),
        (kernel_text(LOAD) + kernel_text(f"{USE}\ns_endpgm", "next"), "incomplete"),
        (kernel_text(f"{LOAD}\ns_branch next") + kernel_text(f"{USE}\ns_endpgm", "next"), None),
        (preloading(RACE).replace(USE, "s_nop 0"), "incomplete"),
        (kernel_text(f"{LOAD}\ns_call_b64 s[30:31], .Lsub\ns_endpgm\n.Lsub: {USE}\ns_endpgm"), "incomplete"),
        (kernel_text("s_swappc_b64 s[10:11], s[4:5]\ns_endpgm"), "incomplete"),
        (kernel_text("s_cbranch_join s0\ns_endpgm"), "incomplete"),
        (kernel_text("s_branch .Lon\n.long 0xffffffff\n.Lon: s_endpgm\n.long 1, 2, 3"), "safe"),
    ],
)
def test_every_instruction_is_checked_or_reported(text, expected, tmp_path):
    mcpu = "gfx942" if "preload" in text else "gfx906"
    assert verdicts(text, tmp_path, mcpu) == (expected or "incomplete",) * 2


def test_an_undeclared_function_that_is_called_is_checked_as_a_callee():
    found = functions(f"{LOAD}\ns_call_b64 s[30:31], sub\ns_endpgm\nsub: {USE}\ns_endpgm")
    assert [(each.is_entry, verifier.check(each).verdict) for each in found] == [
        (True, "safe"),
        (False, "hazard"),
    ]


def test_a_jump_that_may_go_to_the_functions_own_label_is_no_tail_call():
    text = f"""
        .type f,@function
        f: s_waitcnt 0
            s_cbranch_scc0 .Lcase
            s_load_dwordx2 s[4:5], s[6:7], 0
            s_waitcnt 0
            {LOAD}
            s_setpc_b64 s[4:5]
        .Lcase: {USE}
            s_setpc_b64 s[30:31]
        .rodata
    """
    assert verifier.check(snippet(text)).verdict == "safe"
    assert verifier.check(snippet(text + ".quad .Lcase")).verdict == "incomplete"


@pytest.mark.parametrize("last", ["s_swappc_b64 s[30:31], s[4:5]", "s_trap 2"])
@pytest.mark.parametrize("padding", [".zero 4", ".zero 64", ".fill 4, 4, 0xbf9f0000"])
def test_a_call_that_never_returns_may_be_followed_by_padding(last, padding, tmp_path):
    text = kernel_text(f"{LOAD}\n{last}") + f".text\n{padding}\n" + kernel_text("s_endpgm", "next")
    assert verdicts(text, tmp_path, "gfx1100") == ("safe", "safe")


SIGNED = """
    s_getpc_b64 s[10:11]
    s_add_i32 s12, far, 4
    s_cmp_ge_i32 s12, 0
    s_cbranch_scc1 forwards
    s_abs_i32 s12, s12
    s_sub_u32 s10, s10, s12
    s_subb_u32 s11, s11, 0
    s_setpc_b64 s[10:11]
    forwards:
    s_add_u32 s10, s10, s12
    s_addc_u32 s11, s11, 0
    s_setpc_b64 s[10:11]
"""


@pytest.mark.parametrize("wait", ["", "s_waitcnt vmcnt(0)"])
@pytest.mark.parametrize(
    "shape", ["{jump}\nfar: {use}\ns_endpgm", "far: {use}\ns_cbranch_scc0 out\n{jump}\nout: s_endpgm"]
)
def test_a_long_branch_may_test_its_sign(shape, wait, tmp_path):
    text = kernel_text(shape.format(jump=LOAD + SIGNED, use=f"{wait}\n{USE}"))
    assert verdicts(text, tmp_path) == ("safe" if wait else "hazard",) * 2


def test_a_long_branch_goes_by_its_arithmetic_and_not_by_the_label_that_it_names(tmp_path):
    jump = "s_getpc_b64 s[4:5]\ns_add_i32 s6, far, 8\ns_add_u32 s4, s4, s6\ns_setpc_b64 s[4:5]"
    text = kernel_text(f"{LOAD}\n{jump}\nfar: s_waitcnt 0\n{USE}\ns_endpgm")
    assert verdicts(text, tmp_path) == ("hazard", "hazard")


def test_demangled_names(no_llvm):
    kernel, callee = "void ns::twice<float, 2>(float*, int)", "(anonymous namespace)::get(int const&)"
    found = functions(f"""
        {callee}:  ; @{callee}
            s_waitcnt 0
            s_setpc_b64 s[30:31]
        .globl {kernel}
        .type {kernel},@function
        {kernel}:
            s_getpc_b64 s[4:5]
            s_add_u32 s4, s4, {callee}@rel32@lo+4
            s_addc_u32 s5, s5, other(int, char)@rel32@hi+12
            s_swappc_b64 s[30:31], s[4:5]
            {LOAD}
            {USE}
            s_endpgm
        .set {kernel}.num_vgpr, 4
    """)
    assert [(each.name, hazards(each)) for each in found] == [(callee, []), (kernel, [(11, 12, "v1")])]


@pytest.mark.parametrize("register", ["v1", "v[one]"])
def test_version_2_directives(register):
    text = f"""
        .hsa_code_object_version 2,1
        .hsa_code_object_isa 9,0,10,"AMD","AMDGPU"
        .set one, 1
        .amdgpu_hsa_kernel old
        old:
        .amd_kernel_code_t
            workitem_vgpr_count = 12
        .end_amd_kernel_code_t
            {LOAD}
            v_mov_b32 v0, {register}
            s_endpgm
    """
    function = snippet(text, None)
    assert (function.name, function.target.name, function.resources.vgprs) == ("old", "gfx90a", 12)
    assert hazards(function) == [(9, 10, "v1")]


@pytest.mark.parametrize("value", ["0", "1-1"])
def test_the_descriptor_and_the_metadata(value):
    fields = f".amdhsa_memory_ordered {value}\n.amdhsa_group_segment_fixed_size 512\n"
    text = kernel_text("s_endpgm").replace(".end_", fields + ".end_")
    text += ".amdgpu_metadata\namdhsa.kernels:\n  - .max_flat_workgroup_size: 128\n    .symbol: k.kd\n"
    function = snippet(text + ".end_amdgpu_metadata", "gfx1030")
    assert function.attributes["memory-ordered"] == "false"
    assert function.resources == Resources(vgprs=32, sgprs=32, lds_bytes=512, workgroup_size=128)


def test_lines_added_to_a_dump_are_not_passed_over():
    dumped = f"{USE} // 000000001000: 7E000301\ns_endpgm // 000000001004: BF810000"
    assert hazards(snippet(f"{LOAD}\n{dumped}")) == [(1, 2, "v1")]
    assert verifier.check(snippet(f".long 0xDC508000, 0x017F0002\n{dumped}")).verdict == "incomplete"


def test_a_literal_that_awaits_the_linker_is_not_zero(tmp_path):
    (function,) = formats.read(
        assemble(kernel_text("v_mov_b32 v0, lds@abs32@lo\ns_endpgm"), tmp_path / "k.o")
    ).functions
    assert function.blocks[0].instructions[0].value("src0") is None
