import json
import shutil
from dataclasses import dataclass

import pytest

from tests.study.sweeps import BEFORE, FILES, assert_same_tables, count_calls, folder_of, relaxation
from tests.support import EXAMPLES, example, mir
from waitlab import formats
from waitlab.engine import Policy, threshold
from waitlab.errors import InputError, PolicyError
from waitlab.isa import Counter
from waitlab.policies import BranchPadding
from waitlab.study import Corpus, load, open_study, sweep


@pytest.fixture
def folder(tmp_path):
    return folder_of(tmp_path)


@pytest.mark.parametrize("name", ["study.json", "study.json.gz"])
def test_a_study_opens_as_it_was_saved_and_checks(name, folder, tmp_path):
    (toml := tmp_path / "mine.toml").write_text("[all]\nlds_read_latency = [90, 100, 130]\n")
    corpus = load().filter(kernel="weigh_trees", target="gfx1201") + load(folder)
    corpus += Corpus.from_text(mir("S_ENDPGM 0"), "typed.mir") + example(
        "ds_hole_entry_flush", "guarded_entry"
    )
    study = relaxation(corpus, vary={"branch_padding.max_pads": [None]}, profile=["low", toml])
    study.save(tmp_path / name)
    toml.unlink()
    opened = open_study(tmp_path / name)
    assert_same_tables(opened, study)
    assert (opened.provenance, opened.axes, opened.candidate) == (
        study.provenance,
        study.axes,
        study.candidate,
    )
    assert repr(opened.check()) == "The numbers agree."
    assert opened.save(tmp_path / f"again-{name}").read_bytes() == (tmp_path / name).read_bytes()


def test_the_same_study_is_the_same_bytes_whatever_the_cache_held(folder, tmp_path):
    cold = relaxation(load(folder), min_ds_loads=8, cache=False).at(min_ds_loads=8)
    warm = relaxation(load(folder)).at(min_ds_loads=8)
    assert not warm.loops.empty
    assert cold.save(tmp_path / "a.json").read_bytes() == warm.save(tmp_path / "b.json").read_bytes()


def test_no_table_needs_a_kernel_file_or_a_run(folder, tmp_path, monkeypatch):
    study = relaxation(load(folder))
    path = study.save(tmp_path / "study.json")
    shutil.rmtree(folder)
    reads = count_calls(monkeypatch, formats, "read")
    expected, runs = [study.loops, study.waits], count_calls(monkeypatch)
    assert_same_tables(open_study(path), study)
    assert not (reads or runs or any(table.empty for table in expected))


@pytest.mark.filterwarnings("ignore:left out")
def test_check_finds_an_edited_number_a_changed_kernel_and_a_missing_one(folder, tmp_path):
    path = relaxation(load(folder)).save(tmp_path / "study.json")
    document = json.loads(path.read_text())
    document["results"][0]["rows"][0][document["columns"].index("relaxed")] += 1
    (tmp_path / "edited.json").write_text(json.dumps(document))
    result = open_study(tmp_path / "edited.json").check()
    assert not result and list(result.differences["column"]) == ["relaxed"]

    moved = shutil.copytree(folder, tmp_path / "moved")
    changed = folder / f"{FILES[0]}.mir"
    changed.write_text(changed.read_text().replace("    S_CBRANCH", "    S_NOP 7\n" * 99 + "    S_CBRANCH"))
    (folder / f"{FILES[1]}.mir").unlink()
    result = open_study(path).check()
    assert {"kernel", "cycles"} <= set(
        result.differences["column"]
    ) and f"{changed} has changed." in result.notes
    assert open_study(path).check(moved)


def test_a_policy_of_the_user_is_not_saved_but_can_be_given_again(tmp_path):
    @dataclass(frozen=True)
    class Mine(Policy):
        least: int = threshold(1)

        def flush(self, preheader):
            return {Counter.DS: 0} if preheader.state.outstanding(Counter.DS) >= self.least else None

    study = sweep(EXAMPLES / "ds_relax_16x8.mir", Mine, baseline=BEFORE, least=[1, 17])
    path = study.save(tmp_path / "study.json")
    assert_same_tables(open_study(path).at(least=1), study.at(least=1))
    with pytest.raises(PolicyError, match="give its class to open_study"):
        open_study(path).check()
    assert open_study(path, Mine).check()


def test_files_that_were_left_out_stay_listed(folder, tmp_path):
    (folder / "empty.mir").write_text("")
    with pytest.warns(UserWarning, match="left out"):
        path = sweep(load(folder), BranchPadding).save(tmp_path / "study.json")
    assert [error.cause for error in open_study(path).errors] == ["the file is empty"]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:200], "cut off"),
        (lambda text: "[1]", "not a study"),
        (lambda text: text.replace('"format_version":2', '"format_version":3'), "version 3"),
        (lambda text: text.replace('"runs":[[', '"runs":[[0,1],['), "do not cover the grid"),
        (lambda text: text.replace('"results"', '"lost"'), "damaged"),
    ],
)
def test_a_damaged_study_is_refused_with_its_cause(damage, message, tmp_path):
    path = sweep(example("ds_relax_16x8")).save(tmp_path / "study.json")
    path.write_text(damage(path.read_text()))
    with pytest.raises(InputError, match=message):
        open_study(path)


def test_a_function_keeps_its_target_features(tmp_path):
    function = load(EXAMPLES / "ds_relax_16x8.mir", mattr="+wavefrontsize64")[0]
    opened = open_study(sweep(function).save(tmp_path / "study.json"))
    assert opened.corpus[0].target.features == function.target.features
