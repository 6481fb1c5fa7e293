"""Bytes in and out of files, plain or compressed."""

import gzip
import lzma
import os
import shutil
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from waitlab.errors import InputError, WaitlabError
from waitlab.formats.options import too_large

_CHUNK = 1 << 20
_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".xz": lzma.open}
_COMPRESSORS: dict[str, Callable[[bytes], bytes]] = {
    ".gz": partial(gzip.compress, mtime=0),
    ".xz": lzma.compress,
}


def plain_name(path: str | Path) -> str:
    """The file's name without the suffix of its compression."""
    path = Path(path)
    return path.stem if path.suffix.lower() in _COMPRESSORS else path.name


def read_bytes(path: str | Path, limit: int) -> bytes:
    """The content of a file, decompressed. No more than `limit` bytes are ever held."""
    chunks, size = [], 0
    with reading(path), _OPENERS.get(Path(path).suffix.lower(), open)(path, "rb") as stream:
        while chunk := stream.read(_CHUNK):
            size += len(chunk)
            if size > limit:
                raise InputError(str(path), 0, too_large(limit))
            chunks.append(chunk)
    return b"".join(chunks)


@contextmanager
def reading(path: str | Path) -> Iterator[None]:
    """Turns the faults of a disk or of a compressed stream into errors that name the file."""
    try:
        yield
    except EOFError:
        raise InputError(str(path), 0, "the compressed file is cut off") from None
    except (OSError, lzma.LZMAError, zlib.error) as error:
        raise InputError(str(path), 0, getattr(error, "strerror", None) or str(error)) from None


def write_atomically(path: str | Path, content: str | bytes) -> None:
    """Write a whole file or leave it as it was. A name that ends in .gz or .xz is compressed."""
    path = Path(path)
    data = content.encode() if isinstance(content, str) else content
    if compress := _COMPRESSORS.get(path.suffix.lower()):
        data = compress(data)
    try:
        if path.exists() and not path.is_file():
            path.write_bytes(data)  # a pipe or /dev/stdout must not be replaced by a file
        else:
            _replace(path.resolve(), data)
    except OSError as error:
        raise WaitlabError(f"cannot write {path}: {error.strerror}") from None


def _replace(path: Path, data: bytes) -> None:
    draft = path.with_name(f".waitlab-{os.urandom(8).hex()}")
    try:
        draft.write_bytes(data)
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
