import os
import shutil

import pytest

from tests.support import find_library


def pytest_runtest_setup(item):
    """`@pytest.mark.needs("llc-22")` skips where a program or library is missing; in CI that fails."""
    for mark in item.iter_markers("needs"):
        for program in mark.args:
            if not (shutil.which(program) or find_library(program)):
                (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not installed")


@pytest.fixture(autouse=True, scope="session")
def private_cache(tmp_path_factory):
    """Tests neither read nor fill the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WAITLAB_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield
