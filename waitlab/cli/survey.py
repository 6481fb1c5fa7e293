"""waitlab survey"""

import argparse
from pathlib import Path

from waitlab.cli import BAD_INPUT, note, options
from waitlab.errors import WaitlabError
from waitlab.report.tables import render
from waitlab.study.kernels.corpus import load
from waitlab.study.survey import questions, thresholds
from waitlab.study.survey.results import open_survey
from waitlab.study.survey.running import DETAILED, survey


def add_arguments(parser: argparse.ArgumentParser) -> None:
    about = "libraries, wheels, code objects, assembly or folders; otherwise the bundled survey is shown"
    parser.add_argument("paths", nargs="*", type=Path, metavar="PATH", help=about)
    parser.add_argument("--mcpu", help="the target, such as gfx1201; otherwise all that the files hold")
    parser.add_argument(
        "--share", type=float, default=1.0, help="of the distinct kernels to take (default: 1)"
    )
    parser.add_argument(
        "--detailed",
        type=float,
        default=DETAILED,
        metavar="SHARE",
        help=f"of those, to run best and the other costly columns on (default: {DETAILED})",
    )
    parser.add_argument(
        "--jobs", type=options.count, metavar="N", help="local processes; one a core otherwise"
    )
    parser.add_argument("--save", type=Path, metavar="DIR", help="keep the survey here, for wl.open_survey")


def run(args: argparse.Namespace) -> int:
    if args.save and args.save.exists() and not args.save.is_dir():
        raise WaitlabError(f"cannot save a survey to {args.save}: it is not a folder")
    errors = []
    if args.paths:
        corpus = load(*args.paths, mcpu=args.mcpu)
        found = survey(corpus, share=args.share, detailed=args.detailed, jobs=args.jobs)
        errors = corpus.errors
    else:
        found = open_survey().filter(target=args.mcpu) if args.mcpu else open_survey()
    if args.save:
        note(f"saved {found.save(args.save)}")
    tables = (
        questions.coverage(found),
        questions.funnel(found),
        questions.heuristics(found),
        thresholds.one_at_a_time(found),
        questions.strictness(found),
        questions.hazards(found),
    )
    print("\n\n".join(render(table).rstrip() for table in tables if len(table)))
    return BAD_INPUT if errors else 0
