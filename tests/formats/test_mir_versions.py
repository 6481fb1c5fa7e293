"""MIR of LLVM 24, and MIR that says things that cannot both be true."""

import pytest

from tests.support import kernel, mir
from waitlab import engine, formats
from waitlab.errors import InputError
from waitlab.formats import ReadOptions, newer_ir
from waitlab.formats.mir.versions import respell
from waitlab.formats.run_lines import processor_of
from waitlab.policies import LLVM22, LLVM24

LOAD = "$vgpr0 = GLOBAL_LOAD_DWORD $vgpr2_vgpr3, 0, 0, implicit $exec"
USE = "$vgpr1 = V_MOV_B32_e32 $vgpr0, implicit $exec"
COPY = "GLOBAL_LOAD_LDS_DWORD $vgpr8_vgpr9, 0, 0{}, implicit $m0, implicit $exec"
BRANCH = "S_CBRANCH_SCC1 %bb.2, implicit $scc"


def with_ir(ir, body="S_ENDPGM 0", header=""):
    return f"--- |\n  {ir}\n...\n---\nname: f\n{header}body: |\n  bb.0:\n    {body}\n...\n"


def three_blocks(successors, code):
    return f"bb.0:\n  successors: {successors}\n  {code}\nbb.1:\n  S_NOP 0\nbb.2:\n  S_ENDPGM 0"


@pytest.mark.parametrize(
    ("successors", "code", "cause"),
    [
        ("%bb.1", BRANCH, "can go to bb.2"),
        ("%bb.2", BRANCH, "can go to bb.1"),
        ("%bb.2", "S_NOP 0", "can go to bb.1"),
        ("", LOAD, "can go to bb.1"),
        ("%bb.1", "S_BRANCH %bb.2", "can go to bb.2"),
        ("%bb.1, %bb.2", "S_BRANCH %bb.2", "lists bb.1"),
    ],
)
def test_successors_that_disagree_with_the_code_are_refused(successors, code, cause):
    with pytest.raises(InputError, match=f"bb.0 {cause}"):
        kernel(three_blocks(successors, code))


@pytest.mark.parametrize(("successors", "code"), [("", "S_TRAP 2"), ("%bb.2", "S_SETPC_B64 $sgpr0_sgpr1")])
def test_a_block_may_stop_at_a_trap_or_jump_through_a_register(successors, code):
    assert len(kernel(three_blocks(successors, code)).blocks[0].successors) == bool(successors)


@pytest.mark.parametrize(
    ("wait", "mcpu"),
    [
        ("S_WAIT_LOADCNT_soft 0", "gfx1100"),
        ("S_WAIT_LOADCNT_DSCNT 0", "gfx942"),
        ("S_WAIT_XCNT 0", "gfx1201"),
        ("S_WAITCNT_VSCNT $sgpr_null, 0", "gfx90a"),
        ("S_WAITCNT_VMCNT $sgpr_null, 0", "gfx1200"),
        ("S_WAITCNT_DEPCTR 0", "gfx950"),
        ("S_WAIT_IDLE", "gfx942"),
        ("S_WAITCNT 0", "gfx1250"),
        ("GLOBAL_LOAD_ASYNC_TO_LDS_B32 $vgpr4, $vgpr0_vgpr1, 0, 0, implicit $exec", "gfx942"),
    ],
)
def test_a_wait_or_a_counter_that_the_target_lacks_is_refused(wait, mcpu):
    with pytest.raises(InputError, match=f"{mcpu} has no {wait.split()[0]}"):
        kernel(wait, mcpu)


def test_a_triple_names_its_processor():
    triples = ("amdgpu12.01-amd-amdhsa", "amdgpu9.0a", "amdgpu9.4-amd-amdhsa", "amdgpu11--", "amdgcn--")
    assert list(map(processor_of, triples)) == ["gfx1201", "gfx90a", "gfx9-4-generic", "gfx11-generic", None]
    text = with_ir('target triple = "amdgpu9.50-amd-amdhsa"')
    assert formats.parse(text).functions[0].target.name == "gfx950"
    with pytest.warns(UserWarning, match="compiled for gfx950, but is read as gfx942"):
        formats.parse(text, options=ReadOptions("gfx942"))


def test_a_target_id_gives_the_processor_and_its_features():
    function = formats.parse(mir(LOAD, "gfx90a"), options=ReadOptions("gfx90a:xnack-")).functions[0]
    assert (function.target.name, function.target.full_name) == ("gfx90a", "gfx90a:xnack-")


def test_resources_and_modes_come_from_the_header_and_the_attributes():
    ir = 'define void @f() "target-cpu"="gfx942" "amdgpu-tg-split" "amdgpu-flat-work-group-size"="1,256" {}'
    function = formats.parse(with_ir(ir, header="machineFunctionInfo: {ldsSize: 4096}\n")).functions[0]
    assert (function.resources.lds_bytes, function.resources.workgroup_size) == (4096, 256)
    assert "tgsplit" in function.target.features


def test_an_opcode_is_read_with_the_operands_of_either_version():
    old, new = kernel(f"{COPY.format('')}\n{COPY.format(', 1')}", "gfx950").instructions()
    assert (old.value("is_async"), new.value("is_async")) == (None, 1)
    assert respell(f"{old.text}\n{new.text}", 24) == f"{COPY.format(', 0')}\n{new.text}"


def test_the_flags_of_inline_assembly_are_the_same_in_words_and_in_numbers():
    operands = "{}, {}, def $vgpr7, {}, $vgpr1, $vgpr2, {}, $vgpr7(tied-def 3)"
    spellings = (
        ("sideeffect mayload attdialect", "regdef", "reguse", "reguse tiedto:$0"),
        (9, 10, 17, 2147483657),
    )
    words, numbers = kernel(
        "\n".join(f'INLINEASM &"", {operands.format(*s)}' for s in spellings)
    ).instructions()
    assert [each.value for each in words.operands] == [each.value for each in numbers.operands]


def test_new_waits_are_spelt_as_the_version_that_printed_the_file_spells_them():
    for header, wait in (
        ("", "S_WAITCNT 3952"),
        ("frameInfo:\n  framePointerPolicy: none\n", "S_WAITCNT .Vmcnt_0"),
    ):
        source = formats.parse(mir(f"{LOAD}\n{USE}", "gfx942").replace("body:", f"{header}body:"))
        assert wait in formats.write(source, [engine.insert(source.functions[0], LLVM24).function])


def test_a_mark_is_waited_for_by_llvm_24_and_refused_by_llvm_22():
    copy = COPY.format(", 1")
    function = kernel(f"{copy}\nASYNCMARK\n{copy}\nASYNCMARK\nWAIT_ASYNCMARK 1\nS_ENDPGM 0", "gfx950")
    (reasons,) = (why for each, why in engine.insert(function, LLVM24).reasons.items() if each.is_wait)
    assert [(r.wanted, r.rule, r.producer) for r in reasons.values()] == [
        (1, "async-mark", next(function.instructions()))
    ]
    for refused in (function, kernel(LOAD, "gfx1170")):
        with pytest.raises(
            InputError, match=r"(ASYNCMARK came with a later LLVM|22 has no gfx1170); choose --llvm 24"
        ):
            engine.insert(refused, LLVM22)


IREE = """target triple = "amdgpu12.01-amd-amdhsa"
define amdgpu_kernel void @f(ptr addrspace(1) %p, i32 %n) {
  %a = call ptr addrspace(7) MAKE(ptr addrspace(1) %p, i16 0, i32 -2, i32 0)
  %b = call ptr addrspace(7) MAKE(ptr addrspace(1) %p, i16 0, i32 %n, i32 0)
  %v = load i32, ptr addrspace(7) %a
  store i32 %v, ptr addrspace(7) %b
  ret void
}
declare ptr addrspace(7) MAKE(ptr addrspace(1), i16, i32, i32)
""".replace("MAKE", "@llvm.amdgcn.make.buffer.rsrc.p7.p1.i32")


@pytest.mark.needs("llc-22")
def test_newer_ir_is_compiled_or_refused_with_its_cause():
    assert "i64 4294967294" in newer_ir.to_llvm22(IREE)
    assert formats.parse(IREE, "k.ll").functions[0].target.name == "gfx1201"
    with pytest.raises(InputError, match=r"Intrinsic has incorrect argument type.*make\.buffer.*--llc"):
        formats.parse(IREE.replace("i16", "i8"), "k.ll")
    with pytest.raises(InputError, match="'no-such-llc' is not a program"):
        formats.parse(IREE, "k.ll", ReadOptions(llc="no-such-llc"))


def test_a_branch_on_vccz_typed_without_its_implicit_operand_gets_the_repair():
    function = kernel(three_blocks("%bb.1, %bb.2", "S_CBRANCH_VCCZ %bb.2"), "gfx942")
    assert next(engine.insert(function, LLVM22).function.instructions()).text == "$vcc = S_MOV_B64 $vcc"
