"""The cycle model against real GPUs: `python benchmarks/hardware.py FOLDER`.

FOLDER has a subfolder for each thread trace, whose name begins with its target, such as `gfx950_attention`.
The table holds both forms of the model against the traces: the replay of every wave, and the closed
form that sweeps use. Then the two are held against each other at full occupancy, which no trace has.
"""

import argparse
import statistics
import sys
import tempfile
from collections import Counter, defaultdict
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from waitlab import bundled, engine, formats, timing
from waitlab.analysis import hardware
from waitlab.analysis.calibration import calibrate
from waitlab.formats.traces import TracedWave, read_traces
from waitlab.policies import LLVM22, ForceZero
from waitlab.program import Function, Instruction
from waitlab.timing.cycles import Evaluation
from waitlab.timing.flow import flow_of
from waitlab.timing.replay import Launch, Replay, Replayed
from waitlab.timing.residency import SIMDS
from waitlab.timing.sharing import among_others
from waitlab.timing.wave import TICKS

PROFILE = timing.load_profile()
BUNDLED_GOAL, CALIBRATED_GOAL = (0.15, 0.70), (0.10, 0.80)  # on gfx950: the most error, the least overlap
EVERY, LONGEST_PATH, GENERATIONS = 3, 3000, 3  # of the corpus's kernels; instructions; waves through a slot


def evaluation_of(function: Function, wave: TracedWave) -> Evaluation:
    """`function` with the branch weights and the trip counts of one wave."""
    block_of = {each: at for at, block in enumerate(function.blocks) for each in block.instructions}
    edges = Counter(
        (block_of[one], block_of[following])
        for one, following in pairwise(each for each in wave.path if each in block_of)
        if block_of[one] != block_of[following] or one.opcode.branch
    )
    weighted = function.with_blocks(
        replace(block, probabilities=tuple(float(edges[at, to]) for to in block.successors))
        for at, block in enumerate(function.blocks)
    )
    trips = {}
    for loop in flow_of(weighted).loops:
        arrivals = {source: count for (source, to), count in edges.items() if to == loop.header}
        back = sum(count for source, count in arrivals.items() if source in loop.blocks)
        trips[loop.header] = 1 + round(back / max(1, sum(arrivals.values()) - back))
    return Evaluation(weighted, timing.Model(PROFILE), trips_of=trips)


def closed_form(measured: hardware.Measurement, replayed: Replayed) -> Replayed:
    """Each wave as a sweep would time it, with as many waves on its SIMD as the replay had on average."""
    waves = measured.trace.waves
    spans = [(wave.begin, wave.begin + cycles) for wave, cycles in zip(waves, replayed.cycles, strict=True)]
    cycles: list[float] = []
    stalls: defaultdict[Instruction, float] = defaultdict(float)
    for wave, (begin, end) in zip(waves, spans, strict=True):
        beside = (span for other, span in zip(waves, spans, strict=True) if other[:4] == wave[:4])
        resident = sum(max(0, min(end, last) - max(begin, first)) for first, last in beside) / (end - begin)
        evaluation = evaluation_of(measured.trace.functions[0], wave)
        total = evaluation.total()
        cycles.append(among_others(total.alone, evaluation.busy(), resident) / TICKS)
        for wait, ticks in total.stalls.items():
            stalls[wait] += ticks / TICKS
    return Replayed(cycles, stalls)


def held_out(folder: Path, mcpu: str) -> hardware.Agreement:
    with tempfile.TemporaryDirectory() as scratch:
        profile = calibrate(folder, mcpu, engines=[0, 1]).save(Path(scratch, "fitted.toml"))
    return hardware.trace(folder, mcpu, profile, engines=[2, 3]).agreement


def cell(agreement: hardware.Agreement) -> str:
    overlap = "none" if agreement.overlap is None else f"{agreement.overlap:.2f}"
    return f"{agreement.error or 0:+.1%}, {overlap}"


def meets(agreement: hardware.Agreement, goal: tuple[float, float]) -> bool:
    return abs(agreement.error or 0) <= goal[0] and (agreement.overlap or 0) >= goal[1]


def against_traces(root: Path) -> bool:
    print("Each cell has the error in cycles, then the overlap of the stalls.\n")
    print(
        "| Trace | Waves | Cycles measured | Replay | Closed form | Calibrated |\n|---|--:|--:|---|---|---|"
    )
    is_met = True
    for folder in sorted(path for path in root.iterdir() if path.is_dir()):
        mcpu = folder.name.partition("_")[0]
        for trace in read_traces(folder, formats.ReadOptions(mcpu)):
            measured = hardware.Measurement(trace)
            replayed = measured.replay.run(PROFILE)
            replay, closed = map(measured.agreement, (replayed, closed_form(measured, replayed)))
            splits = {wave.engine for wave in trace.waves} >= {0, 1, 2, 3}
            fitted = held_out(folder, mcpu) if splits else calibrate(trace.folder, mcpu).fits[0].after
            print(
                f"| `{folder.name}` | {len(trace.waves)} | {measured.cycles:,.0f} | {cell(replay)} "
                f"| {cell(closed)} | {cell(fitted)} ({'held out' if splits else 'same waves'}) |"
            )
            if mcpu == "gfx950":
                is_met &= meets(replay, BUNDLED_GOAL) and (not splits or meets(fitted, CALIBRATED_GOAL))
    return is_met


def replayed_in_full(function: Function) -> float:
    """The mean cycles of the middle waves, when each slot of a CU runs several one after another."""
    path = [event.instruction for event in timing.trace(function, timing.Model(PROFILE)).events]
    waves, apart = timing.occupancy(function), 128  # clocks between workgroups
    launches = [
        Launch(0, simd, number % waves, number * apart, path)
        for number in range(GENERATIONS * waves)
        for simd in range(SIMDS)
    ]
    cycles = Replay([function], launches).run(PROFILE).cycles
    return statistics.fmean(cycles[waves * SIMDS : -waves * SIMDS])


def has_one_short_path(function: Function) -> bool:
    flow = flow_of(function)
    regions = [flow.paths, *(each for loop in flow.loops for each in (loop.again, loop.last))]
    if any(len(node.branches) > 1 for region in regions for node in region.nodes):
        return False
    return not timing.trace(function, timing.Model(PROFILE), limit=LONGEST_PATH).truncated


def against_each_other() -> None:
    corpus = (each for path in formats.find([bundled.CORPUS]) for each in formats.stream(path))
    ratios, slowdowns = [], []
    for function in list(filter(has_one_short_path, corpus))[::EVERY]:
        results = [engine.insert(function, pipeline).function for pipeline in (LLVM22, LLVM22 + ForceZero())]
        closed = [timing.model(result).cycles for result in results]
        alone = [timing.model(result, waves=1).cycles for result in results]
        replay = [replayed_in_full(result) for result in results]
        ratios.append(closed[0] / replay[0])
        slowdowns.append([after / before for before, after in (replay, closed, alone)])
    low, *_, high = statistics.quantiles(ratios, n=10)
    print(
        f"\nOn {len(ratios)} kernels of the corpus at their own occupancy, the closed form gives "
        f"{statistics.median(ratios):.2f} times the replay's cycles at the median, "
        f"and {low:.2f} to {high:.2f} for the middle 80%."
    )
    columns = list(zip(*slowdowns, strict=True))
    for name, column in zip(("the replay", "the closed form", "one wave a SIMD"), columns, strict=True):
        agreement = statistics.correlation(columns[0], column)
        print(f"force_zero costs {statistics.geometric_mean(column) - 1:.1%} in {name} (r = {agreement:.2f})")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    is_met = against_traces(parser.parse_args().folder)
    against_each_other()
    return int(not is_met)


if __name__ == "__main__":
    sys.exit(main())
