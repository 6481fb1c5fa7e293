"""A file of assembly: its target, and whether it can be read as it stands or takes the assembler."""

import re
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from itertools import count
from pathlib import Path

from waitlab.errors import InputError, WaitlabError
from waitlab.formats import run_lines
from waitlab.formats.assembly import assembler, dump, functions
from waitlab.formats.assembly.decoder import Decoder
from waitlab.formats.assembly.functions import DATA, Symbols
from waitlab.formats.assembly.listing import SYMBOL, Listing
from waitlab.formats.assembly.syntax import integer
from waitlab.formats.assembly.text import DATA_DIRECTIVES, Scan, without_comments
from waitlab.formats.options import ReadOptions
from waitlab.formats.storage import plain_name
from waitlab.formats.target_ids import TargetId
from waitlab.program import Function, Instruction

_FLAGS = re.MULTILINE | re.IGNORECASE
_TARGET = re.compile(r"^[ \t]*(?:\.amdgcn_target|\.amd_amdgpu_isa|amdhsa\.target:)[ \t]+(.*)", _FLAGS)
_DESCRIPTOR = re.compile(rf"\.amdhsa_kernel[ \t]+({SYMBOL})|\.amdhsa_wavefront_size32[ \t]+(\w+)", _FLAGS)
_WAVE_SIZE = re.compile(r"\.wavefront_size: *(\w+)", _FLAGS)
_PART = re.compile(r"^.{0,4}__CLANG_OFFLOAD_BUNDLE____START__ (.*)", re.MULTILINE)
_INSTRUCTION = re.compile(
    r"(?<![\w.])(?:[sv]|ds|flat|global|scratch|t?buffer|image|tensor)_\w|\bexp|\.include", _FLAGS
)
_FAR = 1 << 20  # bytes; beyond the reach of any branch


def parse_assembly(text: str, file: str, options: ReadOptions) -> tuple[Function, ...]:
    if not _INSTRUCTION.search(text):
        raise InputError(file, 0, "it holds no MIR, LLVM IR or AMDGPU assembly")
    try:
        found = tuple(
            replace(function, source=text)
            for part in _parts(text, options)
            for function in _functions(part, file, options)
        )
    except InputError:
        raise
    except WaitlabError as error:
        raise InputError(file, 0, str(error)) from None
    if not any(instruction.opcode.known for function in found for instruction in function.instructions()):
        raise InputError(file, 0, "it holds no AMDGPU instruction")
    return found


def _parts(text: str, options: ReadOptions) -> Iterator[str]:
    """`hipcc -S` writes the code of the host and of each target to one file. Lines keep their numbers."""
    starts = list(_PART.finditer(text)) if "__CLANG_OFFLOAD_BUNDLE__" in text else []
    if not starts:
        yield text
        return
    ends = [*(start.start() for start in starts[1:]), len(text)]
    parts = [(TargetId.within(start[1]), start.end(), end) for start, end in zip(starts, ends, strict=True)]
    chosen = TargetId.select([target for target, _, _ in parts if target], options.mcpu)
    for target, start, end in parts:
        if target in chosen:
            yield "\n" * text.count("\n", 0, start) + text[start:end]


def _decoders(text: str, file: str, options: ReadOptions) -> Callable[[str], Decoder]:
    """The decoder for each function of `text`, by name."""
    directive = _TARGET.search(text)
    declared = TargetId.within(directive[1]) if directive else None
    wanted = TargetId.parse(options.mcpu) if options.mcpu else None
    named = wanted or declared
    command = run_lines.choose(run_lines.commands(text), named.processor if named else None, options.mattr)
    if declared and (wanted is None or wanted.selects(declared)):
        named = declared
    elif declared:
        warnings.warn(f"{file} was written for {declared}, but is read as {wanted}", stacklevel=2)
    if named is None and command.mcpu is None:
        raise WaitlabError("no target: it has no .amdgcn_target directive; give --mcpu")
    target_id = named or TargetId(str(command.mcpu))
    mattr = command.mattr if options.mattr is None else options.mattr
    wave64, kernel = {}, ""
    for name, is_32 in _DESCRIPTOR.findall(text):
        kernel = name.strip('"') or kernel
        if is_32:
            wave64[kernel] = integer(is_32) == 0
    size = _WAVE_SIZE.search(text)
    usual = next(iter(wave64.values()), size is not None and integer(size[1]) == 64)
    by_size = cache(lambda is_64: Decoder(target_id.target(mattr, is_64)))
    return lambda name: by_size(wave64.get(name, usual))


def _functions(text: str, file: str, options: ReadOptions) -> Iterator[Function]:
    decoder_for = _decoders(text, file, options)
    stem = Path(plain_name(file)).stem
    if dump.is_dump(text):
        for listing in dump.listings(zip(text.split("\n"), count(1)), file, decoder_for(""), {}):
            listing.is_complete = False
            yield from functions.of(listing, Symbols(), decoder_for, stem)
        return
    text = without_comments(text, file)
    scan = _scan(text, file, decoder_for, options.max_bytes)
    found = list(functions.of(scan.listing, scan.symbols, decoder_for, stem))
    if found and found[-1].name in scan.symbols.functions and not scan.is_closed and _runs_off(found[-1]):
        line = scan.listing.instructions[-1].line
        raise InputError(file, line, f"'{found[-1].name}' stops before its end; is the file cut off?")
    for position, to in scan.listing.branches.items():
        if isinstance(to, str) and to not in scan.listing.labels:
            raise InputError(file, scan.listing.instructions[position].line, f"unknown label '{to[:60]}'")
    written = text.split("\n") if scan.is_expanded else None
    yield from (_as_written(function, written) if written else function for function in found)


def _runs_off(function: Function) -> bool:
    last = function.blocks[-1].instructions
    return len(function.blocks) - 1 in function.cfg.rank and bool(last) and not last[-1].opcode.no_fallthrough


def _scan(text: str, file: str, decoder_for: Callable[[str], Decoder], limit: int) -> Scan:
    """Read `text` as it stands if that settles everything, and else as the assembler rewrites it."""
    scan = Scan(Listing(file), decoder_for)
    if line := assembler.has_macros(text):
        scan.fault = InputError(file, line, "macros take the assembler")
    else:
        scan.read(enumerate(text.split("\n"), 1))
    if scan.fault is None and (branch := scan.numbered_branch()):
        scan.fault = InputError(file, branch.line, "a branch by a number of words takes the assembler")
    names = (each.opcode.name for each in scan.listing.instructions if not each.opcode.known)
    if scan.fault is None and all(name.endswith(DATA) for name in names):
        return scan
    try:
        lines = assembler.expand(text, file, decoder_for("").target, limit)
    except WaitlabError as error:
        if scan.fault is None:
            return scan  # its unknown mnemonics are not the assembler's aliases either
        if not isinstance(error, InputError):
            raise InputError(file, scan.fault.line, f"{scan.fault.cause} ({error})") from None
        raise
    return _rescan(lines, Scan(Listing(file), decoder_for))


def _rescan(lines: list[assembler.Line], scan: Scan) -> Scan:
    """Scan the assembler's output, under its own numbers first so that each instruction's size is at hand."""
    scan.read(enumerate(line.text for line in lines))
    listing = scan.listing
    if scan.fault:
        raise InputError(listing.file, lines[scan.fault.line].number, scan.fault.cause)
    if scan.numbered_branch():
        _place(listing, lines)
    for name, label in listing.labels.items():
        listing.labels[name] = label._replace(line=lines[label.line].number)
    listing.instructions = [replace(each, line=lines[each.line].number) for each in listing.instructions]
    scan.is_expanded = True
    return scan


def _as_written(function: Function, written: list[str]) -> Function:
    """`function` in the user's words, but for what macros made."""

    def respelt(instruction: Instruction) -> Instruction:
        own = written[instruction.line - 1].strip()
        is_own = own and instruction.text.startswith(own.split()[0].lower()) and "\\" not in own
        return replace(instruction, text=own) if is_own else instruction

    return function.with_blocks(
        block.with_instructions(map(respelt, block.instructions)) for block in function.blocks
    )


def _place(listing: Listing, lines: list[assembler.Line]) -> None:
    """Give the instructions addresses. Data and alignment leave a gap that no branch can cross."""
    address, addresses = 0, []
    for line in lines:
        addresses.append(address)
        address += line.size or _FAR * line.text.strip().startswith((".p2align", *DATA_DIRECTIVES))
    listing.addresses = [*(addresses[each.line] for each in listing.instructions), address]
    for position, to in listing.branches.items():
        if (words := integer(str(to))) is not None:
            listing.branches[position] = (
                listing.addresses[position] + 4 + 4 * ((words & 0xFFFF ^ 0x8000) - 0x8000)
            )
