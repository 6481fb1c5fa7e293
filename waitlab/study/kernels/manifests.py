"""A folder's manifest.csv, which gives its kernels a family, a kind and any other columns."""

import posixpath
import warnings
from collections.abc import Iterable
from pathlib import Path

from waitlab.errors import InputError
from waitlab.study.kernels.csv_rows import read_rows

NAME = "manifest.csv"
COLUMNS = ("file", "kernel", "target", "family", "kind")
# Kinds of kernel. A probe is written to sit on a threshold, so it would skew any total that it is part of.
TYPICAL, PROBE, USER = "typical", "probe", "user"

Labels = dict[str, dict[str, str]]  # columns by kernel; those under "" hold for every kernel of the file


def probes_last(kinds: Iterable[str]) -> list[str]:
    """Each kind once, in the order in which they are shown."""
    return sorted(set(kinds), key=lambda kind: (kind == PROBE, kind))


def read(path: Path) -> dict[str, Labels]:
    """The labels of each file, by the name that the manifest gives it."""
    found: dict[str, Labels] = {}
    for line, cells in read_rows(path, ["file"], _header).items():
        row = {name: cell for name, cell in cells.items() if cell}
        if "file" not in row:
            raise InputError(str(path), line, "the row names no file")
        file, kernel = posixpath.normpath(row.pop("file").replace("\\", "/")), row.pop("kernel", "")
        if found.setdefault(file, {}).setdefault(kernel, row) != row:
            raise InputError(str(path), line, f"an earlier row labels {kernel or file} differently")
    return found


def _header(name: str) -> str:
    """The user's own columns keep their spelling."""
    return name.lower() if name.lower() in COLUMNS else name


def labels_for(paths: Iterable[Path]) -> dict[Path, Labels]:
    """By resolved path: from the manifest of each folder given, and from those above each path given.

    So a file has the same labels whether it or its folder is named. The nearest manifest that has it counts.
    """
    given = [path.parent.resolve() / path.name if path.is_file() else path.resolve() for path in paths]
    own = {path for path in given if (path / NAME).is_file()}
    above = {folder for path in given for folder in path.parents} - own
    found: dict[Path, Labels] = {}
    for folder in sorted(own | above):  # a folder sorts after those that hold it
        by_file = _read_own(folder) if folder in own else _read_above(folder)
        found |= {(folder / file).resolve(): labels for file, labels in by_file.items()}
    return found


def _read_own(folder: Path) -> dict[str, Labels]:
    by_file = read(folder / NAME)
    if absent := [file for file in by_file if not (folder / file).is_file()]:
        more = f" and {len(absent) - 1} more" if absent[1:] else ""
        warnings.warn(f"{folder / NAME} labels {absent[0]}{more}, which the folder lacks", stacklevel=3)
    return by_file


def _read_above(folder: Path) -> dict[str, Labels]:
    """A parent folder's manifest. It may be another program's, so a fault in it is only a warning."""
    try:
        return read(folder / NAME) if (folder / NAME).is_file() else {}
    except (InputError, OSError) as error:
        warnings.warn(f"no labels were taken from {error}", stacklevel=3)
        return {}
