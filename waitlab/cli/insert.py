"""waitlab insert"""

import argparse
from pathlib import Path

from waitlab import analysis, formats
from waitlab.analysis import output
from waitlab.cli import note, options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file",
        type=options.input_path,
        help="MIR from before si-insert-waitcnts, LLVM IR, assembly, or a code object or library",
    )
    parser.add_argument("-o", dest="out", type=Path, help="where to write; standard output otherwise")
    parser.add_argument(
        "--emit",
        choices=output.FORMATS,
        help="hsaco is an object linked for loading; by default the suffix of OUT tells, or else the input",
    )
    options.add_reading(parser)
    options.add_compiler(parser)
    options.add_policies(parser)


def run(args: argparse.Namespace) -> int:
    _, candidate = options.pipelines(args)
    source = formats.read(args.file, options.read_options(args))
    chosen = output.checked_format(
        args.emit or output.format_of(args.out, source.functions[0]), source.functions[0]
    )
    results = [analysis.insert(function, candidate) for function in source.functions]
    content, notes = output.emit_all(source, results, chosen)
    options.emit(content, args.out)
    for each in notes:
        note(f"warning: {each}")
    return 0
