import importlib

import pytest

from waitlab import former_names


@pytest.mark.parametrize(("former", "current"), former_names.MOVED.items())
def test_a_module_that_has_moved_is_imported_by_its_former_name(former, current):
    assert importlib.import_module(former) is importlib.import_module(current)


@pytest.mark.parametrize("name", former_names.RENAMED)
def test_what_was_renamed_is_found_by_its_former_name(name):
    module = importlib.import_module(name)
    for former, current in former_names.RENAMED[name].items():
        assert getattr(module, former) is getattr(module, current)


def test_every_way_to_import_gives_the_same_objects():
    import waitlab.study.results
    from waitlab.analysis.parity.generator import random_files
    from waitlab.study.solving import Means

    from waitlab.analysis import parity

    assert waitlab.study.results.Study is waitlab.study.Study
    assert random_files is parity.random_files is waitlab.parity.random_files
    assert Means is waitlab.study.running.scheduler.RunOptions
