"""Verify what an llc makes of the corpus or of random functions, and name the fault behind each hazard.

    python benchmarks/faults.py --llvm 24 --llc tests/parity/llc24.py                  # the corpus
    python benchmarks/faults.py --llvm 24 --llc tests/parity/llc24.py --random 100000

A hazard is put down to a switch of `llvm_fixes` that alone removes it from waitlab's copy of that LLVM.
"""

import argparse
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from waitlab import bundled, formats, parity, verifier
from waitlab.engine import Pipeline
from waitlab.formats import Source, llc
from waitlab.formats.mir.versions import respell
from waitlab.parity.symptoms import judge
from waitlab.policies import LlvmFixes, baseline_for
from waitlab.program import Function

PER_FILE = 500  # llc takes as long to start as to work on a hundred functions
SEVERAL, UNMENDED, NOT_OURS = "several switches", "no switch", "not in waitlab's result"


class Blame:
    def __init__(self, baseline: Pipeline) -> None:
        off = dict.fromkeys(LlvmFixes.parameters(), False)
        self._alone = {switch: baseline + LlvmFixes(**off | {switch: True}) for switch in off}
        self._baseline, self._all = baseline, baseline + LlvmFixes
        self._found: Counter[tuple[object, str]] = Counter()

    def __call__(self, function: Function, report: verifier.Report) -> str:
        if not parity.first_hazard(function, [self._baseline]):
            return NOT_OURS
        if parity.first_hazard(function, [self._all]):
            return UNMENDED
        kind = report.hazards[0].rule, report.hazards[0].counter
        # Those that have mended this kind of hazard before are tried first, which saves most of the time.
        for switch in sorted(self._alone, key=lambda each: -self._found[kind, each]):
            if not parity.first_hazard(function, [self._alone[switch]]):
                self._found[kind, switch] += 1
                return switch
        return SEVERAL


def sources(args: argparse.Namespace) -> Iterator[Source]:
    if not args.random:
        for source in map(formats.read, formats.find([bundled.CORPUS])):
            yield formats.parse(respell(source.text, args.llvm), source.file)
        return
    options = {"without": ["naked", *args.without_feature], "llvm": args.llvm, "per_file": PER_FILE}
    for name, text in parity.random_files(args.random, args.seed, **options):
        yield formats.parse(text, name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--llvm", type=int, default=22)
    parser.add_argument("--llc")
    parser.add_argument("--random", type=int, metavar="N")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--without-feature", action="append", default=[], choices=parity.FEATURES)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="save each file that no switch mends")
    args = parser.parse_args()
    baseline = baseline_for(args.llvm)
    blame = Blame(baseline)
    tally: Counter[str] = Counter()
    for source in sources(args):
        answers = llc.insert_waits(source, args.llc, llvm=args.llvm)
        for function in source.functions:
            if isinstance(answer := answers[function.name], llc.Failure):
                tally["llc gave no answer"] += 1
                continue
            report = judge(answer, function, baseline)
            cause = blame(function, report) if report.hazards else ""
            tally[f"hazard: {cause}" if cause else str(report.verdict)] += 1
            if cause and (cause in (UNMENDED, NOT_OURS) or not args.random):
                print(f"{source.file}: {function.name}: {cause}: {report.hazards[0].message}")
            if cause in (UNMENDED, NOT_OURS) and args.keep:
                args.keep.mkdir(parents=True, exist_ok=True)
                formats.write_atomically(args.keep / Path(source.file).name, source.text)
        if args.random:
            print(f"{tally.total()} so far: {dict(tally.most_common())}", flush=True)
    print(*(f"{count:7} {outcome}" for outcome, count in tally.most_common()), sep="\n")


if __name__ == "__main__":
    main()
