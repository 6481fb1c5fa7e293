"""Rebuild the bundled corpus from the sources in data/kernels. The same compilers give the same bytes."""

import argparse
import hashlib
import lzma
import sys
from collections.abc import Sequence
from pathlib import Path

from corpus_build import manifest
from corpus_build.catalogue import KERNELS, BuildError, Recipe, read_catalogue
from corpus_build.toolchain import TRITON_VERSION, WORKER, Toolchain

from waitlab.formats import newer_ir


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--family", action="append", default=[], help="rebuild only this family; repeats")
    parser.add_argument(
        "--frontend", choices=["hip", "triton", "gluon"], help="rebuild only this front end's kernels"
    )
    parser.add_argument(
        "--triton-python",
        default=sys.executable,
        metavar="PYTHON",
        help=f"an interpreter that has triton=={TRITON_VERSION} (default: this one)",
    )
    parser.add_argument(
        "--cache", type=Path, metavar="DIR", help="keep results here; compile only what changed"
    )
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        default=KERNELS.with_name("corpus"),
        metavar="DIR",
        help="default: data/corpus",
    )
    return parser.parse_args()


def select(recipes: Sequence[Recipe], families: Sequence[str], frontend: str | None) -> list[Recipe]:
    known = sorted({recipe.family for recipe in recipes})
    for family in families:
        if family not in known:
            raise BuildError(f"no family is named {family!r}; choose from {', '.join(known)}")
    return [r for r in recipes if r.family in (families or known) and frontend in (None, r.frontend)]


def fingerprint(recipe: Recipe, tools: Toolchain) -> str:
    """A digest of everything that decides a file's bytes."""
    source = KERNELS / recipe.source
    steps = WORKER, WORKER.with_name("toolchain.py"), Path(newer_ir.__file__)
    digest = hashlib.sha256(f"{recipe} {tools.describe(recipe)}".encode())
    for path in (source, *sorted(source.parent.glob("*.h")), *steps):
        digest.update(path.read_bytes())
    return digest.hexdigest()


def compressed_mir(recipe: Recipe, tools: Toolchain, cache: Path | None) -> bytes:
    entry = cache / f"{fingerprint(recipe, tools)}.xz" if cache else None
    if entry and entry.exists():
        return entry.read_bytes()
    print(f"compiling {recipe.file}", file=sys.stderr)
    try:
        data = lzma.compress(tools.compile(recipe).encode())
    except BuildError as error:
        raise BuildError(f"{recipe.file}: {error}") from error
    if entry:
        save(entry, data)
    return data


def save(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(".partial")
    partial.write_bytes(data)
    partial.replace(path)


def build(arguments: argparse.Namespace) -> None:
    catalogue = read_catalogue()
    recipes = select(catalogue, arguments.family, arguments.frontend)
    output: Path = arguments.output
    manifest_path = output / "manifest.csv"
    old_rows = manifest.read(manifest_path) if manifest_path.exists() else []
    tools = Toolchain(arguments.triton_python)
    # Asking for the versions finds a missing compiler before any work is done.
    compilers = {recipe.file: tools.describe(recipe) for recipe in recipes}
    # Compile everything first, so that a failure leaves the files and their manifest in step.
    built = {recipe.file: compressed_mir(recipe, tools, arguments.cache) for recipe in recipes}

    wanted = {recipe.file for recipe in catalogue}
    rows = [row for row in old_rows if row["file"] in wanted and row["file"] not in built]
    for recipe in recipes:
        save(output / recipe.file, built[recipe.file])
        rows += manifest.describe(
            recipe, compilers[recipe.file], lzma.decompress(built[recipe.file]).decode()
        )
    for file in {row["file"] for row in old_rows} - wanted:
        (output / file).unlink(missing_ok=True)
    output.mkdir(parents=True, exist_ok=True)
    manifest.write(manifest_path, rows)
    print(f"{len(built)} files built; the manifest lists {len(rows)} kernels")


if __name__ == "__main__":
    try:
        build(parse_arguments())
    except (BuildError, OSError) as error:
        sys.exit(f"build_corpus: {error}")
