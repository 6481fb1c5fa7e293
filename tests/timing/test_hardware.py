"""Reading thread traces, and calibrating on them."""

import json
import shutil

import pytest

from tests.timing.traces import CODE, PATH, replayed, write_trace
from waitlab import WaitlabError, timing
from waitlab.analysis.calibration import calibrate
from waitlab.cli import main
from waitlab.study.conclusions.traces import trace


def run(*arguments):
    return main([*map(str, arguments), "--mcpu", "gfx950"])


def test_json_has_each_wait_with_its_stalls_and_its_loosest_count(tmp_path, capsys):
    write_trace(tmp_path, waves=[{}, {"simd": 1, "cycles": 6000}])
    assert run("trace", tmp_path, "--format", "json") == 0
    found = json.loads(capsys.readouterr().out)
    waits = [(each["address"], each["instruction"], each["stall_measured"]) for each in found["waits"]]
    assert waits == [(4128, CODE[4], 4800), (4104, CODE[1], 2000), (4144, CODE[6], 32)]
    assert (found["cycles_measured"], found["waits"][0]["share_measured"]) == (5000, 0.48)
    assert found["waits"][0]["counters"][0]["producers"] == [4112, 4120]
    assert [each["stall_modelled"] > 1000 for each in found["waits"]] == [True, True, False]


def test_the_text_the_table_and_the_listing_say_what_a_wait_cost(tmp_path):
    code = [*CODE[:6], "s_nop 0", "s_nop 0", *CODE[8:]]
    traced = trace(write_trace(tmp_path, code, [{"path": PATH}], kernel="sum<b>"), "gfx950")
    for shown in (repr(traced), traced._repr_html_()):
        assert "cost 60.0% of the wave" in shown
        assert "could be 1 (1 looser)" in shown
    assert "sum<b>" not in traced._repr_html_()
    assert traced.table.loc[0, ["address", "loosest", "needed_by"]].tolist() == [
        "0x1020",
        "vmcnt(1)",
        "0x1028",
    ]
    assert traced.waits[0].counters[0].loop == "0x1010"


def test_the_model_gets_no_measured_time_but_the_starts(tmp_path):
    full = trace(write_trace(tmp_path / "a"), "gfx950")
    bare = trace(write_trace(tmp_path / "b", waves=[{"cycles": 0, "stalls": {}}]), "gfx950")
    assert (bare.cycles_modelled, bare.overlap) == (full.cycles_modelled, None)
    assert {w.address: w.stall_modelled for w in bare.waits} == {
        w.address: w.stall_modelled for w in full.waits
    }
    assert "NaN" not in json.dumps(bare.to_dict())
    assert "of the wave, modelled" in bare._repr_html_()


def test_dispatches_of_one_kernel_add_up_and_of_two_need_a_choice(tmp_path):
    one = trace(write_trace(tmp_path), "gfx950")
    (write_trace(tmp_path, name="ui_output_2") / "filenames.json").unlink()
    (write_trace(tmp_path, waves=[], name="ui_output_3") / "code.json").write_text('{"code": null}')
    with pytest.warns(UserWarning, match="left out ui_output_3"):
        both = trace(tmp_path, "gfx950")
    assert (len(both.trace.waves), both.cycles_modelled) == (2, one.cycles_modelled)
    write_trace(tmp_path, name="ui_output_3", kernel="other")
    with pytest.raises(WaitlabError, match=r"2 kernels; give one of .*ui_output_3 \(other\)"):
        trace(tmp_path, "gfx950")


def test_instructions_that_were_not_decoded_are_left_out_with_a_warning(tmp_path):
    whole = trace(write_trace(tmp_path / "a"), "gfx950")
    with pytest.warns(UserWarning, match="missing from 2 waves"):
        part = trace(write_trace(tmp_path / "b", waves=[{"path": [*PATH, -1, 0]}, {"path": []}]), "gfx950")
    assert part.cycles_modelled == whole.cycles_modelled


def test_code_with_a_hole_is_timed_but_not_judged(tmp_path):
    folder = write_trace(tmp_path, [*CODE[:8], "s_cbranch_scc1 100", "s_endpgm"])
    traced = trace(folder, "gfx950")
    assert {wait.advice for wait in traced.waits} == {"not judged"}
    assert traced.cycles_modelled > 2000


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("code.json", '{"code": [["s_e', "code.json:1: it cannot be read as JSON"),
        ("code.json", '{"code": [[1, 2]]}', "must have rows"),
        ("code.json", "[]", "must have rows"),
        ("se0_sm0_sl0_wv0.json", '{"wave": {}}', "must have begin, end and instructions"),
        ("filenames.json", '{"gfxip": 12}', "traced on a gfx12 GPU"),
    ],
)
def test_a_damaged_trace_is_named(tmp_path, file, text, message):
    (write_trace(tmp_path) / file).write_text(text)
    with pytest.raises(WaitlabError, match=message):
        trace(tmp_path, "gfx950")


def test_what_is_no_trace_is_refused(tmp_path):
    folder = write_trace(tmp_path)
    for arguments, message in [
        ((folder,), "give --mcpu"),
        ((folder / "code.json", "gfx950"), "it is a file"),
    ]:
        with pytest.raises(WaitlabError, match=message):
            trace(*arguments)
    with pytest.raises(WaitlabError, match="no wave was traced on shader engine 3"):
        trace(folder, "gfx950", engines=[3])
    shutil.rmtree(folder)
    with pytest.raises(WaitlabError, match=r"holds no code\.json"):
        trace(tmp_path, "gfx950")


def test_calibration_finds_the_figures_that_made_a_trace(tmp_path, capsys):
    truth = timing.load_profile("typical+vmem_load_latency=900+argument_first_touch=600")
    made = replayed(write_trace(tmp_path), truth)
    stalls = {wait.line - 1: round(stall / PATH.count(wait.line - 1)) for wait, stall in made.stalls.items()}
    write_trace(tmp_path, waves=[{"cycles": round(made.cycles[0]), "stalls": stalls}], kernel='a "sum"')
    assert run("calibrate", tmp_path, "-o", tmp_path / "mine.toml") == 0
    mine = timing.load_profile(tmp_path / "mine.toml")
    figures, traced = mine.figures("gfx950"), trace(tmp_path, "gfx950", mine)
    assert figures["argument_first_touch"].value == pytest.approx(600, rel=0.1)
    assert figures["vmem_load_latency"].value == pytest.approx(900, rel=0.15)
    assert figures["vmem_load_latency"].basis == "measured"
    assert 'a "sum"' in figures["vmem_load_latency"].source
    assert figures["lds_read_latency"] == timing.load_profile().figures("gfx950")["lds_read_latency"]
    assert f"after:  {traced.agreement}" in capsys.readouterr().out


def test_calibration_needs_something_measured(tmp_path):
    with pytest.raises(WaitlabError, match="nothing to fit"):
        calibrate(write_trace(tmp_path, waves=[{"cycles": 0, "stalls": {}}]), "gfx950")
