"""llc's answers for the corpus, the examples and the regression cases, so that parity is tested without llc.

`python -m tests.parity.recorded` asks llc-22 again and rewrites llc22.csv.
"""

import csv
from pathlib import Path

from waitlab import formats
from waitlab.analysis import parity
from waitlab.formats import llc

ROOT = Path(__file__).parents[2]
TABLE = Path(__file__).with_name("llc22.csv")
FOLDERS = ("data/corpus", "data/examples", "tests/engine", "tests/verifier/llvm_faults")
RANDOM = {"count": 600, "seed": 22}


def files():
    """The name of each recorded file, with a way to read it."""
    for folder in FOLDERS:
        for path in sorted((ROOT / folder).rglob("*.mir*")):
            yield path.relative_to(ROOT).as_posix(), lambda path=path: formats.read(path)
    for name, text in parity.random_files(**RANDOM):
        yield name, lambda name=name, text=text: formats.parse(text, name)


def load():
    """For each file, a digest for each function in turn; "-" where llc crashes."""
    with TABLE.open(newline="") as stream:
        return {name: digests.split() for name, digests in csv.reader(stream)}


def ask(source):
    answers = llc.insert_waits(source).values()
    assert all(answer.crashed for answer in answers if isinstance(answer, llc.Failure)), answers
    return ["-" if isinstance(answer, llc.Failure) else parity.digest(answer) for answer in answers]


if __name__ == "__main__":
    rows = [(name, " ".join(ask(read()))) for name, read in files()]
    with TABLE.open("w", newline="") as stream:
        csv.writer(stream, lineterminator="\n").writerows(rows)
