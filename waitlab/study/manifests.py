"""A folder's manifest.csv, which gives its kernels a family, a kind and any other columns."""

import csv
from collections.abc import Iterable
from pathlib import Path

from waitlab import bundled
from waitlab.errors import InputError

NAME = "manifest.csv"
_OWN_COLUMNS = ("file", "kernel", "target", "family", "kind")

Labels = dict[str, dict[str, str]]  # columns by kernel; those under "" hold for every kernel of the file


def read(path: Path) -> dict[str, Labels]:
    """By file, as the manifest names it."""
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines(keepends=True)
        header, *rows = [
            [cell.strip() for cell in row] for row in csv.reader(lines, skipinitialspace=True)
        ] or [[]]
    except (OSError, UnicodeDecodeError, csv.Error) as error:
        raise InputError(str(path), 0, f"it cannot be read as UTF-8 CSV: {error}") from None
    header = [name.lower() if name.lower() in _OWN_COLUMNS else name for name in header]
    if "file" not in header:
        raise InputError(str(path), 1, "a manifest needs a 'file' column, and commas between columns")
    found: dict[str, Labels] = {}
    for line, cells in enumerate(rows, 2):
        if any(cells[len(header) :]):
            raise InputError(str(path), line, f"{len(cells)} cells under a header of {len(header)}")
        if row := {name: cell for name, cell in zip(header, cells, strict=False) if name and cell}:
            if "file" not in row:
                raise InputError(str(path), line, "the row names no file")
            found.setdefault(row.pop("file").replace("\\", "/"), {})[row.pop("kernel", "")] = row
    return found


def labels_for(paths: Iterable[Path]) -> dict[Path, Labels]:
    """By resolved path: from the manifest of each folder given, and the bundled one for its own files."""
    folders: dict[Path, None] = {}
    for path in map(Path.resolve, paths):
        folder = bundled.CORPUS.resolve() if path.is_relative_to(bundled.CORPUS.resolve()) else path
        if (folder / NAME).is_file():
            folders[folder] = None
    return {
        (folder / file).resolve(): labels
        for folder in folders
        for file, labels in read(folder / NAME).items()
    }
