"""Small inputs, each a sample of a kind of fault or false alarm, with the verdicts that are right.

A row of expected.csv gives the target where the file names none, the accepted verdicts with `|` between them,
and the hazard's line where only one will do. `warning` is safe with a warning; `refused` is a clear error.
"""

import csv
from pathlib import Path

import pytest

from waitlab import formats
from waitlab.errors import InputError
from waitlab.verifier import check

FOLDER = Path(__file__).parent
ROWS = list(csv.DictReader((FOLDER / "expected.csv").read_text("utf-8").splitlines()))


def outcome(row):
    """The words that describe a file's worst verdict, and the lines of its hazards."""
    try:
        source = formats.read(FOLDER / row["file"], formats.ReadOptions(mcpu=row["mcpu"] or None))
    except InputError:
        return {"refused"}, []
    reports = [check(function) for function in source.functions]
    worst = min((report.verdict for report in reports), key=["hazard", "incomplete", "safe"].index)
    warned = worst == "safe" and any(report.warnings for report in reports)
    return {worst, "warning"} if warned else {worst}, [each.line for r in reports for each in r.hazards]


@pytest.mark.needs("llvm-mc-22")
@pytest.mark.parametrize("row", ROWS, ids=lambda row: row["file"])
def test_verdict(row):
    verdicts, lines = outcome(row)
    assert verdicts & set(row["accepted"].split("|"))
    assert not row["line"] or int(row["line"]) in lines
