import pytest


@pytest.fixture(autouse=True)
def one_process(monkeypatch):
    """Sweeps keep to their kernel's process, and all the notebooks share the suite's cache."""
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
