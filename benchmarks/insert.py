"""Reading a file and inserting its waits takes at most half of llc's time: `python benchmarks/insert.py`.

Times are CPU times, the best of a few runs. llc is given the file already decompressed, and waitlab is not.
"""

import gc
import resource
import statistics
import subprocess
import sys
import time
from pathlib import Path

from waitlab import bundled, engine, formats
from waitlab.formats import llc
from waitlab.policies import LLVM22

RUNS = 3
MOST = 0.5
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


def heavy_imports(file: Path) -> list[str]:
    """Those of HEAVY that `waitlab insert` loads."""
    script = "import sys, waitlab.cli; waitlab.cli.main(sys.argv[1:]); print(*sys.modules, file=sys.stderr)"
    done = subprocess.run(
        [sys.executable, "-c", script, "insert", file], capture_output=True, check=True, text=True
    )
    return [name for name in HEAVY if name in done.stderr.split()]


def main() -> int:
    files = formats.find(sys.argv[1:] or [bundled.CORPUS])
    ratios = {}
    for file in files:
        source = formats.read(file)
        ours, theirs = zip(*((in_process(file), by_llc(source)) for _ in range(RUNS)), strict=True)
        ratios[file] = min(ours) / min(theirs)
    worst = max(ratios, key=ratios.__getitem__)
    over = sum(ratio > MOST for ratio in ratios.values())
    print(f"Reading and inserting, as a share of llc's time, on {len(files)} files (at most {MOST}):")
    print(f"  median {statistics.median(ratios.values()):.2f}, and {over} files over")
    print(f"  worst {ratios[worst]:.2f}, {worst.name}")
    loaded = heavy_imports(files[0])
    print(f"waitlab insert imports {' and '.join(loaded) or 'neither ' + ' nor '.join(HEAVY)}")
    return 1 if over or loaded else 0


if __name__ == "__main__":
    sys.exit(main())
