"""waitlab insert"""

import argparse
import sys
from pathlib import Path

from waitlab import analysis, formats, verifier
from waitlab.cli import note, options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file", type=options.input_path, help="MIR from before si-insert-waitcnts, or LLVM IR"
    )
    parser.add_argument("-o", dest="out", type=Path, help="where to write; standard output otherwise")
    options.add_reading(parser)
    options.add_policies(parser)


def run(args: argparse.Namespace) -> int:
    _, candidate = options.pipelines(args)
    source = formats.read(args.file, options.read_options(args))
    results = [analysis.insert(function, candidate) for function in source.functions]
    text = formats.write(source, [result.function for result in results])
    options.emit(formats.repair_for_llc(text), args.out)
    for result in results:
        _warn(result.report)
    return 0


def _warn(report: verifier.Report) -> None:
    if report.hazards:
        note("warning: the result has a hazard (lines are those of the input)")
        print(report, file=sys.stderr)
    elif report.unchecked:
        note(f"warning: {report.function.name} could not be checked in full: {report.unchecked[0].message}")
