import pandas as pd
import pytest

from tests.support import example
from waitlab import analysis
from waitlab.policies import LLVM22, BranchPadding, DsFlush, DsRelax
from waitlab.study import sweep

BEFORE = LLVM22.without(DsFlush)


def _compared(function, baseline, policy):
    return analysis.compare(analysis.insert(function, baseline), analysis.insert(function, baseline + policy))


@pytest.fixture(scope="package")
def racing():
    """The proposal's own loop: its wait of 0 at line 47 becomes 12, and races on the first trip."""
    return _compared(example("ds_relax_16x8"), BEFORE, DsRelax(form="stage2"))


@pytest.fixture(scope="package")
def padded():
    return _compared(example("pad_triangle"), LLVM22, BranchPadding)


@pytest.fixture(scope="package")
def study():
    """Unsafe where min_ds_loads is 8 or 16 and min_gain is 4 or 8."""
    kernels = [example("ds_relax_16x8"), example("pad_triangle")]
    return sweep(
        kernels,
        DsRelax(form="stage2"),
        baseline=BEFORE,
        min_ds_loads=[8, 16, 24],
        min_gain=[4, 8, 32],
        jobs=1,
    )


@pytest.fixture
def table():
    frame = pd.DataFrame(
        {
            "kernel": ["gemm", "racy", "opaque"],
            "added": [3, -2, 0],
            "cycles": [12345.678, 90.5, 7.0],
            "speedup": [1.23456, None, 0.9],
            "verdict": ["safe", "hazard", "incomplete"],
        }
    )
    provenance = {"version": "waitlab 9.9", "corpus_hash": "abc123", "profile": "high", "trips": "12"}
    frame.attrs = {"caption": "Three kernels", "provenance": provenance}
    return frame
