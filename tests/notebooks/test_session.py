"""The first notebook in a real browser. The tests share one session, which is most of their cost."""

import random
import re

import nbformat
import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.notebooks.browser import chromium, command, jupyterlab, restart_kernel, run_all
from waitlab import bundled

pytestmark = pytest.mark.needs("chromium")

FIRST = min(bundled.NOTEBOOKS.glob("*.ipynb"))
TARGETS = 'target=["gfx1201", "gfx1250"]'


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """With the first notebook narrowed to one family of kernels. Another test runs it whole."""
    folder = tmp_path_factory.mktemp("my lab")
    notebook = nbformat.read(FIRST, as_version=4)
    (cell,) = (each for each in notebook.cells if TARGETS in each.source)
    cell.source = cell.source.replace(TARGETS, f'{TARGETS}, family="conv_implicit", jobs=1')
    nbformat.write(notebook, folder / FIRST.name)
    return folder


@pytest.fixture(scope="module")
def page(folder, tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    with jupyterlab(folder, home) as (address, token), chromium(address) as (page, outside):
        page.goto(f"{address}/?token={token}")
        expect(page.get_by_role("heading", name="Tune the four thresholds")).to_be_visible()
        run_all(page)
        yield page
        assert outside == []


def open_tab(page, title):
    page.locator(".jp-MarkdownOutput a", has_text="Go to the sliders").click()
    page.locator(".wb-tabs").get_by_role("button", name=title, exact=True).click()
    return page.locator(".wb")


def test_from_a_slider_to_an_exported_table_and_a_listing(page, folder):
    panel = open_tab(page, "Waits")
    rows, where = panel.locator(".wb-page:visible tbody"), panel.locator(".wb-where:visible")
    expect(rows).to_contain_text("relaxed")
    number = panel.locator(".wb-control:has(.wb-min_gain) .wb-number input")
    panel.locator(".wb-min_gain .noUi-handle").press("ArrowRight")
    expect(number).to_have_value("5")
    expect(panel).to_contain_text("That move affected conv_implicit")
    number.fill("3")
    number.press("Enter")
    expect(rows).to_contain_text("relaxed")

    panel.locator(".wb-format select").select_option(label="CSV, every column")
    expect(panel.locator(".wb-name input")).to_have_value("waits.csv")
    panel.get_by_role("button", name="Export", exact=True).click()
    with page.expect_download() as download:
        panel.get_by_role("link", name="download").click()
    assert download.value.path().read_bytes() == (folder / "waits.csv").read_bytes()
    table = pd.read_csv(folder / "waits.csv")
    assert f"of {len(table)}" in where.inner_text() and "min_gain=3" in table["candidate"][0]

    # The buttons are widgets and the rows are HTML, so only the style sheet keeps them level.
    for at in (0, -1):
        button, row = (each.nth(at) for each in (panel.locator(".wb-open:visible"), rows.locator("tr")))
        assert button.bounding_box()["y"] == pytest.approx(row.bounding_box()["y"], abs=5)
    panel.locator(".wb-open:visible").nth(1).click()
    expect(panel.locator(".wl-title:visible")).to_contain_text(table["kernel"][1])
    expect(panel.locator(".wl-listing .wl-focus").last).to_contain_text(str(table["line"][1]))


def test_an_upload_over_10_mib_is_read_and_its_hazard_shown(page, tmp_path):
    padding = "".join(f"; {random.Random(line).randbytes(1 << 15).hex()}\n" for line in range(170))
    code = '.amdgcn_target "amdgcn-amd-amdhsa--gfx942"\nk:\nds_read_b32 v1, v0\nv_mov_b32 v2, v1\ns_endpgm\n'
    (file := tmp_path / "large.s").write_text(code + padding)
    assert file.stat().st_size > 10 << 20
    panel = open_tab(page, "Add kernels")
    with page.expect_file_chooser() as chooser:
        panel.get_by_role("button", name="Upload files").click()
    chooser.value.set_files(file)
    expect(panel.locator(".wb-file")).to_contain_text("v1 is read while")
    panel.get_by_role("button", name="Remove").click()
    expect(panel.locator(".wb-file")).to_have_count(0)


def test_the_tabs_answer_after_a_reload(page):
    command(page, "docmanager:save")
    page.reload()
    expect(open_tab(page, "Kernels").get_by_text("also kernels that are safe")).to_be_visible()
    expect(page.locator(".wb-page:visible thead")).to_contain_text("speed-up")
    page.locator(".wb .jupyter-widget-Collapse-header").click()
    expect(page.locator(".wb-llvm")).to_be_visible()


def test_after_a_restart_the_panel_and_its_export_are_as_they_were_left(page, folder):
    exported = folder / "thresholds.tex"
    default = exported.read_text()
    fraction = open_tab(page, "Waits").locator(".wb-control:has(.wb-conservative_fraction) .wb-number input")
    fraction.fill("0,7")
    fraction.press("Enter")
    expect(fraction).to_have_value("0.7")
    expect(page.get_by_text("The panel is not running")).to_be_hidden()
    run_all(page)
    tuned = exported.read_text()
    assert tuned != default and re.search(r"fraction=0\.7", tuned)
    assert [each.read_text() for each in folder.glob("thresholds.tex*.bak")] == [default]

    command(page, "docmanager:save")
    restart_kernel(page)
    page.reload()
    exported.unlink()
    page.locator(".jp-MarkdownOutput a", has_text="Go to the sliders").click()
    expect(page.get_by_text("The panel is not running")).to_be_visible()
    expect(page.get_by_text("model not found")).to_be_hidden()
    run_all(page)
    assert exported.read_text() == tuned
    expect(open_tab(page, "Waits")).to_contain_text("As you left it")
    expect(fraction).to_have_value("0.7")
