import pickle

import pytest

from waitlab.analysis import choose_pipelines
from waitlab.engine import Pipeline
from waitlab.errors import PolicyError
from waitlab.policies import LLVM22, LLVM24, DsFlush, DsRelax, Xcnt, baseline_for, describe


def test_a_pipeline_made_of_bare_policies_is_on_llvm_22():
    assert Pipeline(LLVM22.policies) == LLVM22 == LLVM22.set({})
    assert len({LLVM22, Pipeline(LLVM22.policies), Pipeline(LLVM24.policies), LLVM24}) == 3
    assert str(LLVM22) == "ds_flush + soft_waits + vmem_flush + xcnt"


def test_a_changed_pipeline_keeps_its_baseline():
    changed = pickle.loads(pickle.dumps((LLVM24.without(Xcnt) + DsRelax).set({"ds_relax.min_gain": 2})))
    assert baseline_for(changed) is LLVM24
    assert changed.counting == LLVM24.counting
    assert describe(changed) == "LLVM 24 without xcnt + ds_relax(min_gain=2)"


def test_baselines_print_and_compare():
    assert repr(LLVM24).startswith("LLVM 24\n  policies: ds_flush(form=flush_points)")
    assert LLVM24.differences(LLVM22)["ds_flush.form"] == ("flush_points", "llvm22")
    assert LLVM24.differences(LLVM24.without(Xcnt)) == {"xcnt": (True, None), "xcnt.form": ("merged", None)}


def test_a_policy_comes_back_in_the_form_of_its_baseline():
    assert choose_pipelines(["ds_flush"], [], ["ds_flush"], llvm="24") == (LLVM24.without(DsFlush), LLVM24)


def test_an_unknown_version_is_refused():
    with pytest.raises(PolicyError, match="no baseline for LLVM 23; choose 22 or 24"):
        choose_pipelines(llvm=23)
