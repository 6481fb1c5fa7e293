from dataclasses import replace

import pytest

import waitlab as wl
from tests.support import example, kernel
from waitlab import isa
from waitlab.policies import LLVM22, DsFlush, DsRelax, ForceZero

BEFORE = LLVM22.without(DsFlush)


def test_one_drain_that_becomes_four_steps():
    function = example("ds_relax_16x8")
    comparison = wl.compare(wl.insert(function, BEFORE), wl.insert(function, BEFORE + DsRelax))
    assert [(c.block, c.before, c.after, c.change) for c in comparison.changes] == [
        ("bb.0", None, 0, "added"),
        ("bb.1", 0, 12, "relaxed"),
        ("bb.1", None, 8, "added"),
        ("bb.1", None, 4, "added"),
        ("bb.1", None, 0, "added"),
    ]
    assert {name: count for name, count in comparison.counts.items() if count} == {
        "relaxed": 1,
        "added": 4,
        "relaxed_in_loops": 1,
        "added_in_loops": 3,
        "loops_changed": 1,
        "loop_drains_removed": 1,
    }
    reverse = wl.compare(comparison.candidate, comparison.base).counts
    assert (reverse["tightened"], reverse["removed"], reverse["loop_drains_removed"]) == (1, 4, 1)


def test_a_result_does_not_differ_from_a_second_reading_of_its_file():
    comparison = wl.compare(wl.insert(example("ds_relax_16x8")), wl.insert(example("ds_relax_16x8")))
    assert not comparison.changed


def test_two_kernels_cannot_be_compared():
    with pytest.raises(wl.WaitlabError, match="only results of one kernel"):
        wl.compare(wl.insert(example("ds_relax_16x8")), wl.insert(example("vmem_flush")))


def test_every_wait_has_its_reason():
    function = kernel(
        """
        $vgpr4 = DS_READ_B32_gfx9 $vgpr0, 0, 0, implicit $exec
        $vgpr5 = DS_READ_B32_gfx9 $vgpr0, 4, 0, implicit $exec
        $vgpr1 = V_MOV_B32_e32 $vgpr4, implicit $exec
        S_WAIT_DSCNT_soft 0
        S_NOP 0
        S_WAIT_LOADCNT 3
        S_ENDPGM 0
        """
    )
    first, fence, given = wl.insert(function).waits
    assert (first.value, first.rule, first.register) == (1, "register", "v4")
    assert first.producer is function.blocks[0].instructions[0]
    assert (fence.rule, given.rule) == ("fence", "input")
    assert wl.insert(function, ForceZero).waits[0].policy == "force_zero"


def test_inserting_leaves_the_input_as_it_was():
    function = example("soft_wait_fixed_point", "promoted_too_early")
    before = [each.text for each in function.instructions()]
    assert wl.insert(function).mir() == wl.insert(function).mir() != function.source
    assert [each.text for each in function.instructions()] == before


def test_verify_and_explain_take_results_and_files():
    raced = wl.insert(example("ds_relax_16x8"), BEFORE + DsRelax(form="stage2"))
    found = wl.verify(raced)
    assert (found.verdict, set(found.table["counter"]), set(found.table["severity"])) == (
        "hazard",
        {"dscnt"},
        {"hazard"},
    )
    table = wl.explain(example("lgkm_timeline")).table
    assert table[["counter", "count", "loosest"]].to_numpy().tolist() == [["lgkmcnt", 0, 2]]


def test_a_bad_file_in_a_folder_is_listed_and_spoils_the_verdict(tmp_path):
    (tmp_path / "good.mir").write_text(wl.insert(example("vmem_flush")).mir())
    (tmp_path / "bad.mir").write_text("")
    found = wl.verify(tmp_path)
    assert found.verdict == "incomplete"
    assert list(found.verdicts["verdict"]) == ["safe", "incomplete"]


def test_every_public_name_resolves():
    assert all(getattr(wl, name) is not None for name in wl.__all__)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda function: wl.insert(function.file), "insert takes one kernel"),
        (lambda function: wl.compare(function, function), "compare takes two results of insert"),
        (lambda function: wl.load([function.file]), "load takes files and folders"),
        (lambda function: wl.load().filter(self=function.name), "no column 'self'"),
        (lambda function: wl.verify(wl.compare(*[wl.insert(function)] * 2)), "expected a result of insert"),
        (lambda function: wl.verify(function.blocks[:0]), "no kernel to verify"),
    ],
)
def test_the_wrong_kind_of_argument_is_named(call, message):
    with pytest.raises(wl.WaitlabError, match=message):
        call(example("ds_relax_16x8"))


def test_paths_may_start_at_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    function = example("ds_relax_16x8")
    (tmp_path / "in.mir").write_text(function.source)
    (tmp_path / "out.mir").write_text(wl.insert(function).mir())
    assert wl.verify("~/out.mir", "~/in.mir").verdict == "safe"


def test_a_kernel_given_another_target_gets_that_targets_waits():
    body = """
        $vgpr0 = GLOBAL_LOAD_DWORD $vgpr2_vgpr3, 0, 0, implicit $exec
        $vgpr1 = V_MOV_B32_e32 $vgpr0, implicit $exec
        S_ENDPGM 0
    """
    function = kernel(body, "gfx1201")
    assert [wait.counter for wait in wl.insert(function).waits] == ["loadcnt"]
    moved = wl.insert(replace(function, target=isa.target("gfx942")))
    assert [wait.wait.opcode.name for wait in moved.waits] == ["S_WAITCNT"]
