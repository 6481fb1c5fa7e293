"""A file of assembly as lines that can be edited by the id of their instruction."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from waitlab.errors import InputError
from waitlab.formats.assembly import directives
from waitlab.formats.assembly.assembler import FIRST_ID, Line
from waitlab.formats.assembly.comments import without_comments
from waitlab.formats.assembly.listing import LABEL

_LABELS = re.compile(rf"\s*(?:{LABEL})*")
_OPENS = re.compile(r"\.(?:macro|rept?|irpc?)\b", re.IGNORECASE)
_CLOSES = re.compile(r"\.(?:endm|endmacro|endr)\b", re.IGNORECASE)
_MACRO_NAME = re.compile(r"\.macro\s+([\w.$]+)", re.IGNORECASE)
_WORD = re.compile(r"([\w.$]*)\s*(=)?")
_NUMBERED_LABEL = re.compile(r"^\s*\d+\s*:|(?<![\w.$])\d+[bf]\b")
_UNSEEN = re.compile(r"\s*\.(?:amdgcn_target|(?:amd_)?amdgpu_(?:hsa_|pal_)?metadata)\b", re.IGNORECASE)
_DESCRIPTOR_END = re.compile(r"\.end_amdhsa_kernel\b", re.IGNORECASE)


@dataclass
class Row:
    """One line, and what is to be done with it."""

    text: str
    bare: str  # without its comments, and the rest where it was
    code: str | None = None  # in place of its instruction; empty to remove that
    before: list[str] = field(default_factory=list)  # lines between its labels and its instruction
    after: list[str] = field(default_factory=list)

    def parts(self) -> tuple[str, str, str]:
        """What stands before the statement, the statement, and what follows it."""
        start, end = _LABELS.match(self.bare).end(), len(self.bare.rstrip())  # type: ignore[union-attr]
        return self.text[:start], self.text[start:end], self.text[max(start, end) :]

    def printed(self) -> Iterator[str]:
        if self.code is None and not self.before and not self.after:
            yield self.text
            return
        head, code, tail = self.parts()
        code = code if self.code is None else self.code
        margin = "\t" if head.strip() else head
        if self.before and head.strip():
            yield head.rstrip()
            head = margin
        yield from _indented(self.before, margin)
        opened = ""
        if self.after and _opens_comment(tail):
            tail, opened = "", tail
        if (line := head + code + (tail if code else tail.lstrip())).strip():
            yield line if code else line.rstrip()
        yield from _indented(self.after, margin)
        yield from [opened] * bool(opened)


def _indented(lines: list[str], margin: str) -> list[str]:
    return [line if line.endswith(":") else margin + line for line in lines]


def _opens_comment(text: str) -> bool:
    return text.lstrip().startswith("/*") and text.rfind("/*") > text.rfind("*/")


def plain_rows(text: str, file: str) -> list[Row]:
    rows: list[Row] = []
    # A statement that goes on after a comment of several lines takes those lines into its row.
    open_row: Row | None = None
    for line, bare in zip(text.split("\n"), without_comments(text, file).split("\n"), strict=True):
        if open_row:
            open_row.text += "\n" + line
        rows.append(Row("", "", code="") if open_row else Row(line, bare))
        last: Row = open_row or rows[-1]
        open_row = last if len(last.text) < len(last.bare.rstrip()) else None
    return rows


def expanded_rows(written: list[Row], lines: Sequence[Line], file: str) -> tuple[list[Row], dict[int, Row]]:
    """The file with what its macros made in their place, and the row of each instruction by its id.

    `lines` are the assembler's. A statement that stands for itself alone stays in the user's words.
    """
    repeated = _repeated(written, file)
    macros = {found[1].lower() for row in written if (found := _MACRO_NAME.search(row.bare))}
    made: dict[int, list[tuple[int, Line]]] = defaultdict(list)  # by the line after which they go
    latest = 0
    for number, group in groupby(enumerate(lines, FIRST_ID), lambda pair: pair[1].number):
        latest = max(latest, number)
        made[latest] += group
    by_id: dict[int, Row] = {}
    rows, in_descriptor = [], False
    for number, row in enumerate(written, 1):
        head, code, tail = row.parts()
        results = made.get(number, [])
        sized = [(id, line) for id, line in results if line.size]
        is_own = (
            number not in repeated
            and {line.number for _, line in results} == {number}
            and _stands_alone(row, [line for _, line in results], macros)
        )
        if is_own or in_descriptor or not row.bare.strip() or _UNSEEN.match(row.bare):
            rows.append(row)
            by_id |= {id: row for id, _ in sized}
            is_opening = is_own and code.lower().startswith(".amdhsa_kernel")
            in_descriptor = is_opening or (in_descriptor and not _DESCRIPTOR_END.match(code))
            continue
        closing = [Row(head[: head.index("*/") + 2], "")] if "*/" in head.partition("/*")[0] else []
        comment = [Row("\t" + tail.strip(), "")] if tail.strip() else []
        rows += closing + (comment if not _opens_comment(tail) else [])
        for id, line in results:
            if line.text.strip():
                text = line.data or line.text.rstrip()
                by_id[id] = Row(f"{text}  ; {line.text}" if line.data else text, text)
                rows.append(by_id[id])
        rows += comment if _opens_comment(tail) else []
    return rows, by_id


def _repeated(written: list[Row], file: str) -> set[int]:
    """The numbers of the lines that define a macro or a repetition."""
    found, depth, conditions = set(), 0, 0
    for number, row in enumerate(written, 1):
        code = row.parts()[1].lower()
        depth += bool(_OPENS.match(code))
        if depth:
            found.add(number)
        depth = max(0, depth - bool(_CLOSES.match(code)))
        conditions += code.startswith(".if") - code.startswith(".endif")
        if (depth or conditions) and _UNSEEN.match(row.text):
            raise InputError(file, number, "metadata or a target within a macro or .if cannot be written out")
    return found


def _stands_alone(row: Row, results: list[Line], macros: set[str]) -> bool:
    """Whether a statement means the same in a file that has no macros."""
    found = _WORD.match(row.parts()[1].lower())
    assert found is not None
    word, is_assignment = found.groups()
    instructions = [line.text.strip() for line in results if line.size]
    if word in macros or _NUMBERED_LABEL.search(row.bare) or any(line.data is not None for line in results):
        return False
    if instructions:
        return len(instructions) == 1 and instructions[0].startswith(word)
    return bool(is_assignment) or not word or directives.is_known(word)
