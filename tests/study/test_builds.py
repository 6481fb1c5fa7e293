import pandas as pd
import pytest

import waitlab as wl
from tests.support import TWO_LOAD_LOOP
from waitlab.cli import main

FAST, SLOW, RACY = (
    {"early": "", "count": 0},
    {"early": "s_waitcnt vmcnt(0)", "count": 0},
    {"early": "", "count": 1},
)


def build(folder, kernels):
    for file, (name, form) in kernels.items():
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        (folder / file).write_text(TWO_LOAD_LOOP.format(name=name, **form))
    return folder


@pytest.fixture
def builds(tmp_path):
    old = {
        "1.s": ("a", SLOW),
        "2.s": ("b", FAST),
        "3.s": ("c", FAST),
        "4.s": ("d", SLOW),
        "5.s": ("gone", FAST),
    }
    new = {
        "9.s": ("a", FAST),
        "8.s": ("b", SLOW),
        "7.s": ("c", FAST),
        "6.s": ("d", RACY),
        "5.s": ("fresh", FAST),
    }
    return build(tmp_path / "old", old), build(tmp_path / "new", new)


def test_kernels_are_paired_by_name_and_racing_code_is_no_gain(builds):
    found = wl.compare(*builds)
    assert dict(zip(found.table["kernel"], found.table["status"], strict=True)) == {
        **{"a": "helped", "b": "hurt", "c": "same", "d": "not safe in both"},
        **{"gone": "only in old", "fresh": "only in new"},
    }
    assert (found.only_old, found.only_new) == (["gone"], ["fresh"])
    totals = found.totals.set_index("figure")[["kernels", "old", "new", "helped", "hurt"]]
    assert list(totals.loc["waits"]) == [4, 6, 5, 2, 1]
    assert list(totals.loc["drains in loops"]) == [4, 6, 4, 2, 1]
    assert list(totals.loc["modelled cycles"][["kernels", "helped", "hurt"]]) == [3, 1, 1]
    assert "d on gfx942: was safe, is hazard" in found.notes
    assert "helped" in found._repr_html_()


def test_a_name_that_repeats_is_paired_by_its_file(tmp_path):
    old = build(tmp_path / "old", {"x/k.s": ("k", SLOW), "y/k.s": ("k", FAST)})
    new = build(tmp_path / "new", {"a/k.s": ("k", RACY), "x/k.s": ("k", FAST), "y/k.s": ("k", FAST)})
    assert list(wl.compare(old, new).table["status"]) == ["helped", "same", "only in new"]


def test_the_command_prints_totals_and_exports_like_any_table(builds, tmp_path, capsys):
    assert main(["compare", *map(str, builds)]) == 0
    printed = capsys.readouterr().out
    assert all(words in printed for words in ("drains in loops", "gone on gfx942: only in old", "modelled"))
    assert main(["compare", *map(str, builds), "--trips", "4", "-o", str(tmp_path / "t.csv")]) == 0
    table = pd.read_csv(tmp_path / "t.csv")
    assert (len(table), set(table["trips"])) == (6, {4})
    assert "modelled" in wl.export(wl.compare(*builds), tmp_path / "t.tex").read_text()
