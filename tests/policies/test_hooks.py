"""Policies as a user writes them."""

import itertools
from dataclasses import dataclass

import pytest

import waitlab as wl
from tests.policies.helpers import waits
from tests.support import example
from waitlab.engine import Pipeline
from waitlab.errors import PolicyError
from waitlab.policies import BUILTIN, LLVM22, BranchPadding, DsFlush, DsRelax, Timelines


@dataclass(frozen=True)
class CapCounts(wl.Policy):
    cap: int = 6

    def adjust(self, request):
        return {counter: min(count, self.cap) for counter, count in request.counts.items()}


def test_a_bare_field_is_a_parameter_and_the_wait_names_the_policy():
    result = wl.insert(example("ds_relax_16x8"), CapCounts(cap="5"))
    assert CapCounts.name == "cap_counts"
    assert waits(result.original, result.pipeline) == "pre 0, W1 5, W3 4, W4 0"
    assert [wait.policy for wait in result.waits] == ["ds_flush", "cap_counts", "", ""]


def test_the_order_of_listing_does_not_matter():
    policies = [DsRelax(form="stage2"), CapCounts(10), Timelines(), BranchPadding()]
    assert len({Pipeline(order) for order in itertools.permutations(policies)}) == 1


@pytest.mark.parametrize("hook", ["start", "rules", "prepare", "flush", "adjust", "finish"])
def test_an_exception_names_the_policy_and_the_kernel(hook):
    broken = type("Broken", (wl.Policy,), {hook: lambda *_: 1 / 0})
    with pytest.raises(PolicyError, match=r"policy broken failed on tile_loop .*ZeroDivisionError") as caught:
        wl.insert(example("ds_relax_16x8"), broken)
    assert isinstance(caught.value.__cause__, ZeroDivisionError)


@pytest.mark.parametrize("answer", [{wl.Counter.DS: -1}, {wl.Counter.X: 0}, {wl.Counter.DS: 0.5}, 3])
def test_a_wait_that_cannot_be_spelt_is_the_policys_fault(answer):
    with pytest.raises(PolicyError, match="policy odd failed"):
        wl.insert(example("ds_relax_16x8"), type("Odd", (wl.Policy,), {"adjust": lambda *_: answer}))


def test_conflicting_rules_are_an_error():
    contrary = type("Contrary", (wl.Policy,), {"rules": lambda *_: {"timelines": False}})
    with pytest.raises(PolicyError, match="contrary and timelines conflict"):
        wl.insert(example("lgkm_timeline"), LLVM22 + Timelines + contrary)


def test_a_threshold_can_only_be_compared():
    @dataclass(frozen=True)
    class Sum(wl.Policy):
        extra: int = wl.threshold(1)

        def adjust(self, request):
            return {counter: count + self.extra for counter, count in request.counts.items()}

    with pytest.raises(PolicyError, match=r"sum\.extra is a threshold"):
        wl.insert(example("ds_relax_16x8"), Sum)


def test_a_forgotten_decorator_is_named():
    class Plain(wl.Policy):
        size: int = wl.parameter(3)

    with pytest.raises(PolicyError, match="needs @dataclass"):
        Plain()


@pytest.mark.parametrize(
    ("policy", "name", "given", "value"),
    [
        (DsRelax, "min_gain", " 1000 ", 1000),
        (DsRelax, "min_gain", 4.0, 4),
        (DsRelax, "conservative_fraction", "1/4", 0.25),
        (DsRelax, "conservative_fraction", 1, 1.0),
        (DsFlush, "any_target", "True", True),
        (BranchPadding, "max_pads", "unlimited", None),
    ],
)
def test_values_are_read_as_typed(policy, name, given, value):
    assert repr(getattr(policy(**{name: given}), name)) == repr(value)


@pytest.mark.parametrize(
    ("name", "given"),
    [
        ("min_gain", -1),
        ("min_gain", 2.5),
        ("min_gain", True),
        ("min_gain", "inf"),
        ("min_density", "nan"),
        ("min_density", 1.5),
        ("form", "stage5"),
        ("multi_block", "maybe"),
        ("min_gain", None),
    ],
)
def test_bad_values_are_refused_by_name(name, given):
    with pytest.raises(PolicyError, match=rf"ds_relax\.{name} must be"):
        DsRelax(**{name: given})


def test_every_built_in_parameter_has_help():
    assert all(each.help for policy in BUILTIN.values() for each in policy.parameters().values())
