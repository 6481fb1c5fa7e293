from dataclasses import dataclass, replace

import pytest

import waitlab as wl
from tests.support import kernel, mir
from waitlab import formats
from waitlab.cli import main
from waitlab.program import Instruction, immediate, register

LOADS = """
    ; the first row
    $vgpr0 = GLOBAL_LOAD_DWORD $vgpr2_vgpr3, 0, 0, implicit $exec
    $vgpr1 = GLOBAL_LOAD_DWORD killed $vgpr2_vgpr3, 4, 0, implicit $exec ; the second row
    $vgpr4 = V_MOV_B32_e32 $vgpr0, implicit $exec
    $vgpr5 = V_MOV_B32_e32 $vgpr1, implicit $exec
    S_ENDPGM 0
"""
STORE = "DS_WRITE_B32_gfx9 $vgpr8, $vgpr9, 0, 0, implicit $exec"
READ = "$vgpr{} = DS_READ_B32_gfx9 $vgpr8, 0, 0, implicit $exec".format
LOAD = "$vgpr7 = GLOBAL_LOAD_DWORD $vgpr2_vgpr3, 0, 0, implicit $exec"
MOVE = "$vgpr{} = V_MOV_B32_e32 $vgpr{}, implicit $exec".format
POLICY = """
from dataclasses import dataclass
import waitlab as wl

@dataclass(frozen=True)
class Swap(wl.Policy):
    at: int = wl.parameter(0)

    def prepare(self, run, function):
        order = list(function.blocks[0].instructions)
        order[self.at : self.at + 2] = order[self.at + 1], order[self.at]
        return function.with_instructions(0, order)
"""


@pytest.fixture
def swap(tmp_path):
    (tmp_path / "swap.py").write_text(POLICY)
    return f"{tmp_path / 'swap.py'}:Swap"


def rewritten(function, change, block=0):
    @dataclass(frozen=True)
    class Rewrite(wl.Policy):
        def prepare(self, run, function):
            return function.with_instructions(block, change(list(function.blocks[block].instructions)))

    return wl.insert(function, Rewrite)


def first_two_swapped(order):
    return [order[1], order[0], *order[2:]]


def test_two_swapped_loads_are_written_in_their_order_with_its_waits(tmp_path, swap):
    given, out = tmp_path / "in.mir", tmp_path / "out.mir"
    given.write_text(mir(LOADS, "gfx1201"))
    assert main(["insert", str(given), "--policy", swap, "-o", str(out)]) == 0
    assert [line.strip() for line in out.read_text().split("bb.0:\n")[1].splitlines()] == [
        "$vgpr1 = GLOBAL_LOAD_DWORD $vgpr2_vgpr3, 4, 0, implicit $exec ; the second row",
        "; the first row",
        "$vgpr0 = GLOBAL_LOAD_DWORD $vgpr2_vgpr3, 0, 0, implicit $exec",
        "S_WAIT_LOADCNT 0",
        MOVE(4, 0),
        MOVE(5, 1),
        "S_ENDPGM 0",
        "...",
    ]
    assert main(["verify", str(out), "--against", str(given)]) == 0


def test_a_policy_that_swaps_loads_is_swept(swap):
    study = wl.sweep(kernel(LOADS, "gfx1201"), wl.analysis.resolve_policy(swap), at=[0, 1, 2])
    assert list(study.kernels["moved"]) == [1, 1, 1]
    assert set(study.kernels["verdict"]) == {"safe"}
    assert list(study.at(at=0).waits["change"]) == ["tightened", "removed"]


def test_a_result_that_breaks_a_dependence_is_not_written(tmp_path, swap, capsys):
    given, out = tmp_path / "in.mir", tmp_path / "out.mir"
    given.write_text(mir(f"{READ(0)}\n{MOVE(1, 0)}\nS_ENDPGM 0", "gfx942"))
    assert main(["insert", str(given), "--policy", swap, "-o", str(out)]) == 2
    assert "v0 now comes from the entry, but in the input from line 8" in capsys.readouterr().err
    assert not out.exists()


@pytest.mark.parametrize(
    ("lines", "verdict"),
    [
        ([READ(0), READ(1)], "safe"),
        ([STORE, LOAD], "safe"),
        ([MOVE(0, 4), "S_BARRIER"], "safe"),
        ([MOVE(0, 4), MOVE(0, 5)], "safe"),  # nothing reads v0
        ([MOVE(0, 4), MOVE(0, 5), MOVE(1, 0)], "hazard"),
        ([READ(0), MOVE(1, 0)], "hazard"),
        ([READ(0), MOVE(8, 1)], "hazard"),
        ([STORE, READ(0)], "hazard"),
        ([READ(0), STORE], "hazard"),
        ([READ(0), "S_BARRIER"], "hazard"),
        (["$exec = S_MOV_B64 1", MOVE(0, 4)], "hazard"),
        (["S_SETVSKIP 1, 0, implicit-def $scc", LOAD], "hazard"),
        (["S_SETREG_IMM32_B32 0, 1, implicit-def $mode, implicit $mode", MOVE(0, 4)], "hazard"),
        (
            [
                f"{STORE} :: (store (s32) into %ir.p, addrspace 3)",
                f"{READ(0)} :: (load (s32) from %ir.p + 4, addrspace 3)",
            ],
            "safe",
        ),
    ],
)
@pytest.mark.parametrize("from_a_file", [False, True])
def test_what_may_change_places(lines, verdict, from_a_file):
    function = kernel("\n".join([*lines, "S_ENDPGM 0"]), "gfx942")
    result = rewritten(function, first_two_swapped)
    report = result.report
    if from_a_file:
        text = formats.write(formats.parse(function.source), [result.function])
        (report,) = wl.verify(formats.parse(text).functions[0], function).reports
    assert report.verdict == verdict
    assert {finding.kind for finding in report.hazards} <= {"dependence"}


def test_a_reader_moved_above_its_writer_in_a_loop_is_a_hazard():
    function = kernel(
        f"bb.0:\n  S_NOP 0\nbb.1:\n  {MOVE(0, 4)}\n  {MOVE(1, 0)}\n  S_CBRANCH_SCC1 %bb.1, implicit $scc\n"
        "bb.2:\n  S_ENDPGM 0"
    )
    assert rewritten(function, first_two_swapped, 1).verdict == "hazard"
    assert rewritten(function, lambda order: [order[0], order[2], order[1]], 1).verdict == "hazard"


def test_no_access_may_cross_a_fence():
    function = kernel(f"{READ(0)}\nS_WAIT_DSCNT_soft 0\n{LOAD}\nS_ENDPGM 0")
    (finding,) = rewritten(function, lambda order: [order[2], order[0], order[1], order[3]]).report.hazards[
        :1
    ]
    assert (finding.kind, "across the fence at line 9" in finding.message) == ("dependence", True)


def clobber(number):
    return Instruction.make("V_MOV_B32_e32", register(f"vgpr{number}", is_def=True), immediate(0))


@pytest.mark.parametrize(
    ("change", "verdict"),
    [
        (lambda order: [replace(each) for each in order], "safe"),
        (lambda order: [clobber(20), *order], "safe"),
        (lambda order: [clobber(2), *order], "hazard"),
        (lambda order: order[1:], "hazard"),
        (lambda order: [*order[:3], order[4]], "incomplete"),
        (lambda order: [order[0], *order], "incomplete"),
        (lambda order: [order[0].with_operand(2, immediate(8)), *order[1:]], "incomplete"),
    ],
)
def test_other_rewrites_are_judged_and_abort_nothing(change, verdict):
    assert rewritten(kernel(LOADS), change).verdict == verdict
