"""When a file takes the assembler, and reading what the assembler makes of it."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain, count

from waitlab.errors import InputError
from waitlab.formats.assembly import assembler, directives, encodings
from waitlab.formats.assembly.assembler import FIRST_ID, Line
from waitlab.formats.assembly.flow import DATA
from waitlab.formats.assembly.functions import has_second_entry
from waitlab.formats.assembly.jumps import READS_PC, destinations
from waitlab.formats.assembly.listing import Listing
from waitlab.formats.assembly.syntax import SYMBOL, integer, names_in
from waitlab.formats.assembly.text import Scan
from waitlab.isa import Target

_SWITCH = re.compile(rf"\s*(\.\w+)\s*(({SYMBOL})?(.*))")


def unsettled_branch(scan: Scan) -> InputError | None:
    """The first branch by a number of words, or by a symbol that stands for one."""
    for listing in scan.listings:
        for position, to in listing.branches.items():
            if (
                not scan.has_label(str(to))
                and not {name.lower() for name in names_in(str(to))} - scan.assigned
            ):
                line = listing.instructions[position].line
                return InputError(scan.file, line, "a branch by a number of words takes the assembler")
    return None


def may_settle_more(scan: Scan) -> bool:
    """Whether the assembler may know what the scan does not: an alias, encoded instructions, or sizes."""
    for listing in scan.listings:
        opcodes = {each.opcode for each in listing.instructions}
        is_data = {op.name.endswith(DATA) for op in opcodes if not op.known}
        if False in is_data or (is_data and any(_runs_of_data(listing, scan))):
            return True
        kernels = (name for name in scan.symbols.preloading if name in listing.labels)
        if any(
            has_second_entry(k, scan.symbols, scan.target_for(k)) and listing.preload_entry(k) is None
            for k in kernels
        ):
            return True
        if any(op.name in READS_PC for op in opcodes) and _counts_bytes(listing):
            return True
    return False


def _counts_bytes(listing: Listing) -> bool:
    """Whether a jump that could not be followed may go by a number of bytes."""
    code = listing.instructions
    return any(
        to is None and any(each.opcode.name in READS_PC for each in near)
        for position, to in destinations(listing)[0].items()
        for near in [code[max(position - 8, 0) : position + 1]]
        if position not in listing.branches and not any("@" in each.text for each in near)
    )


def _runs_of_data(listing: Listing, scan: Scan) -> Iterator[list[int]]:
    """The ids in each run of data that control may reach. A table after the end of the code is left alone."""
    code, symbols = listing.instructions, scan.symbols
    entered = {*listing.branches.values(), *symbols.functions, *symbols.exported}
    labelled = {label.position for label in listing.labels.values()}
    reached = {label.position for name, label in listing.labels.items() if name in entered}
    run: list[int] = []
    is_live = True
    for position, instruction in enumerate(code):
        is_data = instruction.opcode.name.endswith(DATA)
        if run and (not is_data or position in labelled or position in listing.pads):
            yield run
            run = []
        is_live = is_live or position in reached
        if is_data and is_live:
            run.append(instruction.id)
        elif not is_data:
            is_live = not instruction.opcode.no_fallthrough
    if run:
        yield run


def scan_expanded(text: str, file: str, target_for: Callable[[str], Target], limit: int) -> Scan:
    """`text` has no comments."""
    lines = _in_layout_order(assembler.expand(text, file, target_for(""), limit))
    scan = _scan(lines, file, target_for)
    if runs := [run for listing in scan.listings for run in _runs_of_data(listing, scan)]:
        given = [[lines[id - FIRST_ID] for id in run] for run in runs]
        made = encodings.decoded(given, file, target_for(""), limit)
        replaced = dict(zip(chain(*runs), chain(*made), strict=True))
        lines = [each for id, line in enumerate(lines, FIRST_ID) for each in replaced.get(id, [line])]
        scan = _scan(lines, file, target_for)
    return scan


def _in_layout_order(lines: list[Line]) -> list[Line]:
    """`lines` with those of each subsection moved to the end of their section, where they are laid out."""
    main: list[Line] = []
    later: dict[tuple[int, str], list[Line]] = {}
    entering, current = Line(1, "\t.text", 0), main
    for line in lines:
        found = _SWITCH.fullmatch(line.text)
        if found and found[1] in directives.SECTIONS:
            number = 0 if found[1] == ".section" else integer(found[2].strip()) or 0
            if found[1] != ".subsection":
                entering = line if found[1] == ".section" else line._replace(text=f"\t{found[1]}")
            current = later.setdefault((number, entering.text), []) if number else main
            line = entering._replace(number=line.number)
        current.append(line)
    return main + [line for key in sorted(later) for line in later[key]]


def _scan(lines: list[Line], file: str, target_for: Callable[[str], Target]) -> Scan:
    """The lines are read under their ids, and then given the numbers that they have in the user's file."""

    def number(id: int) -> int:
        return lines[id - FIRST_ID].number

    scan = Scan(file, target_for, lines)
    try:
        scan.read(zip(count(FIRST_ID), (line.text for line in lines)))
    except InputError as error:
        scan.fault = error
    if scan.fault:
        raise InputError(file, number(scan.fault.line), scan.fault.cause)
    for listing in scan.listings:
        listing.labels = {
            name: label._replace(line=number(label.line)) for name, label in listing.labels.items()
        }
        listing.instructions = [replace(each, line=number(each.id)) for each in listing.instructions]
        listing.sizes = {each.id: lines[each.id - FIRST_ID].size for each in listing.instructions}
    return scan
