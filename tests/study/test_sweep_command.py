import csv
import io

import pytest

from tests.study.sweeps import BEFORE, folder_of
from tests.support import EXAMPLES
from waitlab.cli import main
from waitlab.cli import sweep as command
from waitlab.policies import DsRelax
from waitlab.report import render
from waitlab.study import open_study, sweep

LOOP = str(EXAMPLES / "ds_relax_16x8.mir")
SHARED = {"relaxed", "tightened", "added", "removed", "pads", "cycles_base", "cycles", "ds_relax.min_gain"}


@pytest.fixture
def rows(capsys):
    def run(*arguments, status=0):
        assert main(["sweep", *map(str, arguments), "--format", "csv"]) == status
        return list(csv.DictReader(io.StringIO(capsys.readouterr().out)))

    return run


@pytest.mark.parametrize(
    ("by", "columns"),
    [
        (
            "point",
            SHARED
            | {"kernels", "kernels_changed", "kernels_unsafe_base", "kernels_unsafe", "helped", "hurt"},
        ),
        ("kernel", SHARED | {"file", "kernel", "target", "verdict_base", "verdict"}),
        ("loop", {"kernel", "loop", "relaxed", "T", "taken", "reason", "verdict"}),
        ("wait", {"kernel", "line", "counter", "before", "after", "change", "verdict"}),
    ],
)
def test_the_columns_that_scripts_rely_on(by, columns, rows):
    table = rows(LOOP, "--without", "ds_flush", "--vary", "ds_relax.min_gain=4,20", "--by", by)
    assert columns <= set(table[0]) and len(table) == (5 if by == "wait" else 2)
    assert [row["relaxed"] for row in table] == ["1", "0"] if by != "wait" else table[1]["after"] == "12"


@pytest.mark.parametrize(
    ("axis", "values"),
    [
        ("ds_relax.min_gain=4:12:4", "4 8 12"),
        ("ds_relax.min_gain=1:3, 8,", "1 2 3 8"),
        ("ds_relax.min_gain=4:9:4", "4 8"),
        ("ds_relax.min_gain=3:1:-1", "3 2 1"),
        ("ds_relax.conservative_fraction=0.1:0.4:0.1", "0.1 0.2 0.3 0.4"),
        ("ds_relax.conservative_fraction=1/2:1:1/4", "0.5 0.75 1.0"),
        ("ds_relax.form=safe,stage4", "safe stage4"),
        ("branch_padding.max_pads=1,unlimited", "1 unlimited"),
        ("trips=1,64", "1 64"),
        ("profile=low,high", "low high"),
    ],
)
def test_a_range_includes_both_ends(axis, values, rows):
    assert [row[axis.partition("=")[0]] for row in rows(LOOP, "--vary", axis)] == values.split()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--vary ds_relax.min_gain", "takes a name"),
        ("--vary ds_relax.min_gain=1:4:0", "do not lead"),
        ("--vary ds_relax.min_gain=4:1", "do not lead"),
        ("--vary ds_relax.min_gain=a:b", "FIRST:LAST"),
        ("--vary ds_relax.min_gain=0:1e999999999", "FIRST:LAST"),
        ("--vary ds_relax.min_gain=0:1000000000000", "more values than"),
        ("--vary ds_relax.min_gain=1:2:0.5", "must be an integer"),
        ("--vary ds_relax.gain=1", "did you mean 'min_gain'"),
        ("--vary ds_relax.min_gain=1 --vary ds_relax.min_gain=2", "varied twice"),
        ("--filter colour=red", "no column 'colour'"),
        ("--split kind --by loop", "for point rows"),
        ("-o table.xyz", "xyz"),
        ("-o nowhere/table.csv", "no such folder"),
    ],
)
def test_bad_usage_exits_with_2_and_writes_nothing(arguments, message, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["sweep", LOOP, *arguments.split()]) == 2
    printed = capsys.readouterr()
    assert message in printed.err and not printed.out and not list(tmp_path.iterdir())


@pytest.mark.parametrize("by", ["kernel", "loop", "wait"])
def test_a_csv_written_in_pieces_equals_one_written_whole(by, tmp_path, monkeypatch):
    folder, out = folder_of(tmp_path), tmp_path / "table.csv"
    monkeypatch.setattr(command, "_CELLS_AT_ONCE", 1)
    axis = "ds_relax.min_ds_loads=20,16,17,8"
    assert (
        main(["sweep", str(folder), "--without", "ds_flush", "--vary", axis, "--by", by, "-o", str(out)]) == 0
    )
    study = sweep(folder, DsRelax, baseline=BEFORE, min_ds_loads=[20, 16, 17, 8])
    assert out.read_text() == render(getattr(study, f"{by}s"), "csv")


def test_the_suffix_chooses_the_format_and_an_unsafe_point_is_named(tmp_path, capsys):
    out, saved = tmp_path / "table.tex", tmp_path / "study.json"
    policies = ["--without", "ds_flush", "--set", "ds_relax.form=stage2"]
    assert main(["sweep", LOOP, *policies, "-o", str(out), "--save", str(saved)]) == 0
    printed = capsys.readouterr()
    assert r"\begin{" in out.read_text() and not printed.out and "hazard" in printed.err
    assert open_study(saved).points["unsafe"].all()


def test_the_bundled_corpus_is_filtered_and_split_on_request(rows):
    chosen = ["--filter", "kernel=histogram,hash_insert", "--filter", "target=gfx1201,gfx942"]
    assert [row["kernels"] for row in rows(*chosen)] == ["2"]
    assert {row["target"] for row in rows(*chosen, "--split", "target")} == {"gfx1201", "gfx942"}


@pytest.mark.filterwarnings("default")
def test_a_bad_file_in_a_folder_is_in_the_table_and_in_the_exit_code(tmp_path, rows):
    (folder_of(tmp_path, ["ds_relax_16x8"]) / "bad.mir").write_text("")
    (row,) = rows(tmp_path, status=2)
    assert row["kernels"] == "1" and "bad.mir: the file is empty" in row["not_read"]
