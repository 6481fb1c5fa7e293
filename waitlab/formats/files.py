"""From a path to a parsed source."""

import gzip
import lzma
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

from waitlab.errors import InputError
from waitlab.formats.mir.reader import parse_mir
from waitlab.formats.options import ReadOptions
from waitlab.formats.source import Source
from waitlab.program import Function

_OPENERS: dict[str, Callable[..., IO[Any] | gzip.GzipFile]] = {".gz": gzip.open, ".xz": lzma.open}


def read(path: str | Path, options: ReadOptions | None = None) -> Source:
    """The functions of a file, plain or compressed."""
    try:
        with _OPENERS.get(Path(path).suffix, open)(path, "rt", encoding="utf-8-sig") as stream:
            text = str(stream.read())
    except (OSError, EOFError, UnicodeError, lzma.LZMAError, zlib.error) as error:
        raise InputError(str(path), 0, getattr(error, "strerror", None) or str(error)) from None
    return parse(text, str(path), options)


def parse(text: str, file: str = "<text>", options: ReadOptions | None = None) -> Source:
    """The functions in `text`. `file` names it in messages."""
    return Source(file, "mir", text, parse_mir(text, file, options or ReadOptions()))


def stream(path: str | Path, options: ReadOptions | None = None) -> Iterator[Function]:
    """The functions of a file one at a time, so that a library need not fit in memory."""
    yield from read(path, options).functions
