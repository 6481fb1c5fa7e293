import gzip
import json
import shutil

import pytest

from tests.study.sweeps import FILES, count_calls, folder_of, relaxation
from tests.support import EXAMPLES, mir
from waitlab import bundled, formats
from waitlab.errors import InputError, WaitlabError
from waitlab.study import Corpus, load, sweep
from waitlab.study.kernels import files
from waitlab.study.kernels.bundled_names import path_or_bundled

ASSEMBLY = '.amdgcn_target "amdgcn-amd-amdhsa--gfx1200"\nk:\n  s_endpgm\n'
IR = """target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @copy(ptr addrspace(1) %a, ptr addrspace(1) %b) {
  %v = load volatile i32, ptr addrspace(1) %a
  store i32 %v, ptr addrspace(1) %b
  ret void
}
"""


def test_the_bundled_corpus_is_listed_and_filtered_without_parsing(monkeypatch):
    reads = count_calls(monkeypatch, formats, "read")
    corpus = load()
    chosen = corpus.filter(target=["gfx1201", "gfx1250"], kind="probe", instructions=lambda size: size < 500)
    rows = corpus.manifest.query(
        "target in ('gfx1201', 'gfx1250') and kind == 'probe' and instructions < 500"
    )
    assert 0 < len(chosen) < len(corpus) and list(chosen.manifest["file"]) == list(rows["file"])
    assert set(load(mcpu="gfx942").manifest["target"]) == {"gfx942"}
    assert not reads


def test_the_manifest_lists_the_functions_of_a_file_in_their_order():
    manifest = load().manifest
    shared = load().filter(file=set(manifest["file"][manifest["file"].duplicated()]))
    assert list(shared.manifest["kernel"]) == [function.name for function in shared] != []


def test_a_folder_of_the_bundled_corpus_keeps_its_labels():
    assert set(load(bundled.CORPUS / "flat").manifest["family"]) == {"flat"}


def test_kernels_are_found_by_name_target_and_position():
    corpus = load()
    function = corpus["histogram", "gfx1201"]
    assert (function.name, function.target.name) == ("histogram", "gfx1201")
    assert corpus[corpus.index("histogram", "gfx1201")] is function
    for key, message in (
        ("histogram", "name the target too"),
        ("histogramm", "did you mean 'histogram'"),
        (("histogram", "gfx900"), "but not for gfx900"),
    ):
        with pytest.raises(WaitlabError, match=message):
            corpus[key]


@pytest.mark.parametrize(
    ("wanted", "message"), [({"taget": "x"}, "'target'"), ({"family": "gemm_prefech"}, "gemm_prefetch")]
)
def test_a_mistyped_filter_is_an_error_and_not_an_empty_corpus(wanted, message):
    with pytest.raises(WaitlabError, match=message):
        load().filter(**wanted)


def test_own_kernels_are_added_once_each_with_the_stem_as_family(tmp_path):
    own, probes = load(folder_of(tmp_path)), load().filter(kind="probe")
    both = probes + own + own
    assert len(both) == len(probes) + len(own)
    assert set(both.filter(kind="user").manifest["family"]) == set(FILES)
    assert (
        len(Corpus.from_text(mir("S_ENDPGM 0"), "a.mir") + Corpus.from_text(mir("S_ENDPGM 0"), "b.mir")) == 2
    )


def test_a_bundled_kernel_goes_by_its_name_unless_a_file_has_that_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert path_or_bundled("adam.gfx942") == bundled.CORPUS / "elementwise/adam.gfx942.mir.xz"
    assert path_or_bundled("pad_diamond") == bundled.EXAMPLES / "pad_diamond.mir"
    with pytest.raises(WaitlabError, match=r"adam\.gfx1030, "):
        path_or_bundled("adam")
    (tmp_path / "adam").touch()
    for name in ("adam", "./pad_diamond", "pad_diamond.mir"):
        assert path_or_bundled(name).absolute() == tmp_path / name


def test_a_file_has_the_same_labels_whether_it_or_its_folder_is_named(tmp_path):
    folder = folder_of(tmp_path, FILES[:2])
    (tmp_path / "manifest.csv").write_text(
        f"file,family\nkernels/{FILES[0]}.mir,far\nkernels/{FILES[1]}.mir,far\ngone.mir,x"
    )
    (folder / "manifest.csv").write_text(f"file,family\n{FILES[0]}.mir,near\n")
    assert list(load(*sorted(folder.glob("*.mir"))).column("family")) == ["far", "near"]
    assert list(load(folder).column("family")) == ["far", "near"]
    (tmp_path / "manifest.csv").write_text("another,program")
    with pytest.warns(UserWarning, match="no labels were taken from .*manifest.csv"):
        assert list(load(folder / f"{FILES[0]}.mir").column("family")) == ["near"]


def test_a_manifest_in_a_folder_labels_its_kernels_however_a_spreadsheet_saved_it(tmp_path):
    folder = folder_of(tmp_path, FILES[:2])
    (folder / "manifest.csv").write_bytes(
        b'\xef\xbb\xbfFile, Family ,team\r\nds_relax_16x8.mir,gemm,"a, b"\r\n,,\r\n'
    )
    assert load(folder).manifest[["family", "team"]].to_numpy().tolist() == [[FILES[1], ""], ["gemm", "a, b"]]
    for text in ("file;family\n{};gemm\n", "My kernels\n\nfile\tfamily\n./{}\tgemm\n"):
        (folder / "manifest.csv").write_text(text.format("ds_relax_16x8.mir"))
        assert list(load(folder).manifest["family"]) == [FILES[1], "gemm"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name,family\na.mir,gemm\n", r"manifest\.csv: no row names the column file"),
        ("file,kind,Kind\n", r"manifest\.csv:1: the column kind appears twice"),
        ("file,kind\na.mir,probe\n./a.mir,typical\n", r"manifest\.csv:3: an earlier row labels a\.mir"),
        ("file,kind\n,probe\n", r"manifest\.csv:2: the row names no file"),
    ],
)
def test_a_manifest_that_cannot_be_followed_is_refused(text, message, tmp_path):
    folder = folder_of(tmp_path, FILES[:1])
    (folder / "manifest.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        load(folder)


@pytest.mark.parametrize(
    ("row", "name"), [("ds_relax_16x8,", "ds_relax_16x8"), ("ds_relax_16x8.mir,til", "til")]
)
def test_a_manifest_row_that_matches_nothing_is_reported_once(row, name, tmp_path):
    folder = folder_of(tmp_path, FILES[:2])
    (folder / "manifest.csv").write_text(f"file,kernel,kind\n{row},probe\n")
    with pytest.warns(UserWarning, match=f"labels {name}, which .* lacks") as seen:
        assert len(load(folder).filter(kind="user")) == 2
    assert len(seen) == 1


def test_bad_files_of_a_folder_are_reported_and_listed_while_the_rest_go_on(tmp_path):
    folder = folder_of(tmp_path, FILES[:2])
    (folder / "empty.mir").write_text("")
    (folder / "cut.mir.gz").write_bytes(gzip.compress(mir("S_ENDPGM 0").encode())[:30])
    (folder / "unknown.mir").write_text(mir("V_FROBNICATE 0\nS_ENDPGM 0"))
    (folder / "final.s").write_text(ASSEMBLY)
    (folder / "lib.so").write_bytes(b"\x7fELF")
    for _ in ("cold", "from the disk cache"):
        with pytest.warns(UserWarning, match="left out") as warned:
            study = relaxation(load(folder))
        assert len(warned) == len(study.errors) == 4 and set(study.points["kernels"]) == {3}
        listed = study.points.attrs["provenance"]["not_read"]
        assert all(text in listed for text in ("is empty", "cut off", "V_FROBNICATE", "lib.so"))


def test_a_lone_bad_file_or_a_missing_one_raises(tmp_path):
    (tmp_path / "empty.mir").write_text("")
    with pytest.raises(InputError, match="empty"):
        load(tmp_path / "empty.mir")
    with pytest.raises(InputError, match="no such file"):
        load(EXAMPLES, tmp_path / "missing.mir")


def test_a_file_that_changes_after_loading_is_not_taken_for_the_old_one(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "_INSTRUCTIONS_KEPT", 0)
    corpus = load(folder := folder_of(tmp_path, FILES[:2]))
    assert len(corpus) == 2
    shutil.copy(EXAMPLES / "pad_diamond.mir", folder / f"{FILES[1]}.mir")
    with pytest.raises(InputError, match="changed since it was loaded"):
        corpus[0]


def test_a_corpus_survives_a_change_of_working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(folder_of(tmp_path).parent)
    corpus = load("kernels")
    monkeypatch.chdir("kernels")
    assert sweep(corpus, cache=False).kernels["file"][0].startswith("kernels")


@pytest.mark.needs("llc-22")
def test_a_triton_cache_is_swept_by_its_assembly_and_its_ir_by_the_target_beside_it(tmp_path):
    (entry := tmp_path / "ABC123").mkdir()
    (entry / "copy.llir").write_text(IR)
    (entry / "copy.amdgcn").write_text(ASSEMBLY)
    for target in ("gfx942", "gfx1201"):
        (entry / "copy.json").write_text(json.dumps({"target": {"arch": target}}))
        assert list(sweep(tmp_path).kernels["file"]) == [str(entry / "copy.amdgcn")]
        study = sweep(entry / "copy.llir")
        assert study.kernels[["kernel", "target", "verdict"]].to_numpy().tolist() == [
            ["copy", target, "safe"]
        ]
        assert not study.errors
