"""What `llvm-objdump -d` prints."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from waitlab.formats.assembly.decoder import InstructionParser, unknown_instruction
from waitlab.formats.assembly.flow import DATA
from waitlab.formats.assembly.listing import Label, Listing
from waitlab.formats.faults import BadSyntax
from waitlab.program import Instruction, Operand

_SYMBOL = re.compile(r"(?:([0-9a-fA-F]{8,16}) )?<(.*)>:")
_ENCODING = re.compile(r"([0-9a-fA-F]{8,16}):(?: [0-9a-fA-F]{4}([0-9a-fA-F]{4}))?")
_WORD = re.compile(r" [0-9a-fA-F]{8}\b")
_SECTION = re.compile(r"disassembly of section (.*):", re.IGNORECASE)
_RELOCATION = re.compile(r"[0-9a-fA-F]+: +R_AMDGPU_(\w+)\s+(\S+)")
_ADDED = re.compile(
    r"\.\.\.$|(?:[\w.$]+:\s*)?(?!r_amdgpu)(?:[a-z]+_\w+|exp|export|\.\w+)(?:\s|$)", re.IGNORECASE
)
_BANK_NOTE = re.compile(r" ?/\*[^*]*\*/")
_DATA_SECTION = re.compile(r"\.(?!text)", re.IGNORECASE)
_SOURCE_LINE = re.compile(r"^[ \t]*+(?:[\w.$]++:[ \t]*(?:$|//|;)|\.(?:globl|amdgcn_target)\b)", re.MULTILINE)
_LOOKS_LIKE = re.compile(r"// [0-9A-F]{12}: [0-9A-F]{8}", re.IGNORECASE)


def is_dump(text: str) -> bool:
    """People make sources out of dumps and keep the comments, whose addresses then mean nothing."""
    return _LOOKS_LIKE.search(text) is not None and _SOURCE_LINE.search(text) is None


def listings(
    lines: Iterable[tuple[str, int]], file: str, decoder: InstructionParser, sizes: Mapping[str, int]
) -> Iterator[Listing]:
    """The code in numbered `lines`: a listing for each section, and for each function whose size is given."""
    listing, address, end, last, is_code = Listing(file), 0, 0, None, True
    for line, number in lines:
        text, _, note = line.partition("// ")  # the blank tells it from the end of a `/*v256*/` just before
        text = text.strip()
        encoding = _ENCODING.match(note)
        if encoding and text and is_code:
            address = int(encoding[1], 16)
            if end and address >= end:
                yield from _finished(listing, last)
                listing, end = Listing(file), 0
            instruction, last = _instruction(text, number, decoder), encoding
            if (instruction.opcode.branch or instruction.opcode.call) and instruction.named("simm16"):
                distance = (int(encoding[2] or "0", 16) ^ 0x8000) - 0x8000
                listing.branches[len(listing.instructions)] = address + 4 + 4 * distance
            listing.instructions.append(instruction)
            listing.addresses.append(address)
        elif section := _SECTION.fullmatch(text):
            yield from _finished(listing, last)
            listing, end, is_code = Listing(file), 0, not _DATA_SECTION.match(section[1])
        elif not is_code:
            continue
        elif symbol := _SYMBOL.fullmatch(line.strip()):
            address, name = int(symbol[1], 16) if symbol[1] else address, symbol[2]
            if name in sizes:
                yield from _finished(listing, last)
                listing = Listing(file)
                end = sizes[name] and address + sizes[name]
            listing.labels[name] = Label(len(listing.instructions), number)
        elif relocation := _RELOCATION.fullmatch(text):
            _relocate(listing, *relocation.groups())
        elif _ADDED.match(text) and (text != "..." or listing.addresses or listing.labels):
            # Zeros that were not printed, or a line that someone has added.
            instruction = _instruction(text.partition(";")[0].strip(), number, decoder)
            if instruction.opcode.branch and not instruction.opcode.indirect_branch:
                listing.branches[len(listing.instructions)] = text.split()[-1]
            listing.instructions.append(instruction)
            listing.addresses.append(address)
    yield from _finished(listing, last)


def _relocate(listing: Listing, kind: str, symbol: str) -> None:
    """The last instruction awaits the linker, so the zero that it holds is not its operand."""
    last = len(listing.instructions) - 1
    if kind == "REL16" and last in listing.branches:
        listing.branches[last] = symbol
    elif last >= 0:
        old = listing.instructions[last]
        is_blank = [each.value == 0 and "0x0" in each.text for each in old.operands]
        operands = (
            Operand(f"({symbol})") if blank else o for o, blank in zip(old.operands, is_blank, strict=True)
        )
        listing.instructions[last] = replace(old, operands=tuple(operands))


def _finished(listing: Listing, last: re.Match[str] | None) -> Iterator[Listing]:
    if listing.instructions:
        end = int(last[1], 16) + 4 * len(_WORD.findall(last.string)) if last else 0
        listing.addresses.append(max(end, listing.addresses[-1]))
        yield listing


def _instruction(text: str, line: int, decoder: InstructionParser) -> Instruction:
    if "/*" in text and "/*Invalid" not in text:
        text = _BANK_NOTE.sub("", text)
    try:
        if text[0] not in ".<" and "/*" not in text:
            return decoder.instruction(text, line)
    except BadSyntax:
        pass  # the disassembler also prints bytes that make no sense as operands
    return unknown_instruction(text, line, DATA if text.startswith(("...", ".long", ".byte")) else "")
