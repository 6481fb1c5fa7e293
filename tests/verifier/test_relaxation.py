"""DS relaxation: each hole is found in the forms that have it, and the safe forms have none."""

import random

import pytest

from tests.support import example
from tests.verifier.cases import build
from waitlab import bundled, engine, formats
from waitlab.policies import LLVM22, DsFlush, DsRelax
from waitlab.verifier import check

FORMS = ("stage2", "stage3", "stage4", "safe", "flush")
STAGES = FORMS[:3]
BEFORE_THE_FLUSH = LLVM22.without(DsFlush)
WMMA = "V_WMMA_F16_16X16X16_F16_w32_twoaddr"
FIRST_TRIP = ("read", WMMA, ("bb.0", "bb.1"))
SAME_TRIP = ("read", "V_ADD_U32_e32", ("bb.1",))

# For each example: its hazards as (kind, consumer, path), each with the forms that have it.
HOLES = {
    "H1": ("ds_relax_16x8", None, {FIRST_TRIP: ["stage2"]}),
    "H2a": ("ds_hole_entry_flush", "falls_through", {FIRST_TRIP: STAGES}),  # in stage 2 this is H1
    "H2b": ("ds_hole_entry_flush", "guarded_entry", {FIRST_TRIP: STAGES}),
    "H3": (
        "ds_hole_overwrite",
        None,
        {
            ("overwrite", "V_MOV_B32_e32", ("bb.0", "bb.1")): ["stage2"],  # with no flush, one trip is enough
            ("overwrite", "V_MOV_B32_e32", ("bb.1", "bb.1")): ["stage3", "stage4"],
        },
    ),
    "H4a": ("ds_hole_early_load", "loaded_twice", {SAME_TRIP: STAGES}),
    "H4b": ("ds_hole_early_load", "unnumbered_operand", {SAME_TRIP: STAGES}),
    "H5": ("ds_hole_same_trip", None, {SAME_TRIP: STAGES, FIRST_TRIP: ["stage2"]}),
    "H6": ("ds_hole_barrier", None, {("barrier", "S_BARRIER", ("bb.1",)): ["stage4"]}),
    "H7": (
        "ds_hole_count_range",
        None,
        {("range", "S_WAIT_DSCNT", ("bb.1",)): STAGES, FIRST_TRIP: ["stage2"]},
    ),
    "too few loads": ("ds_relax_15_loads", None, {}),
    "too few matrix operations": ("ds_relax_7_wmma", None, {}),
    "a store in the tail": ("ds_relax_late_store", None, {}),
}


def hazards(function, pipeline):
    return check(engine.insert(function, pipeline).function, function).hazards


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("hole", HOLES)
def test_each_hole_is_reported_for_the_forms_that_have_it_and_no_others(hole, form):
    file, name, expected = HOLES[hole]
    found = hazards(example(file, name), BEFORE_THE_FLUSH + DsRelax(form=form))
    assert {(each.kind, each.consumer.opcode.name, each.path) for each in found} == {
        hazard for hazard, forms in expected.items() if form in forms
    }


def random_relaxation(rng, form):
    return DsRelax(
        form=form,
        min_ds_loads=rng.randint(0, 4),
        min_matrix_ops=rng.choice([0, 0, 0, 1]),
        min_gain=rng.randint(0, 3),
        conservative_fraction=rng.choice([rng.random(), 1.0]),
        min_density=rng.random() / 4,
    )


def random_loop(rng):
    """A loop that reads what was loaded before it and on the last trip, with all that can go wrong in one."""
    registers = [f"vgpr{index}" for index in range(rng.randint(2, 10))]

    def some(choices):
        lines = [
            f"{choices} {each}"
            for each in rng.sample(registers, rng.randint(len(registers) - 1, len(registers)))
        ]
        for _ in range(rng.choice([0, 0, 1, 2])):
            odd = [f"{verb} {rng.choice(registers)}" for verb in ("lds", "read", "write", "flat", "load")]
            lines.insert(rng.randint(0, len(lines)), rng.choice([*odd, "lds-store", "S_WAIT_DSCNT_soft 0"]))
        return lines

    entry = rng.choice([[], ["S_BRANCH %bb.1"], ["S_BRANCH %bb.1"], ["S_CBRANCH_SCC0 %bb.2, implicit $scc"]])
    barrier = ["S_WAIT_DSCNT_soft 0"] * rng.randint(0, 1) + [
        rng.choice(["S_BARRIER_SIGNAL_IMM -1", "S_BARRIER"])
    ]
    body = [*some("read"), *barrier * rng.randint(0, 1), *some("lds"), "S_CBRANCH_SCC1 %bb.1, implicit $scc"]
    lines = ["bb.0:", *some("lds"), *entry, "bb.1:", *body, "bb.2:", *some("read"), "S_ENDPGM 0"]
    return build(lines, rng.choice(["gfx1200", "gfx1250"]))


def waits(function, pipeline):
    return [each.text for each in engine.insert(function, pipeline).function.instructions()]


def test_the_safe_forms_keep_random_loops_safe_and_the_proposal_does_not():
    relaxed = broken_by_the_proposal = 0
    for seed in range(300):
        rng = random.Random(seed)
        function, base = random_loop(rng), rng.choice([LLVM22, BEFORE_THE_FLUSH])
        if hazards(function, base):
            continue
        safe = base + random_relaxation(rng, "safe")
        assert not hazards(function, safe), seed
        assert not hazards(function, base + random_relaxation(rng, "flush")), seed
        relaxed += waits(function, safe) != waits(function, base)
        broken_by_the_proposal += bool(hazards(function, base + random_relaxation(rng, "stage2")))
    assert relaxed > 10 and broken_by_the_proposal > 10


def test_the_safe_form_keeps_the_corpus_safe():
    rng = random.Random(0)
    relaxed = 0
    for path in sorted(bundled.CORPUS.rglob("*.gfx12*.mir.xz")):
        for function in formats.read(path).functions:
            base = rng.choice([LLVM22, BEFORE_THE_FLUSH])
            safe = base + random_relaxation(rng, "safe")
            result = engine.insert(function, safe).function
            assert not check(result, function).hazards or hazards(function, base), path
            relaxed += [each.text for each in result.instructions()] != waits(function, base)
    assert relaxed > 10
