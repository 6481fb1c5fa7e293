"""Which files of a folder hold kernels."""

import re
from collections.abc import Iterable
from pathlib import Path

from waitlab.errors import InputError
from waitlab.formats.storage import plain_name

MIR = (".mir",)
IR = (".ll", ".llir", ".bc")
ASSEMBLY = (".s", ".asm", ".amdgcn", ".isa", ".dis")
BINARY = (".co", ".hsaco", ".o", ".so", ".hipfb")

_TRITON_STAGES = (".amdgcn", ".hsaco", ".llir")  # best first: the code that runs, before IR to compile again
_TRITON_HOST_CODE = ("hip_utils.", "__triton_launcher.")
_LIBRARY_VERSION = re.compile(r"(?<=\.so)(\.\d+)+$")


def suffix(path: str | Path) -> str:
    """The suffix that tells the format: that of `a.mir.xz` is .mir, that of `liba.so.1` is .so."""
    return Path(_LIBRARY_VERSION.sub("", plain_name(path).lower())).suffix


def find(paths: Iterable[str | Path], *, final: bool = False) -> list[Path]:
    """Files as given, and what each folder holds in any format that waitlab reads, each file once.

    A Triton cache holds every stage of a kernel, and its assembly is taken. `final` has no effect.
    """
    found: dict[Path, Path] = {}
    for path in map(Path, paths):
        for file in _search(path) if path.is_dir() else [path]:
            found.setdefault(file.resolve(), file)
    return list(found.values())


def _search(folder: Path) -> list[Path]:
    files = [
        path
        for path in sorted(folder.rglob("*"))
        if suffix(path) in (*MIR, *IR, *ASSEMBLY, *BINARY)
        and not path.is_dir()
        and not path.name.startswith(_TRITON_HOST_CODE)
        and not any(part.startswith(("._", ".ipynb_checkpoints")) for part in path.relative_to(folder).parts)
    ]
    if not files:
        raise InputError(str(folder), 0, "the folder holds no MIR, LLVM IR, assembly or code object")
    present = set(files)
    return [path for path in files if not _is_spare_stage(path, present)]


def _is_spare_stage(path: Path, present: set[Path]) -> bool:
    if path.suffix not in _TRITON_STAGES:
        return False
    return path.suffix != next(stage for stage in _TRITON_STAGES if path.with_suffix(stage) in present)
