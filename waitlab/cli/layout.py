"""The options that choose where a table goes, in which format, and what it shows."""

import argparse
from pathlib import Path
from typing import Any

import pandas as pd

from waitlab import report
from waitlab.cli import options
from waitlab.errors import WaitlabError
from waitlab.report.files import label_for
from waitlab.report.tables import FORMATS
from waitlab.report.tables.latex import PAGE_WIDTH, check_width
from waitlab.report.tables.options import ALL


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o", dest="out", type=Path, help="where to write the table; standard output otherwise"
    )
    parser.add_argument("--format", choices=list(FORMATS), help="otherwise from the suffix of OUT, or text")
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


def checked_format(args: argparse.Namespace) -> str:
    """The format of the table, once it is plain that it can be written: the work may take long."""
    file = options.output_file(args.out)
    chosen: str = args.format or (report.format_of(file) if file else "text")
    if chosen not in FORMATS:
        raise WaitlabError(f"a table cannot be written as {chosen}; use {', '.join(FORMATS)}")
    options.check_writable(file)
    check_width(args.tex_width)
    return chosen


def is_whole(args: argparse.Namespace) -> bool:
    return args.columns in (None, ALL) and args.rows in (None, ALL) and not args.anonymous


def render(table: pd.DataFrame, format: str, args: argparse.Namespace) -> str:
    columns: Any = args.columns
    if columns not in (None, ALL):
        columns = [name.strip() for name in columns.split(",") if name.strip()]
    file = options.output_file(args.out)
    return report.render(
        table,
        format,
        label=label_for(file) if file else None,
        width=args.tex_width,
        columns=columns,
        rows=args.rows,
        anonymous=args.anonymous,
    )


def _rows(text: str) -> int | str:
    return ALL if text == ALL else options.count(text)
