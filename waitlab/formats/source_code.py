"""Kernels in a form that waitlab does not read, and the command that gives a form that it does."""

import shlex
from pathlib import Path

_HIP = (".hip", ".cu", ".cpp", ".cc", ".cxx", ".c", ".h", ".hpp", ".cuh")


def advice(file: str, suffix: str, mcpu: str | None) -> str | None:
    """What to do with a file that has this suffix. None if the suffix says nothing against reading it."""
    given, assembly = shlex.quote(file), shlex.quote(str(Path(file).with_suffix(".s")) if suffix else "")
    target = shlex.quote(mcpu or "gfx942")
    then = "and give waitlab the assembly" + ("" if mcpu else " (put your GPU in place of gfx942)")
    if suffix in _HIP:
        command = f"hipcc -x hip -O3 --offload-arch={target} --cuda-device-only -S {given} -o {assembly}"
        return f"it is source code; compile it with `{command}`, {then}"
    if suffix == ".cl":
        command = f"clang -O3 --target=amdgcn-amd-amdhsa -mcpu={target} -S {given} -o {assembly}"
        return f"it is source code; compile it with `{command}`, {then}"
    if suffix == ".py":
        command = f"TRITON_CACHE_DIR=triton-cache python {given}"
        return f"it is Python; to compile its Triton kernels run `{command}`, and give waitlab that folder"
    if suffix in (".ttir", ".ttgir"):
        return (
            "it is an early stage of a Triton kernel; give the .amdgcn file beside it, or the cache's folder"
        )
    if suffix == ".kpack":
        return "waitlab does not read kpack archives; give a build of the library that still holds its code"
    return None
