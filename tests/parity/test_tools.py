"""Running llc, the comparison, the generator, the reducer, and the two commands."""

import pytest

from tests.support import EXAMPLES, kernel, mir
from waitlab import bundled, formats, isa, parity
from waitlab.cli import main
from waitlab.errors import WaitlabError
from waitlab.formats import llc
from waitlab.policies import LLVM22, LlvmFixes

live = pytest.mark.needs("llc-22")

LOAD = "$vgpr1 = GLOBAL_LOAD_DWORD $vgpr2_vgpr3, 0, 0, implicit $exec"
USE = "$vgpr4 = V_MOV_B32_e32 $vgpr1, implicit $exec"


def fake_llc(folder, script):
    """An llc with a fault of its own: a shell script that has the MIR in $input."""
    path = folder / "llc"
    path.write_text(f"#!/bin/sh\ninput=$(cat)\n{script}\n")
    path.chmod(0o755)
    return str(path)


def functions(*bodies):
    return "".join(mir(body, name=f"f{number}") for number, body in enumerate(bodies))


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("S_WAIT_LOADCNT 0", "S_WAIT_LOADCNT 1"),
        ("S_WAIT_LOADCNT 0", "S_WAIT_LOADCNT_soft 0"),
        ("S_NOP 0", ""),
        ("S_SENDMSG 3, implicit $exec, implicit $m0", "S_SENDMSG 2, implicit $exec, implicit $m0"),
        ("S_WAIT_DSCNT 0\nBUNDLE {\nS_NOP 0\n}", "BUNDLE {\nS_WAIT_DSCNT 0\nS_NOP 0\n}"),
        tuple(f"$vgpr0 = V_INTERP_P10_F32_inreg 0, $vgpr1, 0, $vgpr2, 0, $vgpr3, 0, {n}" for n in (7, 0)),
    ],
)
def test_anything_that_the_pass_emits_or_edits_is_a_difference(ours, theirs):
    first, second = (kernel(f"{LOAD}\n{code}\n{USE}") for code in (ours, theirs))
    assert parity.differences(first, second) and parity.digest(first) != parity.digest(second)


def test_block_numbers_and_flags_are_no_difference():
    first, second = kernel(f"bb.0:\n  {USE}"), kernel(f"bb.7:\n  renamable {USE}")
    assert not parity.differences(first, second) and parity.digest(first) == parity.digest(second)


def test_a_difference_names_its_line_and_both_sides(tmp_path, capsys):
    path = tmp_path / "k.mir"
    path.write_text(mir(f"{LOAD}\n{USE}"))
    assert main(["parity", str(path), "--llc", fake_llc(tmp_path, 'echo "$input"')]) == 1
    assert capsys.readouterr().out.splitlines() == [
        f"{path}:9: 'f' on gfx1200 differs in bb.0, before {USE}",
        "    waitlab: S_WAIT_LOADCNT 0",
        "    llc:     nothing",
        "0 match, 1 differ",
    ]


def test_functions_that_crash_hang_or_are_refused_do_not_spoil_the_rest(tmp_path):
    script = """case "$input" in
        *"S_NOP 1"*) kill -SEGV $$ ;;
        *"S_NOP 2"*) exec sleep 5 ;;
        *"S_NOP 3"*) echo "error: <stdin>:3:1: no such thing" >&2; exit 1 ;;
    esac; echo "$input" """
    source = formats.parse(functions("S_NOP 0", "S_NOP 1", "S_NOP 0", "S_NOP 3", "S_NOP 0", "S_NOP 2"))
    comparisons = parity.compare(source, fake_llc(tmp_path, script), time_limit=1)
    assert [each.failure for each in comparisons] == [
        None,
        llc.Failure(True, "killed by signal 11"),
        None,
        llc.Failure(False, "no such thing"),
        None,
        llc.Failure(True, "no answer within 1 s"),
    ]
    assert [each.matches for each in comparisons] == [True, False] * 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["parity"], "either files to compare or --random"),
        (["parity", "--random", "1", "--llc", "no-such-llc"], "'no-such-llc' is not a program"),
        (["reduce", str(EXAMPLES / "vmem_flush.mir"), "--for", "hazard"], "nothing to reduce"),
        (["reduce", str(EXAMPLES / "vmem_flush.mir"), "--kernel", "other"], "has no function 'other'"),
    ],
)
def test_bad_usage_is_named(arguments, message, capsys):
    assert main(arguments) == 2
    assert message in capsys.readouterr().err


def test_the_generator_repeats_itself_and_reaches_every_processor_and_mode():
    assert list(parity.random_files(60, seed=4)) == list(parity.random_files(60, seed=4))
    assert list(parity.random_files(60, seed=4)) != list(parity.random_files(60, seed=5))
    assert set(parity.generator.processors(0)) == set(isa.processors())
    made = [f for _, text in parity.random_files(310) for f in formats.parse(text).functions]
    assert len(made) == 310
    assert {"wavefrontsize64", "precise-memory", "tgsplit"} <= {
        feature for f in made for feature in f.target.mattr.replace("+", "").split(",")
    }
    assert {(f.is_entry, f.optimised, f.expert_scheduling) for f in made} >= {
        (True, True, True),
        (False, True, False),
        (True, False, False),
    }
    assert any(has_cycle_with_two_ways_in(f.cfg) for f in made)


def has_cycle_with_two_ways_in(cfg):
    edges = [(a, b) for a in cfg.order for b in cfg.successors[a]]
    return any(cfg.rank[b] <= cfg.rank[a] and not cfg.dominates(b, a) for a, b in edges)


@pytest.mark.parametrize(
    ("feature", "sign"),
    [("bundles", "BUNDLE"), ("soft_waits", "_soft"), ("calls", "SI_CALL"), ("flat", " FLAT_LOAD")],
)
def test_a_feature_can_be_switched_off(feature, sign):
    assert sign in next(parity.random_files(50))[1]
    assert sign not in next(parity.random_files(50, without=[feature]))[1]


def test_an_unknown_feature_is_refused():
    with pytest.raises(WaitlabError, match="unknown feature 'loop'"):
        next(parity.random_files(1, without=["loop"]))


@live
def test_random_functions_match_llc(capsys):
    assert main(["parity", "--random", "300", "--seed", "7"]) == 0
    assert " match, 0 differ" in capsys.readouterr().out


@live
def test_run_line_options_reach_llc():
    text = mir(
        f"{LOAD}\nS_WAIT_DSCNT_soft 0\n{USE}", "gfx1200 -O0 -amdgpu-expert-scheduling-mode", "+precise-memory"
    )
    assert parity.compare(formats.parse(text))[0].matches


def code_of(text):
    return [each.opcode.name for each in formats.parse(text).functions[0].instructions()]


def test_a_hazard_shrinks_to_its_cause(capsys):
    arguments = ["reduce", str(EXAMPLES / "ds_hole_same_trip.mir"), "--for", "hazard"]
    assert main([*arguments, "--set", "ds_relax.form=stage4", "--set", "ds_relax.min_matrix_ops=0"]) == 0
    text = capsys.readouterr().out
    assert text.startswith("# RUN: llc ") and "a hazard under" in text
    assert len(code_of(text)) < len(code_of((EXAMPLES / "ds_hole_same_trip.mir").read_text()))


@live
def test_a_compiled_kernel_shrinks_to_a_few_lines_with_the_ir_that_they_need():
    source = formats.read(bundled.CORPUS / "lds_dma" / "gemv_dma.gfx950.mir.xz")
    function = source.functions[0]
    pipeline = LLVM22 + LlvmFixes(lds_dma_same_scope=False)
    text = parity.reduce(source, function, parity.hazard(function, pipeline))
    reduced = formats.parse(text)
    assert len(code_of(text)) <= 5 and text.count("\n") < 90
    assert parity.first_hazard(reduced.functions[0], [pipeline]) and "getelementptr" in text
    assert parity.compare(reduced)[0].matches


@live
def test_a_difference_shrinks_to_its_cause(tmp_path, capsys):
    forgetful = fake_llc(tmp_path, 'echo "$input" | llc-22 "$@" | grep -v S_WAIT_KMCNT')
    path = bundled.CORPUS / "sparse" / "spmv_ell.gfx1201.mir.xz"
    assert main(["reduce", str(path), "--llc", forgetful]) == 0
    text = capsys.readouterr().out
    assert len(code_of(text)) == 2 and "--- |" not in text and "waitlab: S_WAIT_KMCNT 0" in text
