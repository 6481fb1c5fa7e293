import base64
import re
from dataclasses import dataclass
from pathlib import Path

import ipywidgets
import pandas as pd
import pytest

import waitlab as wl
from tests.support import EXAMPLES, example, mir
from tests.widgets.screen import box, control, controls, markup, of_type, text
from waitlab.policies import LLVM22, LLVM24, DsFlush, DsRelax, LlvmFixes, SoftWaits
from waitlab.study import Corpus
from waitlab.timing import Model
from waitlab.widgets.table_tabs import LoopsTab


def presets(bench):
    return of_type(bench, ipywidgets.ToggleButtons)[0]


def test_the_proposal_turns_a_wait_of_0_into_12_and_is_marked_unsafe(bench):
    first = bench.table.iloc[0]
    assert (first["kernel"], first["before"], first["after"]) == ("tile_loop", 0, 12)
    assert "Rows 1 to 7 of 7; 7 unsafe" in text(bench)


def test_a_slider_changes_the_table_and_says_which_kernel_it_affected(bench):
    control(bench, "Min. DS loads").value = 15
    assert set(bench.table["kernel"]) == {"tile_loop", "one_load_short"}
    assert "That move affected one_load_short on gfx1200." in text(bench)
    control(bench, "Min. DS loads").value = 17
    assert "No wait changes at this setting" in text(bench)


def test_a_preset_sets_the_form_and_the_baseline_and_keeps_the_thresholds(bench):
    bench.set(min_gain=2)
    assert bench.baseline == LLVM22.without(DsFlush)
    presets(bench).value = "safe, on LLVM 22"
    assert (bench.policy, bench.baseline) == (DsRelax(min_gain=2), LLVM22)
    control(bench, "ds_flush").value = "off"
    assert presets(bench).value is None
    control(bench, "Form").value = "stage2"
    assert presets(bench).value == "as proposed"
    control(bench, "Reset").click()
    assert bench.policy == DsRelax(form="stage2")


def test_a_baseline_with_settings_of_its_own_is_kept_exactly(cases):
    baseline = LLVM22 + DsFlush(any_target=True) + LlvmFixes(loop_fence=False)
    assert wl.Workbench(DsRelax, cases, baseline).study.baseline == baseline


def test_the_model_and_the_filters_reach_the_study(bench):
    control(bench, "Latencies").value = "high"
    control(bench, "Trips a loop").value = 3
    control(bench, "Family").value = ("ds_relax_16x8",)
    assert (bench.study.profile.name, bench.study.trips, len(bench.corpus)) == ("high", 3, 1)
    with pytest.raises(wl.WaitlabError, match="no kernel has target 'gfx942'"):
        bench.use(target=["gfx1200", "gfx942"])


def test_the_version_of_llvm_is_a_choice_that_keeps_the_users_own_switches(cases):
    bench = wl.Workbench(corpus=cases, baseline=LLVM22.without("xcnt"))
    control(bench, "Compiler").value = 24
    assert bench.study.baseline == LLVM24.without("xcnt")
    assert "where the baseline is LLVM 24 without xcnt" in bench.table.attrs["caption"]
    bench.use(llvm=22)
    assert bench.baseline == LLVM22.without("xcnt")
    assert wl.Workbench(corpus=cases, baseline=LLVM24).study.baseline == LLVM24


def test_waves_are_each_kernels_own_until_a_number_is_chosen(bench):
    assert bench.study.waves == "own"
    control(bench, "Waves a SIMD").value = 2
    bench.use(trips=3)
    assert bench.study.model == Model(trips=3, waves=2)
    assert bench.sweep(min_gain=[1, 2]).points[["trips", "waves"]].to_numpy().tolist() == [[3, 2]] * 2
    with pytest.raises(wl.WaitlabError, match="waves must be"):
        bench.use(waves=0)


def test_the_loops_tab_offers_the_nearest_thresholds_or_says_that_none_would_do(bench):
    bench.set(min_gain=30)
    bench.show("Loops", find="one_load_short")
    assert "not yet: 15 DS loads, needs 16 min_ds_loads=15, min_gain=11" in text(bench)
    control(bench, "Take").click()
    assert bench.policy == DsRelax(form="stage2", min_ds_loads=15, min_gain=11)
    assert "one_load_short" in set(bench.study.waits["kernel"])
    bench.set(min_ds_loads=40)
    bench.show("Loops", find="store")
    assert "never: a DS store after the last barrier" in text(bench) and control(bench, "Take").disabled


def test_open_on_a_loop_goes_to_the_loop(bench):
    bench.show("Loops", find="one_wmma_short")
    control(bench, "Open").click()
    (header,) = bench.comparison.loops
    assert control(bench, "Loop").value == header.header
    assert f"focus_line={header.line}," in bench.code and re.search(
        r'class="wl-row[^"]* wl-focus', markup(bench)
    )


def test_every_wait_is_paged_with_those_that_race_first(bench):
    bench.show_kernel("tile_loop")
    bench.show("Listing", view="Every wait")
    assert pd.read_csv(bench.export("waits.csv"))["advice"][0].startswith("too loose")
    control(bench, "Waits of").label = "the baseline"
    assert "too loose" not in text(bench)
    exec(bench.code, names := {})
    pd.testing.assert_frame_equal(names["shown"], bench.table)


def test_find_takes_several_words_and_marks_and_the_code_honours_it(bench):
    bench.set(min_ds_loads=15)
    bench.show("Waits", find="Unsafe short relaxed", sort="after", descending=True)
    expected = bench.table.query("unsafe and kernel == 'one_load_short' and change == 'relaxed'")
    exec(bench.code, names := {})
    assert names["shown"]["after"].tolist() == sorted(expected["after"], reverse=True) != []
    assert f"of {len(expected)};" in text(bench)


def test_another_table_starts_at_its_first_page(bench):
    bench.set(min_ds_loads=0, min_matrix_ops=0)
    control(bench, "Next").click()
    bench.set(min_gain=1, conservative_fraction=1)
    assert "Rows 1 to 12" in text(bench)


def test_no_grid_pools_probes_with_typical_kernels():
    bench = wl.Workbench(corpus=wl.load().filter(family="gemm_int4", target="gfx1201"))
    bench.show("Curve")
    assert set(bench.table["kind"]) == {"typical", "probe"}
    assert "first 20" not in bench.export("curve.tex").read_text()
    bench.show("Heat map")
    assert "heat_map(grid.filter(kind='typical')" in bench.code


def test_export_takes_columns_rows_and_a_width(bench):
    control(bench, "Options").value = True
    control(bench, "Columns").value = ("kernel", "after")
    control(bench, "Rows").value, control(bench, "Width").value = "2", "wide"
    control(bench, "Export").click()
    assert "Width takes points" in text(bench) and not Path("waits.tex").exists()
    control(bench, "Width").value = "241.15pt"
    control(bench, "Export").click()
    body = Path("waits.tex").read_text().partition("\\midrule")[2].partition("\\bottomrule")[0]
    assert body.count("tile") == 2 and "dscnt" not in body


def test_typical_kernels_and_probes_are_shown_apart():
    both = wl.load().filter(family="gemm_int4", target="gfx1201")
    bench = wl.Workbench(corpus=both, preset="as proposed")
    assert re.search("Typical kernels .* Probe kernels", text(bench))


def test_drilling_down_from_a_point_to_a_kernel_to_a_wait(bench):
    bench.show("Curve")
    control(bench, "Previous").click()
    controls(bench, "Use")[3].click()
    assert bench.policy.min_ds_loads == 3
    bench.show("Waits")
    controls(bench, "Open")[0].click()
    assert bench.comparison.base.original.name == "one_load_short"
    assert control(bench, "Wait").label.endswith("dscnt 0 → 11")
    assert "too loose: it must be 0 or less" in text(bench) and "Path: bb.0 → bb.1" in text(bench)


def test_the_listing_keeps_its_kernel_as_the_sliders_move(bench):
    bench.show_kernel("one_wmma_short")
    assert "7 matrix operations, needs 8" in text(bench)
    bench.set(min_matrix_ops=7)
    assert bench.comparison.base.original.name == "one_wmma_short" and bench.comparison.changed


@pytest.mark.parametrize("view", ["Control flow", "Loads and uses", "Timeline"])
def test_each_picture_of_a_kernel_is_shown_and_exported(bench, view):
    bench.show_kernel("tile_loop")
    of_type(bench, ipywidgets.ToggleButtons)[1].value = view
    assert "data:image/svg+xml" in markup(bench)
    assert b"<svg" in bench.export("picture.svg").read_bytes()


def test_the_loops_tab_says_why_each_was_refused(bench):
    bench.show("Loops")
    for reason in (
        "15 DS loads, needs 16",
        "7 matrix operations, needs 8",
        "DS store after the last barrier",
    ):
        assert reason in text(bench)
    assert "15 DS loads, needs 16" in bench.export("loops.tex").read_text()
    assert bench.export("funnel.pdf").read_bytes().startswith(b"%PDF")


def test_only_the_open_tab_is_computed(bench, monkeypatch):
    asked = []
    monkeypatch.setattr(LoopsTab, "update", lambda self, study, state: asked.append(state.policy.min_gain))
    bench.set(min_gain=5)
    bench.set(min_gain=6, min_ds_loads=8)
    assert not asked
    bench.show("Loops")
    bench.set(min_gain=7, min_ds_loads=9)
    assert asked == [6, 7]


def test_sorting_finding_and_paging_act_on_the_whole_table_and_so_does_export(bench):
    bench.set(min_ds_loads=0, min_matrix_ops=0)
    total = len(bench.table)
    control(bench, "Sort by").value = "after"
    control(bench, "descending").value = True
    control(bench, "Next").click()
    assert f"Rows 13 to {total} of {total}" in text(bench) and len(controls(bench, "Open")) == total - 12
    assert pd.read_csv(bench.export("all.csv"))["after"].tolist() == sorted(
        bench.table["after"], reverse=True
    )
    box(bench, "Find").value = "TILE_"
    assert "Rows 1 to 7 of 7" in text(bench)
    assert "Only the rows that hold" in bench.export("found.md").read_text()
    box(bench, "Find").value = "(["
    assert "No row holds '(['" in text(bench)


def test_the_export_button_writes_the_file_and_offers_it_for_download(bench):
    control(bench, "Export").click()
    written = Path("waits.tex").read_bytes()
    assert b"\\toprule" in written and b"unsafe" in written.lower()
    assert base64.b64encode(written).decode() in markup(bench)
    box(bench, "file name").value = "mine.csv"
    control(bench, "Export").click()
    assert len(pd.read_csv("mine.csv")) == len(bench.table)
    control(bench, "Export").click()
    assert "kept as" not in text(bench)
    before = Path("mine.csv").read_bytes()
    bench.set(min_ds_loads=15)
    control(bench, "Export").click()
    assert Path(re.search(r"kept as (\S+)", text(bench))[1]).read_bytes() == before
    control(bench, "Export as").label = "LaTeX macros of the headline"
    control(bench, "Export").click()
    assert r"\newcommand{\waitlabKernelsChanged}{2}" in Path("mine-macros.tex").read_text()


def test_a_tab_with_nothing_to_export_leaves_the_format_a_table(bench):
    bench.show("Add kernels")
    bench.show("Kernels")
    assert box(bench, "file name").value == "kernels.tex"


def test_every_format_on_offer_can_be_written(bench):
    for tab in ("Waits", "Listing"):
        bench.show(tab)
        for label, suffix in control(bench, "Export as").options:
            if suffix in ("s", "o", "hsaco"):  # these need LLVM, and have a test of their own
                continue
            control(bench, "Export as").label = label
            control(bench, "Export").click()
            assert "Saved" in text(bench) and Path(box(bench, "file name").value).stat().st_size
    assert "S_WAIT_DSCNT 12" in Path("listing.mir").read_text()


def test_a_failed_export_is_shown_and_leaves_the_table(bench):
    box(bench, "file name").value = "no/such/folder.tex"
    control(bench, "Export").click()
    assert "cannot write no/such/folder.tex" in text(bench) and len(bench.table) == 7
    with pytest.raises(wl.WaitlabError, match=r"end the name in \.tex"):
        bench.export("waits.pdf")


def test_a_setting_that_cannot_run_is_shown_and_nothing_stale_can_be_exported():
    bench = wl.Workbench("best", wl.example("pad_diamond"))
    control(bench, "profile").value = "missing.toml"
    assert "missing.toml" in bench.error and not controls(bench, "Export")
    with pytest.raises(wl.WaitlabError, match=r"missing\.toml"):
        bench.export("stale.csv")
    control(bench, "profile").value = "high"
    assert not bench.error and len(bench.table)


def test_filters_that_leave_nothing_are_named_as_the_cause():
    bench = wl.Workbench(kind="probe", family="sparse")
    assert "no kernel passes all of the corpus filters" in text(bench)


@pytest.mark.parametrize(
    ("raised", "shown"),
    [(ZeroDivisionError("<oops>"), "failed on tile_loop"), (KeyboardInterrupt(), "Interrupted")],
)
def test_a_policy_that_raises_or_is_interrupted_leaves_a_panel_that_works(raised, shown):
    @dataclass(frozen=True)
    class Faulty(wl.Policy):
        fail: bool = True

        def flush(self, preheader):
            if self.fail:
                raise raised

    bench = wl.Workbench(Faulty, wl.example("ds_relax_16x8"))
    assert shown in text(bench) and "<oops>" not in markup(bench)
    assert ("raise raised" in text(bench)) == isinstance(raised, Exception)
    control(bench, "fail").value = False
    assert not bench.error and bench.table.empty


def test_a_misspelt_hook_is_shown():
    with pytest.warns(UserWarning, match="no hook"):

        class Misspelt(wl.Policy):
            def flsuh(self, preheader):
                return {wl.Counter.DS: 0}

    assert "did you mean flush?" in text(wl.Workbench(Misspelt, wl.example("ds_relax_16x8")))


@pytest.mark.parametrize("tab", ["Waits", "Kernels", "Loops", "Sensitivity", "Curve", "Heat map"])
def test_the_code_gives_the_same_table_without_the_panel(tab):
    baseline = LLVM22.without(DsFlush) + SoftWaits(form="delayed")
    bench = wl.Workbench(
        DsRelax(min_gain=9), EXAMPLES / "ds_relax_16x8.mir", baseline, profile="low", trips=5
    )
    bench.show(tab)
    exec(bench.code, names := {"table": "the notebook's own"})
    pd.testing.assert_frame_equal(names["shown"], bench.table)
    assert names["table"] == "the notebook's own" and bench.code.endswith("\nshown")
    assert names["study"].provenance == bench.study.provenance


@pytest.mark.parametrize(
    "given",
    [
        lambda: wl.load().filter(target="gfx1201", family="sparse"),
        lambda: wl.example("ds_hole_early_load", "unnumbered_operand"),
        lambda: example("ds_hole_early_load", "loaded_twice"),
        lambda: wl.load(EXAMPLES / "ds_hole_early_load.mir", mcpu="gfx1201").filter(kernel="loaded_twice"),
        lambda: (
            Corpus.from_text(mir("S_ENDPGM 0"), "it's.mir") + wl.load(mcpu="gfx942").filter(family="flat")
        ),
    ],
)
def test_the_code_makes_any_corpus_again(given):
    bench = wl.Workbench(corpus=given())
    exec(bench.code, names := {})
    naming = ["kernel", "target", "family", "kind"]
    pd.testing.assert_frame_equal(names["corpus"].manifest[naming], bench.corpus.manifest[naming])


def test_an_exported_page_gets_a_snapshot(bench):
    bundle = bench._repr_mimebundle_()
    assert "application/vnd.jupyter.widget-view+json" in bundle
    for words in ("tile_loop", "min_gain=4", "without ds_flush", "kernels changed"):
        assert words in bundle["text/html"]


def test_the_code_for_a_version_of_llvm_with_no_name_of_its_own_runs(bench, monkeypatch):
    bench.use(llvm=24)
    monkeypatch.delattr(wl.policies, "LLVM24")
    names = {}
    exec(bench.code, names)
    assert names["baseline"] == bench.baseline and names["baseline"].llvm == 24
