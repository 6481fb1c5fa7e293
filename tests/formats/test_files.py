"""Folders, compression, limits and writing."""

import gzip
import lzma
import random
import re
import subprocess
import sys
import warnings

import pytest

from tests.formats.support import RACE
from tests.formats.test_assembly import LOOP
from tests.formats.test_mir import TYPED
from tests.support import mir
from waitlab import formats, verifier
from waitlab.errors import InputError, WaitlabError
from waitlab.formats import ReadOptions, tools

TEXT = mir("S_ENDPGM 0")


@pytest.mark.parametrize("name", ["k.mir", "k.mir.gz", "k.MIR.XZ", "k.s", "k"])
def test_what_is_written_is_read_whatever_its_name(name, tmp_path):
    formats.write_atomically(tmp_path / name, TEXT)
    source = formats.read(tmp_path / name)
    assert (source.format, source.text) == ("mir", TEXT)
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_a_failed_write_leaves_nothing_behind(tmp_path):
    (tmp_path / "folder").mkdir()
    for path in (tmp_path / "folder", tmp_path / "missing" / "k.mir"):
        with pytest.raises(WaitlabError, match="cannot write"):
            formats.write_atomically(path, TEXT)
    assert [path.name for path in tmp_path.rglob("*")] == ["folder"]


def test_pieces_are_written_all_or_not_at_all(tmp_path):
    def failing():
        yield "half"
        raise KeyboardInterrupt

    path = tmp_path / "table.csv.gz"
    formats.write_atomically(path, iter(["a", "b"]))
    with pytest.raises(KeyboardInterrupt):
        formats.write_atomically(path, failing())
    assert gzip.decompress(path.read_bytes()) == b"ab" and list(tmp_path.iterdir()) == [path]


def test_writing_keeps_a_link_and_the_mode(tmp_path):
    (tmp_path / "real").touch(0o640)
    (tmp_path / "link").symlink_to("real")
    formats.write_atomically(tmp_path / "link", "new")
    assert ((tmp_path / "real").read_text(), (tmp_path / "real").stat().st_mode & 0o777) == ("new", 0o640)


def test_folders_are_searched_and_a_triton_kernel_counts_once(tmp_path):
    stages = [f"A1/matmul.{suffix}" for suffix in ("ttir", "ttgir", "llir", "amdgcn", "hsaco", "json")]
    for name in ("a.mir.xz", "b.S", "libc.so.1.2", "notes.txt", "B2/hip_utils.cpython-311.so", *stages):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()

    def found(**options):
        return [path.name for path in formats.find([tmp_path, tmp_path / "b.S"], **options)]

    assert found() == found(final=True) == ["matmul.amdgcn", "a.mir.xz", "b.S", "libc.so.1.2"]
    assert formats.find([tmp_path / "A1/matmul.llir"]) == [tmp_path / "A1/matmul.llir"]
    with pytest.raises(InputError, match="holds no MIR"):
        formats.find([tmp_path / "B2"])


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("k.mir", b"", "the file is empty"),
        ("k.s", b"; nothing\n", "nothing but comments"),
        ("k.mir", b"\x89PNG\r\n", "neither UTF-8 text"),
        ("k.mir", b"---\n\0\0\0", "zero byte"),
        ("k.mir.gz", gzip.compress(TEXT.encode())[:-20], "cut off"),
        ("k.mir.xz", TEXT.encode(), "format not supported"),
        ("k.co", b"\x7fELF\x02\x01", "cut off or damaged"),
        ("missing.mir", None, "No such file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files(name, content, cause, tmp_path):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        formats.read(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "content", "command"),
    [
        (
            "my k.hip",
            'void f() { asm("s_nop 0"); }',
            "--offload-arch=gfx1201 --cuda-device-only -S 'my k.hip' -o",
        ),
        ("k.cpp", "#include <hip/hip_runtime.h>", "hipcc -x hip"),
        ("k.py", "name: str = 'k'", "TRITON_CACHE_DIR=triton-cache python k.py"),
    ],
)
def test_source_code_gets_the_command_that_compiles_it(name, content, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=command):
        formats.read(name, ReadOptions("gfx1201"))
    with pytest.raises(InputError, match=f"holds no MIR.* as for {name}, it is"):
        formats.find(["."])


def test_the_limit_is_on_the_decompressed_size_and_can_be_set(tmp_path, monkeypatch):
    path = tmp_path / "k.mir.xz"
    path.write_bytes(lzma.compress(TEXT.encode() + b"#" * (1 << 20), preset=0))
    monkeypatch.setenv("WAITLAB_MAX_MIB", "1")
    with pytest.raises(InputError, match="more than 1 MiB; to read it, raise WAITLAB_MAX_MIB"):
        formats.read(path)
    assert formats.read(path, ReadOptions(max_mib=2)).functions
    monkeypatch.setenv("WAITLAB_MAX_MIB", "lots")
    with pytest.raises(WaitlabError, match="whole number"):
        formats.read(path)


def test_one_setting_says_where_llvm_is(tmp_path, monkeypatch):
    monkeypatch.setenv("WAITLAB_LLVM", str(tmp_path))
    with pytest.raises(WaitlabError, match="WAITLAB_LLVM must name the bin folder"):
        tools.find_tool("llc")
    (tmp_path / "llc").touch(0o755)
    assert tools.find_tool("llc") == str(tmp_path / "llc")


def test_only_mir_is_written():
    source = formats.parse(RACE, options=ReadOptions("gfx942"))
    with pytest.raises(InputError, match="only MIR"):
        formats.write(source, source.functions)


def test_reading_mir_loads_no_other_reader():
    script = f"import sys; from waitlab import formats; formats.parse({TEXT!r}); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert not re.search("mnemonics|elftools|zstandard|formats.assembly", loaded)


def mutated(text, generator):
    words = re.findall(r"\w+|\W", text)
    for _ in range(generator.randint(1, 4)):
        at = generator.randrange(len(words))
        noise = generator.choice(
            [*"\n\"'()[]{}:;,=%$.*/\\#-|é²", "", "::", "9" * 30, generator.choice(words)]
        )
        words[at : at + generator.choice((0, 1, 1, 8))] = [noise]
    return "".join(words)


@pytest.mark.parametrize(
    ("text", "mcpu"),
    [
        (TYPED, None),
        (LOOP, None),
        (
            "s_set_vgpr_msb 0x41\ns_setreg_imm32_b32 hwreg(HW_REG_WAVE_MODE, 25, 1), 1\ns_getpc_b64 s[4:5]\n"
            "a: v_dual_mov_b32 v0, 1.0 :: v_dual_add_f32 v1, v2, v3\ns_wait_alu depctr_va_vdst(0)\n"
            "ds_load_b64 v[0:1], v2 offset:8\ns_add_u32 s4, s4, lit(b-a)\n"
            "s_setpc_b64 [s4,s5]\nb: s_wait_dscnt 0",
            "gfx1250",
        ),
        (
            "0000000000000000 <k>:\n\ts_getpc_b64 s[4:5] // 000000000000: BE841C00\n"
            "\ts_add_u32 s4, s4, 12 // 000000000004: 80048C04\n\ts_cbranch_scc0 1 // 000000000008: BF840001\n"
            "\ts_setpc_b64 s[4:5] // 00000000000C: BE801D04\n\t...\n\ts_endpgm // 000000000020: BF810000\n",
            "gfx942",
        ),
    ],
    ids=["mir", "assembly", "gfx1250", "dump"],
)
def test_mangled_text_is_read_or_refused(text, mcpu, no_llvm):
    generator, read = random.Random(1), 0
    for _ in range(500):
        try:
            with warnings.catch_warnings(action="ignore"):
                source = formats.parse(mutated(text, generator), options=ReadOptions(mcpu))
        except InputError as error:
            assert error.cause and error.line <= text.count("\n") + 6
        else:
            read += all(verifier.check(function).verdict for function in source.functions)
    assert 20 < read < 500
