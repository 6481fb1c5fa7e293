"""waitlab reduce"""

import argparse
from collections.abc import Iterator
from pathlib import Path

from waitlab import formats, parity
from waitlab.cli import note, options
from waitlab.cli.parity import add_llc
from waitlab.errors import WaitlabError
from waitlab.formats import Source, llc
from waitlab.formats.mir.versions import respell
from waitlab.policies import baseline_for
from waitlab.program import Function
from waitlab.words import suggest

_SYMPTOMS = {"difference": "a difference from llc", "hazard": "a hazard", "crash": "a crash of llc"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, help="MIR from before si-insert-waitcnts, or LLVM IR")
    parser.add_argument("-o", dest="out", type=Path, help="where to write; standard output otherwise")
    parser.add_argument(
        "--kernel", metavar="NAME", help="the function; otherwise the first that shows something"
    )
    parser.add_argument(
        "--for",
        dest="symptom",
        choices=tuple(_SYMPTOMS),
        help="what must stay; otherwise the first of these that is found. Hazards are those of the candidate",
    )
    add_llc(parser)
    options.add_reading(parser)
    options.add_policies(parser)


def run(args: argparse.Namespace) -> int:
    source = formats.read(args.file, options.read_options(args))
    names = [function.name for function in source.functions]
    if args.kernel not in (None, *names):
        raise WaitlabError(f"{args.file} has no function '{args.kernel}'{suggest(args.kernel, names)}")
    symptoms = [args.symptom] if args.symptom else list(_SYMPTOMS)
    llvm = baseline_for(args.llvm).llvm
    if not (args.symptom or args.llc):
        try:
            llc.find_llc(None, llvm)
        except WaitlabError as error:
            note(f"warning: looking for hazards only, since {error}")
            symptoms = ["hazard"]
    for function, symptom in _found(source, symptoms, args):
        options.emit(respell(parity.reduce(source, function, symptom), llvm), args.out)
        return 0
    sought = " or ".join(_SYMPTOMS[name] for name in symptoms)
    raise WaitlabError(f"nothing to reduce: {args.kernel or args.file} does not show {sought}")


def _found(
    source: Source, names: list[str], args: argparse.Namespace
) -> Iterator[tuple[Function, parity.Symptom]]:
    _, candidate = options.pipelines(args)
    baseline = baseline_for(candidate)
    comparisons = [] if names == ["hazard"] else parity.compare(source, args.llc, args.time_limit, baseline)
    comparisons = [each for each in comparisons if args.kernel in (None, each.function.name)]
    for comparison in comparisons:
        if comparison.failure and not comparison.crashed:
            note(f"warning: {comparison}")
    for name in names:
        if name == "hazard":
            for function in source.functions:
                if args.kernel in (None, function.name) and (hazard := parity.hazard(function, candidate)):
                    yield function, hazard
        else:
            mismatch = parity.mismatch(name == "crash", args.llc, args.time_limit, baseline)
            yield from ((each.function, mismatch) for each in comparisons if each.shows(name == "crash"))
