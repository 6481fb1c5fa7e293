import sys
from dataclasses import dataclass

import pytest

from waitlab import engine, formats
from waitlab.engine import Hooks, Policy
from waitlab.errors import PolicyError
from waitlab.policies import LLVM22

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
