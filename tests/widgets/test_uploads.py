import datetime
import lzma
from pathlib import Path

import ipywidgets
import pytest

import waitlab as wl
from tests.support import EXAMPLES, mir
from tests.widgets.screen import control, controls, markup, of_type, text

CASE = (EXAMPLES / "ds_hole_overwrite.mir").read_bytes()


def paste(bench, content):
    bench.show("Add kernels")
    of_type(bench, ipywidgets.Textarea)[0].value = content
    control(bench, "Add pasted text").click()


def add_path(bench, path, target=""):
    bench.show("Add kernels")
    controls(bench, "Target")[-1].value, control(bench, "Path").value = target, path
    control(bench, "Add path").click()


def upload(bench, files):
    bench.show("Add kernels")
    about = {"type": "", "last_modified": datetime.datetime.now(datetime.UTC)}
    control(bench, "Upload files").value = [
        {"name": name, "size": len(content), "content": memoryview(content), **about}
        for name, content in files.items()
    ]


def test_pasted_mir_joins_the_corpus_whatever_the_filters_and_is_opened(bench):
    bench.use(family="ds_relax_16x8")
    paste(bench, CASE.decode())
    assert bench.comparison.base.original.name == "overwrite_in_flight"
    assert bench.comparison.candidate.verdict == "hazard"
    exec(bench.code, names := {})
    assert [each.name for each in names["corpus"]] == ["tile_loop", "overwrite_in_flight"]
    bench.show("Add kernels")
    control(bench, "Take them out").click()
    assert len(bench.corpus) == 1 and Path("uploads/pasted.mir").exists()


def test_pasted_assembly_is_verified_once_it_has_a_target(bench):
    snippet = "global_load_dword v2, v[0:1], off\nv_add_f32 v4, v2, v2\ns_endpgm\n"
    paste(bench, snippet)
    assert "choose one in the Target menu" in bench.error
    controls(bench, "Target")[-1].value = "gfx942"
    paste(bench, snippet)
    assert not bench.error and "v2 is read while the load at line 1" in text(bench)
    # The sweep mends it, which must not pass for the file being safe, on any tab.
    bench.show("Waits")
    assert bench.study.kernels["verdict"].iloc[-1] == "safe"
    assert "as shipped there is a hazard in 1 kernel (uploads/pasted.s)" in text(bench)
    control(bench, "Compare with").value = True
    assert bench.study.kernels[["verdict_base", "added"]].to_numpy().tolist() == [["hazard", 1]]
    exec(bench.code, names := {})
    assert names["study"].provenance == bench.study.provenance


def test_compressed_and_windows_files_are_read_and_a_bad_one_is_named(bench):
    windows = b"\xef\xbb\xbf" + CASE.replace(b"\n", b"\r\n")
    upload(bench, {"a.mir.xz": lzma.compress(CASE), "bad.mir": b"\xff\xfe\xfd", "b é.mir": windows})
    assert "bad.mir" in bench.error
    added = bench.study.kernels.query("kernel == 'overwrite_in_flight'")
    assert len(added) == 2 and added["cycles"].nunique() == 1


def test_an_edited_upload_takes_the_place_of_the_earlier_one_which_stays_on_disk(bench):
    upload(bench, {"../k.mir": CASE})
    upload(bench, {"k.mir": CASE})
    upload(bench, {"k.mir": mir("S_ENDPGM 0").encode()})
    assert sorted(path.as_posix() for path in Path().rglob("*.mir")) == ["uploads/k-2.mir", "uploads/k.mir"]
    assert Path("uploads/k.mir").read_bytes() == CASE and len(bench.corpus) == 5
    assert "uploads/k-2.mir takes the place of uploads/k.mir" in text(bench)


def test_one_file_can_be_removed_and_results_name_their_file(bench):
    upload(bench, {"a.mir": CASE, "b.mir": CASE})
    controls(bench, "Remove")[0].click()
    bench.show("Waits")
    assert "uploads/b.mir" in text(bench) and "uploads/a.mir" not in text(bench)


def test_a_files_own_target_wins_over_the_menu_and_every_warning_is_shown(bench):
    Path("k.mir").write_text(wl.load()["softmax", "gfx942"].source)
    add_path(bench, ' "k.mir" ', "gfx1201")
    assert bench.comparison.base.original.target.name == "gfx942"
    assert "k.mir is for gfx942, so the Target menu's gfx1201 was not used" in text(bench)
    bench.add("k.mir", mcpu="gfx950")
    bench.set(min_gain=1)
    assert "compiled for gfx942, but is read as gfx950" in text(bench) and len(bench.corpus) == 5


def test_a_file_that_is_edited_on_disk_is_read_again(bench):
    Path("k.mir").write_bytes(CASE)
    bench.add("k.mir")
    Path("k.mir").write_bytes(CASE.replace(b"overwrite_in_flight", b"renamed"))
    bench.show("Waits")
    assert "renamed" in bench.corpus and "overwrite_in_flight" not in bench.corpus


def test_shipped_waits_need_final_code(bench):
    bench.use(baseline="shipped")
    assert "only assembly and code objects have shipped waits" in bench.error


@pytest.mark.needs("llc-22")
@pytest.mark.filterwarnings("ignore:MIR does not record")
def test_a_kernel_goes_out_as_an_object_and_comes_back_with_addresses():
    bench = wl.Workbench("force_zero", wl.load()["softmax", "gfx942"], settings=False)
    bench.show("Listing")
    assert "s_waitcnt" in bench.export("zero.s").read_text()
    bench.export("zero.o")
    wl.insert(bench.corpus[0]).save("plain.o")

    add_path(bench, "plain.o")
    assert "lines are those of its disassembly" in text(bench)
    bench.show("Waits", find="plain.o")
    first = bench.table.query("file == 'plain.o'").iloc[0]
    assert first["address"] == wl.load("plain.o")[0].addresses[first["line"]]
    assert hex(first["address"]) in text(bench)


def test_names_stay_text(bench):
    upload(bench, {"<i>.mir": CASE.replace(b"overwrite_in_flight", b"'<script>x'")})
    for tab in ("Listing", "Waits", "Add kernels"):
        bench.show(tab)
        assert "<script>" not in markup(bench) and "<i>.mir" not in markup(bench)
    assert "<i>.mir" in text(bench)
