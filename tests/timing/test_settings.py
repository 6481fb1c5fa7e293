import pickle
from dataclasses import replace

import numpy as np
import pytest

import waitlab as wl
from waitlab import isa, timing
from waitlab.policies import Best
from waitlab.policies.best import ReleasedBest
from waitlab.program.function import Resources
from waitlab.timing import Model

KERNEL = wl.insert(wl.example("ds_relax_16x8")).function


def test_a_model_is_taken_whole_or_setting_by_setting():
    model = Model("high", 5, 2)
    assert timing.model(KERNEL, model) == timing.model(KERNEL, "high", 5, 2)
    assert timing.model(KERNEL, model, trips=7) == timing.model(KERNEL, "high", 7, 2)
    assert timing.floor(KERNEL, model) == timing.floor(KERNEL, "high", 5, 2)
    assert timing.model(KERNEL).waves == timing.occupancy(KERNEL)
    assert Best(model).model == Best.under(model).model == model


def test_a_key_tells_models_apart():
    changes = [{}, {"trips": 3}, {"waves": 1}, {"profile": "low"}, {"profile.smem_latency": 31}]
    models = [Model().with_values(each) for each in changes]
    assert len({each.key for each in models}) == len(set(models)) == len(changes)
    assert pickle.loads(pickle.dumps(models)) == models
    assert Model(waves=2).with_values({"waves": "own"}) == Model()


@pytest.mark.parametrize("waves", [0, 17, 1.5, True, "many"])
def test_a_bad_count_of_waves_is_refused(waves):
    with pytest.raises(wl.WaitlabError, match="from 1 to 16"):
        Model(waves=waves)


@pytest.mark.parametrize("value", [400, 400.0, "400", np.int64(400)])
def test_a_changed_figure_holds_on_every_target_and_can_be_loaded_by_name(value):
    changed = timing.load_profile("high").with_figure("vmem_load_latency", value)
    assert changed.name == "high+vmem_load_latency=400"
    assert changed.figures("gfx1250")["vmem_load_latency"].value == 400
    assert timing.load_profile(changed.origin) == changed


def test_a_bad_figure_is_refused():
    with pytest.raises(wl.WaitlabError, match="did you mean 'smem_latency'"):
        Model().with_values({"profile.smem_latncy": 3})
    with pytest.raises(wl.WaitlabError, match="number of clocks"):
        Model().with_values({"profile.smem_latency": "slow"})


def test_released_best_chooses_with_the_released_figures_and_one_wave():
    model = ReleasedBest("low").model
    assert (model.profile.figures("gfx950")["vmem_load_latency"].value, model.waves) == (100, 1)


@pytest.mark.parametrize(
    ("target", "resources", "waves"),
    [
        ("gfx900", Resources(24, 16, 0, 256), 10),
        ("gfx900", Resources(24, 102, 0, 256), 7),
        ("gfx942", Resources(129, 16, 0, 256), 3),
        ("gfx942", Resources(32, 16, 49152, 256), 1),
        ("gfx950", Resources(32, 16, 49152, 256), 3),
        ("gfx1100", Resources(97, 16, 0, 256), 12),
        ("gfx1102", Resources(97, 16, 0, 256), 9),
        ("gfx1201", Resources(32, 16, 65536, 128), 2),
    ],
)
def test_occupancy_is_the_least_that_registers_and_lds_allow(target, resources, waves):
    assert timing.occupancy(replace(KERNEL, target=isa.target(target), resources=resources)) == waves
