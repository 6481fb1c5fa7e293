from dataclasses import dataclass

import ipywidgets
import pytest

import waitlab as wl
from tests.widgets.screen import control, controls, of_type, text
from waitlab.policies import BUILTIN, BranchPadding, DsRelax
from waitlab.widgets.controls import Control, axis_values, limits


@dataclass(frozen=True)
class Bare(wl.Policy):
    loads: int = 8
    share: float = 0.333
    tiny: float = 0.002
    large: float = 250.0
    offset: int = -3
    eager: bool = True
    note: str = "<b>"

    def flush(self, preheader):
        if self.eager and preheader.state.outstanding(wl.Counter.DS) >= self.loads:
            return {wl.Counter.DS: 0}


@pytest.mark.parametrize("policy", [*BUILTIN.values(), Bare])
def test_every_policy_gets_controls_that_start_at_its_defaults(policy):
    for parameter in policy.parameters().values():
        assert Control(parameter, lambda: None).value == parameter.default


@pytest.mark.parametrize("name", ["loads", "share", "tiny", "large", "offset"])
def test_a_bare_number_gets_a_slider_with_room_on_both_sides_and_a_stop_at_its_default(name):
    parameter = Bare.parameter(name)
    low, high, step = limits(parameter)
    assert low <= parameter.default - step and parameter.default + step <= high
    stops = (parameter.default - low) / step
    assert stops == pytest.approx(round(stops))


def test_a_policy_from_a_cell_with_bare_fields_gets_the_whole_panel():
    bench = wl.Workbench(Bare, wl.example("ds_hole_same_trip"))
    assert bench.table["after"].tolist() == [0, 12, 8, 4, 0]
    control(bench, "loads").value = 17
    assert bench.policy == Bare(loads=17) and bench.table.empty
    assert "default <b>" in text(bench)
    for tab in ("Kernels", "Loops", "Listing", "Curve", "Heat map"):
        bench.show(tab)
        assert not bench.error


def test_sliders_are_standard_and_wait_for_the_end_of_a_drag(bench):
    for parameter in DsRelax.parameters().values():
        if parameter.is_threshold:
            slider = control(bench, parameter.label)
            assert type(slider) in (ipywidgets.IntSlider, ipywidgets.FloatSlider)
            assert not slider.continuous_update
            assert f"default {parameter.default}" in text(bench)


def test_a_step_of_a_fraction_reaches_the_policy_without_rounding_error(bench):
    control(bench, "Min. density").value = 0.1 + 0.2
    assert bench.policy.min_density == 0.3


def test_a_slider_stretches_for_a_value_beyond_its_ends(bench):
    bench.set(min_ds_loads=500)
    assert bench.policy.min_ds_loads == 500


@pytest.mark.parametrize(
    ("typed", "value", "error"),
    [
        ("0,7", 0.7, ""),
        (" 1/4", 0.25, ""),
        ("1,000", 0.5, "not '1,000'"),
        ("7", 0.5, "from 0 to 1"),
        ("", 0.5, "not ''"),
    ],
)
def test_a_typed_number_is_read_whole_or_refused(bench, typed, value, error):
    (box,) = (each for each in of_type(bench, ipywidgets.Text) if each.value == "0.5")
    box.value = typed
    assert (bench.policy.conservative_fraction, box.value) == (value, str(value))
    assert error in bench.error and bool(error) == bool(bench.error)


def test_a_bad_value_is_refused_and_moves_nothing(bench):
    with pytest.raises(wl.WaitlabError, match="conservative_fraction must be a number from 0 to 1"):
        bench.set(min_gain=1, conservative_fraction=2)
    with pytest.raises(wl.WaitlabError, match="did you mean 'min_gain'"):
        bench.set(min_gains=1)
    assert bench.policy == DsRelax(form="stage2")


def test_an_unlimited_count_has_a_box_to_tick():
    bench = wl.Workbench(BranchPadding, wl.example("pad_diamond"))
    assert bench.policy.max_pads is None and len(bench.table) == 1
    control(bench, "unlimited").value = False
    control(bench, "Max. pads").value = 0
    assert bench.policy.max_pads == 0 and bench.table.empty
    control(bench, "Reset").click()
    assert bench.policy == BranchPadding()


def test_a_policy_without_parameters_has_no_reset_and_no_curve():
    bench = wl.Workbench("timelines", wl.example("lgkm_timeline"))
    assert bench.table[["before", "after"]].to_numpy().tolist() == [[0, 2]]
    assert not controls(bench, "Reset")
    with pytest.raises(wl.WaitlabError, match="no tab 'Curve'"):
        bench.show("Curve")


def test_an_axis_holds_the_default_and_the_current_value():
    assert axis_values(DsRelax.parameter("min_ds_loads"), 17, 5) == [0, 16, 17, 32, 48, 64]
    fractions = axis_values(DsRelax.parameter("conservative_fraction"), 0.5, 101)
    assert fractions == [step / 20 for step in range(21)]
