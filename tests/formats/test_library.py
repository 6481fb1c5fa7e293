"""Listing a library without disassembling it, and reading any of its functions alone."""

import pickle
import struct

import pytest

from tests.formats.binaries import (
    CALLEE,
    LOOP,
    TWO_KERNELS,
    VERDICTS,
    archive,
    bundle,
    compressed,
    library,
    objects_in,
    verdicts,
    zipped,
)
from tests.formats.support import RACE, assemble, kernel_text, run
from waitlab import formats
from waitlab.errors import InputError
from waitlab.formats import ReadOptions
from waitlab.formats.binary.library import Library, functions_of

pytestmark = pytest.mark.needs("llvm-mc-22", "llvm-objdump-22", "llvm-ar-22", "ld.lld-22")

UNLABELLED_LOOP = LOOP.replace("again:", "1:").replace("again", "1b")


@pytest.fixture(scope="module")
def objects(tmp_path_factory):
    return objects_in(tmp_path_factory.mktemp("objects"))


def as_read(function):
    blocks = [
        (b.name, b.successors, [(i.id, i.line, i.text) for i in b.instructions]) for b in function.blocks
    ]
    return function.target, function.resources, function.attributes, blocks


def code_of(function):
    code = [(function.addresses.get(each.line), each.text) for each in function.instructions()]
    return function.name, function.file, function.target, function.is_entry, function.resources, code


def test_listing_takes_no_disassembler(objects, tmp_path, request):
    path = library(tmp_path, compressed(bundle(objects)))
    request.getfixturevalue("no_llvm")
    with Library(path, ReadOptions("gfx906:xnack+")) as opened:
        found = [(each.name, each.target.mattr, each.size) for each in opened.entries()]
    assert found == [("racy", "+xnack", 256), ("idle", "+xnack", 4), ("callee", "+xnack", 8)]


def test_any_function_reads_alone_as_it_does_with_the_rest(objects, tmp_path):
    run("ld.lld", "-shared", "--strip-all", objects["gfx1030"], "-o", tmp_path / "stripped.co")
    aliased = TWO_KERNELS.replace("callee:", ".type twin,@function\ntwin: callee:")
    apart = "".join(
        kernel_text(body, name).replace(".text", f'.section .text.{name},"ax"')
        for name, body in (("a", RACE), ("b", "s_endpgm"))
    )
    members = {
        "libk.a": archive(
            tmp_path / "libk.a", library(tmp_path, compressed(bundle({"gfx1030": objects["gfx1030"]})))
        ),
        "stripped.co": tmp_path / "stripped.co",
        "aliased.o": assemble(aliased, tmp_path / "aliased.o"),
        "sections.o": assemble(apart, tmp_path / "sections.o"),
        "undeclared.o": assemble(RACE, tmp_path / "undeclared.o"),
        "text.s": f'.amdgcn_target "amdgcn-amd-amdhsa--gfx906"\n{TWO_KERNELS}',
    }
    path = zipped(tmp_path / "k.zip", members)
    with Library(path) as opened:
        entries = opened.entries()
        together = list(opened.read(entries))
    assert list(map(code_of, together)) == list(map(code_of, formats.stream(path)))
    assert [each.name for each in entries] == [each.name for each in together] and len(entries) == 15
    with Library(path) as opened:
        for entry, expected in reversed(
            list(zip(pickle.loads(pickle.dumps(entries)), together, strict=True))
        ):
            (alone,) = opened.read([entry])
            assert (as_read(alone), alone.source) == (as_read(expected), expected.source)
            lines = alone.source.split("\n")
            assert all(each.text.split()[0] in lines[each.line - 1] for each in alone.instructions())


def test_an_excerpt_needs_neither_the_file_nor_llvm(objects, request):
    with Library(objects["gfx1030"]) as opened:
        sent = pickle.dumps(list(opened.excerpts(opened.entries())))
    request.getfixturevalue("no_llvm")
    assert verdicts(functions_of(pickle.loads(sent))) == VERDICTS


def test_functions_share_a_digest_only_if_they_read_the_same(tmp_path):
    text = kernel_text(UNLABELLED_LOOP, "first") + kernel_text(UNLABELLED_LOOP, "twin")
    text += kernel_text(UNLABELLED_LOOP.replace("v0", "v4"), "other_code")
    text += kernel_text(UNLABELLED_LOOP, "other_descriptor").replace("vgpr 32", "vgpr 64")
    text += kernel_text(LOOP, "other_labels") + kernel_text("s_endpgm", "last")
    made = {mcpu: assemble(text, tmp_path / mcpu, mcpu) for mcpu in ("gfx1030", "gfx1031")}
    with Library(library(tmp_path, bundle(made))) as opened:
        entries = opened.entries()
        first, twin = opened.read(entries[:2])
    assert entries[0].digest == entries[1].digest and len({each.digest for each in entries}) == 10
    assert as_read(first) == as_read(twin) and [block.name for block in twin.blocks] == ["+0x0", "+0x10"]
    assert min(twin.addresses.values()) == 0x100


def test_a_changed_file_is_not_read_by_its_old_entries(tmp_path):
    with Library(assemble(kernel_text(RACE) + CALLEE, tmp_path / "k.o")) as opened:
        entries = opened.entries()
    assemble(kernel_text(RACE.replace("v0", "v4")) + CALLEE, tmp_path / "k.o")
    with Library(tmp_path / "k.o") as opened, pytest.raises(InputError, match="has changed"):
        list(opened.read(entries))


def test_a_function_may_claim_more_bytes_than_there_are(tmp_path):
    text = kernel_text(RACE).replace(".-k", "-2")
    with Library(assemble(text, tmp_path / "k.o")) as opened:
        assert verdicts(opened.read(opened.entries())) == [("k", True, "hazard")]


def test_a_kernel_that_preloads_its_arguments_is_checked_from_its_second_entry_too(tmp_path):
    text = kernel_text(f"s_endpgm\n.p2align 8\n{RACE}").replace("vgpr 32", "vgpr 32\n.amdhsa_accum_offset 4")
    preload = "vgpr 32\n.amdhsa_user_sgpr_count 4\n.amdhsa_user_sgpr_kernarg_preload_length 2"
    with Library(path := assemble(text.replace("vgpr 32", preload), tmp_path / "k.o", "gfx942")) as opened:
        for (function,) in (formats.stream(path), opened.read(opened.entries())):
            assert verdicts([function]) == [("k", True, "hazard")]
            assert function.attributes["preload-entry"] in [block.name for block in function.blocks]


@pytest.mark.parametrize(
    "first", ["ds_read_b32 v1, v0", "ds_read_b32 v1, v0\ns_branch next", "s_endpgm\nv_mov_b32 v0, v1"]
)
def test_code_that_leaves_its_function_is_judged_alike_alone_and_with_the_rest(first, tmp_path):
    text = kernel_text(first) + kernel_text("v_mov_b32 v0, v1\ns_endpgm", "next")
    with Library(path := assemble(text, tmp_path / "k.o")) as opened:
        assert verdicts(opened.read(opened.entries())) == verdicts(formats.stream(path))


def test_an_executable_section_is_code_whatever_its_name(tmp_path):
    text = kernel_text("s_endpgm") + kernel_text(RACE, "racy").replace(".text", '.section .mine,"ax"')
    with Library(path := assemble(text, tmp_path / "k.o")) as opened:
        for found in (formats.stream(path), opened.read(opened.entries())):
            assert verdicts(found) == [("k", True, "safe"), ("racy", True, "hazard")]


def test_the_symbol_table_is_known_by_its_type(objects, tmp_path):
    (tmp_path / "k.o").write_bytes(objects["gfx1030"].read_bytes().replace(b".symtab", b".simtab"))
    with Library(tmp_path / "k.o") as opened:
        assert verdicts(opened.read(opened.entries())) == VERDICTS


def test_relocations_that_run_past_the_end_never_reach_the_disassembler(objects, tmp_path):
    data = bytearray(objects["gfx1030"].read_bytes())
    (table,) = struct.unpack_from("<Q", data, 40)
    header = next(at for at in range(table, len(data), 64) if data[at + 4] == 4)
    struct.pack_into("<Q", data, header + 32, 24 << 40)
    (tmp_path / "k.o").write_bytes(data)
    with pytest.raises(InputError, match="cut off or damaged"):
        formats.read(tmp_path / "k.o")


def test_a_bad_member_is_listed_as_an_error(objects, tmp_path):
    with Library(zipped(tmp_path / "k.zip", {"a.co": b"\x7fELF", "b.co": objects["gfx1030"]})) as opened:
        assert len(opened.entries()) == 3
        assert [error.file for error in opened.errors] == [f"{tmp_path}/k.zip/a.co"]
