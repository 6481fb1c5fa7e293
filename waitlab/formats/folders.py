"""Which files of a folder hold kernels."""

import re
from collections.abc import Iterable
from pathlib import Path

from waitlab.errors import InputError
from waitlab.formats import source_code
from waitlab.formats.storage import plain_name

MIR = (".mir",)
IR = (".ll", ".llir", ".bc")
ASSEMBLY = (".s", ".asm", ".amdgcn", ".isa", ".dis")
BINARY = (".co", ".hsaco", ".o", ".so", ".hipfb", ".a", ".whl")

_TRITON_STAGES = (".amdgcn", ".hsaco", ".llir")  # best first: the code that runs, before IR to compile again
_TRITON_HOST_CODE = ("hip_utils.", "__triton_launcher.")
_LIBRARY_VERSION = re.compile(r"(?<=\.so)(\.\d+)+$")


def suffix(path: str | Path) -> str:
    """The suffix that tells the format: that of `a.mir.xz` is .mir, that of `liba.so.1` is .so."""
    return Path(_LIBRARY_VERSION.sub("", plain_name(path).lower())).suffix


def is_binary(path: str | Path) -> bool:
    return suffix(path) in BINARY


def find(paths: Iterable[str | Path], *, final: bool = False) -> list[Path]:
    """Files as given, and what each folder holds in any format that waitlab reads, each file once.

    A Triton cache holds every stage of a kernel, and its assembly is taken. `final` has no effect.
    """
    found: dict[Path, Path] = {}
    for path in map(Path, paths):
        for file in _search(path) if path.is_dir() else [path]:
            found.setdefault(file.resolve(), file)
    return list(found.values())


def choose(files: Iterable[Path]) -> list[Path]:
    """Those that may hold kernels, of the files in a folder or a zip file. Paths are relative to it."""
    wanted = [
        path
        for path in files
        if suffix(path) in (*MIR, *IR, *ASSEMBLY, *BINARY)
        and not path.name.startswith(_TRITON_HOST_CODE)
        and not any(part.startswith(("._", ".ipynb_checkpoints")) for part in path.parts)
    ]
    present = set(wanted)
    return [path for path in wanted if not _is_spare_stage(path, present)]


def _search(folder: Path) -> list[Path]:
    held = [path.relative_to(folder) for path in sorted(folder.rglob("*")) if not path.is_dir()]
    if chosen := choose(held):
        return [folder / path for path in chosen]
    cause = "the folder holds no MIR, LLVM IR, assembly or code object"
    for path in held:
        if advice := source_code.advice(str(folder / path), suffix(path), None):
            raise InputError(str(folder), 0, f"{cause}; as for {path}, {advice}")
    raise InputError(str(folder), 0, cause)


def _is_spare_stage(path: Path, present: set[Path]) -> bool:
    if path.suffix not in _TRITON_STAGES:
        return False
    return path.suffix != next(stage for stage in _TRITON_STAGES if path.with_suffix(stage) in present)
