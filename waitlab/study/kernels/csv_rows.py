"""Reading a CSV file as people and spreadsheets save one."""

import csv
import io
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from waitlab.errors import InputError

Rows = dict[int, dict[str, str]]  # by line number, then by column


def plain_header(name: str) -> str:
    """`Time Base` as `time_base`."""
    return re.sub(r"[\s-]+", "_", name.lower())


def read_rows(
    path: Path,
    required: Sequence[str],
    spell: Callable[[str], str] = plain_header,
    *,
    or_else: Sequence[Sequence[str]] = (),
) -> Rows:
    """The rows below the header, less blank rows, comments and repeats of the header.

    The header is the first row to name the `required` columns, or one of the sets in `or_else`. The delimiter
    is whichever finds it: Excel writes semicolons where the decimal mark is a comma.
    """
    file = str(path)
    try:
        text = path.read_text("utf-8-sig")
    except (OSError, UnicodeError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it is not UTF-8 text; save it as CSV UTF-8"
        raise InputError(file, 0, str(cause)) from None
    for delimiter in ",;\t|":
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        try:
            rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
        except csv.Error as error:
            raise InputError(file, reader.line_num, str(error)) from None
        for at, (line, row) in enumerate(rows):
            header = list(map(spell, row))
            if any(set(names) <= set(header) for names in (required, *or_else)):
                body = [each for each in rows[at + 1 :] if any(each[1]) and each[1] != row]
                return _under(header, line, body, file)
    wanted = "; or ".join(map(", ".join, (required, *or_else)))
    raise InputError(file, 0, f"no row names the column{'s' * (len(required) > 1)} {wanted}")


def _under(header: list[str], header_line: int, rows: list[tuple[int, list[str]]], file: str) -> Rows:
    named = [name for name in header if name]
    if repeated := sorted({name for name in named if named.count(name) > 1}):
        raise InputError(file, header_line, f"the column {repeated[0]} appears twice")
    records = {}
    for line, row in rows:
        if row[0].startswith("#"):
            continue
        if any(row[len(header) :]):
            raise InputError(file, line, "more cells than the header has; does one hold a comma?")
        cells = zip(header, row + [""] * len(header), strict=False)
        records[line] = {name: cell for name, cell in cells if name}
    return records
