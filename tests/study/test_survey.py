import itertools
import shutil
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import waitlab as wl
from tests.support import TWO_LOAD_LOOP
from waitlab.cli import main
from waitlab.policies import DsRelax
from waitlab.study.survey import kernel, questions, thresholds, trials, votes
from waitlab.study.survey.results import Survey

FORMS = {"exact": ("", 0), "strict": ("s_waitcnt vmcnt(0)", 0), "racy": ("", 1)}
PIPELINED = "gluon_prefetch_128x128x32_pin0"
needs_tools = pytest.mark.needs("llc-22", "llvm-objdump-22", "ld.lld-22")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kernels")
    for name, (early, count) in FORMS.items():
        (folder / f"{name}.s").write_text(TWO_LOAD_LOOP.format(name=name, early=early, count=count))
    return folder


@pytest.fixture(scope="module")
def small(folder):
    return wl.survey(folder, detailed=1)


@pytest.fixture(scope="module")
def pipelined(tmp_path_factory):
    """Two copies of a code object whose loop `ds_relax` takes."""
    folder = tmp_path_factory.mktemp("objects")
    with pytest.warns(UserWarning, match="metadata"):
        wl.insert(wl.load()[PIPELINED, "gfx1201"]).save(folder / "a.hsaco")
    shutil.copy(folder / "a.hsaco", folder / "b.hsaco")
    return folder


def test_each_kernel_gets_its_verdict_and_its_needless_stall(small):
    rows = small.kernels.set_index("kernel")
    assert rows["verdict"].to_dict() == {"exact": "safe", "racy": "hazard", "strict": "safe"}
    assert rows.loc["exact", ["waits_too_strict", "stall_too_strict", "speedup_base"]].tolist() == [0, 0, 1]
    assert rows.loc["strict", "waits_too_strict"] == 1 and rows.loc["strict", "speedup_base"] > 1
    assert 0 < rows.loc["strict", "stall_too_strict"] < rows.loc["strict", "stall"]
    assert np.isnan(rows.loc["racy", "speedup_base"])
    found = questions.hazards(small)
    assert found[["example", "rule", "judgement"]].values.tolist() == [
        ["racy", "pending-result", "not reviewed"]
    ]


@needs_tools
def test_a_survey_agrees_with_a_sweep_and_counts_copies_once(pipelined):
    found = wl.survey(pipelined, jobs=1)
    assert found.kernels[["kernel", "copies"]].values.tolist() == [[PIPELINED, 2]]
    assert questions.funnel(found)["left"].iloc[-1] == 1
    study = wl.sweep(pipelined / "a.hsaco", DsRelax, min_ds_loads=trials.GRID["min_ds_loads"])
    table = thresholds.one_at_a_time(found)
    assert table["values"][:2].tolist() == ["0 to 16", "32"]
    assert table["speedup"][[0, 0, 0, 0, 1]].tolist() == pytest.approx(
        list(study.points["speedup"]), abs=1e-7
    )
    assert table["speedup"][0] == pytest.approx(found.kernels["speedup_relax"][0], abs=1e-7)
    assert table["speedup"][0] > table["speedup"][1] and "takes 1 at" in thresholds.in_words(found)
    slow = wl.sweep(pipelined / "a.hsaco", DsRelax, profile="high", trips=4).points["speedup"][0]
    models = thresholds.across_models(found).set_index(["setting", "profile", "trips"])
    assert models.loc[("defaults", "high", 4), "speedup"] == pytest.approx(slow, abs=1e-7)


def test_a_smaller_sample_lies_within_a_larger_one(tmp_path):
    (tmp_path / "k.s").write_text(
        "".join(
            TWO_LOAD_LOOP.format(name=f"k{n}", early="", count=0).replace(".Lloop", f".L{n}")
            for n in range(40)
        )
    )
    small, large = (set(wl.survey(tmp_path, share=share).kernels["kernel"]) for share in (0.25, 0.75))
    assert small < large and 4 < len(small) < 16 and 24 < len(large) < 36


def test_a_fault_on_one_kernel_is_counted_and_loses_no_other(folder, monkeypatch):
    measure = kernel.measure
    monkeypatch.setattr(
        kernel, "measure", lambda each, full: 1 / 0 if each.name == "racy" else measure(each, full)
    )
    with pytest.warns(UserWarning, match="no verdict for 1 kernel, such as 'racy': ZeroDivisionError"):
        found = wl.survey(folder, detailed=1, jobs=1)
    assert questions.coverage(found).iloc[-1][["kernels", "safe", "no_verdict"]].tolist() == [3, 2, 1]
    assert questions.heuristics(found, detailed=True)["kernels"].tolist() == [2] * len(kernel.HEURISTICS)


def test_bad_requests_are_refused(folder, tmp_path):
    for call, message in (
        (lambda: wl.survey(), "needs a library"),
        (lambda: wl.survey(folder, share=50), "share is a number from 0 to 1"),
        (lambda: wl.survey(folder, share=0), "takes none of 3"),
        (lambda: wl.survey(wl.load().filter(kernel=PIPELINED)), "not finished code"),
        (lambda: wl.open_survey(tmp_path), "not a survey"),
    ):
        with pytest.raises(wl.WaitlabError, match=message):
            call()


def test_a_saved_survey_opens_whole_and_filters_keep_rows_with_their_kernels(small, tmp_path):
    opened = wl.open_survey(small.save(tmp_path / "saved"))
    for name in ("kernels", "loops", "findings", "trials"):
        pd.testing.assert_frame_equal(getattr(opened, name), getattr(small, name))
    racy, strict = opened.filter(verdict="hazard"), opened.filter(kernel=["strict"])
    both = strict + racy + racy
    assert both.kernels["kernel"].tolist() == ["strict", "racy"]
    assert (both.findings["row"].tolist(), both.loops["row"].tolist()) == ([1], [0, 1])


def test_the_command_prints_the_tables_and_saves(folder, tmp_path, capsys):
    assert main(["survey", str(folder), "--detailed", "1", "--save", str(tmp_path / "out")]) == 0
    printed = capsys.readouterr().out
    assert "pending-result" in printed and "modelled" in printed and "nan" not in printed
    assert len(wl.open_survey(tmp_path / "out").kernels) == 3


def test_a_thousand_instances_of_one_template_have_one_vote_and_give_no_interval():
    speedups = pd.Series([1.21] * 1000 + [1.0, np.nan])
    found = votes.gains(speedups, pd.Series(["many"] * 1000 + ["one", "unsafe"]))
    assert found["speedup"] == pytest.approx(1.1) and np.isnan(found["speedup_low"])
    assert (found["kernels"], found["helped"], found["families"]) == (1001, 1000, 1)
    spread = votes.gains(pd.Series([1.0, 1.1, 1.2, 1.3, 1.4, 0.9]), pd.Series(list("abcdef")))
    assert 0.9 < spread["speedup_low"] < spread["speedup"] < spread["speedup_high"] < 1.4


def test_thresholds_are_chosen_without_the_package_that_judges_them():
    """A loop of 8 DS loads gains in one package, and another of that size loses in the other."""
    kernels = pd.DataFrame(
        {"package": ["p", "q"], "family": ["f", "g"], "target": "gfx1201", "verdict_base": "safe"}
    )
    points = pd.DataFrame(itertools.product(*trials.GRID.values()), columns=list(trials.GRID))
    taken = points[points["min_ds_loads"] <= 8].assign(profile="typical", trips=16)
    rows = pd.concat([taken.assign(row=0, speedup=1.2), taken.assign(row=1, speedup=0.9)])
    table = thresholds.held_out(Survey(kernels, pd.DataFrame(), pd.DataFrame(), rows, {}))
    chosen = table[table["setting"].str.startswith("chosen")]
    assert chosen["setting"].tolist() == [f"chosen elsewhere: {loads}, 8, 4, 0.5, 0.25" for loads in (16, 8)]
    assert chosen["speedup"].tolist() == pytest.approx([1, 0.9])


def test_the_bundled_survey_is_of_the_pinned_packages_and_every_hazard_is_reviewed():
    found = wl.open_survey()
    pins = tomllib.loads((Path(__file__).parents[2] / "data/survey_build/packages.toml").read_text("utf-8"))
    assert {name: {key: found.packages[name][key] for key in pin} for name, pin in pins.items()} == pins
    total = questions.coverage(found).iloc[-1]
    assert found.kernels["digest"].is_unique and total["kernels"] >= 20_000 and total["on_gfx12"] >= 1_000
    assert total["safe"] + total["hazard"] >= 0.99 * total["kernels"]
    assert questions.NOT_REVIEWED not in set(questions.hazards(found)["judgement"])


def test_a_count_that_leaves_out_unsafe_kernels_is_not_headed_as_all():
    table = questions.heuristics(wl.open_survey())
    assert table["kernels"].max() < len(wl.open_survey().kernels)
    assert table.attrs["headings"]["kernels"]["header"] == "proved safe"
