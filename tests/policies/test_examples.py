"""Every example gives the numbers in its header, under every policy that the header names."""

import pytest

from tests.policies.helpers import counters, waits
from tests.support import example
from waitlab import analysis
from waitlab.policies import (
    LLVM22,
    AlwaysFlush,
    BranchPadding,
    DsFlush,
    DsRelax,
    SoftWaits,
    Timelines,
    VmemFlush,
    Xcnt,
)
from waitlab.program.sites import pads

BEFORE = LLVM22.without(DsFlush)
STAGES = ("stage2", "stage3", "stage4")
STEPS = "W1 12, W2 8, W3 4, W4 0"
PROPOSED = f"{STEPS}, W5 12, W6 8, L1 0"
RANGE = "W1 64, W2 60, W3 56, W4 52, W5 64, L1 0"
SAME_TRIP = f"{PROPOSED}, V_ADD 15"


def stages(file, name, second, third, fourth=None):
    expected = (second, third, fourth or third)
    return [
        (file, name, BEFORE + DsRelax(form=form), each) for form, each in zip(STAGES, expected, strict=True)
    ]


CASES = [
    ("ds_relax_16x8", None, LLVM22, f"pre 0, {STEPS}"),
    ("ds_relax_16x8", None, BEFORE, "W1 0"),
    *stages("ds_relax_16x8", None, PROPOSED, f"pre 0, {PROPOSED}"),
    *(
        ("ds_relax_16x8", None, LLVM22 + DsRelax(form=form), f"pre 0, {STEPS}")
        for form in (*STAGES, "safe", "flush")
    ),
    *(("ds_relax_16x8", None, BEFORE + DsRelax(form=form), f"pre 0, {STEPS}") for form in ("safe", "flush")),
    ("ds_relax_15_loads", None, LLVM22, "pre 0, W1 11, W2 7, W3 3, W4 0"),
    *stages("ds_relax_15_loads", None, "W1 0", "W1 0"),
    ("ds_relax_7_wmma", None, LLVM22, f"pre 0, {STEPS}"),
    *stages("ds_relax_7_wmma", None, "W1 0", "W1 0"),
    ("ds_relax_late_store", None, LLVM22, "W1 0"),
    ("ds_relax_late_store", None, LLVM22 + AlwaysFlush, f"pre 0, {STEPS}"),
    ("ds_relax_late_store", None, LLVM22 + DsFlush(form="flush_points"), "W1 0"),
    ("ds_relax_late_store", None, LLVM22 + DsRelax(form="flush", multi_block=True), f"pre 0, {STEPS}"),
    *stages("ds_relax_late_store", None, "W1 0", "W1 0"),
    ("ds_hole_barrier", None, LLVM22, f"{STEPS}, S_BARRIER 0, V_ADD 15"),
    *stages(
        "ds_hole_barrier",
        None,
        f"{STEPS}, S_BARRIER 0, V_ADD 15",
        f"{STEPS}, S_BARRIER 0, V_ADD 15",
        f"pre 0, {STEPS}, S_BARRIER 15, V_ADD 15",
    ),
    (
        "ds_hole_count_range",
        None,
        LLVM22,
        "pre 0, W1 62, W2 60, W3 56, W4 52, " + ", ".join(f"L{k} 62" for k in range(17, 66, 6)),
    ),
    ("ds_hole_count_range", None, BEFORE, "W1 0"),
    *stages("ds_hole_count_range", None, RANGE, f"pre 0, {RANGE}"),
    *(
        case
        for name, reload in (("loaded_twice", ", L1 0"), ("unnumbered_operand", ""))
        for case in [
            ("ds_hole_early_load", name, LLVM22, f"{STEPS}, V_ADD 0"),
            ("ds_hole_early_load", name, LLVM22 + DsFlush(form="flush_points"), f"pre 0, {STEPS}, V_ADD 0"),
            *stages(
                "ds_hole_early_load", name, f"{STEPS}, V_ADD 15{reload}", f"pre 0, {STEPS}, V_ADD 15{reload}"
            ),
        ]
    ),
    ("ds_hole_entry_flush", "falls_through", LLVM22, f"pre 0, {STEPS}"),
    *stages("ds_hole_entry_flush", "falls_through", PROPOSED, f"L16 0, {PROPOSED}"),
    ("ds_hole_entry_flush", "guarded_entry", LLVM22, "W1 0"),
    *stages("ds_hole_entry_flush", "guarded_entry", PROPOSED, PROPOSED),
    ("ds_hole_overwrite", None, LLVM22, "pre 0, V_MOV 0"),
    *stages("ds_hole_overwrite", None, f"V_MOV 15, {STEPS}", f"pre 0, V_MOV 15, {STEPS}"),
    ("ds_hole_same_trip", None, LLVM22, "W1 0, V_ADD 0"),
    ("ds_hole_same_trip", None, LLVM22 + DsFlush(form="flush_points"), f"pre 0, {STEPS}, V_ADD 0"),
    *stages(
        "ds_hole_same_trip",
        None,
        SAME_TRIP,
        f"pre 0, {SAME_TRIP}",
        f"pre 0, {STEPS}, W5 12, W6 8, L1 15, V_ADD 15, L2 15, L3 15, L4 15, L5 8",
    ),
    ("lgkm_timeline", None, LLVM22, "V_ADD 0"),
    ("lgkm_timeline", None, LLVM22 + Timelines, "V_ADD 2"),
    ("vmem_flush", None, LLVM22, "pre 0"),
    ("vmem_flush", None, LLVM22.without(VmemFlush), "V_ADD 0"),
    ("soft_wait_fixed_point", "erased_too_early", LLVM22, ""),
    ("soft_wait_fixed_point", "erased_too_early", LLVM22 + SoftWaits("deferred"), "S_BARRIER_SIGNAL_IMM 0"),
    ("soft_wait_fixed_point", "erased_too_early", LLVM22 + SoftWaits("delayed"), "S_BARRIER_SIGNAL_IMM 0"),
    ("soft_wait_fixed_point", "promoted_too_early", LLVM22, "V_ADD 0, V_MOV 0"),
    ("soft_wait_fixed_point", "promoted_too_early", LLVM22 + SoftWaits("deferred"), "V_ADD 0, V_MOV 0"),
    ("soft_wait_fixed_point", "promoted_too_early", LLVM22 + SoftWaits("delayed"), "V_ADD 0"),
]


@pytest.mark.parametrize(("file", "name", "pipeline", "expected"), CASES, ids=lambda value: str(value)[:40])
def test_waits(file, name, pipeline, expected):
    assert waits(example(file, name), pipeline) == expected


@pytest.mark.parametrize(
    ("file", "xcnt", "soft", "expected"),
    [
        ("xcnt_mixed_join", "before", "eager", [("kmcnt", 0), ("xcnt", 0)]),
        ("xcnt_mixed_join", "draft", "eager", [("kmcnt", 0)]),
        ("xcnt_mixed_join", "merged", "eager", [("kmcnt", 0)]),
        ("xcnt_soft_promotion", "before", "eager", [("loadcnt", 0)]),
        ("xcnt_soft_promotion", "draft", "eager", [("loadcnt", 0), ("xcnt", 0)]),
        ("xcnt_soft_promotion", "draft", "delayed", [("loadcnt", 0)]),
        ("xcnt_soft_promotion", "merged", "eager", [("loadcnt", 0)]),
        ("xcnt_soft_promotion", "merged", "delayed", [("loadcnt", 0)]),
    ],
)
def test_xcnt(file, xcnt, soft, expected):
    assert counters(example(file), LLVM22 + Xcnt(xcnt) + SoftWaits(soft)) == expected


@pytest.mark.parametrize(
    ("file", "name", "policy", "padded", "count"),
    [
        ("pad_diamond", None, BranchPadding(), {"bb.2": 1}, 1),
        ("pad_triangle", None, BranchPadding(), {"bb.3": 1}, 1),
        ("pad_generations", "wait_in_one_arm", BranchPadding(), {}, 0),
        ("pad_generations", "lgkm_wait_in_one_arm", BranchPadding(), {}, 0),
        ("pad_generations", "wait_in_one_arm", BranchPadding(ignore_idle_waits=True), {}, 0),
        ("pad_generations", "lgkm_wait_in_one_arm", BranchPadding(ignore_idle_waits=True), {"bb.2": 1}, 1),
    ],
)
def test_padding(file, name, policy, padded, count):
    function = example(file, name)
    assert counters(function, LLVM22)[-1] == ("vmcnt", 0)
    assert counters(function, LLVM22 + policy)[-1] == ("vmcnt", count)
    assert pads(analysis.insert(function, policy).function) == padded
