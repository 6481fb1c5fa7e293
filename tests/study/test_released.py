"""Studies that release 0.1.0 saved, in format 1, open with the four tables that they had."""

import io
from pathlib import Path

import pandas as pd
import pytest

import waitlab as wl

RELEASED = Path(__file__).parent / "released"


@pytest.mark.parametrize("table", ["points", "kernels", "loops", "waits"])
@pytest.mark.parametrize("name", ["thresholds", "padding", "best"])
def test_a_released_study_opens_with_the_numbers_that_it_had(name, table):
    expected = pd.read_csv(RELEASED / f"{name}.{table}.csv.gz")
    opened = getattr(wl.open_study(RELEASED / f"{name}.json"), table)
    found = pd.read_csv(io.StringIO(opened.to_csv(index=False)))
    pd.testing.assert_frame_equal(found[expected.columns], expected, rtol=1e-12)
