"""llc's answers for the corpus, the examples and the regression cases, so that parity is tested without llc.

    python -m tests.parity.recorded                                       # llc22.csv, from llc-22
    python -m tests.parity.recorded --llvm 24 --llc tests/parity/llc24.py   # llc24.csv

It asks about every file again, which takes minutes. Given patterns such as 'tests/*', it asks only about
those files and the ones that have no answer yet.
"""

import argparse
import csv
from fnmatch import fnmatch
from pathlib import Path

from waitlab import formats, parity
from waitlab.formats import llc

ROOT = Path(__file__).parents[2]
FOLDERS = ("data/corpus", "data/examples", "tests/engine", "tests/verifier/llvm_faults")
RANDOM = {22: 600, 24: 1000}  # how many functions; the version is the seed


def table(llvm):
    return Path(__file__).with_name(f"llc{llvm}.csv")


def files(llvm=22):
    """The name of each recorded file, with a way to read it. A folder llvm24 is for that version alone."""
    for folder in FOLDERS:
        for path in sorted((ROOT / folder).rglob("*.mir*")):
            if llvm > 22 or path.parent.name != "llvm24":
                yield path.relative_to(ROOT).as_posix(), lambda path=path: formats.read(path)
    for name, text in parity.random_files(RANDOM[llvm], llvm, llvm=llvm):
        yield name, lambda name=name, text=text: formats.parse(text, name)


def load(llvm=22):
    """For each file, a digest for each function in turn; "-" where llc crashes."""
    with table(llvm).open(newline="") as stream:
        return {name: digests.split() for name, digests in csv.reader(stream)}


def ask(source, llvm=22, program=None, time_limit=llc.TIME_LIMIT):
    answers = llc.insert_waits(source, program, time_limit, llvm=llvm).values()
    assert all(answer.crashed for answer in answers if isinstance(answer, llc.Failure)), (
        source.file,
        answers,
    )
    return ["-" if isinstance(answer, llc.Failure) else parity.digest(answer, llvm) for answer in answers]


def record(llvm, program, patterns):
    known = load(llvm) if patterns else {}
    known = {name: row for name, row in known.items() if not any(fnmatch(name, each) for each in patterns)}
    rows = [(name, " ".join(known.get(name) or ask(read(), llvm, program))) for name, read in files(llvm)]
    with table(llvm).open("w", newline="") as stream:
        csv.writer(stream, lineterminator="\n").writerows(rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("patterns", nargs="*")
    parser.add_argument("--llvm", type=int, choices=RANDOM, default=22)
    parser.add_argument("--llc")
    given = parser.parse_args()
    record(given.llvm, given.llc, given.patterns)
