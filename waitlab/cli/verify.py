"""waitlab verify"""

import argparse
import gc
import itertools
import json
import sys
import uuid
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from tqdm import tqdm

from waitlab import formats, workers
from waitlab.analysis import awaits_insertion
from waitlab.analysis.checking import Checker
from waitlab.cli import BAD_INPUT, options
from waitlab.errors import InputError
from waitlab.policies import baseline_for

_EXIT_CODES = {"unreadable": BAD_INPUT, "hazard": 1, "incomplete": 3}  # the first that applies
_FILES_A_PROCESS = 40  # to repay starting it


class _Printed(NamedTuple):
    """All that is printed of one function or bad file. It keeps no code alive, and can cross processes."""

    record: dict[str, Any]
    text: str
    advice: str = ""  # for standard error


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths",
        nargs="+",
        type=options.input_path,
        metavar="PATH",
        help="MIR, assembly, IR, binaries, folders",
    )
    options.add_verifying(parser)
    options.add_reading(parser)
    options.add_compiler(parser)
    options.add_baseline(parser)
    options.add_workers(parser)


def run(args: argparse.Namespace) -> int:
    gc.set_threshold(50_000)  # at the usual 700, a fifth of the time goes on looking for cycles
    reading, llvm = options.read_options(args, with_waits=True), baseline_for(args.llvm).llvm
    checker = Checker(reading, args.against, tuple(args.without_rule), llvm)
    files = formats.find(args.paths)
    tally: Counter[str] = Counter()
    records = []
    checked = _check_all(checker, files, args.jobs, args.scheduler)
    for record, text, advice in tqdm(checked, unit=" kernels", delay=1, disable=None, leave=False):
        tally["unreadable" if "error" in record else record["verdict"]] += 1
        if "error" in record:
            tqdm.write(f"waitlab: error: {text}", sys.stderr)
        elif args.format == "text":
            tqdm.write(text)
        if advice:
            tqdm.write(f"waitlab: {advice}", sys.stderr)
        if args.format == "json":
            records.append(record)
    if args.format == "json" and tally.total() > (tally["unreadable"] if len(files) == 1 else 0):
        print(json.dumps(records, indent=1))
    elif tally.total() > 1:
        print(", ".join(f"{count} {verdict}" for verdict, count in tally.most_common()))
    return next((status for outcome, status in _EXIT_CODES.items() if tally[outcome]), 0)


def _check_all(
    checker: Checker, files: list[Path], jobs: int | None, scheduler: str | None
) -> Iterator[_Printed]:
    """In the order of the files. One file stays in this process, so that a library streams."""
    worth = len(files) // _FILES_A_PROCESS
    jobs = min(jobs, len(files)) if jobs else min(worth, workers.cores()) if worth > 1 else 1
    if scheduler is None and jobs == 1:
        yield from (each for file in files for each in _check_file(checker, file))
        return
    # Dask's workers read the files themselves, from a working folder of their own.
    against = checker.against and checker.against.absolute()
    shared = (uuid.uuid4(), checker.options, against, checker.without, checker.llvm)
    with workers.pool(jobs, scheduler) as executor:
        calls = (partial(_elsewhere, shared, file, file.absolute()) for file in files)
        yield from itertools.chain.from_iterable(workers.in_order(executor, calls))


def _elsewhere(shared: tuple[Any, ...], given: Path, file: Path) -> list[_Printed]:
    def named(value: Any) -> Any:
        return value.replace(str(file), str(given)) if isinstance(value, str) else value

    return [
        _Printed({key: named(value) for key, value in record.items()}, named(text), advice)
        for record, text, advice in _check_file(_checker_of_run(*shared), file)
    ]


@lru_cache(maxsize=1)
def _checker_of_run(run: uuid.UUID, *arguments: Any) -> Checker:
    """One for each worker and run, since it keeps the inputs that it has read."""
    return Checker(*arguments)


def _check_file(checker: Checker, file: Path) -> Iterator[_Printed]:
    for result in checker.check(file):
        if isinstance(result, InputError):
            blank: dict[str, Any] = {
                "kernel": None,
                "target": None,
                "verdict": "incomplete",
                "hazards": [],
                "warnings": [],
            }
            yield _Printed({"file": str(file), **blank, "unchecked": [], "error": str(result)}, str(result))
        elif result.hazards and awaits_insertion(result.function):
            advice = f"'{result.function.name}' has not had its waits yet; `waitlab insert` gives them"
            yield _Printed(result.to_dict(), str(result), advice)
        else:
            yield _Printed(result.to_dict(), str(result))
