"""The solver's own behaviour, beyond agreeing with llc."""

from dataclasses import dataclass, replace

import pytest

from tests.support import kernel
from waitlab import engine, formats, parity
from waitlab.engine import table
from waitlab.errors import InputError
from waitlab.isa import Counter
from waitlab.policies import LLVM22, LLVM24, SoftWaits, Timelines, Xcnt


@dataclass(frozen=True)
class Onlooker(engine.Policy):
    """Has the solver stop at every instruction."""

    adjusts_idle = True

    def adjust(self, request):
        return None


def outcome(text, pipeline):
    results = [engine.insert(function, pipeline) for function in formats.parse(text).functions]
    return [
        (each.text, each.line, repr(sorted(result.reasons.get(each, {}).items())), result.visits)
        for result in results
        for each in result.function.instructions()
    ]


@pytest.mark.parametrize(
    "pipeline",
    [LLVM22, LLVM24, LLVM22 + Timelines + Xcnt(form="draft") + SoftWaits(form="deferred")],
    ids=str,
)
def test_what_it_passes_over_makes_no_difference(pipeline, monkeypatch):
    texts = [text for _, text in parity.random_files(300, 9, llvm=pipeline.llvm)]
    expected = [outcome(text, pipeline) for text in texts]
    monkeypatch.setattr(table, "already_covers", lambda *_: False)
    assert [outcome(text, pipeline + Onlooker) for text in texts] == expected


def test_equal_waits_around_the_last_instruction_keep_their_own_reasons():
    function = kernel(
        """
        bb.0:
          $vgpr0_vgpr1 = GLOBAL_LOAD_DWORDX2 $vgpr2_vgpr3, 0, 0, implicit $exec
          $vgpr4 = GLOBAL_LOAD_DWORD $vgpr0_vgpr1, 0, 0, implicit $exec
        bb.1:
          GLOBAL_STORE_DWORD $vgpr2_vgpr3, $vgpr4, 0, 0, implicit $exec
          S_CBRANCH_SCC1 %bb.1, implicit $scc
        bb.2:
          S_ENDPGM 0
        """,
        "gfx942",
    )
    result = engine.insert(function, LLVM22)
    waits = [each for each in result.function.instructions() if each.is_wait]
    assert waits[0].text == waits[1].text
    assert [reason.rule for wait in waits for reason in result.reasons[wait].values()] == [
        "register",
        "flush",
    ]


@pytest.mark.parametrize("barrier", ["S_BARRIER_LEAVE", "S_BARRIER_SIGNAL_ISFIRST_IMM -1,"])
def test_a_barrier_that_the_target_lacks_is_refused(barrier):
    body = f"{barrier} implicit-def $scc\n$sgpr0 = S_CSELECT_B32 0, 1, implicit $scc"
    with pytest.raises(InputError, match=f"gfx1100 has no {barrier.split()[0]}") as caught:
        engine.insert(kernel(body, "gfx1100"), LLVM22)
    assert caught.value.line == 8


def test_equal_waits_around_an_added_instruction_keep_their_own_reasons():
    load = "$vgpr{0}_vgpr{1} = GLOBAL_LOAD_DWORDX2 $vgpr{2}_vgpr{3}, 0, 0, implicit $exec"
    added = replace(next(kernel(load.format(4, 5, 0, 1)).instructions()), line=9, inserted=True)

    @dataclass(frozen=True)
    class Adds(engine.Policy):
        def prepare(self, run, function):
            first, use = function.instructions()
            return function.with_instructions(0, (first, added, use))

    function = kernel(f"{load.format(0, 1, 2, 3)}\n$vgpr6 = V_MOV_B32_e32 $vgpr4, implicit $exec", "gfx942")
    result = engine.insert(function, LLVM22 + Adds)
    first, wait, _, other_wait, _ = result.function.instructions()
    assert [result.reasons[each][Counter.LOAD].producer for each in (wait, other_wait)] == [first, added]


def test_a_preheader_is_asked_for_its_flush_before_its_branch_is_adjusted():
    calls = []

    @dataclass(frozen=True)
    class Listens(Onlooker):
        def flush(self, preheader):
            calls.append("flush")

        def adjust(self, request):
            calls.append(request.instruction.opcode.name)

    engine.insert(kernel("bb.0:\n  S_NOP 0\n  S_BRANCH %bb.1\nbb.1:\n  S_BRANCH %bb.1"), LLVM22 + Listens)
    assert calls == ["S_NOP", "flush", "S_BRANCH", "S_BRANCH"]
