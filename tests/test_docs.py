"""The manual's code runs, its links lead somewhere, and it names everything public."""

import re
from pathlib import Path

import pytest

import waitlab as wl

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def code(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if code(page)], ids=lambda page: page.name)
def test_code_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for block in code(page):
        exec(compile(block, page.name, "exec"), namespace)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {"", *(re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings)}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert target.suffix != ".md" or anchor in anchors(target), f"{file}#{anchor}"


def test_every_public_name_policy_and_parameter_is_described():
    api = (ROOT / "docs" / "api.md").read_text("utf-8")
    assert [name for name in wl.__all__ if f"wl.{name}" not in api] == []
    manual = "".join(page.read_text("utf-8") for page in PAGES)
    names = [name for policy in wl.policies.BUILTIN.values() for name in (policy.name, *policy.parameters())]
    assert [name for name in names if f"`{name}`" not in manual] == []
