"""What averaging the state at joins costs in accuracy: `python benchmarks/branches.py`.

Each kernel that `best` changes and that has a choice of paths is also timed along random paths, with no
averaging. Both results of a kernel take the same paths, so their difference has little noise.
The wave runs alone.
"""

import random
import statistics
from collections.abc import Iterator

from waitlab import bundled, engine, formats, timing
from waitlab.policies import LLVM22, Best
from waitlab.program import Function
from waitlab.timing.costs import costs_of
from waitlab.timing.flow import Paths, flow_of
from waitlab.timing.touches import touches_of
from waitlab.timing.wave import TICKS, State, advance

PATHS = 100
PROFILE = timing.load_profile()


def walk(paths: Paths, rng: random.Random) -> tuple[list[int], int]:
    """The blocks of a random path through `paths`, and the block that comes after it."""
    entered = {edge: node for node in paths.nodes for edge, _ in node.inputs}
    node, path = paths.nodes[0], []
    while True:
        targets, chances = zip(*node.branches.items(), strict=True)
        target = rng.choices(targets, chances)[0] if len(targets) > 1 else targets[0]
        if node.loop is None:
            path.append(node.block)
        else:
            for _ in range(timing.DEFAULT_TRIPS - 1):
                path += walk(node.loop.again, rng)[0]
            while (last := walk(node.loop.last, rng))[1] != target:
                pass
            path += last[0]
        if (node.block, target) not in entered:
            return path, target
        node = entered[node.block, target]


def sampled(function: Function) -> Iterator[float]:
    code = [
        costs_of(function.target, PROFILE).compile(block.instructions, touches_of(function))
        for block in function.blocks
    ]
    rng = random.Random(f"{function.name} {function.target.name}")
    for _ in range(PATHS):
        state: State = 0, {}
        seen: set[int] = set()
        for block in walk(flow_of(function).paths, rng)[0]:
            state = advance(code[block], state, {}, 0.0, first=block not in seen)
            seen.add(block)
        yield state[0] / TICKS


def alone(function: Function) -> float:
    timed = timing.model(function, PROFILE)
    return timed.cycles - timed.queueing


def has_choice(function: Function) -> bool:
    flow = flow_of(function)
    regions = [flow.paths, *(paths for loop in flow.loops for paths in (loop.again, loop.last))]
    return any(len(node.branches) > 1 for paths in regions for node in paths.nodes)


def main() -> None:
    modelled, exact, levels = [], [], []
    for function in (each for path in formats.find([bundled.CORPUS]) for each in formats.stream(path)):
        if not has_choice(function):
            continue
        results = [engine.insert(function, pipeline).function for pipeline in (LLVM22, LLVM22 + Best())]
        if results[0].content != results[1].content:
            averaged = [alone(result) for result in results]
            means = [statistics.fmean(sampled(result)) for result in results]
            modelled.append(averaged[0] / averaged[1])
            exact.append(means[0] / means[1])
            levels.append(averaged[0] / means[0])
    print(f"{len(levels)} kernels, {PATHS} paths each; modelled, {PROFILE}, {timing.DEFAULT_TRIPS} trips")
    print(f"cycles with averaging over cycles without: {statistics.geometric_mean(levels):.3f}")
    for name, ratios in (("with averaging", modelled), ("without", exact)):
        print(
            f"speed-up of best {name}: {statistics.geometric_mean(ratios) - 1:+.2%}, "
            f"{sum(ratio < 1 for ratio in ratios)} hurt, worst {min(ratios) - 1:+.2%}"
        )


if __name__ == "__main__":
    main()
