"""waitlab trace"""

import argparse
import json
from pathlib import Path

from waitlab.analysis import hardware
from waitlab.cli import options


def _engines(text: str) -> list[int]:
    if not all(part.strip().isdecimal() for part in text.split(",")):
        raise argparse.ArgumentTypeError(f"expected numbers such as 0,1, not '{text}'")
    return [int(part) for part in text.split(",")]


def add_reading(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--mcpu", required=True, help="the GPU that was traced, such as gfx950")
    parser.add_argument("--mattr", help="target features, such as +wavefrontsize64")
    parser.add_argument("--engines", type=_engines, metavar="N,N", help="read only these shader engines")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="a ui_output_* folder, or its parent")
    add_reading(parser)
    options.add_profile(parser)
    parser.add_argument(
        "--format",
        choices=("text", "json", "html"),
        default="text",
        help="html has the table and the listing",
    )
    parser.add_argument("--top", type=options.count, metavar="N", help="in text, only the N dearest waits")
    parser.add_argument("-o", "--out", type=Path, help="write to this file")


def run(args: argparse.Namespace) -> int:
    report = hardware.trace(args.folder, args.mcpu, args.profile, mattr=args.mattr, engines=args.engines)
    if args.format == "json":
        text = json.dumps(report.to_dict(), indent=1) + "\n"
    elif args.format == "text":
        text = report.text(args.top) + "\n"
    else:
        from waitlab.report import markup, traces
        from waitlab.study.conclusions.traces import TracedKernel

        text = markup.page(report.title, traces.trace_html(TracedKernel(**vars(report))))
    options.emit(text, args.out)
    return 0
