import re
from dataclasses import replace

import pandas as pd
import pytest

import waitlab as wl
from tests.report.conftest import BEFORE
from tests.study.test_conclusions import corpus_of
from tests.support import EXAMPLES
from waitlab.policies import LLVM22, DsFlush, DsRelax, LlvmFixes
from waitlab.report import answers
from waitlab.study import Corpus
from waitlab.study.conclusions.hazards import baseline_hazards


def on_thresholds(files, held_out, trips=64, **axes):
    grid = wl.sweep(corpus_of(*files), DsRelax, baseline=BEFORE, trips=trips, **axes)
    return repr(answers.are_the_defaults_right(grid, wl.tune(grid, held_out=held_out)))


def test_other_thresholds_are_better_only_if_held_out_kernels_agree():
    fifteen, sixteen = "ds_relax_15_loads", "ds_relax_16x8"
    agreed = on_thresholds([fifteen, fifteen], "family1", min_ds_loads=[15, 16])
    assert "other numbers do better" in agreed and "min_ds_loads (16): 15 does better" in agreed
    assert "no reason to change" in on_thresholds([fifteen, sixteen], "family1", min_ds_loads=[15, 16])
    assert "This cannot say" in on_thresholds([fifteen], [], min_ds_loads=[15, 16])
    losing = on_thresholds([sixteen, sixteen], "family1", trips=1, min_ds_loads=[16, 17])
    assert "No safe point of this grid is faster" in losing and "lose less, but gain nothing" in losing
    kept = on_thresholds([sixteen], [], min_ds_loads=[8, 16, 17], min_matrix_ops=[4, 8])
    assert "defaults are as good as any" in kept and "no safe value does better; as good: 8." in kept
    assert "min_matrix_ops (8) makes no difference" in kept


def test_an_unsafe_heuristic_never_leads():
    table = pd.DataFrame(
        {
            "heuristic": ["racy", "modest", "best", "no waits at all"],
            "speedup": [1.5, 1.01, 1.02, 2],
            "helped": 3,
            "hurt": 1,
            "unsafe": [True, False, False, True],
        }
    )
    table.attrs = {"provenance": {"corpus": "4 kernels"}}
    said = repr(answers.leading_heuristic(table))
    assert "modest gains most, 1.00%" in said and "adding a hazard: racy." in said
    assert "No safe heuristic gains" in repr(answers.leading_heuristic(table.assign(speedup=0.9)))


def test_the_kernels_that_race_are_named_as_text():
    kernel = replace(wl.example("ds_relax_16x8"), name="<i>k")
    answer = answers.who_races(wl.sweep(kernel, DsRelax, baseline=BEFORE, form=["stage2", "safe"]))
    assert "stage2 changes 1 kernel and gives a new hazard to 1: <i>k (gfx1200)." in repr(answer)
    assert "safe changes 1 kernel and gives a new hazard to none." in repr(answer)
    assert "<i>" not in answer.html()


def test_a_hazard_of_llvm_is_listed_priced_and_reduced(tmp_path):
    study = wl.sweep([wl.example("vmem_flush"), wl.example("xcnt_mixed_join")], LlvmFixes)
    table = baseline_hazards(study, also=LLVM22 + LlvmFixes)
    assert table.index.tolist() == [1] and table["verdict_also"].tolist() == ["safe"]
    assert re.search("Of 2 kernels, 1 .* under LLVM 22, and 0 with", repr(answers.cost_of_fixes(study)))

    path = wl.export(wl.bug_report(study.corpus[1]), tmp_path / "bug.mir")
    assert re.match("# RUN: llc .*si-insert-waitcnts", path.read_text())
    reduced = wl.insert(wl.load(path)[0])
    assert reduced.report.hazards[0].rule == table["rule"][1]
    with pytest.raises(wl.WaitlabError, match="no hazard"):
        wl.bug_report(study.corpus[0])


def test_both_sides_are_saved_for_timing_unless_the_code_races(tmp_path):
    study = wl.sweep(Corpus.of(EXAMPLES / "syr2k_assembly.s"), DsFlush(any_target=True), baseline="shipped")
    change = answers.largest_gain(study)
    (builds,) = answers.save_for_timing(change, tmp_path / "a.s", tmp_path / "b.s").shows
    assert (tmp_path / "a.s").read_text() == (EXAMPLES / "syr2k_assembly.s").read_text()
    assert builds.table["speedup"][0] == pytest.approx(study.kernels["speedup"][0], rel=1e-3)

    racing = wl.insert(wl.example("xcnt_mixed_join"))
    said = answers.save_for_timing(wl.compare(racing, racing), tmp_path / "c.s", tmp_path / "d.s")
    assert "Nothing was written" in repr(said) and not (tmp_path / "c.s").exists()
