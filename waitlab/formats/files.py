"""From a path to a parsed source. What a file holds tells its format, since `llc` calls MIR `.s` too.

Each reader is imported when it is needed: for one small file, importing is most of the time.
"""

import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from waitlab.errors import InputError
from waitlab.formats import folders, storage
from waitlab.formats.options import ReadOptions, too_large
from waitlab.formats.source import Source
from waitlab.program import Function

_BINARY = (b"\x7fELF", b"CCOB", b"__CLANG_OFFLOAD_BUNDLE__")
_BITCODE = (b"BC\xc0\xde", b"\xde\xc0\x17\x0b")
_FIRST_LINE = re.compile(r"^[ \t]*+(?![#;]|//)(\S.*)", re.MULTILINE)
_MIR = re.compile(r"---|name *: +\S")
_IR = re.compile(
    r"source_filename|target +(?:triple|datalayout)|(?:define|declare|attributes|module asm) |[@%!$]\S+ *="
)


def read(path: str | Path, options: ReadOptions | None = None) -> Source:
    """The functions of a file in any format, plain or compressed."""
    options = options or ReadOptions()
    content = _load(path, options)
    if isinstance(content, str):
        return parse(content, str(path), options)
    from waitlab.formats.binary.reader import stream_binary

    listing, limit = io.StringIO(), options.max_bytes

    def keep(line: str) -> None:
        if listing.write(line) and listing.tell() > limit:
            raise InputError(
                str(path), 0, f"disassembled, {too_large(limit)}, or choose a target with --mcpu"
            )

    with storage.reading(path), content:
        functions = tuple(stream_binary(content, str(path), options, keep))
    return Source(str(path), "binary", listing.getvalue(), functions)


def stream(path: str | Path, options: ReadOptions | None = None) -> Iterator[Function]:
    """The functions of a file one at a time, so that a library need not fit in memory."""
    options = options or ReadOptions()
    content = _load(path, options)
    if isinstance(content, str):
        yield from parse(content, str(path), options).functions
        return
    from waitlab.formats.binary.reader import stream_binary

    with storage.reading(path), content:
        yield from stream_binary(content, str(path), options)


def parse(text: str, file: str = "<text>", options: ReadOptions | None = None) -> Source:
    """The functions in `text`, which is MIR, LLVM IR or assembly. `file` names it in messages."""
    options = options or ReadOptions()
    text = text.removeprefix("\ufeff")
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if "\0" in text:
        raise InputError(
            file, text.count("\n", 0, text.index("\0")) + 1, "it holds a zero byte, so it is not text"
        )
    first, suffix = _FIRST_LINE.search(text), folders.suffix(file)
    if first is None:
        raise InputError(file, 0, "it holds nothing but comments" if text.strip() else "the file is empty")
    if _MIR.match(first[1]) or (suffix in folders.MIR and not _IR.match(first[1])):
        from waitlab.formats.mir.reader import parse_mir

        return Source(file, "mir", text, parse_mir(text, file, options))
    if _IR.match(first[1]) or suffix in folders.IR:
        from waitlab.formats.llvm_ir import compile_ir

        return compile_ir(text, file, options)
    from waitlab.formats.assembly.reader import parse_assembly

    return Source(file, "assembly", text, parse_assembly(text, file, options))


def _load(path: str | Path, options: ReadOptions) -> str | IO[bytes]:
    """The text of a file, or a binary opened for reading: a library may be far larger than the limit."""
    with storage.reading(path):
        if Path(path).is_file():
            with Path(path).open("rb") as start:
                if start.read(32).startswith(_BINARY):
                    return Path(path).open("rb")
    data = storage.read_bytes(path, options.max_bytes)
    if data.startswith(_BINARY):
        return io.BytesIO(data)
    if data.startswith(_BITCODE):
        from waitlab.formats.llvm_ir import disassemble

        return disassemble(data, str(path), options.max_bytes)
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        cause = "it is neither UTF-8 text, LLVM bitcode, a code object nor a program that holds one"
        raise InputError(str(path), error.object.count(b"\n", 0, error.start) + 1, cause) from None
