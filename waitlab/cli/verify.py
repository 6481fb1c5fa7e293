"""waitlab verify"""

import argparse
import json
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from tqdm import tqdm

from waitlab import formats
from waitlab.analysis.checking import Checker
from waitlab.cli import BAD_INPUT, options
from waitlab.errors import InputError

HAZARD, INCOMPLETE = 1, 3


class _Outcome(NamedTuple):
    """All that is printed of one function or bad file. It keeps no code alive, and can cross processes."""

    record: dict[str, Any]
    text: str


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths", nargs="+", type=Path, metavar="PATH", help="MIR, assembly, IR, binaries, folders"
    )
    options.add_verifying(parser)
    options.add_reading(parser)
    options.add_workers(parser)


def run(args: argparse.Namespace) -> int:
    checker = Checker(options.read_options(args, with_waits=True), args.against, tuple(args.without_rule))
    files = formats.find(args.paths, final=True)
    tally: Counter[str] = Counter()
    records = []
    outcomes = (outcome for file in files for outcome in _outcomes(checker, file))
    for record, text in tqdm(outcomes, unit=" kernels", delay=1, disable=None, leave=False):
        tally["unreadable" if "error" in record else record["verdict"]] += 1
        if "error" in record:
            tqdm.write(f"waitlab: error: {text}", sys.stderr)
        elif args.format == "text":
            tqdm.write(text)
        if args.format == "json":
            records.append(record)
    if args.format == "json" and tally.total() > (tally["unreadable"] if len(files) == 1 else 0):
        print(json.dumps(records, indent=1))
    elif tally.total() > 1:
        print(", ".join(f"{count} {verdict}" for verdict, count in tally.most_common()))
    return (
        BAD_INPUT
        if tally["unreadable"]
        else HAZARD
        if tally["hazard"]
        else INCOMPLETE
        if tally["incomplete"]
        else 0
    )


def _outcomes(checker: Checker, file: Path) -> Iterator[_Outcome]:
    for result in checker.check(file):
        if isinstance(result, InputError):
            blank = {"kernel": None, "target": None, "verdict": "incomplete", "hazards": [], "warnings": []}
            yield _Outcome({"file": str(file), **blank, "unchecked": [], "error": str(result)}, str(result))
        else:
            yield _Outcome(result.to_dict(), str(result))
