import random

import pytest

from tests.policies.helpers import waits
from tests.support import EXAMPLES, example, kernel
from waitlab import analysis, engine, formats
from waitlab.policies import LLVM22, DsFlush, DsRelax

BEFORE = LLVM22.without(DsFlush)
FORMS = DsRelax.parameter("form").choices


def decision(function, **settings):
    (only,) = analysis.insert(function, BEFORE + DsRelax(**settings)).decisions
    return only


def edited(old, new):
    text = (EXAMPLES / "ds_relax_16x8.mir").read_text()
    assert old in text
    return formats.parse(text.replace(old, new, 1)).functions[0]


@pytest.mark.parametrize("form", ["safe", "stage2"])
@pytest.mark.parametrize(
    ("parameter", "last_taken", "first_refused", "reason"),
    [
        ("min_ds_loads", 16, 17, "16 DS loads, needs 17"),
        ("min_matrix_ops", 8, 9, "8 matrix operations, needs 9"),
        ("min_density", 24 / 29, 0.83, "density 0.828, needs 0.83"),
        ("min_gain", 12, 13, "gain of 12, needs 13"),
        ("conservative_fraction", 1 / 16, 0.06, "a wait of 0 is not below 0.06 of 16 loads"),
    ],
)
def test_each_threshold_refuses_just_past_the_loops_own_number(
    form, parameter, last_taken, first_refused, reason
):
    function = example("ds_relax_16x8")
    assert decision(function, form=form, **{parameter: last_taken}).taken
    refused = decision(function, form=form, **{parameter: first_refused})
    assert (refused.taken, refused.reason, refused.refused_by) == (False, reason, parameter)
    assert waits(function, BEFORE + DsRelax(form=form, **{parameter: first_refused})) == "W1 0"


def test_safe_decides_wait_by_wait():
    function = example("ds_relax_16x8")
    # The second WMMA could go from 4 to 8, which is too small a gain; the third then needs no wait.
    assert waits(function, BEFORE + DsRelax(min_gain=5)) == "pre 0, W1 12, W2 4, W4 0"
    assert waits(function, BEFORE + DsRelax(conservative_fraction=0.25)) == "pre 0, W1 12, W2 4, W4 0"
    assert waits(function, BEFORE + DsRelax(min_gain=5, form="flush")) == "pre 0, W1 12, W2 8, W3 4, W4 0"


def test_other_refusals_have_reasons():
    assert decision(example("ds_relax_late_store")).reason == "a DS store after the last barrier"
    assert decision(example("ds_hole_entry_flush", "guarded_entry")).reason == "no preheader to flush in"
    assert decision(example("ds_hole_overwrite")).reason == "no wait would be looser"
    assert decision(example("vmem_flush")).reason == "gfx942 has no separate DS counter"


def test_multi_block_takes_a_loop_of_two_blocks_in_the_flush_form_only():
    text = (
        (EXAMPLES / "ds_relax_16x8.mir").read_text().replace("successors: %bb.1, %bb.2", "successors: %bb.3")
    )
    text = text.replace(
        "    S_BARRIER_WAIT -1\n", "    S_BARRIER_WAIT -1\n  bb.3:\n    successors: %bb.1, %bb.2\n"
    )
    (function,) = formats.parse(text).functions
    assert decision(function, form="flush").reason == "2 blocks, needs 1"
    with pytest.warns(UserWarning, match="multi_block changes nothing"):
        assert "flush form only" in decision(function, multi_block=True).reason
    assert (
        waits(function, BEFORE + DsRelax(form="flush", multi_block=True)) == "pre 0, W1 12, W2 8, W3 4, W4 0"
    )


def test_density_in_cycles_is_diluted_less_by_cheap_instructions():
    function = edited(
        "    S_BARRIER_WAIT -1\n", "    S_BARRIER_WAIT -1\n" + "    $sgpr7 = S_MOV_B32 0\n" * 71
    )
    assert decision(function).reason == "density 0.240, needs 0.25"
    assert decision(function, density_unit="cycles").taken


@pytest.mark.parametrize("form", ["safe", "flush"])
def test_the_flush_does_not_cost_a_fence_its_wait(form):
    function = edited("    early-clobber", "    S_WAIT_DSCNT_soft 14\n    S_NOP 0\n    early-clobber")
    assert analysis.insert(function, LLVM22).verdict == "hazard"
    result = analysis.insert(function, BEFORE + DsRelax(form=form))
    assert result.decisions[0].taken
    assert result.verdict == "safe"


def test_every_setting_in_a_runs_region_gives_that_run():
    rng = random.Random(7)
    functions = [each for file in sorted(EXAMPLES.glob("ds_*.mir")) for each in formats.read(file).functions]
    grid = {
        "min_ds_loads": [0, 15, 16, 17],
        "min_matrix_ops": [0, 8, 9],
        "min_gain": range(17),
        "conservative_fraction": [k / 20 for k in range(21)],
        "min_density": [0, 0.25, 0.8, 1],
    }
    for _ in range(150):
        function, form = rng.choice(functions), rng.choice(FORMS)
        first = engine.insert(
            function, BEFORE + DsRelax(form=form, **{k: rng.choice(v) for k, v in grid.items()})
        )
        inside = {}
        for name, values in grid.items():
            low, high = first.region[f"ds_relax.{name}"]
            inside[name] = rng.choice([value for value in values if low <= value <= high])
        second = engine.insert(function, BEFORE + DsRelax(form=form, **inside))
        assert (second.function.content, second.blank_decisions) == (
            first.function.content,
            first.blank_decisions,
        )


def test_a_fence_that_deferral_keeps_is_no_gain_of_the_flush():
    function = kernel(
        """
        bb.0:
          S_NOP 0
        bb.1:
          S_WAIT_DSCNT_soft 0
          S_BARRIER_SIGNAL_IMM -1
          $vgpr1 = V_MOV_B32_e32 $vgpr4, implicit $exec
          $vgpr4 = DS_READ_B32_gfx9 $vgpr0, 0, 0, implicit $exec
          S_CBRANCH_SCC1 %bb.1, implicit $scc
        bb.2:
          S_ENDPGM 0
        """
    )
    assert decision(
        function, form="flush", min_ds_loads=0, min_matrix_ops=0, min_density=0, min_gain=0
    ).reason == ("no wait would be looser")


def test_a_density_is_not_rounded_up_to_its_threshold():
    (decision,) = analysis.insert(example("ds_relax_16x8"), DsRelax(min_density=0.828)).decisions[-1:]
    assert decision.reason == "density 0.8276, needs 0.828"
