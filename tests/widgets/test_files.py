from pathlib import Path

import pandas as pd

from tests.timing.traces import write_trace
from tests.widgets.screen import control, controls, text

KERNEL = "k:\nglobal_load_dword v2, v[0:1], off\n{}v_add_f32 v4, v2, v2\ns_endpgm\n"


def test_two_builds_are_compared_with_the_waits_that_they_have(bench):
    Path("old.s").write_text(KERNEL.format("s_waitcnt vmcnt(0)\n"))
    Path("new.s").write_text(KERNEL.format(""))
    bench.show("Two builds", old="old.s", mcpu="gfx942")
    assert bench.table is None and not controls(bench, "Export")
    control(bench, "New").value = "new.s"
    assert bench.table[["waits_base", "waits", "verdict"]].to_numpy().tolist() == [[1, 0, "hazard"]]
    Path("new.s").write_text(Path("old.s").read_text())
    control(bench, "Compare").click()
    assert pd.read_csv(bench.export("builds.csv"))["status"].tolist() == ["same"]
    exec(bench.code, names := {})
    pd.testing.assert_frame_equal(names["shown"], bench.table)


def test_a_trace_is_read_once_it_has_a_target(bench, tmp_path):
    write_trace(tmp_path / "run")
    bench.show("Trace", folder="run")
    assert "choose the GPU that was traced" in bench.error
    controls(bench, "Target")[-1].value = "gfx950"
    assert bench.table["stall_measured"].max() == 2400 and "global_load" in text(bench)
    exec(bench.code, names := {})
    pd.testing.assert_frame_equal(names["shown"], bench.table)
