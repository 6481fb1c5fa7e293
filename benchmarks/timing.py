"""The cycle model costs no more than twice inserting: `python benchmarks/timing.py`.

Times are CPU times, the best of a few runs. Each run starts from fresh copies, with no instruction decoded.
"""

import gc
import pickle
import sys
import time
from collections.abc import Callable

from waitlab import bundled, engine, formats, timing
from waitlab.policies import LLVM22, DsFlush, LlvmFixes, VmemFlush
from waitlab.program import Function

RUNS = 3
MOST_AGAINST_INSERTING = 2.0
# Each differs from those before it in what the solver is given, so that it cannot reuse a solution.
CASES = {
    "first result of a kernel": (LLVM22, timing.DEFAULT_TRIPS),
    "a second result": (LLVM22.without(DsFlush, VmemFlush), timing.DEFAULT_TRIPS),
    "a third, at a million trips": (LLVM22 + LlvmFixes(), 1_000_000),
}


def timed(work: Callable[[], object]) -> float:
    gc.collect()
    gc.freeze()  # or collections would charge the work for every kernel that is loaded
    start = time.process_time()
    work()
    return time.process_time() - start


def costs(functions: list[Function], pipeline: engine.Pipeline, trips: int) -> tuple[float, float]:
    profile = timing.load_profile()
    results: list[Function] = []
    inserting = timed(lambda: results.extend(engine.insert(each, pipeline).function for each in functions))
    return inserting, timed(lambda: [timing.model(each, profile, trips) for each in results])


def main() -> int:
    corpus = [function for path in formats.find([bundled.CORPUS]) for function in formats.stream(path)]
    size = sum(len(block.instructions) for function in corpus for block in function.blocks)
    stored, runs = pickle.dumps(corpus), []
    for _ in range(RUNS):
        functions = pickle.loads(stored)
        runs.append([costs(functions, *case) for case in CASES.values()])
    print(f"{len(corpus)} kernels, {size:,} instructions; microseconds an instruction\n")
    print("| Case | Insert | Model | Ratio |\n|---|---|---|---|")
    ratios = []
    for name, times in zip(CASES, zip(*runs, strict=True), strict=True):
        inserting, modelling = (min(column) / size * 1e6 for column in zip(*times, strict=True))
        ratios.append(modelling / inserting)
        print(f"| {name} | {inserting:.2f} | {modelling:.2f} | {ratios[-1]:.2f} |")
    return int(max(ratios) > MOST_AGAINST_INSERTING)


if __name__ == "__main__":
    sys.exit(main())
