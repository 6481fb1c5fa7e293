import ipywidgets
import pytest

import waitlab as wl
from tests.support import EXAMPLES


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    ipywidgets.Widget.close_all()  # or they would stay in memory for the rest of the suite


@pytest.fixture(scope="session")
def cases():
    """Loops on and just beside the thresholds, and one with a late store."""
    return wl.load(*sorted(EXAMPLES.glob("ds_relax_*.mir")))


@pytest.fixture
def bench(cases):
    return wl.Workbench(corpus=cases, preset="as proposed")
