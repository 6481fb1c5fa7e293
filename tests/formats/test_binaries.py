"""Code objects, what llvm-objdump prints of them, and offload bundles."""

import gzip
import random
import struct
import zlib

import pytest
import zstandard

from tests.formats.support import RACE, assemble, hazards, kernel_text, run, summary
from tests.support import find_library
from waitlab import formats, verifier
from waitlab.errors import InputError
from waitlab.formats import ReadOptions

pytestmark = pytest.mark.needs("llvm-mc-22", "llvm-objdump-22")

LOOP = """
    again: v_mov_b32 v0, v1
    global_load_dword v1, v[2:3], off
    s_cbranch_scc0 again
    s_endpgm
"""
CALLEE = ".text\n.type callee,@function\ncallee: s_waitcnt 0\ns_setpc_b64 s[30:31]\n.size callee, 8\n"
TWO_KERNELS = kernel_text(LOOP, "racy") + kernel_text("s_endpgm", "idle") + CALLEE
VERDICTS = [("racy", True, "hazard"), ("idle", True, "safe"), ("callee", False, "safe")]


def verdicts(functions):
    return [(each.name, each.is_entry, verifier.check(each).verdict) for each in functions]


@pytest.fixture(scope="module")
def objects(tmp_path_factory):
    folder = tmp_path_factory.mktemp("objects")
    targets = {"gfx906:xnack-": ("gfx906", "-xnack"), "gfx906:xnack+": ("gfx906", "+xnack")}
    targets |= {"gfx1030": ("gfx1030", "")}
    found = {
        name: assemble(TWO_KERNELS, folder / f"{at}.o", *targets[name]) for at, name in enumerate(targets)
    }
    return found | {"gfx803": assemble("s_endpgm", folder / "old.o", "gfx803")}


def bundle(objects):
    names = {name: f"hipv4-amdgcn-amd-amdhsa--{name}".encode() for name in objects}
    header, body = b"__CLANG_OFFLOAD_BUNDLE__" + struct.pack("<Q", len(names)), b""
    for name, path in objects.items():
        header += struct.pack("<QQQ", 4096 + len(body), path.stat().st_size, len(names[name])) + names[name]
        body += path.read_bytes()
    return header.ljust(4096, b"\0") + body


def compressed(data, size=None):
    packed = zlib.compress(data)
    return b"CCOB" + struct.pack("<HHII8x", 2, 0, 24 + len(packed), size or len(data)) + packed


def first_version(data):
    """It does not say where it ends."""
    return b"CCOB" + struct.pack("<HHI8x", 1, 1, len(data)) + zstandard.compress(data)


def library(folder, fatbin):
    (folder / "fatbin").write_bytes(fatbin)
    text = f'.section .hip_fatbin,"a"\n.incbin "{folder / "fatbin"}"'
    run("llvm-mc", "-triple=x86_64-linux-gnu", "-filetype=obj", "-o", folder / "libk.so.1", text=text)
    return folder / "libk.so.1"


def test_a_code_object_names_its_own_target(objects, tmp_path):
    source = formats.read(objects["gfx906:xnack-"])
    assert (source.format, verdicts(source.functions)) == ("binary", VERDICTS)
    assert source.functions[0].target.mattr == "-xnack"
    ((produced, consumed, _),) = hazards(source.functions[0])
    lines = source.text.split("\n")
    assert "global_load" in lines[produced - 1] and "v_mov_b32" in lines[consumed - 1]
    (tmp_path / "k.co.gz").write_bytes(gzip.compress(objects["gfx1030"].read_bytes()))
    assert verdicts(formats.stream(tmp_path / "k.co.gz")) == VERDICTS
    with pytest.raises(InputError, match="no code for gfx942, only for gfx1030"):
        formats.read(objects["gfx1030"], ReadOptions("gfx942"))


@pytest.mark.needs("ld.lld-22")
def test_a_stripped_object_keeps_its_unnamed_functions(objects, tmp_path):
    run("ld.lld", "-shared", "--strip-all", objects["gfx1030"], "-o", tmp_path / "k.hsaco")
    found = verdicts(formats.stream(tmp_path / "k.hsaco"))
    assert found[:2] == VERDICTS[:2] and found[2][0].startswith("0x") and found[2][1:] == (False, "safe")


@pytest.mark.parametrize("options", [[], ["--symbolize-operands"], ["-r", "-t", "--no-leading-addr"], ["-D"]])
def test_a_dump_reads_as_its_object(options, objects, request):
    dump = run("llvm-objdump", "-d", *options, objects["gfx906:xnack-"])
    request.getfixturevalue("no_llvm")
    assert verdicts(formats.parse(dump, options=ReadOptions("gfx906")).functions) == VERDICTS


def test_a_dump_may_be_edited(tmp_path):
    body = "s_branch there\ns_nop 1\nthere: s_nop 7\n" + RACE
    dump = run(
        "llvm-objdump", "-d", assemble(kernel_text(body.replace("there", ".Lthere")), tmp_path / "k.o")
    )
    shorter = "\n".join(line for line in dump.split("\n") if "s_nop 7" not in line)
    mended = shorter.replace("\tv_mov", "s_waitcnt vmcnt(0)\n\tv_mov")
    found = [formats.parse(text, options=ReadOptions("gfx906")).functions[0] for text in (shorter, mended)]
    assert [verifier.check(each).verdict for each in found] == ["hazard", "safe"]


@pytest.mark.parametrize(
    ("mcpu", "body", "verdict"),
    [
        ("gfx906", ".long 0xffffffff\ns_endpgm", "incomplete"),
        ("gfx1030", ".zero 64\ns_endpgm", "incomplete"),
        ("gfx906", "s_branch 100\ns_endpgm", "incomplete"),
        ("gfx906", "s_branch 1\ns_mov_b32 s0, 0x12345\ns_endpgm", "incomplete"),
        ("gfx906", f".globl shared\ns_branch shared\ns_endpgm\nshared: {RACE}", "hazard"),
        (
            "gfx906",
            "s_branch .Ljump\n.Lfar: v_mov_b32 v0, v1\ns_endpgm\n.Ljump: ds_read_b32 v1, v0\n"
            "s_getpc_b64 s[4:5]\n.Lpost: s_add_u32 s4, s4, (.Lfar-.Lpost)&4294967295\n"
            "s_addc_u32 s5, s5, (.Lfar-.Lpost)>>32\ns_setpc_b64 s[4:5]",
            "hazard",
        ),
        (
            "gfx1250",
            "s_branch .Ljump\n.Lfar: v_mov_b32 v0, v1\ns_endpgm\n.Ljump: ds_load_b32 v1, v0\n"
            "s_add_pc_i64 .Lfar-.Lpost\n.Lpost:",
            "hazard",
        ),
    ],
)
def test_control_flow_and_bad_words(mcpu, body, verdict, tmp_path):
    path = assemble(kernel_text(body) + kernel_text("s_endpgm", "other"), tmp_path / "k.o", mcpu)
    assert verdicts(formats.stream(path)) == [("k", True, verdict), ("other", True, "safe")]


def test_a_high_half_is_not_taken_for_another_register(tmp_path):
    text = kernel_text("v_add_f16_e32 v0.h, v1.h, v2.l\ns_endpgm")
    (function,) = formats.stream(assemble(text, tmp_path / "k.o", "gfx1201", "+real-true16"))
    assert summary(function.blocks[0].instructions[0])[1:] == ("v0", "v[1:2]")


def test_the_descriptor_gives_the_size_of_a_wave(tmp_path):
    text = kernel_text("v_cmp_eq_u32_e64 s[4:5], v0, v1\ns_endpgm", wave32=False)
    (function,) = formats.stream(assemble(text, tmp_path / "k.o", "gfx1100", "+wavefrontsize64"))
    assert summary(function.blocks[0].instructions[0])[1] == "s[4:5]"


@pytest.mark.parametrize("pack", [bytes, compressed, first_version])
def test_mcpu_selects_from_the_bundles_of_a_library(pack, objects, tmp_path):
    first = pack(bundle(objects))
    path = library(
        tmp_path, first + bytes(-len(first) % 4096) + pack(bundle({"gfx1030": objects["gfx1030"]}))
    )

    def count(mcpu):
        return len(list(formats.stream(path, ReadOptions(mcpu)))) // len(VERDICTS)

    assert [count(mcpu) for mcpu in ("gfx906", "gfx906:xnack+", "gfx1030")] == [2, 1, 2]
    with pytest.warns(UserWarning, match="left out the code for gfx803"):
        assert count(None) == 4
    with pytest.raises(InputError, match=r"no code for gfx942, only for gfx1030, gfx803, gfx906:xnack\+, "):
        count("gfx942")


@pytest.mark.needs("clang-offload-bundler-22")
def test_a_bundle_as_clang_compresses_it(objects, tmp_path):
    targets = "--targets=host-x86_64-unknown-linux-gnu,hipv4-amdgcn-amd-amdhsa--gfx1030"
    files = ["--input=/dev/null", f"--input={objects['gfx1030']}", f"--output={tmp_path / 'k.co'}"]
    run("clang-offload-bundler", "--type=o", "--compress", targets, *files)
    assert (tmp_path / "k.co").read_bytes().startswith(b"CCOB")
    assert verdicts(formats.stream(tmp_path / "k.co")) == VERDICTS


def test_a_bundle_is_measured_before_it_is_expanded(tmp_path):
    for size, cause in ((None, "more than 1 MiB"), (100, "cut off or damaged")):
        (tmp_path / "k.co").write_bytes(compressed(bytes(2 << 20), size))
        with pytest.raises(InputError, match=cause):
            formats.read(tmp_path / "k.co", ReadOptions(max_mib=1))


def test_a_program_without_gpu_code(tmp_path):
    run("llvm-mc", "-triple=x86_64-linux-gnu", "-filetype=obj", "-o", tmp_path / "host.o", text="nop")
    with pytest.raises(InputError, match="holds no AMDGPU code"):
        formats.read(tmp_path / "host.o")


def test_without_llvm_a_binary_says_what_to_install(objects, no_llvm):
    with pytest.raises(InputError, match="llvm-objdump was not found; install LLVM 22"):
        formats.read(objects["gfx1030"])


def test_damaged_binaries_are_read_or_refused(objects, tmp_path):
    generator, refused = random.Random(1), 0
    whole = bundle({"gfx1030": objects["gfx1030"]})
    for _ in range(60):
        data = bytearray(generator.choice([objects["gfx1030"].read_bytes(), whole, compressed(whole)]))
        if generator.random() < 0.3:
            del data[generator.randrange(4, len(data)) :]
        for _ in range(8):
            data[generator.choice((1, -1)) * generator.randrange(min(len(data), 600))] = generator.randrange(
                256
            )
        (tmp_path / "k.co").write_bytes(data)
        try:
            verdicts(formats.stream(tmp_path / "k.co", ReadOptions("gfx1030")))
        except InputError:
            refused += 1
    assert refused > 20


@pytest.mark.needs("librocrand.so.1")
@pytest.mark.parametrize("mcpu", ["gfx90a:xnack-", "gfx1030"])
def test_rocrand_is_safe(mcpu):
    found = verdicts(formats.stream(find_library("librocrand.so.1"), ReadOptions(mcpu)))
    assert len(found) >= 50 and {verdict for _, _, verdict in found} == {"safe"}
