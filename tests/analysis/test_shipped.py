"""Final code takes waits, and gives code that assembles."""

import re
import subprocess
import textwrap

import pytest

import waitlab as wl
from waitlab import analysis, formats
from waitlab.cli import main
from waitlab.errors import InputError, WaitlabError
from waitlab.policies import LLVM22, BranchPadding, DsFlush, DsRelax, SoftWaits, Timelines
from waitlab.study import Corpus

TWO_LOADS = """
    global_load_dword v0, v[2:3], off
    global_load_dword v1, v[2:3], off offset:4
    s_waitcnt vmcnt(0)
    v_mov_b32 v4, v0 ; the first
    v_mov_b32 v5, v1
    s_endpgm
"""
IR = """
define amdgpu_kernel void @add(ptr addrspace(1) %p, ptr addrspace(1) %q) {{
  %a = load float, ptr addrspace(1) %p
  %b = load volatile float, ptr addrspace(1) %q
  %c = {}
  store float %c, ptr addrspace(1) %q
  ret void
}}
define float @twice(float %x) noinline {{
  %y = fadd float %x, %x
  ret float %y
}}
"""


def assembly(text, mcpu="gfx942"):
    return formats.parse(textwrap.dedent(text), "k.s", formats.ReadOptions(mcpu)).functions[0]


def waits(text, mcpu="gfx942", policy=LLVM22):
    result = wl.insert(assembly(text, mcpu), policy)
    assert result.verdict == "safe"
    return [each.text for each in result.function.instructions() if each.is_wait]


def pipelined_loop(tmp_path):
    kernel = wl.load()["gemm_prefetch_2x6x2_degree5", "gfx1201"]
    with pytest.warns(UserWarning, match="MIR does not record"):
        return wl.insert(kernel).save(tmp_path / "gemm.s")


def test_a_wait_that_only_registers_need_is_inserted_again():
    assert waits(TWO_LOADS) == ["s_waitcnt vmcnt(1)", "s_waitcnt vmcnt(0)"]
    assert not wl.insert(assembly(TWO_LOADS)).as_shipped


@pytest.mark.parametrize(
    "code",
    [
        "ds_write_b32 v0, v1\ns_waitcnt lgkmcnt(0)\ns_barrier",
        "global_store_dword v[2:3], v0, off\ns_waitcnt vmcnt(0)\nglobal_load_dword v1, v[4:5], off",
        "global_load_dword v1, v[4:5], off sc1\ns_waitcnt vmcnt(0)\nglobal_load_dword v0, v[4:5], off",
        "global_load_dword v1, v[4:5], off\ns_waitcnt vmcnt(0)\nglobal_store_dword v[2:3], v0, off sc1",
        "global_load_lds_dword v[2:3], off\nglobal_load_lds_dword v[4:5], off\ns_waitcnt vmcnt(1)",
        "global_load_dword v1, v[4:5], off sc1\nglobal_load_dword v0, v[4:5], off\ns_waitcnt vmcnt(1)",
        "ds_read_b32 v0, v1\nds_read_b32 v6, v7\ns_waitcnt lgkmcnt(1)\nglobal_load_lds_dword v[2:3], off",
    ],
)
def test_a_wait_that_may_order_memory_is_a_floor(code):
    assert waits(f"{code}\ns_endpgm") == re.findall("s_waitcnt.*", code)


def test_a_wait_that_works_around_a_fault_of_the_hardware_stays():
    code = "ds_read_b32 v0, v1\ns_waitcnt_vscnt null, 0x0\nglobal_load_dword v4, v[2:3], off\ns_endpgm"
    for mattr, stays in (("", False), ("+lds-branch-vmem-war-hazard", True)):
        function = formats.parse(code, "k.s", formats.ReadOptions("gfx1030", mattr)).functions[0]
        assert ("s_waitcnt_vscnt" in wl.insert(function).emit("asm")) == stays


def test_only_the_counter_that_orders_memory_is_a_floor():
    code = "global_load_dword v0, v[2:3], off\nds_write_b32 v4, v5\ns_waitcnt vmcnt(0) lgkmcnt(0)"
    assert waits(f"{code}\nds_read_b32 v1, v4\ns_endpgm") == ["s_waitcnt lgkmcnt(0)"]


def test_what_was_complete_at_a_barrier_still_is():
    """The compiler deleted the fence's wait here, since the scalar load had forced a wait for 0 before it."""
    code = """
        s_load_dword s0, s[2:3], 0
        ds_read_b32 v0, v4
        ds_read_b32 v1, v4 offset:4
        s_waitcnt lgkmcnt(0)
        v_mov_b32 v2, v0
        global_load_dword v3, v[6:7], off
        s_barrier
        s_endpgm
    """
    assert waits(code, policy=Timelines) == ["s_waitcnt lgkmcnt(1)", "s_waitcnt lgkmcnt(0)"]


def test_an_lds_read_that_was_complete_at_a_copy_still_is():
    code = """
        ds_read_b32 v0, v1
        s_waitcnt lgkmcnt(0)
        global_load_dword v6, v[4:5], off
        global_load_lds_dword v[2:3], off
        s_endpgm
    """
    result = wl.insert(assembly(code))
    assert [each.text.split()[0] for each in result.function.instructions()][2:4] == [
        "s_waitcnt",
        "global_load_lds_dword",
    ]


@pytest.mark.parametrize(
    ("first", "second", "wait"),
    [
        ("global_load_async_to_lds_b32 v4, v[2:3], off", "ds_load_b32 v8, v4", "s_wait_asynccnt 0x0"),
        ("ds_store_b32 v2, v1", "global_store_async_from_lds_b32 v[4:5], v2, off", "s_wait_dscnt 0x0"),
    ],
)
def test_a_kernel_written_with_no_waits_gets_those_that_llvm_leaves_to_its_author(first, second, wait):
    code = f"{first}\n{second}\ns_endpgm"
    report = wl.verifier.check(assembly(code, "gfx1250"))
    assert [each.rule for each in (*report.hazards, *report.warnings)] == ["async-copy"]
    assert wait in waits(code, "gfx1250")


@pytest.mark.needs("llc-22")
def test_a_ring_of_copies_written_with_no_waits_comes_out_safe():
    with pytest.warns(UserWarning, match="MIR does not record"):
        text = wl.insert(wl.load()["gemv_dma", "gfx1250"]).emit("asm")
    result = wl.insert(assembly(re.sub(r"\ts_wait_\w+cnt.*\n", "", text), "gfx1250"))
    assert (result.verdict, result.report.warnings) == ("safe", ())


def test_a_kernel_written_with_no_waits_gets_them_at_barriers_too():
    code = "global_load_b32 v1, v[2:3], off\nds_store_b32 v0, v1\ns_barrier_signal -1\ns_barrier_wait -1"
    assert waits(f"{code}\ns_endpgm", "gfx1201") == ["s_wait_loadcnt 0x0", "s_wait_dscnt 0x0"]


def test_code_that_cannot_be_followed_keeps_its_waits(tmp_path, capsys):
    text = textwrap.dedent(TWO_LOADS).replace("s_endpgm", "s_setpc_b64 s[8:9]\ns_endpgm")
    (path := tmp_path / "k.s").write_text(text)
    assert main(["insert", str(path), "--mcpu", "gfx942"]) == 0
    printed = capsys.readouterr()
    assert (printed.out, "keeps its own waits" in printed.err) == (text, True)
    assert list(wl.sweep(wl.load(path, mcpu="gfx942"), DsRelax, min_gain=[1]).kernels["verdict"]) == [
        "incomplete"
    ]


def test_a_sweep_compares_with_waits_inserted_again_or_as_shipped(tmp_path):
    corpus = Corpus.from_text(textwrap.dedent(TWO_LOADS), "k.s", "gfx942")
    again, shipped = (wl.sweep(corpus, baseline=each) for each in (LLVM22, "shipped"))
    assert again.kernels[["changed", "as_shipped"]].to_numpy().tolist() == [[False, False]]
    assert shipped.kernels[["changed", "as_shipped", "waits_base", "waits"]].to_numpy().tolist() == [
        [True, True, 1, 2]
    ]
    opened = wl.open_study(shipped.save(tmp_path / "study.json"))
    assert (opened.shipped, bool(opened.check()), opened.comparison(0).changed) == (True, True, True)
    with pytest.raises(WaitlabError, match="has not had its waits yet"):
        wl.sweep(wl.example("ds_relax_16x8"), baseline="shipped")
    with pytest.warns(UserWarning, match="soft_waits does nothing with assembly"):
        wl.sweep(corpus, SoftWaits(form="delayed"))


@pytest.mark.needs("llvm-mc-22")
@pytest.mark.parametrize("other_arm", ["", "s_branch .Ljoin\n.Lelse:\nv_mov_b32 v7, 0"])
def test_branches_are_padded_in_assembly(other_arm):
    code = f"""
        global_load_dword v0, v[2:3], off
        s_cbranch_scc1 {".Lelse" if other_arm else ".Ljoin"}
        global_load_dword v1, v[2:3], off offset:4
        {other_arm}
        .Ljoin:
        s_waitcnt vmcnt(0)
        v_mov_b32 v4, v0
        s_endpgm
    """
    result = wl.insert(assembly(code), BranchPadding)
    text = result.emit()
    assert ("buffer_inv" in text, "vmcnt(1)" in text, wl.verify(assembly(text)).verdict) == (
        True,
        True,
        "safe",
    )
    assert result.emit("obj").startswith(b"\x7fELF")


@pytest.mark.needs("llc-22")
def test_llcs_assembly_comes_back_as_it_was_and_takes_a_policy(tmp_path):
    path = pipelined_loop(tmp_path)
    assert main(["insert", str(path), "-o", str(tmp_path / "same.s")]) == 0
    assert (tmp_path / "same.s").read_text() == path.read_text()
    assert main(["insert", str(path), "--policy", "ds_relax", "-o", str(tmp_path / "new.o")]) == 0
    (row,) = wl.compare(path, tmp_path / "new.o").table.itertuples()
    assert (row.verdict, row.waits > row.waits_base) == ("safe", True)
    (row,) = wl.sweep(tmp_path / "new.o", DsFlush, baseline="shipped").kernels.itertuples()
    assert row.changed


@pytest.mark.needs("llc-22")
def test_a_code_object_is_listed_but_not_written_back(tmp_path, capsys):
    result = wl.insert(assembly(TWO_LOADS))
    code = result.save(tmp_path / "k.o")
    assert main(["insert", str(code)]) == 0
    assert "s_waitcnt vmcnt(1)" in capsys.readouterr().out
    assert main(["insert", str(code), "-o", str(tmp_path / "out.o")]) == 2
    assert "not written back" in capsys.readouterr().err
    with pytest.raises(InputError, match="no MIR"):
        result.mir()


def sections(path):
    dump = ["llvm-readelf-22", "-x", ".text", "-x", ".rodata", "-x", ".note", str(path)]
    return subprocess.run(dump, capture_output=True, check=True).stdout


@pytest.mark.needs("llc-22")
@pytest.mark.parametrize(
    ("mcpu", "value"),
    [
        ("gfx1100", "fadd float %a, %b"),
        ("gfx1250", "fadd float %a, %b"),
        ("gfx942", "call float @twice(float %a)"),
    ],
)
def test_with_no_policy_the_object_is_that_of_a_direct_run(mcpu, value, tmp_path):
    (ir := tmp_path / "k.ll").write_text(IR.format(value))
    direct = [
        "llc-22",
        "-mtriple=amdgcn-amd-amdhsa",
        f"-mcpu={mcpu}",
        "-filetype=obj",
        ir,
        "-o",
        tmp_path / "llc.o",
    ]
    subprocess.run(direct, check=True)
    assert main(["insert", str(ir), "--mcpu", mcpu, "-o", str(tmp_path / "cli.o")]) == 0
    wl.insert(wl.load(ir, mcpu=mcpu)["add"]).save(tmp_path / "python.o")
    assert sections(tmp_path / "cli.o") == sections(tmp_path / "python.o") == sections(tmp_path / "llc.o")
    arguments = ["insert", str(ir), "--mcpu", mcpu, "--policy", "force_zero", "-o", str(tmp_path / "slow.o")]
    assert main(arguments) == 0
    assert wl.compare(tmp_path / "llc.o", tmp_path / "slow.o").totals.set_index("figure")["hurt"]["waits"] > 0


@pytest.mark.needs("llc-22")
def test_the_prefetch_size_follows_the_code_when_waits_make_it_longer(tmp_path):
    (ir := tmp_path / "k.ll").write_text(IR.format("fadd float %a, %b"))
    kernel = wl.load(ir, mcpu="gfx1201")["add"]
    results = (wl.insert(kernel), wl.insert(kernel, wl.policies.ForceZero))
    sizes = []
    for assembly in (each.emit("asm") for each in results):
        code_bytes = int(re.search(r"codeLenInByte = (\d+)", assembly)[1])
        sizes.append(int(re.search(r"inst_pref_size (\d+)", assembly)[1]))
        assert sizes[-1] == -(-code_bytes // 128)
    assert sizes[0] < sizes[1]


@pytest.mark.needs("llc-22", "ld.lld-22")
def test_mir_gives_the_user_sgprs_of_a_direct_run_and_an_object_to_load(tmp_path):
    (ir := tmp_path / "k.ll").write_text(IR.format("fadd float %a, %b"))
    result = wl.insert(wl.load(ir, mcpu="gfx1100")["add"])
    mir = Corpus.from_text(result.original.source, "k.mir")["add"]
    with pytest.warns(UserWarning, match="MIR does not record"):
        counts = [re.findall(r"user_sgpr_count (\d+)", each.emit("asm")) for each in (result, wl.insert(mir))]
    assert counts[0] == counts[1] == ["13"]
    assert wl.verify(result.save(tmp_path / "k.hsaco")).verdict == "safe"
    assert (tmp_path / "k.hsaco").read_bytes()[16] == 3  # ET_DYN


@pytest.mark.needs("llc-22")
@pytest.mark.filterwarnings("ignore:MIR does not record")
def test_mir_written_by_hand_gives_an_object_too():
    assert wl.insert(wl.example("ds_relax_16x8")).emit("obj").startswith(b"\x7fELF")


def test_shipped_waits_are_not_all_taken_for_fences():
    (wait,) = wl.explain(analysis.as_shipped(assembly(TWO_LOADS.replace("v5, v1", "v5, v6")))).waits
    assert wait.advice == "could be 1"


@pytest.mark.parametrize(
    "code",
    [
        # The solver does not know which register an indexed move reads.
        "global_load_dword v5, v[2:3], off\ns_waitcnt vmcnt(0)\ns_set_gpr_idx_on s0, gpr_idx(SRC0)\n"
        "v_mov_b32 v0, v4\ns_set_gpr_idx_off",
        # The first read is complete at the barrier, though something else is in flight there.
        "ds_read_b32 v0, v4\ns_waitcnt lgkmcnt(0)\nds_read_b32 v1, v4 offset:4\ns_barrier",
    ],
)
def test_the_baseline_is_never_less_safe_than_the_file(code):
    assert waits(f"{code}\ns_endpgm") == re.findall("s_waitcnt.*", code)
