"""The functions of a binary, one at a time, from what llvm-objdump prints."""

import io
from collections.abc import Callable, Iterator
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from waitlab.errors import InputError, WaitlabError
from waitlab.formats import tools
from waitlab.formats.assembly import dump, functions
from waitlab.formats.assembly.decoder import Decoder
from waitlab.formats.binary import bundles, elf
from waitlab.formats.options import ReadOptions
from waitlab.formats.target_ids import NO_CODE, WAVE64, TargetId
from waitlab.isa import Target
from waitlab.program import Function


def stream_binary(
    stream: IO[bytes], file: str, options: ReadOptions, keep: Callable[[str], None] | None = None
) -> Iterator[Function]:
    """`keep` is given each line of the disassembly, which is what line numbers count."""
    numbers, found = count(1), False
    try:
        for code in code_objects(stream, options):
            for target, names in _by_wave_size(code, options.mattr).items():
                lines = _disassemble(code.data, target, keep)
                numbered = zip(lines, numbers, strict=False)
                for function in _functions(numbered, file, code, Decoder(target)):
                    if (function.name if function.name in code.wave64 else "") in names:
                        found = True
                        yield function
        if not found:
            raise WaitlabError(NO_CODE)
    except InputError:
        raise
    except WaitlabError as error:
        raise InputError(file, 0, str(error)) from None


def code_objects(stream: IO[bytes], options: ReadOptions) -> Iterator[elf.CodeObject]:
    """The code objects that `options` select: the file itself, or those bundled in it."""
    limit, size = options.max_bytes, stream.seek(0, io.SEEK_END)
    stream.seek(0)
    place = elf.bundled_range(stream) if stream.read(len(elf.MAGIC)) == elf.MAGIC else (0, size)
    if place is None:
        code = elf.code_object(bundles.Entry(TargetId(""), stream, 0, size).read(limit))
        TargetId.select([code.target], options.mcpu)
        yield code
        return
    chosen = TargetId.select((entry.target for entry in bundles.entries(stream, *place, limit)), options.mcpu)
    for entry in bundles.entries(stream, *place, limit):
        if entry.target in chosen:
            yield elf.code_object(entry.read(limit))


def _by_wave_size(code: elf.CodeObject, mattr: str | None) -> dict[Target, set[str]]:
    """The kernels for each size of wave, since the disassembler takes one at a time. "" is all other code."""
    groups: dict[Target, set[str]] = {}
    for name, wave64 in (code.wave64 | {"": next(iter(code.wave64.values()), False)}).items():
        groups.setdefault(code.target.target(mattr, wave64), set()).add(name)
    return groups


def _disassemble(data: bytes, target: Target, keep: Callable[[str], None] | None) -> Iterator[str]:
    features = [WAVE64] * (target.generation >= 10 and not target.wave32)
    features += ["+real-true16"] * (target.generation >= 11)  # without it, v0.h is taken for v128
    arguments = ["-d", "-r", f"--mcpu={target.name}", *(f"--mattr={each}" for each in features)]
    with TemporaryDirectory() as folder:
        path = Path(folder, "code.o")
        path.write_bytes(data)
        for line in tools.tool_lines("llvm-objdump", [*arguments, str(path)]):
            if keep is not None:
                keep(line.replace(str(path), target.name))
            yield line


def _functions(
    lines: Iterator[tuple[str, int]], file: str, code: elf.CodeObject, decoder: Decoder
) -> Iterator[Function]:
    for listing in dump.listings(lines, file, decoder, code.sizes):
        yield from functions.of(listing, code.symbols, lambda _: decoder, "")
