import html
import re
import subprocess
from dataclasses import replace
from types import SimpleNamespace
from xml.etree import ElementTree

import matplotlib
import pandas as pd
import pytest
from matplotlib.figure import Figure

import waitlab as wl
from tests.support import kernel
from waitlab import bundled, formats
from waitlab.errors import WaitlabError
from waitlab.policies import DsRelax
from waitlab.report import export, figures, graphs

HOSTILE = '<b>$\\frac{$ "q" \\N &amp;>'


@pytest.fixture
def drawn(monkeypatch):
    """Gives the matplotlib figure behind a picture, without the cost of saving it."""

    def draw(picture):
        seen = []
        monkeypatch.setattr(Figure, "savefig", lambda figure, *_, **__: seen.append(figure))
        picture.data("png")
        return seen[0]

    return draw


def line(axes, label):
    (found,) = (each for each in axes.lines if each.get_label().startswith(label))
    return [tuple(point) for point in found.get_xydata()]


def texts(picture):
    root = ElementTree.fromstring(picture.data("svg"))
    return [element.text for element in root.iter("{http://www.w3.org/2000/svg}text")]


def test_a_curve_marks_unsafe_points_and_the_default(study, drawn):
    figure = drawn(figures.curve(study, "min_gain", "relaxed", current={"ds_relax.min_gain": 32}))
    (axes,) = figure.axes
    assert axes.lines[0].get_xydata().tolist() == [[4, 1], [8, 1], [32, 0]]
    assert line(axes, "unsafe") == [(4, 1), (8, 1)] and line(axes, "current") == [(32, 0)]
    assert line(axes, "default")[0][0] == 4
    assert "Held at min_ds_loads 16" in " ".join(figure.get_supxlabel().split())


def test_a_curve_along_words_and_no_limit(padded, drawn):
    study = wl.sweep(padded.base.original, vary={"branch_padding.max_pads": [None, 0, 2]})
    figure = drawn(figures.curve(study))
    assert [label.get_text() for label in figure.axes[0].get_xticklabels()] == ["0", "2", "unlimited"]
    assert "Modelled: profile typical, 16 trips" in " ".join(figure.get_supxlabel().split())


def test_a_heat_map_puts_each_point_in_its_cell(study, drawn):
    axes = drawn(figures.heat_map(study, metric="relaxed")).axes[0]
    assert axes.collections[0].get_array().tolist() == [[1, 1, 0], [1, 1, 0], [0, 0, 0]]
    assert sorted(line(axes, "unsafe")) == [(0.5, 0.5), (0.5, 1.5), (1.5, 0.5), (1.5, 1.5)]
    assert axes.patches[-1].get_xy() == (1, 0)


def test_a_fine_heat_map_hatches_exactly_its_unsafe_cells(study, drawn):
    fine = study.instead(study.candidate, {"min_ds_loads": range(30), "min_gain": [4, 32]})
    (hatching,) = (
        each for each in drawn(figures.heat_map(fine)).axes[0].patches if each.get_label() == "unsafe"
    )
    assert hatching.get_path().get_extents().bounds == (0, 0, 17, 1)


def test_a_timeline_shows_the_stall_shrink_and_the_hazard(racing, drawn):
    before, after = drawn(figures.timeline(racing)).axes
    stalled = [int(re.search(r"(\d+) stalled", axes.get_title("left"))[1]) for axes in (before, after)]
    assert stalled[0] > stalled[1] > 0
    assert max(value for _, value in line(before, "dscnt")) == 16
    assert (before.get_title("right"), after.get_title("right")) == ("", "hazard")


def test_the_scatter_sets_unsafe_kernels_apart(drawn):
    table = pd.DataFrame(
        {"modelled_change": [-0.1, 0.2], "measured_change": [0.0, 0.1], "unsafe": [False, True]}
    )
    figure = drawn(figures.measured(SimpleNamespace(table=table, correlation=0.5)))
    assert (line(figure.axes[0], "a kernel"), line(figure.axes[0], "unsafe")) == ([(-0.1, 0)], [(0.2, 0.1)])
    assert "Rank correlation 0.50" in figure.get_supxlabel()


def test_the_cfg_names_flushes_pads_and_the_hazards_path(racing, padded):
    assert {"loop", "hazard starts: line 41", "hazard ends: line 47", "1 wait relaxed"} <= {
        *texts(graphs.cfg(racing))
    }
    assert "1 pad" in texts(graphs.cfg(padded))
    flushed = texts(graphs.cfg(wl.insert(racing.base.original, DsRelax)))
    assert "flush: dscnt(0)" in flushed and not any("hazard" in each for each in flushed)


def test_loads_are_joined_to_their_first_use_on_the_next_trip(racing):
    svg = html.unescape(graphs.loop_dependences(racing).data("svg").decode())
    assert "lines 57\N{EN DASH}60" in svg and ">dscnt(12)<" in svg and "was dscnt(0)" in svg
    assert svg.count('class="edge"') == svg.count("stroke-dasharray") == 4


def test_a_load_is_shown_with_a_wait_that_stands_well_before_its_use():
    function = kernel(
        "bb.0:\nS_NOP 0\nbb.1:\n"
        + "".join(f"$vgpr{n} = GLOBAL_LOAD_DWORD $vgpr8_vgpr9, 0, 0, implicit $exec\n" for n in (0, 1))
        + "$vgpr3 = V_MOV_B32_e32 $vgpr1, implicit $exec\n$vgpr4 = V_NOT_B32_e32 $vgpr0, implicit $exec\n"
        + "S_CBRANCH_SCC0 %bb.1, implicit $scc\nbb.2:\nS_ENDPGM 0",
        "gfx942",
    )
    (wait,) = wl.insert(function).waits
    assert {"vmcnt(0)", f"vmcnt(0) at line {wait.line}"} <= set(texts(graphs.loop_dependences(function)))


@pytest.mark.needs("pdfinfo")
def test_a_large_graph_folds_and_grows_sooner_than_shrink(tmp_path):
    def points_high(picture):
        info = subprocess.check_output(
            ["pdfinfo", export(picture, tmp_path / "a.pdf", keep=False)], text=True
        )
        return float(re.search(r"Page size: +[\d.]+ x ([\d.]+)", info)[1])

    chain = kernel("".join(f"bb.{n}:\nS_NOP 0\n" for n in range(60)) + "S_ENDPGM 0", "gfx942")
    assert "60 blocks from bb.0" in texts(graphs.cfg(chain))
    assert points_high(graphs.cfg(chain, fold=False)) > 60 * 2 * 6  # two lines a block, at 6 pt or more


def test_the_sorted_chart_has_a_bar_for_each_kernel_that_moves(drawn):
    table = pd.DataFrame({"kernel": list("abcde"), "target": "gfx942", "speedup": [0.9, 1, 1.2, None, 1.1]})
    figure = drawn(figures.speedups(table))
    (axes,) = figure.axes
    assert [label.get_text() for label in axes.get_yticklabels()] == list("cea")
    assert [bar.get_width() for bar in axes.patches] == pytest.approx([0.2, 0.1, -0.1])
    assert "1 unchanged and 1 not proved safe" in " ".join(figure.get_supxlabel().split())
    assert len(drawn(figures.speedups(table.loc[[0] * 50])).axes[0].patches) == 50


def test_a_figure_can_be_restyled_and_saved_anonymously(study, tmp_path):
    picture = figures.curve(study).styled({"axes.labelsize": 11}, width=400)
    figure = picture.figure()
    assert figure.axes[0].xaxis.label.get_size() == 11 and figure.get_figwidth() == pytest.approx(400 / 72.27)
    figure.axes[0].set_title("Mine")
    assert "Mine" in export(figure, tmp_path / "mine.svg").read_text()
    assert b"waitlab" in picture.data("svg")
    assert "waitlab" not in export(picture, tmp_path / "blind.svg", anonymous=True).read_text()


def test_assembly_can_be_drawn(drawn):
    function = formats.read(bundled.EXAMPLES / "syr2k_assembly.s").functions[0]
    assert function.blocks[1].name in texts(graphs.cfg(function))
    assert any("ds_" in text for text in texts(graphs.loop_dependences(function)))
    assert len(drawn(figures.timeline(function)).axes) == 1


def test_names_stay_text(racing):
    function = replace(racing.base.function, name=HOSTILE)
    assert f"{HOSTILE} on gfx1200" in texts(graphs.cfg(function))
    assert HOSTILE in html.unescape(figures.timeline(function).data("svg").decode())


def test_the_bytes_depend_on_neither_the_date_nor_the_users_style(study, racing):
    def files():
        pictures = (figures.curve(study), graphs.cfg(racing))
        return [picture.data(format) for picture in pictures for format in ("pdf", "svg")]

    first = files()
    with matplotlib.rc_context({"font.size": 30, "axes.grid": True}):
        assert files() == first
        assert matplotlib.rcParams["font.size"] == 30
    assert not any(re.search(rb"CreationDate \(D:2|dc:date", data) for data in first)


@pytest.mark.needs("pdfinfo", "pdffonts", "pdfimages")
def test_a_pdf_is_vector_and_fits_a_column(study, racing, tmp_path):
    for picture in (figures.heat_map(study), graphs.loop_dependences(racing)):
        path = export(picture, tmp_path / "a.pdf")
        info, fonts, images = (
            subprocess.check_output([*tool, path], text=True)
            for tool in (["pdfinfo"], ["pdffonts"], ["pdfimages", "-list"])
        )
        assert 200 < float(re.search(r"Page size: +([\d.]+)", info)[1]) <= 228.5
        assert "Type 3" not in fonts and len(images.splitlines()) == 2


def test_what_cannot_be_drawn_says_why(study, padded):
    for draw, message in (
        (lambda: figures.curve(study, "min_gian"), "no one axis 'min_gian'"),
        (lambda: figures.curve(study, metric="speed"), "did you mean 'speedup'"),
        (lambda: figures.heat_map(study.at(min_gain=4)), "two different axes"),
        (lambda: figures.funnel(study.points), "wl.funnel"),
        (lambda: graphs.loop_dependences(padded), "has no loop"),
        (lambda: graphs.cfg(study), "not of a Study"),
        (lambda: graphs.cfg(padded).data("csv"), "cannot be written as 'csv'"),
    ):
        with pytest.raises(WaitlabError, match=message):
            draw()
