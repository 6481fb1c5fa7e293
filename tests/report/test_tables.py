import csv
import gzip
import io
import json
import re
import subprocess
import sys

import pandas as pd
import pytest

import waitlab as wl
from tests.support import EXAMPLES
from waitlab.cli import main
from waitlab.errors import WaitlabError
from waitlab.policies import DsRelax
from waitlab.report import TABLE_FORMATS, export, render, save
from waitlab.report.macros import headline_macros
from waitlab.report.tables.columns import format_cells

READABLE = ("text", "md", "tex", "html")


def line_with(word, text):
    (line,) = (line for line in text.splitlines() if word in line)
    return line


@pytest.mark.parametrize("format", TABLE_FORMATS)
def test_every_format_gives_provenance_and_says_modelled(table, format):
    text = render(table, format)
    assert all(fact in text for fact in ("9.9", "abc123", "high", "12", "modelled"))


@pytest.mark.parametrize("format", READABLE)
def test_a_caption_of_the_users_own_still_names_the_model(table, format):
    text = " ".join(render(table, format, caption="Mine").split())
    assert "Mine. Cycles are modelled, not measured (profile high, 12 trips a loop)." in text


def test_a_table_without_cycles_does_not_speak_of_the_model(table):
    assert "modelled" not in render(table[["kernel", "added"]], "tex").lower()


@pytest.mark.parametrize(
    ("format", "mark"),
    [("text", "<- unsafe"), ("md", "**unsafe**"), ("tex", "\\dagger"), ("html", "✗ unsafe")],
)
def test_unsafe_rows_are_marked_and_no_others(table, format, mark):
    text = render(table, format)
    assert mark in line_with("racy", text)
    assert mark not in line_with("gemm", text) + line_with("opaque", text)


@pytest.mark.parametrize("format", READABLE)
def test_a_point_stays_marked_when_it_is_turned_upright(study, format):
    assert "Unsafe: the code has a hazard" in " ".join(render(study.points.head(1), format).split())
    assert "has a hazard" not in render(study.points.tail(1), format)


def test_a_point_stays_marked_when_the_user_drops_the_flag(study):
    rows = json.loads(render(study.points.drop(columns="unsafe"), "json"))
    assert [row["unsafe"] for row in rows] == [True, True, False] * 2 + [False] * 3


def test_csv_and_json_hold_the_same_columns_at_full_precision(table):
    rows = json.loads(render(table, "json"))
    plain = list(csv.DictReader(io.StringIO(render(table, "csv"))))
    assert [list(row) for row in rows] == [list(row) for row in plain]
    assert [row["cycles"] for row in rows] == [float(row["cycles"]) for row in plain] == [12345.678, 90.5, 7]
    assert [row["speedup"] for row in rows] == [1.23456, None, 0.9]
    assert [row["unsafe"] for row in rows] == [False, True, False]
    assert (plain[1]["added"], plain[1]["speedup"], rows[0]["trips"]) == ("-2", "", 12)


@pytest.mark.parametrize("name", ["=1+1", "+cmd", "-2+3", "@SUM(A1)", "\t=1", " =1"])
def test_a_spreadsheet_sees_no_formula(name):
    rows = list(csv.reader(io.StringIO(render(pd.DataFrame({name: [name]}), "csv"))))
    assert rows == [[f"'{name}"]] * 2


def test_a_long_table_has_one_header_and_every_row():
    frame = pd.DataFrame({"row": range(45_000)})
    assert render(frame, "csv").split() == ["row", *map(str, range(45_000))]
    assert len(json.loads(render(frame, "json"))) == 45_000


def test_commas_quotes_and_line_ends_do_not_split_a_csv_row():
    names = ['a,"b"', "c\nd", "e\r=f"]
    rows = list(csv.reader(io.StringIO(render(pd.DataFrame({"kernel": names}), "csv"), newline="")))
    assert rows[1:] == [['a,"b"'], ["c\nd"], ["e\n=f"]]


def test_names_are_not_markup():
    frame = pd.DataFrame({"<i>": ["<script>|*b*_\n[x](y) $z$ a_b"]})
    frame.attrs = {"caption": "<u>", "provenance": {"corpus": "<s>"}}
    assert not any(tag in render(frame, "html") for tag in ("<script>", "<i>", "<u>", "<s>"))
    assert "| &lt;script&gt;\\|\\*b\\*\\_ \\[x\\](y) \\$z\\$ a_b |" in render(frame, "md")


@pytest.mark.parametrize(
    ("values", "digits", "expected"),
    [
        ([12345.678, 90.5], "amount", ["12,346", "90"]),
        ([1.5, 0.25, None], "amount", ["1.50", "0.25", "\N{EN DASH}"]),
        ([250.0, 0.004], "amount", ["250.000", "0.004"]),
        ([1000, 2000], "exact", ["1000", "2000"]),
        ([0.30000000000000004, 0.125], "exact", ["0.300", "0.125"]),
        ([1.0003, 1.032], "ratio", ["1.0003", "1.0320"]),
        ([1.0, 1.25], "ratio", ["1.000", "1.250"]),
        ([0.0, 0.0004, 0.02], "percent", ["0.00%", "0.04%", "2.00%"]),
        ([-0.125, 0.5], "change", ["-12.5%", "+50.0%"]),
        (["unlimited", 4], "exact", ["unlimited", "4"]),
    ],
)
def test_digits(values, digits, expected):
    assert format_cells(values, digits) == expected


def test_markdown_leads_with_helped_and_hurt_over_safe_kernels():
    frame = pd.DataFrame(
        {
            "kernel": list("abcd"),
            "cycles_base": [100, 200, 100, 500],
            "cycles": [80, 170, 110, 1],
            "verdict_base": "safe",
            "verdict": ["safe", "safe", "safe", "hazard"],
        }
    )
    totals = (
        "total modelled cycles: 400 -> 360 (-10.00%)\nhelped: 2\nHURT: 1\nnot proved safe, so left out: 1"
    )
    assert totals in render(frame, "md")


def test_markdown_does_not_add_up_several_points(study):
    assert "total modelled" not in render(study.kernels, "md")


@pytest.mark.parametrize("format", TABLE_FORMATS)
def test_tables_as_users_reshape_them(study, format):
    pivot = study.points.pivot(index="ds_relax.min_ds_loads", columns="ds_relax.min_gain", values=["added"])
    assert "24" in render(pivot, format)
    assert "skipped" not in render(study.kernels.iloc[:0], format)
    assert "skipped" in render(study.kernels.groupby("kernel")[["relaxed"]].sum(), format)


def test_export_goes_by_suffix(study, racing, tmp_path):
    assert export(study, tmp_path / "a.CSV").read_text() == render(study.points, "csv")
    assert gzip.decompress(export(study, tmp_path / "a.json.gz").read_bytes()).startswith(b"[")
    assert "relaxed from 0" in export(racing, tmp_path / "a.html").read_text("utf-8")
    first = json.loads(export(racing, tmp_path / "a.json").read_text())[0]
    assert (first["line"], first["before"], first["after"], first["unsafe"]) == (47, 0, 12, True)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("a.xlsx", {}, "end the name in"),
        ("a.pdf", {}, "a table cannot be written as 'pdf'"),
        ("a.tex", {"label": "a}b"}, "a LaTeX label"),
        ("a.tex", {"width": 3.3}, "in points"),
        ("a.csv", {"columns": ["kernal"]}, "did you mean 'kernel'"),
        ("a.md", {"rows": 0}, "whole number from 1"),
    ],
)
def test_a_refused_export_leaves_the_old_file(table, tmp_path, name, options, message):
    (tmp_path / name).write_text("old")
    with pytest.raises(WaitlabError, match=message):
        export(table, tmp_path / name, **options)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_an_export_keeps_what_it_replaces(table, tmp_path, caplog):
    path = tmp_path / "t.tex"
    first = export(table, path).read_text()
    assert save(table, path).kept is None
    export(table.head(1), path)
    assert (tmp_path / "t.tex.1.bak").read_text() == first and "t.tex.1.bak" in caplog.text
    for rows in (table, table.head(1), table):
        save(rows, path)
    assert sorted(each.name for each in tmp_path.iterdir()) == ["t.tex", "t.tex.1.bak", "t.tex.2.bak"]


@pytest.mark.parametrize("format", TABLE_FORMATS)
def test_chosen_columns_and_rows_keep_their_marks_and_caption(study, format):
    text = " ".join(render(study.kernels, format, columns=["kernel", "relaxed"], rows=1).split())
    assert "tile" in text and "skipped" not in text and "added" not in text and "unsafe" in text.lower()
    if format in READABLE:
        assert "on gfx1200, out of 2 kernels" in text and "The first 1 of 18 rows." in text


@pytest.mark.parametrize("format", TABLE_FORMATS)
def test_an_anonymous_table_names_no_tool_hash_or_path(study, format):
    old, new = (EXAMPLES / "syr2k_assembly.s",) * 2
    for rows in (study.kernels.assign(file="/home/me/k.mir"), wl.compare(old, new).table):
        text = render(rows, format, anonymous=True, columns="all")
        assert not re.search(f"waitlab|{study.corpus.sha256[:12]}|/home|syr2k_assembly", text)
        assert "modelled" in text


def test_unsafe_means_in_every_format_what_the_column_means():
    study = wl.sweep(wl.example("xcnt_mixed_join"), DsRelax)
    assert study.kernels[["verdict", "unsafe"]].to_numpy().tolist() == [["hazard", False]]
    for format in READABLE:
        text = re.sub("<style>.*</style>", "", render(study.kernels, format), flags=re.DOTALL)
        assert "unsafe" not in text.lower() and "the code has a hazard" in " ".join(text.split())
    assert json.loads(render(study.kernels[["kernel", "verdict"]], "json"))[0]["unsafe"] is None


def test_markdown_gives_the_cost_of_mending_kernels_that_raced():
    frame = pd.DataFrame(
        {"kernel": ["a"], "cycles_base": 100, "cycles": 110, "verdict_base": "hazard", "verdict": "safe"}
    )
    text = render(frame, "md")
    assert "100 -> 110 (+10.00%)" in text and "HURT: 1" in text and "HURT: 0" not in text


def test_a_caption_follows_the_rows_and_the_macros_leave_probes_out():
    corpus = wl.load().filter(
        kernel=["gemm_int4_4x1_reordered", "syr2k_4x1", "gluon_prefetch_128x128x32_pin0"], target="gfx1201"
    )
    study = wl.sweep(corpus, DsRelax, trips=[1, 16])
    by_kind = study.points_by("kind")
    for rows, said in (
        (study.points, "3 kernels (2 typical, 1 probe) on gfx1201, pooled."),
        (by_kind.query("kind == 'typical'"), "; 2 typical kernels on gfx1201."),
        (by_kind.query("trips == 16"), "; 16 trips a loop"),
        (
            study.kernels.query("kernel == 'syr2k_4x1'"),
            "1 typical kernel (syr2k_4x1) on gfx1201, out of 3 kernels",
        ),
        (study.kernels[["speedup"]].head(2), "2 rows drawn from 3 kernels"),
    ):
        assert said in " ".join(render(rows).split())
    macros = dict(re.findall(r"waitlab(\w+)}{(.*)}", headline_macros(study.at(trips=1))))
    assert (macros["Kernels"], macros["Corpus"]) == ("2", "2 typical kernels on gfx1201")
    assert macros["Speedup"] == macros["TypicalSpeedup"] != macros["ProbeSpeedup"]


def test_the_command_line_chooses_columns_and_rows(tmp_path):
    source, out = str(EXAMPLES / "ds_relax_16x8.mir"), tmp_path / "my table.tex"
    options = ["--vary", "ds_relax.min_gain=1:9", "--columns", "ds_relax.min_gain, added", "--rows", "2"]
    assert main(["sweep", source, *options, "--anonymous", "-o", str(out)]) == 0
    text = out.read_text()
    assert "The first 2 of 9 rows." in text and "\\label{tab:my+20table}" in text and "waitlab" not in text


def test_macros_are_of_one_point(study):
    macros = headline_macros(study.at(min_ds_loads=16, min_gain=4), prefix="ds")
    for name, value in {"Relaxed": "1", "UserAdded": "6", "Verdict": "unsafe", "Trips": "16"}.items():
        assert f"\\newcommand{{\\ds{name}}}{{{value}}}" in macros
    with pytest.raises(WaitlabError, match="one point"):
        headline_macros(study)


def test_tables_and_views_need_no_matplotlib():
    code = (
        "import sys, pandas, waitlab.report as r, waitlab.report.views\n"
        "for each in r.TABLE_FORMATS: r.render(pandas.DataFrame({'cycles': [1]}), each)\n"
        "assert not {'matplotlib', 'pygraphviz'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_file_name_that_is_not_utf8_is_written_escaped(tmp_path):
    table = pd.DataFrame({"file": pd.Series(["caf\udce9.mir"], dtype=object)})
    assert export(table, tmp_path / "t.csv").read_text() == "file\ncaf\\udce9.mir\n"
