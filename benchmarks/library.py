"""What `waitlab verify` and `waitlab sweep` cost on a shipped library, and how a sweep scales.

    python benchmarks/library.py [LIBRARY] [--mcpu gfx90a:xnack-] [--only verify|sweep|scale]

The library is Debian's librocrand1 unless another is given. Each figure is for a whole process with its
children, without the cache. All are CPU times but for the gain from two processes, which needs idle cores.
"""

import argparse
import io
import os
import subprocess
import sys
import time
import zipfile
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from waitlab.formats import ReadOptions, tools
from waitlab.formats.binary.elf import Elf
from waitlab.formats.binary.library import Library
from waitlab.formats.binary.reader import code_objects

ROCRAND = Path("/usr/lib/x86_64-linux-gnu/librocrand.so.1")
WAITLAB = [sys.executable, "-c", "import sys, waitlab.cli; sys.exit(waitlab.cli.main())"]
SWEEP = [*WAITLAB, "sweep", "--no-cache", "--policy=ds_relax"]
THOUSAND_POINTS = [
    f"--vary=ds_relax.{axis}" for axis in ("min_ds_loads=2:20:2", "min_matrix_ops=1:10", "min_gain=1:10")
]
MOST_MIB = 1024


class Cost(NamedTuple):
    seconds: float
    wall_seconds: float
    mib: float  # of the largest process


def measure(command: Sequence[str | Path], rounds: int = 1) -> Cost:
    """The least that a command costs in so many rounds. A hazard that it finds is no failure."""
    costs = []
    for _ in range(rounds):
        start = time.monotonic()
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
            _, status, usage = os.wait4(process.pid, 0)
        if os.waitstatus_to_exitcode(status) not in ((0, 1, 3) if "verify" in command else (0,)):
            raise SystemExit(f"{command} ended with {os.waitstatus_to_exitcode(status)}")
        costs.append(Cost(usage.ru_utime + usage.ru_stime, time.monotonic() - start, usage.ru_maxrss / 1024))
    return Cost(*map(min, zip(*costs, strict=True)))


def within(what: str, figure: float, most: float = float("inf"), least: float = 0) -> bool:
    is_met = least <= figure <= most
    bound = f"at least {least}" if least else f"at most {most}"
    print(f"{what}: {figure:.2f} ({bound}){'' if is_met else ' MISSED'}")
    return is_met


def unpack(library: Path, mcpu: str, folder: Path) -> list[Path]:
    paths = []
    with library.open("rb") as stream:
        for number, code in enumerate(code_objects(stream, ReadOptions(mcpu))):
            paths.append(folder / f"{number}.co")
            paths[-1].write_bytes(code.data)
    return paths


def size_of(path: Path) -> int:
    return path.stat().st_size


def objdump(objects: Sequence[Path], rounds: int) -> Cost:
    return measure([tools.find_tool("llvm-objdump"), "-d", *objects], rounds)


def verify(objects: Sequence[Path]) -> list[bool]:
    largest = max(objects, key=size_of)
    bare, ours = objdump([largest], 5), measure([*WAITLAB, "verify", "--jobs=1", largest], 5)
    print(f"one object: llvm-objdump {bare.seconds:.2f} s, verify {ours.seconds:.2f} s, {ours.mib:.0f} MiB")
    return [within("verify against llvm-objdump", ours.seconds / bare.seconds, 10)]


def sweep(library: Path, mcpu: str, objects: Sequence[Path]) -> list[bool]:
    command: list[str | Path] = [*SWEEP, library, f"--mcpu={mcpu}"]
    bare, one = objdump(objects, 3), measure([*command, "--jobs=1"])
    grid = measure([*command, "--jobs=1", *THOUSAND_POINTS])
    print(f"llvm-objdump -d {bare.seconds:.2f} s, one point {one.seconds:.1f} s, 1,000 {grid.seconds:.1f} s")
    return [
        within("one point against llvm-objdump", one.seconds / bare.seconds, 30),
        within("1,000 points against one", grid.seconds / one.seconds, 3),
        within("MiB a process", max(one.mib, grid.mib), MOST_MIB),
    ]


def scale(objects: Sequence[Path], folder: Path) -> list[bool]:
    """On one and on ten copies of the largest code object."""
    largest, costs, sizes = max(objects, key=size_of), [], []
    for copies in (1, 10):
        with zipfile.ZipFile(path := folder / f"{copies}.zip", "w") as file:
            for number in range(copies):
                file.writestr(f"{number}.co", with_more_lds(largest, number))
        with Library(path) as library:
            sizes.append(len({entry.digest for entry in library.entries()}))
        costs.append(measure([*SWEEP, path, "--jobs=1"]))
        print(f"{sizes[-1]:,} distinct kernels: {costs[-1].seconds:.1f} s, {costs[-1].mib:.0f} MiB")
    one, two = costs[1], measure([*SWEEP, path, "--jobs=2"])
    print(f"one process {one.wall_seconds:.1f} s, two {two.wall_seconds:.1f} s ({two.seconds:.1f} s of CPU)")
    return [
        within("times the distinct kernels", sizes[1] / sizes[0], least=9.9),
        within("times the time", costs[1].seconds / costs[0].seconds, 12),
        within("two processes against one", one.wall_seconds / two.wall_seconds, least=1.7),
        within("MiB a process", max(one.mib, two.mib), MOST_MIB),
    ]


def with_more_lds(path: Path, more: int) -> bytes:
    """A code object whose kernels ask for a few more bytes, so that they count as other kernels."""
    data = bytearray(path.read_bytes())
    section = Elf(io.BytesIO(data), 0, len(data)).named[".rodata"]
    for line in tools.tool_lines("llvm-nm", ["--dynamic", "--defined-only", str(path)]):
        if line.rstrip().endswith(".kd"):
            at = int(line.split()[0], 16) - section.address + section.offset
            data[at : at + 4] = (int.from_bytes(data[at : at + 4], "little") + more).to_bytes(4, "little")
    return bytes(data)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", nargs="?", type=Path, default=ROCRAND)
    parser.add_argument("--mcpu", default="gfx90a:xnack-")
    parser.add_argument("--only", choices=("verify", "sweep", "scale"))
    args = parser.parse_args()
    met = []
    with TemporaryDirectory() as folder:
        # An installed package has its bytecode; this first run writes it here.
        os.environ.update(PYTHONPYCACHEPREFIX=folder, PYTHONDONTWRITEBYTECODE="")
        objects = unpack(args.library, args.mcpu, Path(folder))
        with_kernels = [each for each in objects if b".kd\0" in each.read_bytes()]
        measure([*SWEEP, min(with_kernels, key=size_of), "--jobs=2"])
        if args.only in (None, "verify"):
            met += verify(objects)
        if args.only in (None, "sweep"):
            met += sweep(args.library, args.mcpu, objects)
        if args.only in (None, "scale"):
            met += scale(objects, Path(folder))
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
