import importlib

import pytest

import waitlab as wl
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


def test_a_study_takes_its_run_options_by_their_former_keyword():
    from waitlab.study.solving import Means

    study = wl.sweep(wl.load().filter(family="syr2k", target="gfx1201"), wl.policies.DsRelax, min_gain=[1, 4])
    options = Means(1, None, False)
    assert wl.study.Study.run(study.corpus, study._grid, means=options).points.equals(study.points)
    with pytest.raises(TypeError, match="multiple values"):
        wl.study.Study.run(study.corpus, study._grid, means=options, run_options=options)
