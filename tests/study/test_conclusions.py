"""Statistics, sensitivity, tuning and the comparison of heuristics, on loops whose numbers are known."""

import numpy as np
import pytest

import waitlab as wl
from tests.support import EXAMPLES
from waitlab.policies import LLVM22, DsFlush, DsRelax
from waitlab.study import Corpus
from waitlab.study.conclusions import statistics

BEFORE = LLVM22.without(DsFlush)


def corpus_of(*files):
    """A family for each file, which is named after it."""
    texts = ((EXAMPLES / f"{file}.mir").read_text() for file in files)
    parts = (Corpus.from_text(text, f"family{n}.mir") for n, text in enumerate(texts))
    return sum(parts, Corpus([]))


def column(table, name):
    return table[name].tolist()


def test_sensitivity_merges_equal_rows_and_marks_the_default():
    corpus = corpus_of("ds_relax_16x8", "ds_relax_15_loads", "ds_relax_7_wmma")
    study = wl.sweep(
        corpus, DsRelax, baseline=BEFORE, min_ds_loads=[20, 8, 12, 15, 17], min_matrix_ops=[7, 9]
    )
    table = wl.sensitivity(study)
    assert table[["threshold", "values", "default", "kernels_changed"]].to_numpy().tolist() == [
        ["Min. DS loads", "8 to 15", False, 2],
        ["Min. DS loads", "16", True, 1],
        ["Min. DS loads", "17 to 20", False, 0],
        ["Min. WMMAs", "7", False, 2],
        ["Min. WMMAs", "8", True, 1],
        ["Min. WMMAs", "9", False, 0],
        ["no thresholds", "", False, 3],
        ["always flush", "", False, 3],
    ]
    assert "modelled" in table.attrs["caption"]


def test_sensitivity_names_the_value_at_which_it_holds_an_axis():
    study = wl.sweep(corpus_of("ds_relax_16x8"), DsRelax(min_gain=9), min_gain=[1, 4], min_ds_loads=[8, 16])
    assert "min_gain=9" in wl.sensitivity(study).attrs["caption"]


def test_sensitivity_of_kernels_covers_every_threshold_and_marks_unsafe_rows():
    table = wl.sensitivity(corpus_of("ds_relax_16x8"), DsRelax(form="stage2"), baseline=BEFORE)
    assert (
        table.groupby("threshold")["default"].sum().drop(["no thresholds", "always flush"]).tolist()
        == [1] * 5
    )
    stages = table[table["threshold"] != "always flush"]
    assert column(stages, "unsafe") == column(stages.assign(any=stages["kernels_changed"] > 0), "any")


@pytest.mark.parametrize("families", [4, 5])
def test_an_interval_needs_five_families_that_contribute(families):
    corpus = corpus_of(*["ds_relax_16x8"] * families, "vmem_flush", "lgkm_timeline")
    study = wl.sweep(corpus, DsRelax, baseline=BEFORE)
    (row,) = wl.summary(study, by=None).to_dict("records")
    each = study.kernels["speedup"].iloc[0]
    assert (row["families"], row["helped"]) == (families, families)
    assert (row["speedup"], row["speedup_changed"]) == pytest.approx(
        (each ** (families / (families + 2)), each)
    )
    if families < 5:
        assert np.isnan([row["speedup_low"], row["speedup_high"]]).all()
    else:
        assert 1 < row["speedup_low"] < row["speedup"] < row["speedup_high"] <= each * (1 + 1e-12)


def test_an_unsafe_kernel_is_counted_and_gives_no_speed_up():
    study = wl.sweep(corpus_of("ds_relax_16x8", "vmem_flush"), DsRelax(form="stage2"), baseline=BEFORE)
    (row,) = wl.summary(study).to_dict("records")
    assert (row["kernels_left_out"], row["speedup"], row["helped"], row["unsafe"]) == (1, 1, 0, True)


def test_across_profiles_says_where_a_conclusion_holds():
    study = wl.sweep(corpus_of("ds_relax_16x8"), DsRelax, baseline=BEFORE, min_gain=[4, 13], trips=64)
    table = wl.across_profiles(study)
    assert column(table, "profile") == ["low", "typical", "high"] * 2
    assert column(table, "conclusion") == ["faster"] * 3 + ["no change"] * 3
    assert table["holds"].all()
    assert column(wl.across_profiles(study, "high"), "profile") == ["high"] * 2


def test_a_conclusion_does_not_hold_when_its_interval_includes_one(monkeypatch):
    study = wl.sweep(corpus_of("ds_relax_16x8"), DsRelax, baseline=BEFORE, trips=64)
    summary = statistics.summary
    monkeypatch.setattr(
        statistics, "summary", lambda *a: summary(*a).assign(speedup_low=0.99, speedup_high=1.2)
    )
    table = wl.across_profiles(study)
    assert column(table, "conclusion") == ["unclear"] * 3 and not table["holds"].any()


def test_each_changed_kernel_has_its_speed_up_and_sign_under_every_profile():
    study = wl.sweep(corpus_of("ds_relax_16x8", "vmem_flush"), DsRelax, baseline=BEFORE, trips=64)
    (row,) = wl.kernels_across_profiles(study).to_dict("records")
    own = {name: study.at(profile=name).kernels["speedup"][0] for name in ("low", "typical", "high")}
    assert {name: row[f"speedup_under_{name}"] for name in own} == own
    assert row["keeps_sign"] == (len({np.sign(each - 1) for each in own.values()}) == 1)
    signs = ([1, 1], [1, 0], [-1, 1], [0, 0], [-1, -1], [1, np.nan])
    words = ["gains", "gains or ties", "flips", "ties", "loses", "not proved safe"]
    assert [statistics._sign_in_words(np.array(each, float)) for each in signs] == words


def test_tuning_says_which_kernels_each_figure_is_of():
    corpus = corpus_of("ds_relax_16x8", "ds_relax_15_loads", "ds_relax_7_wmma")
    study = wl.sweep(corpus, DsRelax, baseline=BEFORE, min_ds_loads=[15, 16], trips=64)
    tuning = wl.tune(study, held_out=["family1"])
    assert "; 2 kernels on" in tuning.thresholds.attrs["caption"]
    assert "On the 1 kernel held out" in tuning.thresholds.attrs["remarks"][0]
    assert "; 3 kernels on" in tuning.held_out.attrs["caption"]
    # Only the kernel that is held out has fifteen loads.
    assert not any("makes no difference" in note for note in tuning.notes)
    assert any("does matter" in note for note in tuning.notes)


def test_the_funnel_follows_the_policys_tests():
    files = ("ds_relax_16x8", "ds_relax_15_loads", "ds_relax_7_wmma", "ds_relax_late_store", "vmem_flush")
    table = wl.funnel(wl.sweep(corpus_of(*files), DsRelax, baseline=BEFORE))
    refusing = table[table["refused"] > 0]
    assert column(refusing, "refused_by") == ["target", "min_ds_loads", "min_matrix_ops", "tail"]
    assert (table["left"].iloc[0], column(refusing, "left")) == (5, [4, 3, 2, 1])


def test_tune_gives_the_plateau_and_reports_on_the_held_out_family():
    corpus = corpus_of("ds_relax_16x8", "ds_relax_15_loads", "ds_relax_7_wmma")
    study = wl.sweep(
        corpus, DsRelax, baseline=BEFORE, min_ds_loads=[0, 15, 16, 17], min_matrix_ops=[7, 8, 9], trips=64
    )
    tuning = wl.tune(study, held_out=["family2"])
    # Seven WMMAs would suit the held-out kernel, but it has no say.
    assert tuning.best == {"ds_relax.min_ds_loads": 15, "ds_relax.min_matrix_ops": 8}
    assert len(tuning.plateau) == 4
    assert column(tuning.thresholds, "plateau") == ["0 to 15", "7 to 8"]
    assert column(tuning.thresholds, "default_on_plateau") == [False, True]
    assert column(tuning.thresholds.assign(blocks=tuning.thresholds["gain_blocked"] > 0), "blocks") == [
        True,
        False,
    ]
    held_out = tuning.held_out.query("kernel_set == 'held out'")
    assert dict(zip(held_out["setting"], held_out["helped"], strict=True)) == {
        "tuned": 0,
        "defaults": 0,
        "no thresholds": 1,
        "always flush": 1,
    }
    assert any("min_ds_loads reaches the grid's edge" in note for note in tuning.notes)
    assert any("min_matrix_ops lies on the grid's edge" in note for note in tuning.notes)


def test_tune_keeps_to_the_limit_on_regressions():
    study = wl.sweep(corpus_of("ds_relax_16x8"), DsRelax, baseline=BEFORE, min_gain=[4], trips=1)
    slowdown = study.points["worst_regression"].iloc[0]
    assert slowdown > 0
    assert wl.tune(study, slowdown * 1.01).best == {"ds_relax.min_gain": 4}
    refused = wl.tune(study, slowdown * 0.99)
    assert (refused.best, refused.pipeline) == ({}, BEFORE)


def test_tune_never_chooses_a_point_that_breaks_a_held_out_kernel():
    corpus = corpus_of("ds_relax_16x8", "ds_hole_same_trip")
    study = wl.sweep(corpus, DsRelax(form="stage3"), baseline=BEFORE, min_gain=[4, 16], trips=64)
    assert wl.tune(study, held_out="family1").best == {"ds_relax.min_gain": 16}


def test_heuristics_lie_between_the_baseline_and_best_and_the_floor_beyond():
    table = wl.compare_heuristics(corpus_of("ds_relax_16x8", "pad_diamond", "lgkm_timeline"), baseline=BEFORE)
    share = dict(zip(table["heuristic"], table["share"], strict=True))
    assert 0 < share["ds_relax, safe"] <= share["best"] == 1 < share["no waits at all"]
    assert share["ds_flush, flush points"] > 0
    assert table["unsafe"].iloc[-1]


def test_the_table_of_explained_waits_says_whose_they_are():
    kernel = wl.example("ds_relax_16x8")
    relaxed = wl.insert(kernel, DsRelax)
    cases = {
        "LLVM 22": wl.explain(kernel),
        "LLVM 24": wl.explain(kernel, baseline=wl.policies.LLVM24),
        "LLVM 22 + ds_relax": wl.explain(relaxed),
        "the input": wl.explain(relaxed.function),
        "LLVM 22 and LLVM 22 + ds_relax": wl.explain([kernel, relaxed, kernel]),
    }
    for whose, explained in cases.items():
        assert explained.table.attrs["caption"].endswith(f"The waits are those of {whose}.")
        assert f"The waits are those of {whose}." in explained._repr_html_()
