import csv
import gzip
import io
import json
import subprocess
import sys

import pandas as pd
import pytest

from waitlab.errors import WaitlabError
from waitlab.report import TABLE_FORMATS, export, render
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
    ],
)
def test_a_refused_export_leaves_the_old_file(table, tmp_path, name, options, message):
    (tmp_path / name).write_text("old")
    with pytest.raises(WaitlabError, match=message):
        export(table, tmp_path / name, **options)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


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
