"""Reading a file and inserting its waits takes at most half of llc's time: `python benchmarks/insert.py`.

Times are CPU times, each side's best of runs taken in turn on one core. llc is given the file already
decompressed, and waitlab is not. Nothing of a file is kept between runs, but the tables of operand
spellings and of decoded opcodes are. So the slowest files are also timed in a process that has only done its
imports and read one small kernel.
"""

import gc
import os
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

from waitlab import bundled, engine, formats
from waitlab.formats import llc
from waitlab.policies import LLVM22

MOST = 0.5
# On a shared machine the best of three can be a third off, either way. Near the limit, that would decide.
RUNS, NEAR, RUNS_IF_NEAR = 3, 0.3, 30
SLOWEST, FIRST_RUNS = 4, 10
HEAVY = ("pandas", "matplotlib")


def in_process(file: Path) -> float:
    gc.collect()
    start = time.process_time()
    for function in formats.read(file).functions:
        engine.insert(function, LLVM22)
    return time.process_time() - start


def by_llc(source: formats.Source) -> float:
    command = [llc.find_llc(), "-x", "mir", *llc.arguments(source.functions[0])]
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, input=source.text.encode(), stdout=subprocess.DEVNULL, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def first_time(file: Path) -> float:
    script = "import sys, insert, networkx; print(*map(insert.in_process, sys.argv[1:]))"
    command = [sys.executable, "-c", script, str(bundled.EXAMPLES / "ds_relax_16x8.mir"), str(file.resolve())]
    done = subprocess.run(command, cwd=Path(__file__).parent, capture_output=True, check=True, text=True)
    return float(done.stdout.split()[-1])


def share(ours: Callable[[Path], float], file: Path, runs: int) -> float:
    source = formats.read(file)
    times = [(ours(file), by_llc(source)) for _ in range(runs)]
    return min(own for own, _ in times) / min(theirs for _, theirs in times)


def heavy_imports(file: Path) -> list[str]:
    """Those of HEAVY that `waitlab insert` loads."""
    script = "import sys, waitlab.cli; waitlab.cli.main(sys.argv[1:]); print(*sys.modules, file=sys.stderr)"
    done = subprocess.run(
        [sys.executable, "-c", script, "insert", file], capture_output=True, check=True, text=True
    )
    return [name for name in HEAVY if name in done.stderr.split()]


def main() -> int:
    if sys.platform == "linux":  # cores differ in how busy their neighbours are, and llc would pick its own
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    files = formats.find(sys.argv[1:] or [bundled.CORPUS])
    ratios = {file: share(in_process, file, RUNS) for file in files}
    ratios |= {file: share(in_process, file, RUNS_IF_NEAR) for file in files if ratios[file] > NEAR}
    over = sum(ratio > MOST for ratio in ratios.values())
    print(f"Reading and inserting, as a share of llc's time, on {len(files)} files (at most {MOST}):")
    print(f"  median {statistics.median(ratios.values()):.2f}, and {over} files over")
    for file in sorted(ratios, key=ratios.__getitem__, reverse=True)[:SLOWEST]:
        print(
            f"  {ratios[file]:.2f} {file.name}, or {share(first_time, file, FIRST_RUNS):.2f} the first time"
        )
    loaded = heavy_imports(files[0])
    print(f"waitlab insert imports {' and '.join(loaded) or 'neither ' + ' nor '.join(HEAVY)}")
    return 1 if over or loaded else 0


if __name__ == "__main__":
    sys.exit(main())
