import datetime
import lzma
from pathlib import Path

import ipywidgets

from tests.support import EXAMPLES, mir
from tests.widgets.screen import control, controls, markup, of_type, text

CASE = (EXAMPLES / "ds_hole_overwrite.mir").read_bytes()


def paste(bench, content):
    bench.show("Add kernels")
    of_type(bench, ipywidgets.Textarea)[0].value = content
    control(bench, "Add pasted text").click()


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
    assert len(bench.corpus) == 4


def test_compressed_and_windows_files_are_read_and_a_bad_one_is_named(bench):
    windows = b"\xef\xbb\xbf" + CASE.replace(b"\n", b"\r\n")
    upload(bench, {"a.mir.xz": lzma.compress(CASE), "bad.mir": b"\xff\xfe\xfd", "b é.mir": windows})
    assert "bad.mir" in bench.error
    added = bench.study.kernels.query("kernel == 'overwrite_in_flight'")
    assert len(added) == 2 and added["cycles"].nunique() == 1


def test_an_upload_stays_in_its_folder_and_replaces_no_other_file(bench):
    upload(bench, {"../k.mir": CASE})
    upload(bench, {"k.mir": CASE})
    upload(bench, {"k.mir": mir("S_ENDPGM 0").encode()})
    assert sorted(path.as_posix() for path in Path().rglob("*.mir")) == ["uploads/k-2.mir", "uploads/k.mir"]
    assert Path("uploads/k.mir").read_bytes() == CASE and len(bench.corpus) == 6


def test_names_stay_text(bench):
    upload(bench, {"<i>.mir": CASE.replace(b"overwrite_in_flight", b"'<script>x'")})
    for tab in ("Listing", "Waits", "Add kernels"):
        bench.show(tab)
        assert "<script>" not in markup(bench) and "<i>.mir" not in markup(bench)
    assert "<i>.mir" in text(bench)
