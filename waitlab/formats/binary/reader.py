"""The functions of a binary, one at a time, from what llvm-objdump prints."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import count, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from waitlab.errors import InputError
from waitlab.formats import texts, tools
from waitlab.formats.assembly import dump, functions
from waitlab.formats.assembly.decoder import InstructionParser
from waitlab.formats.binary.containers import Container
from waitlab.formats.binary.elf import CodeObject
from waitlab.formats.binary.stretches import SECTION
from waitlab.formats.options import ReadOptions
from waitlab.formats.target_ids import NO_CODE, WAVE64
from waitlab.isa import Target
from waitlab.program import Function
from waitlab.words import counted

_decoder = lru_cache(maxsize=2)(
    InstructionParser
)  # the objects of a library share most of their instructions


def stream_binary(
    stream: IO[bytes], file: str, options: ReadOptions, keep: Callable[[str], None] | None = None
) -> Iterator[Function]:
    """`keep` is given each line of the disassembly, which is what line numbers count.

    A part that cannot be read is raised last, so that it does not hide the parts after it.
    """
    container, numbers, is_empty = Container(stream, file, options), count(1), True
    try:
        for place, content in container.search():
            name = file + place.inner_name
            with container.going_on_after(place.inner_name):
                if isinstance(content, bytes):
                    found: Iterable[Function] = texts.parse_bytes(content, name, options).functions
                else:
                    found = _whole_object(content, name, options, numbers, keep)
                for function in found:
                    is_empty = False
                    yield function
    finally:
        container.close()
    if container.errors or is_empty:
        raise summary_of(container.errors, file)


def summary_of(errors: list[InputError], file: str) -> InputError:
    """Why a binary was not read whole."""
    distinct = list({str(error): error for error in errors}.values())
    first, *others = distinct or [InputError(file, 0, NO_CODE)]
    more = f"; {counted(len(others), 'other part')} of {file} could not be read either" if others else ""
    return InputError(first.file, first.line, first.cause + more)


def code_objects(stream: IO[bytes], options: ReadOptions) -> Iterator[CodeObject]:
    """The code objects that `options` select: the file itself, or those within it."""
    container = Container(stream, getattr(stream, "name", "<binary>"), options)
    yield from (found.content for found in container.search() if isinstance(found.content, CodeObject))
    if container.errors:
        raise summary_of(container.errors, container.file)


def _whole_object(
    code: CodeObject,
    file: str,
    options: ReadOptions,
    numbers: Iterator[int],
    keep: Callable[[str], None] | None,
) -> Iterator[Function]:
    # The disassembler takes one size of wave at a time.
    for target in dict.fromkeys(code.target_of(name, options.mattr) for name in (*code.descriptors, "")):
        lines = zip(_kept(disassemble(code, target), keep), numbers, strict=False)
        for function in functions_in(lines, file, code, target):
            if code.target_of(function.name, options.mattr) == target:
                yield function


def _kept(lines: Iterator[str], keep: Callable[[str], None] | None) -> Iterator[str]:
    for line in lines:
        if keep is not None:
            keep(line)
        yield line


def disassemble(code: CodeObject, target: Target, addresses: range | None = None) -> Iterator[str]:
    features = [WAVE64] * (target.generation >= 10 and not target.wave32)
    features += ["+real-true16"] * (target.generation >= 11)  # without it, v0.h is taken for v128
    arguments = ["-d", "-r", f"--mcpu={target.name}", *(f"--mattr={each}" for each in features)]
    arguments += ["--show-all-symbols"]  # or a label at the start of a kernel may hide the kernel's name
    if addresses is not None:
        arguments += [f"--start-address={addresses.start}", f"--stop-address={addresses.stop}"]
    with TemporaryDirectory() as folder:
        path = Path(folder, "code.o")
        path.write_bytes(code.data)
        lines = tools.tool_lines("llvm-objdump", [*arguments, str(path)])
        heading = list(islice(lines, 2))
    # It has read the file by now. Removing that at once leaves nothing behind if this process is killed.
    yield from (line.replace(str(path), target.name) for line in heading)
    yield from lines


def functions_in(
    lines: Iterable[tuple[str, int]], file: str, code: CodeObject, target: Target
) -> Iterator[Function]:
    """The functions in numbered lines of disassembly, with what their code object says of them."""
    decoder = _decoder(target)
    # Only executable sections were disassembled, so each is code, whatever its name suggests.
    lines = ((f"{SECTION} .text:" if line.startswith(SECTION) else line, number) for line, number in lines)
    for listing in dump.listings(lines, file, decoder, code.sizes):
        addresses = dict(zip([each.line for each in listing.instructions], listing.addresses, strict=False))
        for function in functions.of(listing, code.symbols, lambda _: decoder, ""):
            if descriptor := code.descriptors.get(function.name):
                attributes = {**function.attributes, **descriptor.attributes(target)}
                function = replace(function, resources=descriptor.resources(target), attributes=attributes)
            yield replace(function, addresses=addresses)
