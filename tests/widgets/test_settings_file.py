import json
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from IPython.core.interactiveshell import InteractiveShell

import waitlab as wl
from tests.support import EXAMPLES
from tests.widgets.screen import control, text
from waitlab.policies import LLVM24, DsFlush, DsRelax
from waitlab.widgets import settings_file

POLICY = """
from dataclasses import dataclass
import waitlab as wl

@dataclass(frozen=True)
class Mine(wl.Policy):
    loads: int = 8
"""


def tune(bench):
    shutil.copy(EXAMPLES / "ds_hole_overwrite.mir", "mine.mir")
    bench.set(min_gain=40, min_density=0.125, form="stage2")
    bench.use(baseline=LLVM24 + DsFlush(), profile="low", trips=5, waves=2, family="ds_relax_16x8")
    bench.add("mine.mir")
    bench.show("Loops", find="mine", sort="stall_per_trip", descending=True)


@pytest.fixture
def in_cell(monkeypatch, tmp_path):
    """Stands in for JupyterLab running a cell of a notebook."""

    def enter(notebook, cell):
        (tmp_path / notebook).touch()
        monkeypatch.setenv("JPY_SESSION_NAME", str(tmp_path / notebook))
        shell = SimpleNamespace(parent_header={"metadata": {"cellId": cell}})
        monkeypatch.setattr(settings_file, "get_ipython", lambda: shell)

    return enter


def test_the_panel_comes_back_as_it_was_left_and_can_start_afresh(cases):
    first = wl.Workbench(corpus=cases, settings="panel.json")
    fresh = first.code
    tune(first)
    assert json.loads(Path("panel.json").read_text())["ds_relax"]["left at"]["ds_relax.min_gain"] == 40
    again = wl.Workbench(corpus=cases, settings="panel.json")
    assert again.code == first.code and not again.warnings and "As you left it" in text(again)
    control(again, "Start afresh").click()
    assert again.code == fresh


def test_its_code_makes_the_panel_again(bench):
    tune(bench)
    exec(bench.panel_code, names := {})
    assert names["panel"].code == bench.code


def test_an_edit_of_the_cell_counts_for_more_than_the_file(cases):
    wl.Workbench(corpus=cases, settings="panel.json").set(min_gain=2, min_ds_loads=8)
    again = wl.Workbench(DsRelax(min_gain=9), cases, settings="panel.json")
    assert again.policy == DsRelax(min_gain=9, min_ds_loads=8)


def test_a_missing_file_is_named_and_stays_on_the_list(cases):
    tune(wl.Workbench(corpus=cases, settings="panel.json"))
    Path("mine.mir").rename("away.mir")
    again = wl.Workbench(corpus=cases, settings="panel.json")
    assert "Left out: mine.mir: there is no such file" in text(again) and again.policy.min_gain == 40
    Path("away.mir").rename("mine.mir")
    assert len(wl.Workbench(corpus=cases, settings="panel.json").corpus) == 2


@pytest.mark.parametrize("content", ['{"ds_relax": {"left at": {"trips": 3,', "[1]"])
def test_a_damaged_file_is_named_and_left_alone(cases, content):
    Path("panel.json").write_text(content)
    bench = wl.Workbench(corpus=cases, settings="panel.json")
    bench.set(min_gain=1)
    assert "cannot read the settings in panel.json" in text(bench) and not bench.error
    assert Path("panel.json").read_text() == content


def test_a_value_that_does_not_fit_is_named_and_the_rest_are_restored(cases):
    Path("panel.json").write_text('{"ds_relax": {"left at": {"waves": 99, "trips": 3}}}')
    bench = wl.Workbench(corpus=cases, settings="panel.json")
    assert bench.study.trips == 3 and "waves cannot be 99" in text(bench)


def test_each_cell_keeps_the_panel_that_it_shows_even_if_its_notebook_is_renamed(cases, in_cell):
    in_cell("Untitled.ipynb", "one")
    bench = wl.Workbench(corpus=cases)
    bench.set(min_gain=1)
    assert wl.Workbench(corpus=cases).policy == DsRelax()
    bench._repr_mimebundle_()
    bench.set(min_gain=2)
    in_cell("Untitled.ipynb", "two")
    assert wl.Workbench(corpus=cases).policy == DsRelax()
    Path("Untitled.ipynb").unlink()
    in_cell("paper.ipynb", "one")
    assert wl.Workbench(corpus=cases).policy == DsRelax(min_gain=2)
    assert wl.Workbench(corpus=cases, settings=False).policy == DsRelax()


def test_running_the_policys_cell_again_marks_the_results_as_old(monkeypatch):
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])  # the shell puts its own there
    shell = InteractiveShell.instance()
    try:
        shell.run_cell(POLICY)
        shell.run_cell("bench = wl.Workbench(Mine, wl.example('ds_relax_16x8'))").raise_error()
        assert shell.user_ns["bench"].warnings == []
        shell.run_cell(POLICY)
        assert "Mine has been defined again" in text(shell.user_ns["bench"])
    finally:
        InteractiveShell.clear_instance()
