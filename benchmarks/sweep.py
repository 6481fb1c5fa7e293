"""Sweeps against llc, on one core: `python benchmarks/sweep.py [cold] [slider] [scale]`.

Times are CPU times, user and system. llc runs only the wait-insertion pass on MIR that is already
decompressed, which is the least that a patched compiler could do.
"""

import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import waitlab as wl
from waitlab import bundled, formats
from waitlab.formats import storage, tools
from waitlab.policies import DsRelax
from waitlab.study import Corpus

GRID: dict[str, list[Any]] = {
    "min_ds_loads": list(range(4, 41, 4)),
    "min_matrix_ops": [1, 2, 4, 8, 16],
    "min_gain": list(range(1, 11)),
    "conservative_fraction": [tenths / 10 for tenths in range(1, 11)],
    "form": ["safe", "stage4"],
}
POINTS = math.prod(map(len, GRID.values()))
SLIDERS = [name for name in GRID if name != "form"]
LEAST_AGAINST_LLC, MOST_MIB, MOST_FOR_TEN_TIMES = 5_000, 2048, 12


class Cost(NamedTuple):
    seconds: float
    mib: float


def process(command: Sequence[str | Path]) -> Cost:
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as child:
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"{command[0]} failed")
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def unpacked(path: Path) -> bytes:
    return storage.read_bytes(path, formats.ReadOptions().max_bytes)


def llc_pass(folder: Path) -> list[float]:
    llc, seconds = tools.find_tool("llc"), []
    for file, target in wl.load().manifest[["file", "target"]].drop_duplicates().to_numpy():
        (mir := folder / "kernel.mir").write_bytes(unpacked(bundled.CORPUS / file))
        passes = "-run-pass=scoped-noalias-aa,aa,si-insert-waitcnts"
        seconds.append(
            process([llc, "-mtriple=amdgcn-amd-amdhsa", f"-mcpu={target}", passes, mir, "-o", "-"]).seconds
        )
    return seconds


def command_line(folder: Path, *more: str) -> Cost:
    axes = [f"--vary=ds_relax.{name}={','.join(map(str, values))}" for name, values in GRID.items()]
    waitlab = Path(sys.executable).with_name("waitlab")
    return process([waitlab, "sweep", *axes, "--jobs=1", "-o", folder / "points.csv", *more])


def cold(folder: Path, llc: list[float]) -> bool:
    costs = {
        "cold": command_line(folder),
        "cold, without ds_flush": command_line(folder, "--without=ds_flush"),
        "again, from the disk cache": command_line(folder),
        "from the disk cache, with every kernel row in memory": process(
            [
                sys.executable,
                "-c",
                f"import waitlab as wl; wl.sweep(wl.load(), wl.policies.DsRelax, **{GRID}).kernels",
            ]
        ),
    }
    print(
        f"\n| {POINTS:,} points, whole process | Seconds | Times faster than llc | MiB |\n|---|---|---|---|"
    )
    for name, (seconds, mib) in costs.items():
        print(f"| {name} | {seconds:.1f} | {POINTS * sum(llc) / seconds:,.0f} | {mib:.0f} |")
    return all(
        POINTS * sum(llc) / seconds >= LEAST_AGAINST_LLC and mib < MOST_MIB for seconds, mib in costs.values()
    )


def moves(corpus: Corpus) -> tuple[list[float], list[float]]:
    """For each value of each slider: the time to the point and kernel rows, and to all four tables."""
    first, whole = [], []
    for name in SLIDERS:
        for value in GRID[name]:
            start = time.process_time()
            study = wl.sweep(corpus, DsRelax(**{name: value}), jobs=1, progress=False)
            _ = study.points, study.kernels
            first.append(time.process_time() - start)
            _ = study.loops, study.waits
            whole.append(time.process_time() - start)
    return first, whole


def slider(llc: list[float]) -> bool:
    corpus = wl.load()
    wl.sweep(corpus, DsRelax, jobs=1, progress=False)
    print("\n| One slider move | Tables | Median ms | Worst ms | Median over llc |\n|---|---|---|---|---|")
    for visit in ("first visit to a value", "warm"):
        for tables, seconds in zip(("points, kernels", "all four"), moves(corpus), strict=True):
            median, worst = statistics.median(seconds), max(seconds)
            ratio = median / statistics.median(llc)
            print(f"| {visit} | {tables} | {median * 1e3:.0f} | {worst * 1e3:.0f} | {ratio:.2f} |")
    return ratio < 1


def scale(folder: Path) -> bool:
    """On every fifth file, and on ten copies of those that differ in a comment and so share no work."""

    def cold_seconds(copies: int) -> float:
        own = Path(tempfile.mkdtemp(dir=folder))
        for path in formats.find([bundled.CORPUS])[::5]:
            for copy in range(copies):
                (own / f"{copy}-{path.stem}").write_bytes(
                    unpacked(path) + f"# {copy} in {own.name}\n".encode()
                )
        start = time.process_time()
        points = wl.sweep(own, DsRelax, vary=GRID, jobs=1, progress=False).points
        print(f"| {points['kernels'][0]} | {(seconds := time.process_time() - start):.1f} |")
        return seconds

    wl.sweep(wl.example("ds_relax_16x8"), DsRelax)  # imports would flatter the larger run
    print("\n| Kernels | Seconds, cold |\n|---|---|")
    before, many, after = map(cold_seconds, (1, 10, 1))
    few = (before + after) / 2
    print(f"\nTen times the kernels cost {many / few:.1f} times the time.")
    return many / few <= MOST_FOR_TEN_TIMES


def main() -> int:
    parts = sys.argv[1:] or ["cold", "slider", "scale"]
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    met = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        llc = llc_pass(folder)
        print(
            f"llc: {sum(llc):.1f} s for {len(llc)} files; the median is {statistics.median(llc) * 1e3:.0f} ms"
        )
        for part in parts:
            os.environ["WAITLAB_CACHE"] = str(folder / f"cache-{part}")
            met.append(
                {
                    "cold": lambda: cold(folder, llc),
                    "slider": lambda: slider(llc),
                    "scale": lambda: scale(folder),
                }[part]()
            )
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
