"""A file of assembly: its target, and whether it can be read as it stands or takes the assembler."""

import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import count, pairwise
from pathlib import Path

from waitlab.errors import InputError, WaitlabError
from waitlab.formats import run_lines
from waitlab.formats.assembly import descriptors, dump, expansion, functions
from waitlab.formats.assembly.comments import quote_demangled, without_comments
from waitlab.formats.assembly.decoder import InstructionParser
from waitlab.formats.assembly.functions import Symbols
from waitlab.formats.assembly.syntax import SYMBOL, integer
from waitlab.formats.assembly.text import Scan
from waitlab.formats.options import ReadOptions
from waitlab.formats.storage import plain_name
from waitlab.formats.target_ids import TargetId
from waitlab.isa import Target
from waitlab.program import Function, Instruction

TargetFor = Callable[[str], Target]  # by the name of a function

_FLAGS = re.MULTILINE | re.IGNORECASE
_TARGET = re.compile(r"^[ \t]*(?:\.amdgcn_target|\.amd_amdgpu_isa|amdhsa\.target:)[ \t]+(.*)", _FLAGS)
_VERSION_2_TARGET = re.compile(r"^[ \t]*\.hsa_code_object_isa[ \t]+(\d\d?) *, *(\d) *, *(\d\d?)", _FLAGS)
_DESCRIPTOR = re.compile(rf"\.amdhsa_kernel[ \t]+({SYMBOL})|\.amdhsa_wavefront_size32[ \t]+(\w+)", _FLAGS)
_WAVE_SIZE = re.compile(r"\.wavefront_size: *(\w+)", _FLAGS)
_PART = re.compile(r"^.{0,4}__CLANG_OFFLOAD_BUNDLE____START__ (.*)", re.MULTILINE)
_INSTRUCTION = re.compile(
    r"(?<![\w.])(?:[sv]|ds|flat|global|scratch|t?buffer|image|tensor)_\w|\bexp|\.include|\.long", _FLAGS
)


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


def part_lines(text: str) -> list[range]:
    """The numbers of the lines of each part of `text`, which has one for each target."""
    starts = [text.count("\n", 0, start.start()) + 2 for start in _PART.finditer(text)] or [1]
    return [range(start, end - 1) for start, end in pairwise([*starts, text.count("\n") + 3])]


def _targets(text: str, file: str, options: ReadOptions) -> TargetFor:
    directive = _TARGET.search(text)
    declared = TargetId.within(directive[1]) if directive else None
    if declared is None and (numbers := _VERSION_2_TARGET.search(text)):
        declared = TargetId(f"gfx{numbers[1]}{numbers[2]}{int(numbers[3]):x}")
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
    size = None if wave64 else _WAVE_SIZE.search(text)
    usual = next(iter(wave64.values()), size is not None and integer(size[1]) == 64)
    by_size = cache(lambda is_64: target_id.target(mattr, is_64))
    return lambda name: by_size(wave64.get(name, usual))


def _functions(text: str, file: str, options: ReadOptions) -> Iterator[Function]:
    target_for = _targets(text, file, options)
    if not dump.is_dump(text):
        yield from read_part(text, file, target_for, options.max_bytes)
        return
    decoder = InstructionParser(target_for(""))
    for listing in dump.listings(zip(text.split("\n"), count(1)), file, decoder, {}):
        listing.is_complete = False
        yield from functions.of(listing, Symbols(), lambda _: decoder, Path(plain_name(file)).stem)


def read_part(text: str, file: str, target_for: TargetFor, limit: int) -> list[Function]:
    """The functions of the code for one target."""
    scan, found = scanned(text, file, target_for, limit), list[Function]()
    for listing in scan.listings:
        for position, to in listing.branches.items():
            is_label = integer(str(to)) is None and not listing.instructions[position].opcode.call
            if is_label and not scan.has_label(str(to)):
                raise InputError(file, listing.instructions[position].line, f"unknown label '{str(to)[:60]}'")
        own = list(
            functions.of(
                listing, scan.symbols, scan.decoder_for, "" if found else Path(plain_name(file)).stem
            )
        )
        if (
            listing is scan.open_listing
            and own
            and own[-1].name in scan.symbols.functions
            and _runs_off(own[-1])
        ):
            line = listing.instructions[-1].line
            raise InputError(file, line, f"'{own[-1].name}' stops before its end; is the file cut off?")
        found += own
    counts = descriptors.metadata(text) if scan.descriptors else {}
    written = without_comments(text, file).split("\n") if scan.expansion else []
    for at, function in enumerate(found):
        if function.name in scan.descriptors:
            function = descriptors.described(
                function, scan.descriptors[function.name], counts.get(function.name, {})
            )
        found[at] = _as_written(function, written) if written else function
    return sorted(found, key=lambda function: function.line)


def _runs_off(function: Function) -> bool:
    last = function.blocks[-1].instructions
    return len(function.blocks) - 1 in function.cfg.rank and bool(last) and not last[-1].opcode.no_fallthrough


def scanned(text: str, file: str, target_for: TargetFor, limit: int) -> Scan:
    """Read `text` as it stands if that settles everything, and else as the assembler rewrites it."""
    text = quote_demangled(without_comments(text, file))
    scan = Scan(file, target_for)
    scan.read(enumerate(text.split("\n"), 1))
    fault = scan.fault or expansion.unsettled_branch(scan)
    if fault is None and not expansion.may_settle_more(scan):
        return scan
    try:
        return expansion.scan_expanded(text, file, target_for, limit)
    except WaitlabError as error:
        if fault is None:
            return scan  # what it could not make out is reported as not checked
        if not isinstance(error, InputError):
            raise InputError(file, fault.line, f"{fault.cause} ({error})") from None
        raise


def _as_written(function: Function, written: Sequence[str]) -> Function:
    """`function` in the user's words, but for what macros made."""

    def respelt(instruction: Instruction) -> Instruction:
        own = written[instruction.line - 1].strip()
        is_own = own and instruction.text.startswith(own.split()[0].lower()) and "\\" not in own
        return replace(instruction, text=own) if is_own else instruction

    return function.with_blocks(
        block.with_instructions(map(respelt, block.instructions)) for block in function.blocks
    )
