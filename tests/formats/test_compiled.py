"""What llc makes of IR, at each stage."""

import json
from collections import Counter

import pytest

from benchmarks import final_code
from tests.formats.support import run
from waitlab import bundled, formats, verifier
from waitlab.errors import InputError
from waitlab.formats import ReadOptions

pytestmark = pytest.mark.needs("llc-22", "llvm-objdump-22")

COPY = """\
define amdgpu_kernel void @copy(ptr addrspace(1) %to, ptr addrspace(1) %from) {
  %value = load volatile float, ptr addrspace(1) %from
  store float %value, ptr addrspace(1) %to
  ret void
}
"""
# Calls of every kind, a switch, a stack and inline assembly, with debug information.
PROGRAM = """
#define NOINLINE __attribute__((noinline))
extern int elsewhere(int);
NOINLINE int leaf(int *p, int i) { return p[i] * 3; }
NOINLINE int tail(int *p, int i) { return leaf(p, p[i]); }
NOINLINE int through(int (*f)(int), int *p) { return f(*p) + elsewhere(p[1]); }
__attribute__((amdgpu_kernel)) void kernel(int *p, int n) {
  int stack[40];
  for (int i = 0; i < n; ++i) stack[p[i]] = i;
  switch (p[n]) {
    case 0: p[1] = tail(p, n); break;
    case 1: p[2] = through(elsewhere, p); break;
    case 2: __asm__ volatile("s_nop 1 ; a = b, c"); break;
    case 3: p[5] = stack[n]; break;
    case 4: __builtin_trap();
  }
}
"""


def test_ir_is_compiled_to_just_before_or_after_its_waits():
    before = formats.parse(COPY, "k.ll", ReadOptions("gfx942"))
    after = formats.parse(COPY, "k.ll", ReadOptions("gfx942", with_waits=True))
    assert [verifier.check(each.functions[0]).verdict for each in (before, after)] == ["hazard", "safe"]
    written = formats.parse(formats.write(before, before.functions))
    assert (before.format, written.format, written.functions[0].target.name) == ("ir", "mir", "gfx942")


def test_a_run_line_gives_the_target_and_its_options():
    (function,) = formats.parse(
        f"; RUN: llc -mcpu=gfx1100 -mattr=+wavefrontsize64 -O0 < %s\n{COPY}"
    ).functions
    assert (function.target.name, function.target.wave32, function.optimised) == ("gfx1100", False, False)


def test_ir_from_a_newer_llvm():
    text = 'target triple = "amdgpu9.42-amd-amdhsa"\n' + COPY.replace("float %value", "float f0x3FB8AA3B")
    assert f"V_MOV_B32_e32 {0x3FB8AA3B}" in formats.parse(text, options=ReadOptions("gfx942")).text


def test_bitcode_and_a_triton_cache(tmp_path):
    run("llvm-as", "-o", tmp_path / "k.bc", text=COPY)
    assert formats.read(tmp_path / "k.bc", ReadOptions("gfx90a")).functions[0].name == "copy"
    (tmp_path / "k.llir").write_text(COPY)
    (tmp_path / "k.json").write_text(json.dumps({"target": {"backend": "hip", "arch": "gfx950"}}))
    assert formats.read(tmp_path / "k.llir").functions[0].target.name == "gfx950"


@pytest.mark.parametrize(
    ("text", "mcpu", "message"),
    [
        (COPY, None, "k.ll: no target"),
        (COPY.replace("store", "stow"), "gfx942", "k.ll:3: llc: expected instruction opcode"),
        (COPY.replace(") {", ') "target-cpu"="gfx90a" {'), "gfx942", "k.ll: it was compiled for gfx90a"),
        (f'target triple = "x86_64-linux-gnu"\n{COPY}', "gfx942", "k.ll: it is LLVM IR for x86_64"),
        ("declare void @f()", "gfx942", "k.ll: it defines no function"),
    ],
)
def test_bad_ir(text, mcpu, message):
    with pytest.raises(InputError) as caught:
        formats.parse(text, "k.ll", ReadOptions(mcpu))
    assert str(caught.value).startswith(message)


@pytest.mark.needs("clang-22")
@pytest.mark.parametrize(
    ("mcpu", "options"),
    [
        ("gfx90a", ["-O0"]),
        ("gfx942", ["-O2", "-amdgpu-s-branch-bits=6"]),
        ("gfx1100", ["-O2", "-mattr=+wavefrontsize64"]),
        ("gfx1201", ["-O2", "-amdgpu-s-branch-bits=6"]),
        ("gfx1250", ["-O2", "-amdgpu-s-branch-bits=6"]),
    ],
)
def test_calls_and_long_branches_at_every_stage(mcpu, options, tmp_path):
    clang = ["-x", "c", "--target=amdgcn-amd-amdhsa", f"-mcpu={mcpu}", "-nogpulib", "-g", options[0]]
    clang += ["-mwavefrontsize64"] * ("-mattr=+wavefrontsize64" in options)
    ir = run("clang", *clang, "-S", "-emit-llvm", "-o", "-", "-", text=PROGRAM)
    found = {}
    for suffix, stage in final_code.STAGES.items():
        run("llc", f"-mcpu={mcpu}", *options, *stage, "-o", tmp_path / f"k.{suffix}", text=ir)
        functions = formats.read(tmp_path / f"k.{suffix}").functions
        found[suffix] = {each.name: (each.is_entry, verifier.check(each).verdict) for each in functions}
        assert all(len(each.cfg.order) == len(each.blocks) for each in functions)
    assert ("Lpost_" in (tmp_path / "k.s").read_text()) == ("branch-bits" in options[-1])
    assert found["s"] == found["o"] == found["mir"]
    assert found["s"]["kernel"][0] and found["s"]["tail"] == (False, "safe")


@pytest.mark.parametrize("kernel", ["hash_insert.gfx1030", "hash_insert.gfx1250", "last_block_sum.gfx950"])
def test_final_code_is_judged_as_its_mir(kernel):
    tally = Counter()
    assert list(final_code.compare(bundled.CORPUS / "atomics" / f"{kernel}.mir.xz", tally)) == []
    assert tally["caught when removed from the assembly"] > 0
