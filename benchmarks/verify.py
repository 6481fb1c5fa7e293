"""Verifying costs no more than twice inserting, and grows linearly: `python benchmarks/verify.py`.

Times are CPU times, the best of a few runs. Each run starts from fresh copies, with no instruction decoded.
"""

import gc
import itertools
import pickle
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial

from waitlab import bundled, engine, formats, verifier
from waitlab.policies import LLVM22
from waitlab.program import Function

RUNS = 3
MOST_AGAINST_INSERTING = 2.0
MOST_GROWTH = 1.5  # of the cost of one instruction, from the small size to the large
SIZES = 10_000, 100_000


def timed(work: Callable[[], object]) -> float:
    gc.collect()
    gc.freeze()  # or collections would charge the work for every kernel that is loaded
    start = time.process_time()
    work()
    elapsed = time.process_time() - start
    gc.unfreeze()
    return elapsed


def damaged(function: Function) -> Function:
    """`function` without every hundredth wait."""
    waits = [each for each in function.instructions() if each.is_wait]
    gone = set(waits[::100])
    return function.with_blocks(
        block.with_instructions(each for each in block.instructions if each not in gone)
        for block in function.blocks
    )


def size_of(functions: list[Function]) -> int:
    return sum(len(block.instructions) for function in functions for block in function.blocks)


def corpus_costs(corpus: list[Function]) -> tuple[float, float]:
    """Microseconds for each instruction: to insert, and to verify the result against its input."""

    def run() -> tuple[float, float]:
        inputs: list[Function] = pickle.loads(pickle.dumps(corpus))
        results: list[Function] = []
        inserting = timed(lambda: results.extend(engine.insert(each, LLVM22).function for each in inputs))
        return inserting, timed(lambda: list(map(verifier.check, results, inputs)))

    inserting, verifying = zip(*(run() for _ in range(RUNS)), strict=True)
    return min(inserting) / size_of(corpus) * 1e6, min(verifying) / size_of(corpus) * 1e6


def costs(results: list[Function], inputs: list[Function]) -> list[float]:
    """Microseconds for each instruction to verify each result. They take turns, since speed drifts."""
    saved = list(map(pickle.dumps, zip(results, inputs, strict=True)))
    rounds = [[timed(partial(verifier.check, *pickle.loads(each))) for each in saved] for _ in range(RUNS)]
    best = map(min, *rounds)
    return [seconds / function.size * 1e6 for seconds, function in zip(best, inputs, strict=True)]


def work(index: int) -> list[str]:
    """Loads whose results are read a few rounds later, a store, and now and then a fence."""
    new, old = 10 + index % 32 * 2, 10 + (index - 5) % 32 * 2
    return [
        f"$vgpr{new} = GLOBAL_LOAD_DWORD $vgpr0_vgpr1, 0, 0, implicit $exec",
        f"$vgpr{new + 1} = DS_READ_B32_gfx9 $vgpr2, 0, 0, implicit $exec",
        f"$vgpr3 = V_ADD_U32_e32 $vgpr{old}, $vgpr{old + 1}, implicit $exec",
        "$vgpr4 = V_ADD_U32_e32 $vgpr3, $vgpr4, implicit $exec",
        "GLOBAL_STORE_DWORD $vgpr6_vgpr7, $vgpr4, 0, 0, implicit $exec",
        *(["S_WAIT_DSCNT_soft 0", "S_BARRIER_SIGNAL_IMM -1"] if index % 16 == 0 else []),
    ]


def one_block() -> Iterator[list[str]]:
    yield ["bb.0:"]
    yield from map(work, itertools.count())


def many_blocks() -> Iterator[list[str]]:
    """Blocks that may be skipped, and a loop around every eight."""
    yield ["bb.0:"]
    for index in itertools.count():
        first = 2 * index + 1
        yield [
            f"S_CBRANCH_SCC1 %bb.{first + 1}, implicit $scc",
            f"bb.{first}:",
            *work(index),
            f"bb.{first + 1}:",
        ]
        if index % 8 == 7:
            yield [f"S_CBRANCH_SCC0 %bb.{first - 13}, implicit $scc"]


def synthetic(shape: Iterator[list[str]], size: int) -> Function:
    lines: list[str] = []
    while size > 0:
        piece = next(shape)
        lines += piece
        size -= sum(not line.startswith("bb.") for line in piece)
    header = "---\nname: f\nmachineFunctionInfo:\n  isEntryFunction: true\nbody: |"
    text = "\n  ".join([header, *lines, "S_ENDPGM 0"])
    return formats.parse(text, options=formats.ReadOptions(mcpu="gfx1200")).functions[0]


def main() -> int:
    corpus = [each for path in formats.find([bundled.CORPUS]) for each in formats.read(path).functions]
    inserting, verifying = corpus_costs(corpus)
    met = verifying <= MOST_AGAINST_INSERTING * inserting
    print(
        f"corpus, {len(corpus)} kernels: inserting {inserting:.2f} us an instruction, "
        f"verifying {verifying:.2f} us, ratio {verifying / inserting:.2f} (at most {MOST_AGAINST_INSERTING})"
    )
    for label, expert in (("outside", False), ("in", True)):
        part = [each for each in corpus if each.expert_scheduling == expert]
        inserting, verifying = corpus_costs(part)
        print(f"  {len(part)} {label} expert mode: inserting {inserting:.2f} us, verifying {verifying:.2f}")
    for shape in (one_block, many_blocks):
        inputs = [synthetic(shape(), size) for size in SIZES]
        results = [engine.insert(each, LLVM22).function for each in inputs]
        for label, checked in (("as inserted", results), ("with waits missing", list(map(damaged, results)))):
            small, large = costs(checked, inputs)
            met &= large <= MOST_GROWTH * small
            print(
                f"{shape.__name__}, {label}: {small:.2f} us an instruction at {SIZES[0]:,}, "
                f"{large:.2f} us at {SIZES[1]:,}, ratio {large / small:.2f} (at most {MOST_GROWTH})"
            )
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
