import random
from contextlib import suppress

import pytest

import waitlab as wl
from tests.support import kernel
from waitlab import formats, verifier
from waitlab.errors import DependenceError, WaitlabError
from waitlab.parity import random_files
from waitlab.policies import LLVM22, DsFlush
from waitlab.policies.preheader_order import PreheaderOrder

READ = "$vgpr{} = DS_READ_B32_gfx9 $vgpr8, {}, 0, implicit $exec".format
USE = "$vgpr9 = V_MOV_B32_e32 $vgpr{}, implicit $exec".format
STORE = "DS_WRITE_B32_gfx9 $vgpr8, $vgpr9, 0, 0, implicit $exec"


def loop_after(*preheader):
    body = [USE(0), USE(1), USE(2), READ(0, 0), READ(1, 4), READ(2, 8), "S_CBRANCH_SCC1 %bb.1, implicit $scc"]
    blocks = (preheader, body, ["S_ENDPGM 0"])
    return kernel("\n".join(f"bb.{n}:\n  " + "\n  ".join(lines) for n, lines in enumerate(blocks)))


def ordered(function):
    result = wl.insert(function, LLVM22.without(DsFlush) + PreheaderOrder)
    assert result.verdict == "safe"
    return result


def test_the_loops_order_needs_no_flush():
    result = ordered(loop_after(READ(2, 8), READ(1, 4), READ(0, 0)))
    assert [each.text for each in result.function.blocks[0].instructions] == [
        READ(0, 0),
        READ(1, 4),
        READ(2, 8),
    ]
    assert [wait.value for wait in result.waits] == [2, 1, 0]


@pytest.mark.parametrize(
    ("preheader", "test"),
    [
        ([READ(0, 0), READ(1, 4), READ(2, 8)], "order"),
        ([READ(1, 4), STORE, READ(0, 0), READ(2, 8)], "dependence"),
        ([READ(2, 8), READ(1, 4), READ(0, 0), "S_WAIT_DSCNT 0"], "gain"),
    ],
)
def test_why_a_loop_is_left(preheader, test):
    result = ordered(function := loop_after(*preheader))
    assert [(each.taken, each.refused_by) for each in result.decisions] == [(False, test)]
    assert not wl.compare(wl.insert(function, LLVM22.without(DsFlush)), result).changed


@pytest.mark.parametrize(
    ("other", "cause"),
    [(USE(0), "one writes v0"), (STORE, "may write memory"), ("S_WAIT_DSCNT_soft 0", "orders memory")],
)
def test_a_move_that_breaks_a_dependence_is_refused(other, cause):
    function = kernel(f"{READ(0, 0)}\n{other}\nS_ENDPGM 0")
    first, second, _ = function.instructions()
    for instruction, before in ((first, None), (second, first)):
        with pytest.raises(DependenceError, match=cause):
            function.moved(instruction, before)


def test_a_move_stays_within_its_block():
    function = loop_after(READ(0, 0))
    with pytest.raises(WaitlabError, match="only within its block"):
        function.moved(function.blocks[0].instructions[0], function.blocks[1].instructions[0])


def test_the_verifier_accepts_every_move_that_is_not_refused():
    draw, made = random.Random(0), 0
    for function in (each for _, text in random_files(60, seed=1) for each in formats.parse(text).functions):
        moved = function
        for block in function.blocks:
            for instruction in block.instructions:
                with suppress(DependenceError):
                    if not instruction.is_wait:
                        moved = moved.moved(instruction, draw.choice(block.instructions))
        made += moved.content != function.content
        report = verifier.check(moved, function)
        assert not [
            each for each in (*report.hazards, *report.unchecked) if each.kind in ("dependence", "rewrite")
        ]
    assert made > 20
