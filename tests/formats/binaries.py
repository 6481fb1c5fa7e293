"""Small code objects, bundles, libraries and archives."""

import struct
import zipfile
import zlib

import zstandard

from tests.formats.support import assemble, kernel_text, run
from waitlab import verifier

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


def objects_in(folder):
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
    return host_object(folder / "libk.so.1", text)


def archive(path, *members, kind="gnu"):
    run("llvm-ar", "rc", f"--format={kind}", path, *members)
    return path


def zipped(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as file:
        for name, content in members.items():
            file.writestr(name, content if isinstance(content, str | bytes) else content.read_bytes())
    return path


def host_object(path, text="nop"):
    run("llvm-mc", "-triple=x86_64-linux-gnu", "-filetype=obj", "-o", path, text=text)
    return path
