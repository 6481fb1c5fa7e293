"""The options that choose what an exported table shows."""

import argparse
from typing import Any

import pandas as pd

from waitlab import report
from waitlab.cli import options
from waitlab.report.tables import ALL
from waitlab.report.tables.latex import PAGE_WIDTH, check_width, label_for


def add_options(parser: argparse.ArgumentParser) -> None:
    default = "(default: all, but in LaTeX what suits a paper)"
    parser.add_argument(
        "--columns", metavar="NAMES", help=f"the columns, with commas between, or {ALL} {default}"
    )
    parser.add_argument(
        "--rows", type=_rows, metavar="N", help=f"so many rows from the top, or {ALL} {default}"
    )
    add_paper_options(parser)


def add_paper_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--tex-width",
        type=options.count,
        default=PAGE_WIDTH,
        metavar="POINTS",
        help=f"the widest that a LaTeX table may be (default {PAGE_WIDTH:g}; about 500 across two columns)",
    )
    parser.add_argument(
        "--anonymous",
        action="store_true",
        help="leave the tool's name, hashes and paths out of tables and figures",
    )


def check(args: argparse.Namespace) -> None:
    check_width(args.tex_width)


def is_whole(args: argparse.Namespace) -> bool:
    return args.columns in (None, ALL) and args.rows in (None, ALL) and not args.anonymous


def render(table: pd.DataFrame, format: str, args: argparse.Namespace) -> str:
    columns: Any = args.columns
    if columns not in (None, ALL):
        columns = [name.strip() for name in columns.split(",") if name.strip()]
    label = label_for(args.out.name.partition(".tex")[0]) if args.out and str(args.out) != "-" else None
    return report.render(
        table,
        format,
        label=label,
        width=args.tex_width,
        columns=columns,
        rows=args.rows,
        anonymous=args.anonymous,
    )


def _rows(text: str) -> int | str:
    return ALL if text == ALL else options.count(text)
