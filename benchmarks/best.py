"""`best` against LLVM 22 and each safe heuristic, in modelled cycles: `python benchmarks/best.py [PATH...]`.

Exits with 1 unless it breaks no kernel, hurts none under its own profile, and leads in geometric mean.
"""

import argparse
import sys
import time
from collections import defaultdict
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

from waitlab import bundled, engine, formats, timing, verifier
from waitlab.policies import (
    LLVM22,
    AlwaysFlush,
    Best,
    BranchPadding,
    DsFlush,
    DsRelax,
    LlvmFixes,
    SoftWaits,
    Timelines,
    VmemFlush,
    Xcnt,
)
from waitlab.policies.preheader_order import PreheaderOrder
from waitlab.program import Function


class BestInPlace(Best):
    reorders = False


IN_PLACE = "best, moving no load"
BEST = Best()
NO_THRESHOLDS = (0, 0, 0, 1, 0)
POLICIES = {
    "best": BEST,
    IN_PLACE: BestInPlace(),
    "ds_relax, no thresholds": DsRelax(*NO_THRESHOLDS),
    "ds_relax, flush form on any loop, no thresholds": DsRelax(
        *NO_THRESHOLDS, form="flush", multi_block=True
    ),
} | {
    str(policy): policy
    for policy in (
        AlwaysFlush(),
        DsRelax(),
        DsRelax(form="flush"),
        DsFlush(any_target=True),
        DsFlush(form="no_stores"),
        DsFlush(form="flush_points"),
        DsFlush(form="split_barriers"),
        DsFlush(form="split_barriers", any_target=True),
        VmemFlush(any_target=True),
        BranchPadding(),
        BranchPadding(only_if_gain=True),
        Timelines(),
        Xcnt(form="before"),
        SoftWaits(form="delayed"),
        LlvmFixes(),
        PreheaderOrder(),
    )
}
CHOSEN = BEST.model
SETTINGS = [
    *(timing.Model(profile) for profile in timing.PROFILES),
    *(timing.Model(trips=trips) for trips in (1, 4, 256)),
    timing.Model(waves=1),
]


class Outcome(NamedTuple):
    safe: bool
    cycles: dict[timing.Model, float]


def judge(result: Function, original: Function) -> Outcome:
    cycles = {setting: timing.model(result, setting).cycles for setting in SETTINGS}
    return Outcome(verifier.check(result, original).verdict == "safe", cycles)


def speed_ups(pairs: list[tuple[Outcome, Outcome]], setting: timing.Model) -> list[float]:
    """A kernel that the policy breaks counts as unchanged, so that all means are over the same kernels."""
    return [base.cycles[setting] / new.cycles[setting] if new.safe else 1.0 for base, new in pairs]


def summary(ratios: list[float]) -> str:
    helped, hurt = sum(ratio > 1 for ratio in ratios), sum(ratio < 1 for ratio in ratios)
    return f"{geometric_mean(ratios) - 1:+.3%} | {helped} | {hurt} | {min(*ratios, 1) - 1:+.1%}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path, default=[bundled.CORPUS])
    pairs: defaultdict[str, list[tuple[Outcome, Outcome]]] = defaultdict(list)
    floors, kernels, seconds = [], 0, 0.0
    for function in (
        each for path in formats.find(parser.parse_args().paths) for each in formats.stream(path)
    ):
        kernels += 1
        baseline = engine.insert(function, LLVM22).function
        base = judge(baseline, function)
        if not base.safe:
            continue
        floors.append(base.cycles[CHOSEN] / timing.floor(baseline, CHOSEN))
        known = {baseline.content: base}
        for name, policy in POLICIES.items():
            start = time.process_time()
            result = engine.insert(function, LLVM22 + policy).function
            seconds += (time.process_time() - start) * (policy is BEST)
            if result.content not in known:
                known[result.content] = judge(result, function)
            pairs[name].append((base, known[result.content]))
    if not floors:
        raise SystemExit("LLVM 22's result is not proved safe on any of these kernels")

    print(f"{len(floors)} of {kernels} kernels are safe under LLVM 22; best took {seconds:.0f} s of CPU")
    print(f"Modelled with {CHOSEN}. With no wait: {geometric_mean(floors) - 1:+.1%}\n")
    print("| Added to LLVM 22 | Speed-up | Helped | Hurt | Worst | Broken |" + "\n" + "|---" * 6 + "|")
    means = {name: geometric_mean(speed_ups(pairs[name], CHOSEN)) for name in POLICIES}
    broken = {name: sum(not new.safe for _, new in pairs[name]) for name in POLICIES}
    for name in sorted(POLICIES, key=lambda name: -means[name]):
        print(f"| {name} | {summary(speed_ups(pairs[name], CHOSEN))} | {broken[name]} |")

    others = POLICIES.keys() - {"best", IN_PLACE}
    print(
        "\n| Profile | Trips | Waves | Speed-up | Helped | Hurt | Worst | Next best policy |"
        + "\n"
        + "|---" * 8
        + "|"
    )
    for setting in SETTINGS:
        own = summary(speed_ups(pairs["best"], setting))
        rival = max(geometric_mean(speed_ups(pairs[name], setting)) for name in others)
        waves = setting.waves or timing.OWN_OCCUPANCY
        print(f"| {setting.profile} | {setting.trips} | {waves} | {own} | {rival - 1:+.2%} |")
    leads = means["best"] > max(1, *(means[name] for name in (*others, IN_PLACE)))
    return not (leads and not broken["best"] and min(speed_ups(pairs["best"], CHOSEN)) >= 1)


if __name__ == "__main__":
    sys.exit(main())
