"""A table format that is only entered in the registry reaches Python, the commands and the panel."""

from pathlib import Path

import ipywidgets
import pytest

import waitlab as wl
from tests.widgets.screen import control
from waitlab.cli import main
from waitlab.report import Picture
from waitlab.report.tables import FORMATS, TableFormat

KERNEL = "ds_relax_16x8"


def write_names(frame, options):
    table = options.table_of(options.rows_of(frame))
    return f"{len(table)} rows of {' '.join(column.name for column in table.columns)}"


@pytest.fixture(autouse=True)
def names_format(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(FORMATS, "names", TableFormat("nms", "Names of columns", write_names))


def test_export_knows_it_by_its_suffix():
    path = wl.export(wl.sweep(wl.example(KERNEL)), "points.nms", columns=["helped", "hurt"])
    assert path.read_text() == "1 rows of helped hurt"


@pytest.mark.parametrize("command", ["sweep", "compare", "report"])
def test_the_help_names_it(command, capsys):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    assert "text,names}" in capsys.readouterr().out


def test_a_sweep_writes_it_by_flag_or_by_suffix(capsys):
    assert main(["sweep", KERNEL, "--columns", "hurt", "--format", "names"]) == 0
    assert main(["sweep", KERNEL, "--columns", "hurt", "-o", "out.nms"]) == 0
    assert capsys.readouterr().out == Path("out.nms").read_text() == "1 rows of hurt"


@pytest.mark.parametrize(
    ("flags", "suffixes"), [([], {".tex", ".csv", ".json", ".md", ".nms"}), (["--format", "names"], {".nms"})]
)
def test_a_report_writes_it_and_links_to_it(flags, suffixes, monkeypatch):
    monkeypatch.setattr(Picture, "data", lambda picture, format: b"")
    assert main(["report", "pad_triangle", "--policy", "timelines", "-o", "out", *flags]) == 0
    assert {path.suffix for path in Path("out/tables").glob("summary.*")} == suffixes
    assert 'href="tables/summary.nms"' in Path("out/index.html").read_text("utf-8")


def test_the_panel_offers_it_with_the_columns_on_the_screen():
    bench = wl.Workbench(corpus=wl.example(KERNEL), preset="as proposed")
    control(bench, "Export as").label = "Names of columns"
    control(bench, "Export").click()
    ipywidgets.Widget.close_all()
    written = Path("waits.nms").read_text()
    assert written.startswith(f"{len(bench.table)} rows of kind") and "family" not in written
