"""waitlab compare"""

import argparse

from waitlab import report
from waitlab.cli import layout, options
from waitlab.policies import baseline_for
from waitlab.study.conclusions.builds import compare_builds


def add_arguments(parser: argparse.ArgumentParser) -> None:
    for name in ("old", "new"):
        parser.add_argument(
            name, type=options.input_path, help=f"the {name} build: a file, folder or library"
        )
    parser.add_argument(
        "--by", choices=("kernel", "total"), default="kernel", help="a row for each kernel or figure"
    )
    layout.add_options(parser)
    parser.add_argument("--mcpu", help="the target, such as gfx942; of a library, it selects")
    parser.add_argument("--mattr", help="target features, such as +wavefrontsize64")
    options.add_baseline(parser)
    options.add_model(parser)
    options.add_workers(parser)


def run(args: argparse.Namespace) -> int:
    table_format = layout.checked_format(args)
    builds = compare_builds(
        args.old,
        args.new,
        mcpu=args.mcpu,
        mattr=args.mattr,
        baseline=baseline_for(args.llvm),
        profile=options.model(args),
        jobs=args.jobs,
        scheduler=args.scheduler,
        cache=not args.no_cache,
    )
    text = layout.render(builds.table if args.by == "kernel" else builds.totals, table_format, args)
    if table_format == "text":
        totals = (
            [report.render(builds.totals, "text", anonymous=args.anonymous)] if args.by == "kernel" else []
        )
        text = "\n".join([text, *totals, *builds.notes]).rstrip("\n") + "\n"
    options.emit(text, args.out)
    return options.exit_status(builds.errors, "table")
