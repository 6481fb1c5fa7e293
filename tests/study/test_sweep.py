"""A sweep gives what running every point naively gives, for far less work."""

import itertools
import math
import random
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

from tests.study.sweeps import BEFORE, assert_same_tables, count_calls, folder_of, relaxation
from tests.support import EXAMPLES, example, kernel
from waitlab import analysis, timing, verifier
from waitlab.engine import Policy, parameter, threshold
from waitlab.errors import PolicyError, WaitlabError
from waitlab.isa import Counter
from waitlab.policies import LLVM22, BranchPadding, DsFlush, DsRelax, ForceZero, Timelines
from waitlab.study import load, sweep
from waitlab.study.running import tables


@dataclass(frozen=True)
class FlushBusy(Policy):
    least: int = threshold(8)
    most: float = threshold(20.0)
    leave: int = parameter(0)

    def flush(self, preheader):
        busy = self.least <= preheader.state.outstanding(Counter.DS) < self.most
        return {Counter.DS: self.leave} if busy else None


VALUES = {
    "ds_relax.min_ds_loads": [0, 8, 15, 16, 17, 40],
    "ds_relax.min_matrix_ops": [0, 7, 8, 9],
    "ds_relax.min_gain": [0, 1, 3, 4, 5, 8, 12, 13],
    "ds_relax.conservative_fraction": [0, 1 / 16, 0.25, 0.3, 5 / 16, 0.5, 1],
    "ds_relax.min_density": [0, 0.25, 0.5, 0.9],
    "ds_relax.form": ["safe", "flush", "stage2", "stage3", "stage4"],
    "branch_padding.max_pads": [0, 1, None],
    "branch_padding.max_events": [1, 2, 62],
    "flush_busy.least": [0, 15, 16, 17],
    "flush_busy.most": [15.5, 16, 16.5, 99],
    "flush_busy.leave": [0, 4],
    "xcnt.form": ["merged", "before"],
    "trips": [1, 5],
    "profile": ["low", "high"],
}


def naive(function, baseline, candidate, point):
    """With nothing shared: no region, and no memo on the function."""
    profile, trips = point.pop("profile", "typical"), point.pop("trips", 16)
    base = analysis.insert(function, baseline)
    function._memo.clear()
    comparison = analysis.compare(base, analysis.insert(function, candidate.set(point)))
    row = dict(comparison.counts)
    for suffix, side in (("_base", comparison.base), ("", comparison.candidate)):
        row[f"cycles{suffix}"] = timing.model(side.function, profile, trips).cycles
        row[f"verdict{suffix}"] = verifier.check(side.function, function).verdict
    return row, comparison


@pytest.mark.parametrize("seed", range(8))
def test_a_sweep_equals_running_every_point(seed):
    rng = random.Random(seed)
    pool = sorted(path for path in EXAMPLES.glob("*.mir") if path.name.startswith(("ds_", "pad_")))
    corpus = load(*rng.sample(pool, 2), EXAMPLES / "ds_relax_16x8.mir")
    real = load().filter(family="gemm_prefetch", target="gfx1201", instructions=lambda size: size < 400)
    corpus += real.subset([rng.choice(real.kernels)])
    names = [*rng.sample(list(VALUES)[:5], 2), *rng.sample(list(VALUES)[5:], 2)]
    rng.shuffle(names)
    vary = {name: rng.sample(VALUES[name], 3 if name == names[0] and name[0] == "d" else 2) for name in names}
    policies = [
        DsRelax(min_ds_loads=4, min_matrix_ops=0, form=rng.choice(VALUES["ds_relax.form"])),
        BranchPadding,
    ]
    policies += [FlushBusy] * any(name.startswith("flush_busy") for name in names)
    # Outcomes that an earlier sweep left behind must serve as well as fresh ones.
    sweep(corpus, *policies, baseline=BEFORE, vary={name: VALUES[name][-2:] for name in names[:2]})
    study = sweep(corpus, *policies, baseline=BEFORE, vary=vary)

    kernels, waits, reasons = [], [], []
    for values in itertools.product(*vary.values()):
        for function in corpus:
            point = dict(zip(vary, values, strict=True))
            row, comparison = naive(function, BEFORE, study.candidate, point)
            kernels.append({"kernel": function.name, **row})
            waits += comparison.changes
            said = {each.block: each for each in comparison.candidate.decisions if each.policy == "ds_relax"}
            reasons += [said[loop.header].reason for loop in comparison.loops]
    assert study.kernels[list(kernels[0])].to_dict("records") == kernels
    shown = study.waits[list(analysis.Change._fields)].astype(object)
    assert list(shown.where(shown.notna(), None).itertuples(index=False, name=None)) == waits
    assert all(reason in row for reason, row in zip(reasons, study.loops["reason"], strict=True))
    points = [["unlimited" if v is None else v for v in each] for each in itertools.product(*vary.values())]
    assert study.points[names].astype(object).to_numpy().tolist() == points


def test_point_rows_are_the_totals_of_kernel_rows(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "_CHUNK", 12)
    study = relaxation(load(folder_of(tmp_path)), trips=[1, 16])
    groups = study.kernels.groupby(list(study.axes), sort=False)
    for (_, rows), point in zip(groups, study.points.to_dict("records"), strict=True):
        safe = rows[(rows["verdict"] == "safe") & (rows["verdict_base"] == "safe")]
        ratios = safe["cycles"] / safe["cycles_base"]
        expected = {name: rows[name].sum() for name in (*analysis.COUNTS, "cycles", "cycles_base")} | {
            "kernels": len(rows),
            "kernels_changed": rows["changed"].sum(),
            "families_changed": rows[rows["changed"]]["family"].nunique(),
            "helped": (ratios < 1).sum(),
            "hurt": (ratios > 1).sum(),
            "speedup": math.exp(-np.log(ratios).mean()),
            "worst_regression": max(ratios.max() - 1, 0),
            "kernels_left_out": len(rows) - len(safe),
            "kernels_unsafe": (rows["verdict"] == "hazard").sum(),
            "kernels_unsafe_base": (rows["verdict_base"] == "hazard").sum(),
            "unsafe": rows["unsafe"].any(),
        }
        assert {name: point[name] for name in expected} == pytest.approx(expected)
    assert study.points["helped"].any() and study.points["kernels_unsafe_base"].all()
    by_family = study.points_by("family").groupby(list(study.axes), sort=False)
    assert list(by_family["added"].sum()) == list(study.points["added"])


def test_the_proposal_turns_one_drain_into_four_waits():
    study = sweep(example("ds_relax_16x8"), DsRelax, baseline=BEFORE, min_ds_loads=[16, 17])
    assert list(study.waits["after"]) == [0, 12, 8, 4, 0]
    taken, refused = study.loops.to_dict("records")
    assert (taken["taken"], taken["T"], taken["loop_drains_removed"]) == (True, 16, 1)
    assert taken["stall_per_trip"] < taken["stall_per_trip_base"] and taken["break_even_trips"] >= 1
    assert (refused["reason"], refused["refused_by"]) == ("16 DS loads, needs 17", "min_ds_loads")


def test_only_a_hazard_that_the_baseline_lacks_marks_a_point_but_every_row_shows_its_verdicts(tmp_path):
    study = relaxation(load(folder_of(tmp_path)), min_ds_loads=16)
    assert list(study.points["unsafe"]) == [False, True]
    assert study.points["kernels_unsafe"][0] == study.points["kernels_unsafe_base"][0] > 0
    racing = study.waits[study.waits["ds_relax.form"] == "stage2"]
    assert set(racing["verdict"]) == {"hazard"} and racing["unsafe"].all()


def test_work_depends_on_distinct_outcomes_and_not_on_the_grid(monkeypatch):
    insertions, checks = count_calls(monkeypatch), count_calls(monkeypatch, verifier, "check")
    study = sweep(
        example("ds_relax_16x8"), DsRelax, baseline=BEFORE, min_ds_loads=range(100), min_matrix_ops=range(100)
    )
    assert len(study.points) == 10_000 and study.points["kernels_changed"].sum() == 17 * 9
    assert (len(insertions), len(checks)) == (4, 2)  # the baseline, taken, and refused for either reason


def test_a_policy_with_no_threshold_runs_at_every_point_and_equal_results_are_judged_once(monkeypatch):
    insertions, models = count_calls(monkeypatch), count_calls(monkeypatch, timing, "model")
    sweep(example("ds_relax_16x8"), FlushBusy(least=99), leave=range(6))
    assert (len(insertions), len(models)) == (7, 1)


def test_fixing_axes_equals_sweeping_that_point(tmp_path):
    corpus = load(folder_of(tmp_path))
    study = relaxation(corpus, profile=["low", "high"])
    for loads in (8, 12):  # on the grid, and off it
        alone = sweep(corpus, DsRelax(min_ds_loads=loads), baseline=BEFORE, profile="high", cache=False)
        fixed = study.at({"ds_relax.form": "safe"}, min_ds_loads=loads, profile="high")
        assert_same_tables(fixed, alone)
        assert fixed.provenance == alone.provenance
    assert fixed.comparison(corpus[0].name).counts["added"] == fixed.matrix("added")[0, 0]
    assert study.matrix("cycles").reshape(-1).tolist() == list(study.kernels["cycles"])
    with pytest.raises(WaitlabError, match=r"fix ds_relax\.min_ds_loads, ds_relax\.form"):
        study.comparison(0)


def test_a_pipeline_is_the_candidate_and_naming_a_parameter_turns_its_policy_on():
    loop = example("ds_relax_16x8")
    assert sweep(loop, BEFORE).provenance["candidate"] == "baseline without ds_flush"
    assert DsRelax in sweep(loop, vary={"ds_relax.min_gain": [1]}).candidate
    assert sweep(loop, DsFlush, baseline=BEFORE, form=["llvm22"]).axes == {"ds_flush.form": ("llvm22",)}
    assert sweep(loop, DsRelax, min_gain=np.array([2, 2, 1])).axes == {"ds_relax.min_gain": (2, 1)}


def test_every_table_says_where_it_came_from():
    study = sweep(example("ds_relax_16x8"), ForceZero, profile="low", trips=3)
    for table in (study.points, study.kernels, study.loops, study.waits, study.points_by("kind")):
        assert "modelled (profile low; 3 trips" in table.attrs["caption"]
        assert table.attrs["provenance"]["baseline"] == "LLVM 22"
        assert set(zip(table["profile"], table["trips"], strict=True)) == {("low", 3)}


def test_tables_with_no_rows_keep_their_columns():
    study = sweep(example("pad_diamond"), LLVM22)
    assert study.waits.empty and {"before", "after", "verdict"} <= set(study.waits)
    assert study.loops.empty and {"T", "reason", "verdict"} <= set(study.loops)
    assert isinstance(study.grid, pd.DataFrame) and len(study.grid) == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"min_gian": [1]}, "did you mean 'min_gain'"),
        ({"max_pads": [1]}, "parameter of branch_padding, which is not among"),
        ({"min_gain": []}, "no values"),
        ({"min_gain": [1.5]}, "must be an integer"),
        ({"conservative_fraction": [2]}, "from 0 to 1"),
        ({"min_gain": [1], "vary": {"ds_relax.min_gain": [2]}}, "varied twice"),
        ({"min_gain": range(10**12)}, "more values than"),
        ({"min_gain": range(2000), "min_ds_loads": range(2000)}, "4,000,000 points"),
        ({"trips": 0}, "trips must be an integer from 1"),
        ({"jobs": 0}, "jobs must be"),
    ],
)
def test_a_bad_request_is_refused_by_name(options, message):
    with pytest.raises(WaitlabError, match=message):
        sweep(example("ds_relax_16x8"), DsRelax, **options)


def test_a_table_too_large_to_hold_is_refused(monkeypatch):
    monkeypatch.setattr(tables, "MAX_ROWS", 9)
    with pytest.raises(WaitlabError, match="10 rows"):
        _ = sweep(example("ds_relax_16x8"), DsRelax, min_gain=range(10)).kernels


def test_an_exception_in_a_policy_names_it_and_the_kernel():
    class Broken(Policy):
        def flush(self, preheader):
            return 1 / 0

    loop = example("ds_relax_16x8")
    with pytest.raises(PolicyError, match=f"broken failed on {loop.name}"):
        sweep(loop, Broken)


def test_a_candidate_that_leaves_more_in_flight_at_a_barrier_shows_it():
    body = """
        $sgpr0 = S_LOAD_DWORD_IMM $sgpr2_sgpr3, 0, 0
        $vgpr0 = DS_READ_B32_gfx9 $vgpr4, 0, 0, implicit $exec
        $vgpr1 = DS_READ_B32_gfx9 $vgpr4, 4, 0, implicit $exec
        $vgpr2 = V_MOV_B32_e32 $vgpr0, implicit $exec
        S_BARRIER
        S_ENDPGM 0
    """
    study = sweep(kernel(body, "gfx942"), Timelines)
    assert (study.kernels["more_at_barriers"][0], study.points["kernels_more_at_barriers"][0]) == (1, 1)


@pytest.mark.parametrize("name", ["kernels", "loops", "waits"])
def test_a_caption_made_without_reading_the_rows_is_the_one_that_they_give(name):
    study = sweep(
        load(*sorted(EXAMPLES.glob("ds_relax_*.mir"))), DsRelax, min_ds_loads=[0, 16, 99], trips=[2, 4]
    )
    for piece in (getattr(study, name), *study.pieces(name, 4)):
        subject = piece.attrs["caption"].partition(":")[0]
        assert study.labelled(piece.copy(), subject).attrs == piece.attrs


def test_a_column_of_zeros_can_be_written_to_alone():
    kernels = sweep(EXAMPLES / "ds_relax_16x8.mir").kernels
    kernels.loc[0, "pads"] = 7
    assert kernels.loc[0, ["pads", "moved", "relaxed"]].tolist() == [7, 0, 0]


def test_a_fact_may_be_as_large_as_a_set_of_registers():
    @dataclass(frozen=True)
    class Mask(Policy):
        def start(self, run):
            run.decide(run.function.cfg.loops[0].header, False, "only looking", registers=1 << 200)

    assert sweep(EXAMPLES / "ds_relax_16x8.mir", Mask).loops["registers"].tolist() == [1 << 200]
