"""From a path to its functions. A file's first bytes tell a binary from text."""

import io
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import IO

from waitlab.errors import InputError
from waitlab.formats import storage
from waitlab.formats.options import ReadOptions, too_large
from waitlab.formats.source import Source
from waitlab.formats.texts import parse, parse_bytes
from waitlab.program import Function

__all__ = ["holds_binary", "load", "parse", "read", "stream"]


def read(path: str | Path, options: ReadOptions | None = None) -> Source:
    """The functions of a file in any format, plain or compressed."""
    options = options or ReadOptions()
    content = load(path, options)
    if isinstance(content, bytes):
        return parse_bytes(content, str(path), options)
    from waitlab.formats.binary.reader import stream_binary

    listing, limit = io.StringIO(), options.max_bytes

    def keep(line: str) -> None:
        if listing.write(line) and listing.tell() > limit:
            raise InputError(
                str(path), 0, f"disassembled, {too_large(limit)}, or choose a target with --mcpu"
            )

    functions = list(stream_binary(content, str(path), options, keep))
    text = listing.getvalue()
    return Source(str(path), "binary", text, tuple(replace(f, source=f.source or text) for f in functions))


def stream(path: str | Path, options: ReadOptions | None = None) -> Iterator[Function]:
    """The functions of a file one at a time, so that a library need not fit in memory."""
    options = options or ReadOptions()
    content = load(path, options)
    if isinstance(content, bytes):
        yield from parse_bytes(content, str(path), options).functions
        return
    from waitlab.formats.binary.reader import stream_binary

    yield from stream_binary(content, str(path), options)


def holds_binary(path: str | Path) -> bool:
    """Whether a file is a code object, a library or an archive. A pipe is not looked into."""
    with storage.reading(path):
        return Path(path).is_file() and storage.first_bytes(path).startswith(storage.BINARY_MAGIC)


def load(path: str | Path, options: ReadOptions) -> bytes | IO[bytes]:
    """The content of a file, or a binary opened for reading: a library may be far larger than the limit."""
    if storage.plain_name(path) == Path(path).name and holds_binary(path):
        with storage.reading(path):
            return Path(path).open("rb")
    data = storage.read_bytes(path, options.max_bytes)
    return io.BytesIO(data) if data.startswith(storage.BINARY_MAGIC) else data
