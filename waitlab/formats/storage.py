"""Bytes in and out of files, plain or compressed."""

import gzip
import lzma
import os
import shutil
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import IO, Any

from waitlab.errors import InputError, WaitlabError
from waitlab.formats.options import too_large

# ELF, offload bundles, static archives and zip files.
BINARY_MAGIC = (b"\x7fELF", b"CCOB", b"__CLANG_OFFLOAD_BUNDLE__", b"!<arch>\n", b"!<thin>\n", b"PK\3\4")

_CHUNK = 1 << 20
_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".xz": lzma.open}
# The same content gives the same bytes: no name or time goes into the header.
_COMPRESSORS: dict[str, Callable[..., Any]] = {
    ".gz": lambda stream: gzip.GzipFile("", "wb", fileobj=stream, mtime=0),
    ".xz": partial(lzma.LZMAFile, mode="wb"),
}


def plain_name(path: str | Path) -> str:
    """The file's name without the suffix of its compression."""
    path = Path(path)
    return path.stem if path.suffix.lower() in _COMPRESSORS else path.name


def read_bytes(path: str | Path, limit: int) -> bytes:
    """The content of a file, decompressed. No more than `limit` bytes are ever held."""
    with reading(path), Path(path).open("rb") as stream:
        try:
            return b"".join(chunks(stream, path, limit))
        except WaitlabError as error:
            raise InputError(str(path), 0, str(error)) from None


def first_bytes(path: str | Path) -> bytes:
    """Enough of a file's content, decompressed, to tell its format."""
    with reading(path), _OPENERS.get(Path(path).suffix.lower(), open)(path, "rb") as stream:
        return bytes(stream.read(32))


def chunks(stream: IO[bytes], name: str | Path, limit: int) -> Iterator[bytes]:
    """What `stream` holds, decompressed if its name asks for that, up to `limit` bytes."""
    size = 0
    with _OPENERS.get(Path(name).suffix.lower(), nullcontext)(stream) as plain:
        while chunk := plain.read(_CHUNK):
            size += len(chunk)
            if size > limit:
                raise WaitlabError(too_large(limit))
            yield chunk


@contextmanager
def reading(path: str | Path) -> Iterator[None]:
    """Turns the faults of a disk or of a compressed stream into errors that name the file."""
    try:
        yield
    except EOFError:
        raise InputError(str(path), 0, "the compressed file is cut off") from None
    except (OSError, lzma.LZMAError, zlib.error) as error:
        raise InputError(str(path), 0, getattr(error, "strerror", None) or str(error)) from None


def write_atomically(path: str | Path, content: str | bytes | Iterable[str]) -> None:
    """Write a whole file or leave it as it was. A name that ends in .gz or .xz is compressed.

    Content that is too large to hold may come in pieces.
    """
    path = Path(path)
    compressed = _COMPRESSORS.get(path.suffix.lower(), nullcontext)
    try:
        with _draft(path) as draft, draft.open("wb") as file, compressed(file) as stream:
            for piece in [content] if isinstance(content, str | bytes) else content:
                stream.write(
                    piece if isinstance(piece, bytes) else str(piece).encode(errors="backslashreplace")
                )
    except OSError as error:
        raise WaitlabError(f"cannot write {path}: {error.strerror}") from None


@contextmanager
def _draft(path: Path) -> Iterator[Path]:
    """A file to write, which takes the place of `path` if all goes well."""
    if path.exists() and not path.is_file():
        yield path  # a pipe or /dev/stdout must not be replaced by a file
        return
    path = path.resolve()
    draft = path.with_name(f".waitlab-{os.urandom(8).hex()}")
    try:
        yield draft
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
