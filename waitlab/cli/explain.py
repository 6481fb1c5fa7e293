"""waitlab explain"""

import argparse
import json

from waitlab import analysis, formats
from waitlab.analysis.checking import Checker
from waitlab.cli import note, options
from waitlab.policies import describe
from waitlab.words import counted


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file", type=options.input_path, help="code that has its waits: MIR, assembly, IR or a binary"
    )
    parser.add_argument(
        "--insert", action="store_true", help="the file has no waits yet: explain the candidate's"
    )
    options.add_verifying(parser)
    options.add_reading(parser)
    options.add_compiler(parser)
    options.add_policies(parser)
    options.add_model(parser)


def run(args: argparse.Namespace) -> int:
    _, candidate = options.pipelines(args)
    inserts = args.insert or any((args.without, args.base, args.policy, args.set))
    checker = Checker(options.read_options(args, with_waits=not inserts), args.against)
    model, records = options.model(args), []
    for function in formats.stream(args.file, checker.options):
        against = checker.input_of(function)
        if inserts or (against is None and analysis.awaits_insertion(function)):
            if not inserts:
                note(
                    f"'{function.name}' has not had its waits yet; explaining those of {describe(candidate)}"
                )
            result = analysis.insert(function, candidate)
            function, against = result.function, result.insertion.original
        explanations = analysis.explain(function, against, model, without=args.without_rule)
        if args.format == "json":
            records += [explanation.to_dict() for explanation in explanations]
            continue
        cycles = analysis.modelled(function, model)
        print(
            f"{function.name} on {function.target.name}: {counted(len(explanations), 'wait')}, "
            f"largest stall first; {cycles.cycles:,.0f} modelled cycles "
            f"(profile {cycles.profile}, {counted(cycles.trips, 'trip')}, {counted(cycles.waves, 'wave')})"
        )
        for explanation in explanations:
            print(explanation)
    if args.format == "json":
        print(json.dumps(records, indent=1))
    return 0
