import html
import re
from dataclasses import replace

import pytest

import waitlab as wl
from tests.support import kernel
from waitlab import analysis, bundled, formats
from waitlab.policies import ForceZero
from waitlab.policies.preheader_order import PreheaderOrder
from waitlab.program import Block
from waitlab.report import listing, views
from waitlab.report.alignment import paired_rows

HOSTILE = '<script>alert("x")</script>'
VMCNT_0 = 3952
LOAD = "$vgpr{0} = GLOBAL_LOAD_DWORD $vgpr8_vgpr9, 0, 0, implicit $exec\n"
USE = "$vgpr3 = V_MOV_B32_e32 $vgpr{0}, implicit $exec\n"


def words(markup):
    return html.unescape(re.sub(r"<style>.*?</style>|<[^>]*>", "", markup, flags=re.DOTALL))


def unfolded(markup):
    return words(re.sub(r"<details>.*?</details>", "", markup, flags=re.DOTALL))


@pytest.fixture(scope="module")
def far_apart():
    """Two waits that change, with 50 lines before, between and after them."""
    idle = "S_NOP 0\n" * 50
    pair = LOAD.format(0) + LOAD.format(1) + USE.format(0) + USE.format(1)
    function = kernel(idle + pair + idle + pair + idle + "S_ENDPGM 0", "gfx942")
    base = analysis.insert(function)
    drained = [
        each.with_wait("S_WAITCNT", VMCNT_0) if each.is_wait else each
        for each in base.function.instructions()
    ]
    candidate = analysis.Result(replace(base.insertion, function=base.function.with_instructions(0, drained)))
    return analysis.compare(base, candidate)


def test_changed_waits_are_marked_and_linked_to_their_loads(racing):
    markup = views.comparison_html(racing)
    assert "\N{MINUS SIGN} S_WAIT_DSCNT 0  waits for 26\N{EN DASH}41, 57\N{EN DASH}72" in words(markup)
    assert "+ S_WAIT_DSCNT 12  relaxed from 0; waits for 26\N{EN DASH}29, 57\N{EN DASH}60" in words(markup)
    links, anchors = re.findall('href="#([^"]+)"', markup), re.findall(' id="([^"]+)"', markup)
    assert links and set(links) <= set(anchors) and len(anchors) == len(set(anchors))


def test_no_link_ends_in_a_fold(racing):
    for markup in (views.comparison_html(racing), views.result_html(racing.base)):
        in_sight = re.sub(r"<details>.*?</details>", "", markup, flags=re.DOTALL)
        assert set(re.findall('href="#([^"]+)"', markup)) <= set(re.findall(' id="([^"]+)"', in_sight))


def test_a_focus_on_a_loop_shows_what_changed_in_it(racing):
    (loop,) = racing.loops
    markup = views.comparison_html(racing, focus_line=loop.line)
    assert "wl-focus wl-label" in markup and "relaxed from 0" in unfolded(markup)


def test_a_moved_instruction_is_named_on_both_sides(racing):
    kernel = racing.base.original
    change = wl.compare(racing.base, wl.insert(kernel, racing.base.pipeline + PreheaderOrder))
    assert words(views.comparison_html(change)).count("  moved") >= 2 * change.counts["moved"] > 0


def test_instructions_on_one_line_keep_their_own_rows(racing):
    def on_one_line(function):
        lines = ([replace(each, line=1) for each in block.instructions] for block in function.blocks)
        return function.with_blocks(map(Block.with_instructions, function.blocks, lines))

    code = racing.base.function
    shorter = code.with_instructions(0, code.blocks[0].instructions[1:])
    pairs = [row.cells for row in paired_rows(on_one_line(code), on_one_line(shorter)) if row.cells]
    assert all(left.text == right.text for left, right in pairs if right)


def test_a_listing_gives_addresses_and_says_which_side_is_as_shipped():
    read = formats.read(bundled.EXAMPLES / "syr2k_assembly.s").functions[0]
    function = replace(read, addresses={each.line: 4 * each.line for each in read.instructions()})
    change = wl.compare(analysis.as_shipped(function), wl.insert(function))
    text = words(views.comparison_html(change, context=None))
    assert "Before: the waits as shipped" in text and re.search(r"178 +0x2c8 ", text)


def test_a_cut_keeps_every_wait_that_races(racing):
    table = wl.explain(racing.candidate).table
    last = table.sort_values("advice", key=lambda advice: advice.str.startswith("too loose"))
    assert "too loose" in words(views.table_html(last, max_rows=1))
    assert "✗ hazard" in words(views.explanations_html(wl.explain(racing.candidate), max_rows=1))


def test_a_hazard_is_shown_with_its_path(racing):
    for markup in (
        views.comparison_html(racing),
        racing.candidate._repr_html_(),
        wl.verify(racing.candidate)._repr_html_(),
    ):
        assert "Issued at line 41: v[32:33] = DS_READ_B64_gfx9" in words(markup)
        assert "Path: bb.0 → bb.1" in words(markup)
    assert "hazard" not in words(views.result_html(racing.base))


@pytest.mark.parametrize("name", ["racing", "padded", "far_apart"])
def test_each_side_lists_all_its_code_in_order(name, request):
    comparison = request.getfixturevalue(name)
    sides = comparison.base.function, comparison.candidate.function
    rows = [row for row in paired_rows(*sides) if row.cells]
    for side, function in enumerate(sides):
        assert [row.cells[side] for row in rows if row.cells[side]] == list(function.instructions())


def test_pads_and_packed_counts_are_spelt_out(padded):
    text = words(views.comparison_html(padded))
    assert "+ BUFFER_INV 0  pad" in text and "+ S_WAITCNT vmcnt(1)  relaxed from 0" in text


def test_unchanged_stretches_fold_and_a_focus_keeps_one_change(far_apart):
    assert words(views.comparison_html(far_apart)).count("S_NOP") == 300
    assert unfolded(views.comparison_html(far_apart, context=None)).count("S_NOP") == 300
    folded = unfolded(views.comparison_html(far_apart))
    assert folded.count("S_NOP") < 60 and folded.count("tightened from 1") == 2
    line = [change.line for change in far_apart.changes if change.change == "tightened"][-1]
    assert unfolded(views.comparison_html(far_apart, focus_line=line)).count("tightened from 1") == 1


def test_assembly_is_listed_as_written_with_its_waits_explained():
    function = formats.read(bundled.EXAMPLES / "syr2k_assembly.s").functions[0]
    assert re.search(r"s_wait\w+ .*waits for \d", words(views.function_html(function)))


def test_a_hazard_in_assembly_is_shown_unasked():
    text = (bundled.EXAMPLES / "syr2k_assembly.s").read_text("utf-8")
    function = formats.parse(re.sub(r"s_waitcnt lgkmcnt\(\d+\)", "s_nop 0", text), "racy.s").functions[0]
    assert "✗ hazard" in unfolded(views.function_html(function))


def test_a_listing_too_long_for_a_notebook_keeps_its_changes(far_apart, monkeypatch):
    monkeypatch.setattr(listing, "_MOST_ROWS", 100)
    text = words(views.comparison_html(far_apart))
    assert text.count("tightened from 1") == 2 and text.count("S_NOP") < 60 and "left out" in text


def test_names_stay_text_in_every_view(racing):
    function = replace(racing.base.original, name=HOSTILE, file=HOSTILE)
    result = wl.insert(function, racing.candidate.pipeline)
    study = wl.sweep(function, ForceZero, cache=False)
    shown = [function, result, wl.compare(wl.insert(function), result), wl.verify(result), study.corpus]
    for markup in [*(each._repr_html_() for each in shown), views.table_html(study.kernels)]:
        assert "<script" not in markup and HOSTILE in words(markup)
        assert "mathjax_ignore" in markup and "http" not in markup


def test_rows_that_are_cut_off_do_not_hide_a_hazard(study):
    text = words(views.table_html(study.points.iloc[::-1], max_rows=3))
    assert "The first 3 of 9 rows. Of the others, 4 are unsafe." in text


def test_only_a_whole_table_says_what_holds_in_every_row(study):
    assert "In every row. Kernels in all: 2" in words(views.table_html(study.points))
    assert "In every row" not in words(views.table_html(study.points, max_rows=2))


def test_the_headline_says_unsafe_and_modelled(study):
    text = words(study.at(min_ds_loads=16, min_gain=4)._repr_html_())
    assert "1 of 2 kernels changed" in text and "✗ 1 with a hazard; 0 before" in text
    assert "modelled, not measured (profile typical, 16 trips a loop, each kernel's own occupancy)" in text


def test_waits_are_ranked_by_stall(racing):
    text = words(wl.explain(racing.candidate)._repr_html_())
    assert text.index("too loose") < text.index("can go altogether")
