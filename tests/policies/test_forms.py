"""The forms of the flushes, and the policies that have no example of their own."""

import pytest

from tests.policies.helpers import counters
from tests.support import kernel
from waitlab import analysis
from waitlab.policies import LLVM22, DsFlush, ForceZero, SoftWaits, Timelines, VmemFlush, Xcnt

READ = "$vgpr{} = DS_READ_B32_gfx9 $vgpr0, 0, 0, implicit $exec"
LOAD = "$vgpr{} = GLOBAL_LOAD_DWORD $vgpr8_vgpr9, 0, 0, implicit $exec"
STORE = "DS_WRITE_B32_gfx9 $vgpr0, $vgpr0, 0, 0, implicit $exec"
USE = "$vgpr1 = V_MOV_B32_e32 $vgpr{}, implicit $exec"


def flushes(pipeline, before, *body, mcpu="gfx1200"):
    lines = "\n  ".join(body)
    text = f"bb.0:\n  {before}\nbb.1:\n  {lines}\n  S_CBRANCH_SCC1 %bb.1, implicit $scc\nbb.2:\n  S_ENDPGM 0"
    return any(wait.rule == "flush" for wait in analysis.insert(kernel(text, mcpu), pipeline).waits)


@pytest.mark.parametrize(
    ("body", "forms"),
    [
        ([], {"llvm22", "no_stores", "flush_points", "split_barriers"}),
        ([STORE], set()),
        ([STORE, "S_BARRIER"], {"llvm22", "split_barriers"}),
        ([STORE, "S_BARRIER_SIGNAL_IMM -1", "S_BARRIER_WAIT -1"], {"split_barriers"}),
        ([READ.format(5), USE.format(5)], set()),
        ([READ.format(5), USE.format(5), READ.format(4)], {"flush_points"}),
    ],
)
def test_which_forms_of_the_ds_flush_take_a_loop(body, forms):
    taken = {
        form
        for form in DsFlush.parameter("form").choices
        if flushes(LLVM22 + DsFlush(form), READ.format(4), USE.format(4), *body)
    }
    assert taken == forms


def test_any_target():
    lds, vmem = (READ.format(4), USE.format(4)), (LOAD.format(4), USE.format(4), LOAD.format(5))
    assert not flushes(LLVM22, *lds, mcpu="gfx942")
    assert flushes(LLVM22 + DsFlush(any_target=True), *lds, mcpu="gfx942")
    assert not flushes(LLVM22, *vmem)
    assert flushes(LLVM22 + VmemFlush(any_target=True), *vmem)


def test_timelines_still_need_zero_for_a_scalar_result_or_behind_flat_on_gfx9():
    scalar = "$sgpr4 = S_LOAD_DWORD_IMM $sgpr0_sgpr1, 0, 0"
    reads = f"{scalar}\n{READ.format(4)}\n{READ.format(5)}\n"
    pipeline = LLVM22 + Timelines
    both = kernel(f"{reads}{USE.format(4)}\n$sgpr5 = S_MOV_B32 $sgpr4", "gfx942")
    assert counters(both, pipeline) == [("lgkmcnt", 1), ("lgkmcnt", 0)]
    flat = "$vgpr6 = FLAT_LOAD_DWORD $vgpr8_vgpr9, 0, 0, implicit $exec, implicit $flat_scr"
    assert counters(kernel(f"{reads}{flat}\n{USE.format(4)}", "gfx942"), pipeline) == [("lgkmcnt", 0)]


def test_force_zero_waits_before_everything_but_terminators():
    function = kernel(f"{LOAD.format(4)}\nS_NOP 0\nS_ENDPGM 0", "gfx942")
    assert counters(function, LLVM22 + ForceZero) == [("vmcnt", 0), ("lgkmcnt", 0), ("expcnt", 0)] * 2


def test_taking_a_simplification_out_keeps_the_waits_it_would_drop():
    idle = kernel("S_WAIT_DSCNT_soft 0\nS_ENDPGM 0")
    assert (counters(idle, LLVM22), counters(idle, LLVM22.without(SoftWaits))) == ([], [("dscnt", 0)])
    replayed = kernel(f"{LOAD.format(4)}\n$vgpr8 = V_MOV_B32_e32 $vgpr4, implicit $exec", "gfx1250")
    assert counters(replayed, LLVM22) == [("loadcnt", 0)]
    assert counters(replayed, LLVM22.without(Xcnt)) == [("loadcnt", 0), ("xcnt", 0)]


@pytest.mark.parametrize("form", ["deferred", "delayed"])
def test_a_packed_fence_keeps_the_field_that_only_the_back_edge_needs(form):
    body = f"bb.0:\n  {LOAD.format(4)}\nbb.1:\n  S_WAITCNT_soft 112\n  S_BARRIER\n  {STORE}\n  S_BRANCH %bb.1"
    function = kernel(body, "gfx942")
    assert counters(function, LLVM22) == [("vmcnt", 0)]
    assert counters(function, LLVM22 + SoftWaits(form)) == [("vmcnt", 0), ("lgkmcnt", 0)]
