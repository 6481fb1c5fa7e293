import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.notebooks.browser import chromium, jupyterlab, run_all


@pytest.mark.needs("chromium")
def test_from_waitlab_lab_to_an_exported_table_in_a_real_browser(tmp_path):
    folder = tmp_path / "my lab"
    with jupyterlab(folder, tmp_path) as (address, token), chromium(address) as (page, outside):
        page.goto(f"{address}/?token={token}")
        expect(page.get_by_role("heading", name="Tune the four thresholds")).to_be_visible()
        run_all(page)
        page.locator(".jp-MarkdownOutput a", has_text="Go to the sliders").click()
        panel = page.locator(".wb")
        rows = panel.locator(".wb-page:visible tbody")
        expect(rows).to_contain_text("relaxed")
        before, count = rows.inner_text(), panel.locator(".wb-where:visible").inner_text()

        slider = panel.locator(".wb-min_gain")
        slider.locator(".noUi-handle").press("ArrowRight")
        expect(slider.locator(".widget-readout")).to_have_text("5")
        expect(panel.locator(".wb-where:visible")).not_to_have_text(count)
        assert rows.inner_text() != before

        panel.locator(".wb-format select").select_option(label="CSV, every column")
        expect(panel.locator(".wb-name input")).to_have_value("waits.csv")
        panel.get_by_role("button", name="Export", exact=True).click()
        with page.expect_download() as download:
            panel.get_by_role("link", name="download").click()
        assert download.value.path().read_bytes() == (folder / "waits.csv").read_bytes()
        table = pd.read_csv(folder / "waits.csv")
        assert f"of {len(table)}" in panel.locator(".wb-where:visible").inner_text()
        assert "min_gain=5" in table["candidate"][0]

        # The buttons are widgets and the rows are HTML, so only the style sheet keeps them level.
        for at in (0, -1):
            button, row = (each.nth(at) for each in (panel.locator(".wb-open:visible"), rows.locator("tr")))
            assert button.bounding_box()["y"] == pytest.approx(row.bounding_box()["y"], abs=5)
        panel.locator(".wb-open:visible").nth(1).click()
        expect(panel.locator(".wl-title")).to_contain_text(table["kernel"][1])
        expect(panel.locator(".wl-listing .wl-focus").last).to_contain_text(str(table["line"][1]))
        assert outside == []
