import subprocess

import pytest

from tests.policies.helpers import counters
from tests.support import example, kernel, mir
from waitlab import analysis, formats
from waitlab.policies import LLVM22, BranchPadding
from waitlab.program.sites import pads

LOAD = "$vgpr{} = GLOBAL_LOAD_DWORD $vgpr8_vgpr9, 0, 0, implicit $exec"
USE = "$vgpr1 = V_MOV_B32_e32 $vgpr20, implicit $exec"

# Two short edges into bb.3: from bb.0 by 3, and from bb.1 by 1.
LADDER = f"""
bb.0:
  {LOAD.format(20)}
  S_CBRANCH_SCC1 %bb.3, implicit undef $scc
bb.1:
  {LOAD.format(21)}
  {LOAD.format(22)}
  S_CBRANCH_SCC0 %bb.3, implicit undef $scc
bb.2:
  {LOAD.format(23)}
bb.3:
  {USE}
  S_ENDPGM 0
"""
FALLS_INTO_JOIN = f"""
bb.0:
  {LOAD.format(20)}
  S_CBRANCH_SCC1 %bb.2, implicit undef $scc
bb.1:
  {USE}
  S_ENDPGM 0
bb.2:
  {LOAD.format(21)}
  S_BRANCH %bb.1
"""
IN_LOOP = f"""
bb.0:
  S_NOP 0
bb.1:
  {LOAD.format(20)}
  S_CBRANCH_SCC1 %bb.3, implicit undef $scc
bb.2:
  {LOAD.format(21)}
bb.3:
  {USE}
  S_CBRANCH_SCC1 %bb.1, implicit undef $scc
bb.4:
  S_ENDPGM 0
"""


def padded(body, mcpu="gfx942", policy=BranchPadding, **options):
    return analysis.insert(kernel(body, mcpu, **options), policy)


def layout(function):
    return {block.name: [function.blocks[to].name for to in block.successors] for block in function.blocks}


def test_new_blocks_are_chained_and_share_pads():
    result = padded(LADDER)
    assert pads(result.function) == {"bb.4": 2, "bb.5": 1}
    assert layout(result.function) == {
        "bb.0": ["bb.4", "bb.1"],
        "bb.1": ["bb.5", "bb.2"],
        "bb.2": ["bb.3"],
        "bb.3": [],
        "bb.4": ["bb.5"],
        "bb.5": ["bb.3"],
    }
    assert [wait.value for wait in result.waits] == [3]


def test_an_edge_that_fell_through_keeps_its_block_beside_the_source():
    function = padded(FALLS_INTO_JOIN).function
    assert [block.name for block in function.blocks] == ["bb.0", "bb.3", "bb.1", "bb.2"]
    assert [each.opcode.name for each in function.blocks[1].instructions] == ["BUFFER_INV"]


def test_a_join_inside_a_loop_is_padded_and_its_changes_line_up_with_the_input():
    function = kernel(IN_LOOP, "gfx942")
    comparison = analysis.compare(analysis.insert(function), analysis.insert(function, BranchPadding))
    (change,) = comparison.changes
    assert (change.block, change.before, change.after, change.loop, change.instruction) == (
        "bb.3",
        0,
        1,
        "bb.1",
        USE,
    )
    assert comparison.counts["pads"] == comparison.loops[0].counts["pads"] == 1


@pytest.mark.parametrize(
    ("policy", "total"),
    [
        (BranchPadding(max_pads=3), 3),
        (BranchPadding(max_pads=2), 0),
        (BranchPadding(max_events=4), 3),
        (BranchPadding(max_events=3), 0),
        (BranchPadding(only_if_gain=True), 3),
        (BranchPadding(by_attribute=True), 0),
    ],
)
def test_limits(policy, total):
    assert sum(pads(padded(LADDER, policy=policy).function).values()) == total


def test_only_if_gain_drops_pads_that_relax_nothing():
    unused = LADDER.replace(USE, "S_NOP 0")
    assert pads(padded(unused).function)
    result = padded(unused, policy=BranchPadding(only_if_gain=True))
    assert not pads(result.function)
    assert result.decisions[0].reason == "its pads relax no wait"


def test_by_attribute_pads_a_marked_function():
    ir = '--- |\n  define amdgpu_kernel void @f() "amdgpu-waitcnt-branch-padding" { ret void }\n...\n'
    (function,) = formats.parse(mir(LADDER, "gfx942").replace("---\n", f"{ir}---\n", 1)).functions
    assert pads(analysis.insert(function, BranchPadding(by_attribute=True)).function)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"mcpu": "gfx90a"}, "not known to be a counted no-op on gfx90a"),
        ({"mattr": "+precise-memory"}, "precise-memory"),
        ({"entry": False}, "not an entry point"),
    ],
)
def test_refusals(options, reason):
    result = padded(LADDER, **options)
    assert not pads(result.function)
    assert reason in result.decisions[0].reason


def test_the_gate_is_a_feature_and_not_a_name():
    assert pads(padded(LADDER, "gfx9-4-generic").function)


def test_the_inputs_own_invalidate_is_not_counted():
    body = f"{LOAD.format(20)}\nBUFFER_INV 0, implicit $exec\n{USE}\nS_ENDPGM 0"
    assert counters(kernel(body, "gfx942"), LLVM22 + BranchPadding) == [("vmcnt", 0)]


@pytest.mark.needs("llc-22")
@pytest.mark.parametrize("body", [LADDER, FALLS_INTO_JOIN, IN_LOOP, None])
def test_llc_accepts_the_changed_control_flow(body):
    result = padded(body) if body else analysis.insert(example("pad_triangle"), BranchPadding)
    command = (
        "llc-22 -mtriple=amdgcn-amd-amdhsa -mcpu=gfx942 -run-pass=none -verify-machineinstrs -x mir -o -"
    )
    printed = subprocess.run(
        command.split(), input=result.mir(), capture_output=True, text=True, check=True
    ).stdout
    (again,) = formats.parse(printed, options=formats.ReadOptions("gfx942")).functions
    assert [block.successors for block in again.blocks] == [
        block.successors for block in result.function.blocks
    ]
    assert result.verdict == "safe"
