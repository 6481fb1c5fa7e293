"""waitlab parity"""

import argparse
import math
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from tqdm import tqdm

from waitlab import formats, parity
from waitlab.cli import BAD_INPUT, options
from waitlab.engine import Pipeline
from waitlab.errors import InputError, WaitlabError
from waitlab.formats import Source, llc
from waitlab.policies import baseline_for

DIFFERENT = 1

_MATCH, _DIFFER, _CRASH, _REFUSED = "match", "differ", "crash llc", "refused by llc"
_UNREADABLE, _HAZARD = "unreadable files", "with a hazard despite llvm_fixes"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="*", type=Path, metavar="PATH", help="MIR, LLVM IR, or folders")
    options.add_baseline(parser)
    add_llc(parser)
    parser.add_argument(
        "--verify",
        choices=("fixes", "policies"),
        help="also look for hazards with llvm_fixes on: alone, or with each policy that is meant to be safe",
    )
    group = parser.add_argument_group("random functions")
    group.add_argument("--random", type=options.count, metavar="N", help="compare N random functions")
    group.add_argument("--seed", type=int, default=0, help="the same seed gives the same functions")
    group.add_argument(
        "--without-feature",
        action="append",
        default=[],
        choices=parity.FEATURES,
        metavar="NAME",
        help=f"leave out one of: {', '.join(parity.FEATURES)}",
    )
    group.add_argument("--keep", type=Path, metavar="DIR", help="save each random file that shows something")
    options.add_reading(parser)


def add_llc(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--llc", metavar="PATH", help="the llc to compare with (default: llc-N, for --llvm N)"
    )
    parser.add_argument(
        "--time-limit",
        type=options.count,
        default=llc.TIME_LIMIT,
        metavar="SECONDS",
        help=f"for one run of llc (default {llc.TIME_LIMIT:g})",
    )


def run(args: argparse.Namespace) -> int:
    if bool(args.paths) == bool(args.random):
        raise WaitlabError("give either files to compare or --random N")
    baseline = baseline_for(args.llvm)
    program = llc.find_llc(args.llc, baseline.llvm)
    pipelines = parity.safe_pipelines(baseline)[: {None: 0, "fixes": 1, "policies": None}[args.verify]]
    tally = Counter({_MATCH: 0, _DIFFER: 0})
    with tqdm(
        total=args.random or math.inf, unit=" functions", delay=1, disable=None, leave=False
    ) as progress:
        for source in _sources(args):
            try:
                if isinstance(source, InputError):
                    raise source
                comparisons = parity.compare(source, program, args.time_limit, baseline)
            except InputError as error:
                tally[_UNREADABLE] += 1
                tqdm.write(f"waitlab: error: {error}", sys.stderr)
                continue
            outcomes = [outcome for each in comparisons for outcome in _report(each, pipelines)]
            tally.update(outcomes)
            if args.keep and args.random and set(outcomes) != {_MATCH}:
                args.keep.mkdir(parents=True, exist_ok=True)
                formats.write_atomically(args.keep / source.file, source.text)
            progress.update(len(comparisons))
    if pipelines:
        tally[_HAZARD] += 0
    print(", ".join(f"{count} {outcome}" for outcome, count in tally.items()))
    if tally[_UNREADABLE] or tally[_REFUSED] or not tally[_MATCH] + tally[_DIFFER]:
        return BAD_INPUT
    return DIFFERENT if tally[_DIFFER] or tally[_HAZARD] else 0


def _sources(args: argparse.Namespace) -> Iterator[Source | InputError]:
    reading = options.read_options(args)
    if args.random:
        for name, text in parity.random_files(
            args.random,
            args.seed,
            without=args.without_feature,
            mcpu=args.mcpu,
            llvm=baseline_for(args.llvm).llvm,
        ):
            yield formats.parse(text, name, reading)
        return
    for file in formats.find(args.paths):
        try:
            yield formats.read(file, reading)
        except InputError as error:
            yield error


def _report(comparison: parity.LlcComparison, pipelines: list[Pipeline]) -> Iterator[str]:
    """Print what is wrong with a function, and yield the totals that it counts towards."""
    if comparison.matches:
        yield _MATCH
    else:
        tqdm.write(str(comparison))
        yield _DIFFER if comparison.differences else _CRASH if comparison.crashed else _REFUSED
    if found := parity.first_hazard(comparison.function, pipelines):
        tqdm.write(f"under {found[0]}:\n{found[1]}")
        yield _HAZARD
