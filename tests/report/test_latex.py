import re
import unicodedata

import pandas as pd
import pytest

from tests.report.latex import typeset
from waitlab.report import render
from waitlab.report.macros import headline_macros
from waitlab.study.conclusions.sensitivity import sensitivity

pytestmark = pytest.mark.needs("pdflatex", "pdftotext")

NAMES = [
    "[first]",
    "*star",
    "a<b>|c",
    "--flag",
    "50%&#1",
    "$x$",
    "{y}",
    "\\input{z}",
    'say"hi"',
    "!`q",
    "café",
]


def test_names_print_as_typed(tmp_path):
    frame = pd.DataFrame({"kernel": [*NAMES, "Δt", "核", "a_b^c~d"], "added": -1})
    frame.attrs = {"provenance": {"corpus": "50%\n\\stop"}}
    text = unicodedata.normalize("NFKC", typeset(tmp_path, render(frame, "tex", caption="100% of <it>")))
    for name in [*NAMES, "[U+6838]", "100% of <it>", "50% \\stop", "\N{MINUS SIGN}1"]:
        assert name in text
    assert re.search("[Δ∆]t", text) and re.search(r"a.?b\^c~d", text)


@pytest.mark.parametrize("options", ["", "twocolumn", "12pt"])
def test_every_table_of_a_study_fits(study, racing, tmp_path, options):
    long_names = study.kernels.assign(
        kernel="_ZN" + "7Wide9MMM" * 20, target=lambda rows: rows.index.map(str)
    )
    tables = [
        study.points,
        study.points.head(1),
        study.points.iloc[:0],
        study.kernels,
        study.loops,
        study.waits,
        sensitivity(study),
        long_names.head(6),
    ]
    body = "".join(render(table, "tex") for table in tables)
    assert "longtable}" not in body and body.count("\\toprule") == len(tables)
    text = typeset(tmp_path, body, options, headline_macros(study.at(min_ds_loads=16, min_gain=4)))
    assert f"Table {len(tables)}:" in text and f"Table {len(tables) + 1}:" not in text


def test_a_wide_long_table_loses_no_cell(tmp_path):
    cells = {f"figure_number_{c}": [f"{c + 10}{r + 100}x" for r in range(400)] for c in range(24)}
    text = typeset(tmp_path, render(pd.DataFrame(cells), "tex", caption="All of it"))
    assert sorted(re.findall(r"\d{5}x", text)) == sorted(cell for column in cells.values() for cell in column)
    assert "Table 1: (continued)" in text and "Table 2" not in text


def test_the_width_decides_the_float_and_the_panels(study, table, tmp_path):
    assert "\\begin{table}" in render(table[["kernel", "added"]], "tex")
    assert render(study.points, "tex", columns="all").count("\\toprule") > 1
    assert render(study.points, "tex", columns="all", width=1200).count("\\toprule") == 1
    in_a_column = render(study.points, "tex", width=229)
    assert "table*" not in in_a_column
    assert "Min." in typeset(tmp_path, in_a_column, "twocolumn")


@pytest.fixture(scope="module")
def many_waits(study):
    return study.instead(study.candidate, {"min_ds_loads": range(17)}).waits


def test_a_paper_gets_the_top_rows_with_their_counts(many_waits, tmp_path):
    source = render(many_waits, "tex")
    text = " ".join(typeset(tmp_path, source).split())
    assert source.count("\\begin{table") == source.count("\\toprule") == 1
    assert "The first 20 of 119 rows. Of the others, 99 are unsafe." in text
    assert "47 dscnt 0 12 relaxed" in text and re.search(r"Kernel: tile.loop", text)
    assert "dscnt & 0 & 12" in render(many_waits.query("change == 'relaxed'"), "tex")


@pytest.mark.parametrize("options", ["", "twocolumn"])
def test_every_row_goes_into_one_long_table(many_waits, tmp_path, options):
    source = render(many_waits, "tex", rows="all")
    text = typeset(tmp_path, source + "More text.", options)
    assert source.count("\\begin{longtable}") == 1 and "Table 2" not in text
    assert len(re.findall("relaxed|added", text)) == len(many_waits)
