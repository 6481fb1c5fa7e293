"""How long `waitlab verify` takes on a shipped library, against disassembling it, and in how much memory.

    python benchmarks/library.py [LIBRARY] [--mcpu gfx90a]

The library is Debian's librocrand1 unless another is given. Times are the CPU time of a whole process with
its children, on one core, best of five.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from waitlab.formats import ReadOptions, tools
from waitlab.formats.binary.reader import code_objects

ROCRAND = Path("/usr/lib/x86_64-linux-gnu/librocrand.so.1")
MAX_RATIO, MAX_MIB = 10, 1024
VERIFY = [sys.executable, "-c", "import sys, waitlab.cli; sys.exit(waitlab.cli.main())", "verify", "--jobs=1"]


def measure(command: list[str]) -> tuple[float, float]:
    """CPU seconds and peak MiB of a command that must succeed."""
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{command} ended with {os.waitstatus_to_exitcode(status)}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", nargs="?", type=Path, default=ROCRAND)
    parser.add_argument("--mcpu", default="gfx90a")
    args = parser.parse_args()
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    with TemporaryDirectory() as folder, args.library.open("rb") as stream:
        # An installed package has its bytecode; the first round writes it here.
        os.environ.update(PYTHONPYCACHEPREFIX=folder, PYTHONDONTWRITEBYTECODE="")
        path = Path(folder, "code.co")
        path.write_bytes(max((code.data for code in code_objects(stream, ReadOptions(args.mcpu))), key=len))
        commands = [tools.find_tool("llvm-objdump"), "-d", str(path)], [*VERIFY, str(path)]
        rounds = [[measure(command)[0] for command in commands] for _ in range(5)]
        seconds, peak = measure([*VERIFY, str(args.library)])
    objdump, waitlab = map(min, zip(*rounds, strict=True))
    print(f"largest {args.mcpu} object: llvm-objdump -d {objdump:.2f} s, waitlab verify {waitlab:.2f} s")
    print(f"ratio {waitlab / objdump:.1f} (at most {MAX_RATIO})")
    print(f"every target of {args.library.name}: {seconds:.1f} s, {peak:.0f} MiB (under {MAX_MIB})")
    return int(waitlab > MAX_RATIO * objdump or peak >= MAX_MIB)


if __name__ == "__main__":
    sys.exit(main())
