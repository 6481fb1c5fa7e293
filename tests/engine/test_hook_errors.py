import sys
from dataclasses import dataclass

import pytest

from waitlab import engine, formats
from waitlab.engine import Hooks, Policy
from waitlab.errors import PolicyError
from waitlab.isa import Counter
from waitlab.policies import LLVM22, DsRelax

LOOP = "data/examples/vmem_flush.mir"


@pytest.mark.parametrize("hook", ["start", "rules", "prepare", "flush", "adjust", "finish"])
@pytest.mark.parametrize("leaves", [True, False])
def test_a_hook_that_fails_or_exits_is_shown_by_its_line(hook, leaves):
    def act(self, *_):
        return sys.exit() if leaves else 1 / 0

    policy = dataclass(frozen=True)(type("Mine", (Policy,), {hook: act, "adjusts_idle": True}))
    with pytest.raises(PolicyError, match="sys.exit\n" if leaves else "ZeroDivisionError") as caught:
        engine.insert(formats.read(LOOP).functions[0], LLVM22 + policy)
    line = act.__code__.co_firstlineno + 1
    assert f"{__file__}:{line}: in act: return sys.exit() if" in str(caught.value)


@pytest.mark.parametrize("base", [Policy, Hooks])
@pytest.mark.parametrize(("typed", "meant"), [("ajust", "adjust"), ("Flush", "flush"), ("rule", "rules")])
def test_a_misspelt_hook_warns_at_its_class(base, typed, meant):
    with pytest.warns(UserWarning, match=f"Mine.{typed} is no hook.*did you mean {meant}") as caught:
        type("Mine", (base,), {typed: lambda self: None})
    assert caught[0].filename == __file__


@pytest.mark.filterwarnings("error")
def test_helpers_beside_a_hook_do_not_warn():
    type(
        "Mine", (Policy,), dict.fromkeys(("flush", "flushes", "prepare_tiles", "_adjust"), lambda self: None)
    )


def run(policy):
    return engine.insert(formats.read(LOOP).functions[0], LLVM22 + policy)


def test_the_solver_s_state_can_be_asked_but_not_changed():
    class Meddler(Policy):
        adjusts_idle = True

        def adjust(self, request):
            request.state.copy().retire(Counter.LOAD, request.state.outstanding(Counter.LOAD))
            request.state.retire(Counter.LOAD, 0)

    with pytest.raises(PolicyError, match="read-only and has no 'retire'"):
        run(Meddler)


def test_thresholds_compare_with_each_other_and_print_as_numbers():
    printed = []

    @dataclass(frozen=True)
    class Band(Policy):
        lo: int = engine.threshold(2)
        hi: int = engine.threshold(9)
        share: float = engine.threshold(0.5)

        def start(self, run):
            printed.append(f"{self.share:.0%}")
            run.decide(run.function.cfg.loops[0].header, self.lo < self.hi, "in the band")

    result = run(Band)
    assert printed == ["50%"]
    assert [(each.block, each.taken) for each in result.decisions] == [("bb.1", True)]
    assert result.region["band.hi"] == (9, 9) and 8 < result.region["band.lo"][1] < 9
    assert result.region["band.share"] == (0.5, 0.5)


def test_multi_block_says_when_it_does_nothing():
    with pytest.warns(UserWarning, match="unless ds_relax.form is flush"):
        DsRelax(multi_block=True)
