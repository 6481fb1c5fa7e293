"""Bytes in and out of files, plain or compressed."""

import gzip
import lzma
import os
import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path

from waitlab.errors import WaitlabError

_COMPRESSORS: dict[str, Callable[[bytes], bytes]] = {
    ".gz": partial(gzip.compress, mtime=0),
    ".xz": lzma.compress,
}


def plain_name(path: str | Path) -> str:
    """The file's name without the suffix of its compression."""
    path = Path(path)
    return path.stem if path.suffix.lower() in _COMPRESSORS else path.name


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
