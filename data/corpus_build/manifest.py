"""The manifest: one row for each function of each file."""

import csv
import hashlib
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from .catalogue import BuildError, Recipe

Row = dict[str, str]
COLUMNS = [
    "file",
    "kernel",
    "target",
    "family",
    "kind",
    "frontend",
    "source",
    "parameters",
    "compiler",
    "instructions",
    "sha256",
]
FUNCTION = re.compile(r"^name: +(\S+)$.*?^body: +\|\n(.*?)^\.\.\.$", re.MULTILINE | re.DOTALL)
INSTRUCTION = re.compile(r"^ {4,}(?!successors:|liveins:)[^\s};]", re.MULTILINE)


def describe(recipe: Recipe, compiler: str, mir: str) -> Iterator[Row]:
    for name, body in FUNCTION.findall(mir):
        yield {
            "file": recipe.file,
            "kernel": name,
            "target": recipe.target,
            "family": recipe.family,
            "kind": recipe.kind,
            "frontend": recipe.frontend,
            "source": f"data/kernels/{recipe.source}",
            "parameters": " ".join(f"{key}={value}" for key, value in recipe.parameters.items()),
            "compiler": compiler,
            "instructions": str(len(INSTRUCTION.findall(body))),
            "sha256": hashlib.sha256(mir.encode()).hexdigest(),
        }


def read(path: Path) -> list[Row]:
    with path.open(encoding="utf-8", newline="") as stream:
        reader = csv.DictReader(stream)
        # A rebuild deletes the files of stale rows, so it must not take over somebody else's folder.
        if reader.fieldnames != COLUMNS:
            raise BuildError(f"{path} is not a manifest that this script wrote; choose another folder")
        return list(reader)


def write(path: Path, rows: Iterable[Row]) -> None:
    with path.open("w", encoding="utf-8", newline="") as stream:
        writer = csv.DictWriter(stream, COLUMNS, lineterminator="\n")
        writer.writeheader()
        writer.writerows(sorted(rows, key=lambda row: row["file"]))
