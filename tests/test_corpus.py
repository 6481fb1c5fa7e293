"""The bundled corpus is what its manifest, its catalogue and docs/corpus.md say it is."""

import csv
import hashlib
import lzma
import re
import runpy
import statistics
import subprocess
import sys
from collections import Counter
from functools import cache
from pathlib import Path

import pytest

from waitlab import analysis, formats
from waitlab.bundled import CORPUS
from waitlab.formats.newer_ir import to_llvm22
from waitlab.policies import LLVM22, BranchPadding, DsFlush, DsRelax, LlvmFixes

ROOT = Path(__file__).parent.parent
ROWS = list(csv.DictReader((CORPUS / "manifest.csv").read_text(encoding="utf-8").splitlines()))
FILES = sorted({row["file"] for row in ROWS})


@cache
def text(file):
    return lzma.decompress((CORPUS / file).read_bytes()).decode()


def body(row):
    rest = re.split(rf"\nname: +{row['kernel']}\n", text(row["file"]))[1]
    return rest.partition("\nbody:")[2].partition("\n...\n")[0]


@cache
def function(file):
    return formats.parse(text(file)).functions[-1]


def compare(file, baseline, candidate):
    return analysis.compare(*(analysis.insert(function(file), each) for each in (baseline, candidate)))


def build(*arguments):
    command = [sys.executable, ROOT / "data" / "build_corpus.py", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_the_manifest_describes_exactly_the_files():
    assert sorted(path.relative_to(CORPUS).as_posix() for path in CORPUS.rglob("*.xz")) == FILES
    for row in ROWS:
        mir = text(row["file"])
        assert hashlib.sha256(mir.encode()).hexdigest() == row["sha256"], row["file"]
        assert f'"target-cpu"="{row["target"]}"' in mir
        assert (ROOT / row["source"]).is_file()
    assert {file: text(file).count("\nbody:") for file in FILES} == Counter(row["file"] for row in ROWS)


def test_the_manifest_follows_the_catalogue():
    recipes = runpy.run_path(ROOT / "data" / "corpus_build" / "catalogue.py")["read_catalogue"]()
    assert {(row["file"], row["kind"], row["parameters"]) for row in ROWS} == {
        (recipe.file, recipe.kind, " ".join(f"{name}={value}" for name, value in recipe.parameters.items()))
        for recipe in recipes
    }


def test_size_and_breadth():
    assert len(FILES) >= 400
    assert len({row["family"] for row in ROWS}) >= 20
    assert len({row["target"] for row in ROWS}) == 7
    assert {row["frontend"] for row in ROWS} == {"hip", "triton", "gluon"}
    assert {row["kind"] for row in ROWS} == {"typical", "probe"}
    assert sum(path.stat().st_size for path in CORPUS.rglob("*")) < 10_000_000
    sizes = [int(row["instructions"]) for row in ROWS]
    assert sum(size >= 5000 for size in sizes) >= 6
    assert 200 <= statistics.median(sizes) <= 500


def test_no_two_kernels_share_a_name_or_their_code():
    assert len({(row["kernel"], row["target"]) for row in ROWS}) == len(ROWS)
    annotations = re.compile(r":: .*|\(%ir-block.*|liveins:.*|@\w+")
    seen = {}
    for row in ROWS:
        code = annotations.sub("", body(row)).replace("killed ", "").replace("renamable ", "")
        assert seen.setdefault(code, row) is row


def test_no_file_holds_a_path_of_the_machine_that_built_it():
    assert [file for file in FILES if '"/' in text(file) or "!DIFile" in text(file)] == []


@pytest.mark.parametrize(
    "mark",
    [
        '"amdgpu-expert-scheduling-mode"="true"',
        " optnone ",
        "type: spill-slot",
        "SI_CALL",
        "FLAT_LOAD",
        "IMAGE_SAMPLE",
        "IMAGE_BVH",
        "GLOBAL_ATOMIC",
        "GLOBAL_INV",
        "GLOBAL_LOAD_LDS",
        "GLOBAL_LOAD_ASYNC_TO_LDS",
    ],
)
def test_the_rarer_rules_of_wait_insertion_have_kernels(mark):
    assert any(mark in text(file) for file in FILES)


def test_lds_dma_carries_alias_scopes():
    assert re.search(r"GLOBAL_LOAD_LDS.*!alias\.scope", text("lds_dma/gemm_dma.gfx942.mir.xz"))


@pytest.mark.parametrize(("form", "baseline"), [("stage2", LLVM22.without(DsFlush)), ("safe", LLVM22)])
@pytest.mark.parametrize(
    ("threshold", "value", "probe"),
    [
        ("min_ds_loads", 15, "2x3x3_reversed.gfx1201"),
        ("min_ds_loads", 17, "2x2x4_reversed.gfx1201"),
        ("min_matrix_ops", 7, "1x7x1_reversed.gfx1250"),
        ("min_matrix_ops", 9, "1x8x1_reversed.gfx1250"),
        ("min_gain", 3, "4x4x2_rotated13.gfx1201"),
        ("min_gain", 5, "4x4x2_a_first.gfx1201"),
        ("conservative_fraction", 0.45, "2x2x4_rotated10.gfx1201"),
        ("conservative_fraction", 0.55, "4x4x2_rotated13.gfx1250"),
        ("min_density", 0.24, "2x2x4_degree2.gfx1201"),
        ("min_density", 0.26, "2x5x2_degree3.gfx1250"),
    ],
)
def test_one_step_of_any_threshold_changes_a_probe(form, baseline, threshold, value, probe):
    default, moved = baseline + DsRelax(form=form), baseline + DsRelax(form=form, **{threshold: value})
    assert compare(f"gemm_prefetch/gemm_prefetch_{probe}.mir.xz", default, moved).changed


# Triton turns on expert scheduling for gfx1250, in which LLVM 22 has hazards of its own.
MENDED = LLVM22 + LlvmFixes
RESPONDING = {
    DsRelax: [
        "attention_prefetch/attention_prefetch_d128_k32_reordered.gfx1201",
        "conv_implicit/conv_implicit_2x4.gfx1250",
        "gemm_prefetch/gemm_prefetch_4x4x2_reversed.gfx1201",
        "gluon_prefetch/gluon_prefetch_128x128x64_pin0.gfx1250",
        "moe_gated/moe_gated_4x2x2_reordered.gfx1250",
    ],
    BranchPadding: [
        "attention/attention_paged_d128.gfx942",
        "convolution/conv2d_5x5_pointer.gfx950",
        "gemm_masked/matmul_masked_64x64x32_pointer.gfx942",
        "sparse/spmv_ell.gfx942",
        "stencil/stencil_jacobi.gfx942",
    ],
}


@pytest.mark.parametrize("policy", RESPONDING)
def test_five_families_from_five_sources_have_a_wait_safely_relaxed(policy):
    rows = [row for row in ROWS if row["file"].removesuffix(".mir.xz") in RESPONDING[policy]]
    assert len({row["family"] for row in rows}) == len({row["source"] for row in rows}) == 5
    for row in rows:
        result = compare(row["file"], MENDED, MENDED + policy)
        assert result.counts["relaxed"], row["file"]
        assert result.candidate.verdict == "safe", row["file"]


def test_the_proposal_races_on_an_ordinary_triton_gemm():
    before = MENDED.without(DsFlush)
    result = compare("gemm/matmul_fp16_128x128x64_s2.gfx1250.mir.xz", before, before + DsRelax(form="stage2"))
    assert (result.base.verdict, result.candidate.verdict) == ("safe", "hazard")


@pytest.mark.parametrize(
    ("newer", "older"),
    [
        ("fmul float %x, -1.000000e+30", "fmul float %x, 0xC6293E5940000000"),
        ("fadd double %x, 1.000000e-01", "fadd double %x, 0x3FB999999999999A"),
        ("<half 1.000000e+00, half -inf>", "<half 0xH3C00, half 0xHFC00>"),
        ("(bfloat +nan(0x3F), bfloat 1.0)", "(bfloat 0xR7FFF, bfloat 0xR3F80)"),
        ("(float f0x3F800000, float +qnan)", "(float 0x3FF0000000000000, float 0x7FF8000000000000)"),
        ('float %x, !"version 3.9"', 'float %x, !"version 3.9"'),
        (
            "declare x @llvm.amdgcn.wmma.f32.16x16x32.f16.v8f32(<16 x half>, <16 x half>, i16)",
            "declare x @llvm.amdgcn.wmma.f32.16x16x32.f16.v8f32(i1, <16 x half>, i1, <16 x half>, i16)",
        ),
    ],
)
def test_respelling_for_llvm_22_keeps_the_value(newer, older):
    assert to_llvm22(newer) == older


@pytest.mark.needs("clang-22", "opt-22", "llc-22")
def test_a_rebuild_gives_the_committed_text(tmp_path):
    done = build("--family", "flat", "-o", tmp_path)
    assert done.returncode == 0, done.stderr
    rebuilt = list(csv.DictReader((tmp_path / "manifest.csv").read_text(encoding="utf-8").splitlines()))
    committed = [row for row in ROWS if row["family"] == "flat"]
    # Another release of LLVM 22 may schedule otherwise; it must still give the same kernels.
    same_compiler = rebuilt[0]["compiler"] == committed[0]["compiler"]
    columns = list(ROWS[0]) if same_compiler else ["file", "kernel"]
    assert [[row[c] for c in columns] for row in rebuilt] == [[row[c] for c in columns] for row in committed]


def test_the_build_names_an_unknown_family(tmp_path):
    done = build("--family", "gem", "-o", tmp_path)
    assert done.returncode == 1
    assert "no family is named 'gem'; choose from" in done.stderr


def test_the_build_leaves_a_foreign_manifest_alone(tmp_path):
    (tmp_path / "manifest.csv").write_text("file,family\nmine.mir,mine\n")
    (tmp_path / "mine.mir").write_text("mine")
    assert "not a manifest that this script wrote" in build("-o", tmp_path).stderr
    assert (tmp_path / "mine.mir").read_text() == "mine"
