"""Code objects, what llvm-objdump prints of them, and offload bundles."""

import gzip
import random

import pytest

from tests.formats.binaries import (
    VERDICTS,
    archive,
    bundle,
    compressed,
    first_version,
    host_object,
    library,
    objects_in,
    verdicts,
    zipped,
)
from tests.formats.support import RACE, assemble, hazards, kernel_text, run, summary
from tests.support import find_library
from waitlab import formats, verifier
from waitlab.errors import InputError
from waitlab.formats import ReadOptions

pytestmark = pytest.mark.needs("llvm-mc-22", "llvm-objdump-22", "llvm-ar-22")

METADATA = """
.amdgpu_metadata
amdhsa.version: [1, 2]
amdhsa.kernels:
  - {.name: k, .symbol: k.kd, .sgpr_count: 20, .vgpr_count: 1, .max_flat_workgroup_size: 128,
     .wavefront_size: 64, .kernarg_segment_size: 0, .kernarg_segment_align: 8,
     .group_segment_fixed_size: 0, .private_segment_fixed_size: 0}
.end_amdgpu_metadata
"""


@pytest.fixture(scope="module")
def objects(tmp_path_factory):
    return objects_in(tmp_path_factory.mktemp("objects"))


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
    host = host_object(tmp_path / "host.o")
    for path in (host, archive(tmp_path / "libhost.a", host), zipped(tmp_path / "k.zip", {"host.o": host})):
        with pytest.raises(InputError, match="holds no AMDGPU code"):
            formats.read(path)


@pytest.mark.parametrize(
    ("section", "cause"),
    [
        ('.hip_fatbin,"a",@nobits', r"empty \(NOBITS\).*kpack"),
        ('.hip_fatbin,"a"\n.zero 8\n.section .rocm_kpack_ref', "moved out into .kpack archives"),
        ('"__CLANG_OFFLOAD_BUNDLE__hip-amdgcn-amd-amdhsa--gfx942","e"', "bitcode, as -fgpu-rdc leaves it"),
        ('.llvm.offloading,"e"', "bitcode, as -fgpu-rdc leaves it"),
    ],
)
def test_gpu_code_that_cannot_be_read_is_not_called_absent(section, cause, tmp_path):
    path = host_object(tmp_path / "k.o", f".section {section}\n.zero 8")
    for each in (path, archive(tmp_path / "libk.a", path), zipped(tmp_path / "k.whl", {"k.o": path})):
        with pytest.raises(InputError, match=cause):
            formats.read(each)


@pytest.mark.parametrize("kind", ["gnu", "bsd"])
def test_a_static_archive_is_read_outright_and_in_a_folder(kind, objects, tmp_path):
    bundled = library(tmp_path, bundle({"gfx1030": objects["gfx1030"]})).rename(
        tmp_path / "a_rather_long_name.o"
    )
    (tmp_path / "odd.txt").write_text("odd")
    (tmp_path / "lib").mkdir()
    members = [tmp_path / "odd.txt", host_object(tmp_path / "host.o"), bundled, objects["gfx906:xnack-"]]
    path = archive(tmp_path / "lib/libk.a", *members, kind=kind)
    assert formats.find([tmp_path / "lib"]) == [path]
    found = formats.read(path).functions
    assert verdicts(found) == 2 * VERDICTS
    assert [each.file for each in found[::3]] == [f"{path}(a_rather_long_name.o)", f"{path}(0.o)"]
    assert verdicts(formats.stream(path, ReadOptions("gfx906"))) == VERDICTS


def test_a_thin_archive_says_what_to_give(objects, tmp_path):
    run("llvm-ar", "rc", "--thin", tmp_path / "libk.a", objects["gfx1030"])
    with pytest.raises(InputError, match="only names its members"):
        formats.read(tmp_path / "libk.a")


def test_a_wheel_gives_its_binaries_and_a_zip_file_what_a_folder_would(objects, tmp_path):
    members = {
        "k/bin/tool": library(tmp_path, compressed(bundle({"gfx1030": objects["gfx1030"]}))),
        "k/cache/snippet.amdgcn": f'.amdgcn_target "amdgcn-amd-amdhsa--gfx942"\n{RACE}',
        "k/cache/snippet.hsaco": objects["gfx1030"],
        "k/libhost.so": host_object(tmp_path / "host.o"),
        "k/liblink.so": "libhost.so",
        "k/README": "words",
    }
    found = formats.read(zipped(tmp_path / "k.zip", members)).functions
    assert verdicts(found) == [*VERDICTS, ("snippet", True, "hazard")]
    assert found[0].file == f"{tmp_path}/k.zip/k/bin/tool"
    wheel = zipped(tmp_path / "k.whl", members | {"k-1.dist-info/WHEEL": ""})
    assert verdicts(formats.stream(wheel)) == 2 * VERDICTS


def test_a_bad_member_is_reported_after_the_good_ones(objects, tmp_path):
    members = {"a.co": objects["gfx1030"].read_bytes()[:100], "b.co": objects["gfx1030"], "c.co": b"\xff"}
    found = []
    with pytest.raises(InputError, match=r"k.zip/a.co: .* damaged; 1 other part"):
        found.extend(formats.stream(zipped(tmp_path / "k.zip", members)))
    assert verdicts(found) == VERDICTS


def test_a_processor_takes_generic_code_where_a_bundle_has_none_of_its_own(tmp_path):
    made = {
        name: assemble(kernel_text("s_endpgm"), tmp_path / name, name)
        for name in ("gfx12-generic", "gfx1200")
    }
    path = library(tmp_path, bundle(made) + bundle({"gfx12-generic": made["gfx12-generic"]}))

    def targets(path, mcpu):
        return [each.target.name for each in formats.stream(path, ReadOptions(mcpu))]

    assert targets(path, "gfx1201") == targets(path, "gfx12-generic") == ["gfx12-generic"] * 2
    assert targets(path, "gfx1200") == ["gfx1200", "gfx12-generic"]
    assert targets(made["gfx12-generic"], "gfx1201") == ["gfx12-generic"]
    with pytest.raises(InputError, match="no code for gfx1250"):
        targets(path, "gfx1250")


@pytest.mark.parametrize(
    ("mcpu", "mattr", "directive", "vgprs"),
    [
        ("gfx906", "", "", 36),
        ("gfx942", "", ".amdhsa_accum_offset 16", 40),
        ("gfx1100", "", ".amdhsa_wavefront_size32 1", 40),
        ("gfx1100", "+wavefrontsize64", ".amdhsa_wavefront_size32 0", 36),
        ("gfx1250", "", "", 48),
    ],
)
def test_resources_come_from_the_descriptor_and_the_metadata(mcpu, mattr, directive, vgprs, tmp_path):
    text = kernel_text("s_endpgm").replace(
        "vgpr 32", f"vgpr 33\n.amdhsa_group_segment_fixed_size 512\n{directive}"
    )
    (function,) = formats.stream(assemble(text + METADATA, tmp_path / "k.o", mcpu, mattr))
    assert function.resources == (vgprs, 20, 512, 128)
    assert "memory-ordered" not in function.attributes


def test_the_descriptor_may_let_memory_return_out_of_order(tmp_path):
    text = kernel_text("s_endpgm").replace("vgpr 32", "vgpr 32\n.amdhsa_memory_ordered 0")
    (function,) = formats.stream(assemble(text, tmp_path / "k.o", "gfx1030"))
    assert function.attributes["memory-ordered"] == "false"
    assert function.resources == (32, None, 0, None)


def test_a_label_at_the_start_of_a_kernel_does_not_hide_it(tmp_path):
    text = kernel_text("start: s_endpgm", wave32=False) + kernel_text("s_endpgm", "other", wave32=False)
    function, _ = formats.stream(assemble(text, tmp_path / "k.o", "gfx1100", "+wavefrontsize64"))
    assert (function.name, function.resources.vgprs) == ("k", 32)


def test_each_instruction_has_its_address(objects):
    idle = formats.read(objects["gfx1030"]).functions[1]
    assert [idle.addresses[each.line] for each in idle.instructions()] == [0x100]
    assert "s_endpgm" in idle.source.split("\n")[idle.blocks[0].instructions[0].line - 1]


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
