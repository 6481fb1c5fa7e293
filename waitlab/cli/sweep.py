"""waitlab sweep"""

import argparse
import math
import sys
from collections.abc import Iterable, Iterator
from fractions import Fraction
from pathlib import Path

import pandas as pd

from waitlab import formats, report
from waitlab.cli import layout, note, options
from waitlab.errors import WaitlabError
from waitlab.study.kernels.corpus import from_paths
from waitlab.study.running.grid import MAX_POINTS, make_grid
from waitlab.study.running.outcomes import Detail
from waitlab.study.running.results import Study
from waitlab.study.running.scheduler import RunOptions

_CELLS_AT_ONCE = 20_000  # points times kernels
_DETAILS: dict[str, Detail] = {"loop": "loops", "wait": "waits"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_corpus(parser)
    parser.add_argument(
        "--vary",
        action="append",
        default=[],
        metavar="NAME.PARAM=VALUES",
        help="an axis, as 8,12,16 or 4:32:4 with both ends included; "
        "profile, trips, waves and a figure such as profile.smem_latency can vary too",
    )
    parser.add_argument(
        "--by",
        choices=("point", "kernel", "loop", "wait"),
        default="point",
        help="a row for each point, or for each kernel, loop or changed wait at each point",
    )
    layout.add_options(parser)
    parser.add_argument(
        "--filter",
        action="append",
        default=[],
        metavar="COLUMN=VALUES",
        help="only kernels with one of these values in the manifest, as target=gfx1201,gfx1250",
    )
    parser.add_argument(
        "--split", metavar="COLUMN", help="split each point's row by a manifest column, such as kind"
    )
    parser.add_argument("--save", type=Path, metavar="FILE", help="also save the study, for wl.open_study")
    options.add_sweeping(parser)


def run(args: argparse.Namespace) -> int:
    table_format = layout.checked_format(args)
    if args.split and args.by != "point":
        raise WaitlabError(f"--split is for point rows, not for --by {args.by}")
    options.check_writable(args.save)

    axes = [(name, _values(name, text)) for name, text in (_assignment("--vary", each) for each in args.vary)]
    grid = make_grid(
        *options.pipelines(args), axes, shipped=args.baseline == "shipped", profile=options.model(args)
    )
    corpus = from_paths(args.paths, options.read_options(args))
    for column, text in (_assignment("--filter", each) for each in args.filter):
        corpus = corpus.filter(**{column: [value.strip() for value in text.split(",")]})
    if args.split:
        corpus.column(args.split)

    study = Study.run(
        corpus, grid, RunOptions(args.jobs, args.scheduler, not args.no_cache), _DETAILS.get(args.by)
    )
    if args.by != "point" and table_format == "csv" and layout.is_whole(args):
        pieces = _csv(
            study.pieces(_DETAILS.get(args.by, "kernels"), max(_CELLS_AT_ONCE // len(study.corpus), 1))
        )
        if file := options.output_file(args.out):
            formats.write_atomically(file, pieces)
        else:
            sys.stdout.writelines(pieces)
    else:
        table = study.points_by(args.split) if args.split else getattr(study, f"{args.by}s")
        options.emit(layout.render(table, table_format, args), args.out)
    if args.save:
        study.save(args.save)
    if unsafe := int(study.points["unsafe"].sum()):
        note(f"warning: at {unsafe:,} of {grid.size:,} points a kernel has a hazard that its baseline lacks")
    return options.exit_status(study.errors, "table")


def _csv(pieces: Iterable[pd.DataFrame]) -> Iterator[str]:
    for number, piece in enumerate(pieces):
        header = report.render(piece.iloc[:0], "csv") if number else ""
        yield report.render(piece, "csv").removeprefix(header)


def _assignment(flag: str, text: str) -> tuple[str, str]:
    name, equals, values = (part.strip() for part in text.partition("="))
    if not (name and equals and values):
        raise WaitlabError(f"{flag} takes a name, '=' and values with commas between them, not '{text}'")
    return name, values


def _values(name: str, text: str) -> list[str]:
    values: list[str] = []
    for item in filter(None, map(str.strip, text.split(","))):
        values += (
            _range(name, item, MAX_POINTS - len(values)) if ":" in item and name != "profile" else [item]
        )
    return values


def _range(name: str, text: str, room: int) -> list[str]:
    """In exact fractions, so that 0:1:0.1 holds 0.3 and ends on 1."""
    try:
        numbers = [_exact(part) for part in text.split(":")]
        first, last, step = numbers if len(numbers) != 2 else [*numbers, Fraction(1)]
    except (ValueError, ZeroDivisionError):
        raise WaitlabError(
            f"{name}: a range is FIRST:LAST or FIRST:LAST:STEP in numbers, not '{text}'"
        ) from None
    if step == 0 or (last - first) / step < 0:
        raise WaitlabError(
            f"{name}: steps of {float(step):g} do not lead from {float(first):g} to {float(last):g}"
        )
    if (count := math.floor((last - first) / step) + 1) > room:
        raise WaitlabError(
            f"{name}: {text} has more values than the {MAX_POINTS:,} points that a grid may have"
        )
    values = (first + step * at for at in range(count))
    return [str(value if value.denominator == 1 else float(value)) for value in values]


def _exact(text: str) -> Fraction:
    """Through a float, since `Fraction` would work out 1e999999999 in full."""
    numerator, slash, denominator = text.partition("/")
    return Fraction(repr(float(numerator))) / (Fraction(repr(float(denominator))) if slash else 1)
