"""The members of static archives, and of wheels and other zip files."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, NamedTuple

from waitlab.errors import WaitlabError
from waitlab.formats import folders, storage

STATIC, THIN, ZIP = b"!<arch>\n", b"!<thin>\n", b"PK\3\4"

_DAMAGED = "the static archive is cut off or damaged"
_HEADER_SIZE = 60
_MAX_NAMES = 1 << 26  # bytes
_KEPT_IN_MEMORY = 1 << 24  # bytes of a member; a larger one is unpacked to a temporary file
_LIBRARY_TO_LIMIT = 16  # how many times the limit on one code object a member may unpack to
# What the zipfile module raises for damage, encryption, unknown methods and an absurd LZMA dictionary.
_ZIP_FAULTS = (zipfile.BadZipFile, RuntimeError, ValueError, OverflowError, MemoryError)


class Member(NamedTuple):
    name: str
    start: int
    size: int


def static_members(stream: IO[bytes], start: int, end: int) -> Iterator[Member]:
    """What `ar` put between `start` and `end`, with long names as GNU or BSD keeps them."""
    at, long_names = start + len(STATIC), b""
    while at < end:
        stream.seek(at)
        header = stream.read(_HEADER_SIZE)
        name, size, at = header[:16].rstrip(), _number(header[48:58]), at + _HEADER_SIZE
        if header[58:] != b"`\n" or at + size > end:
            raise WaitlabError(_DAMAGED)
        name_size = _number(name[3:]) if name.startswith(b"#1/") else 0
        if name_size > min(size, _MAX_NAMES):
            raise WaitlabError(_DAMAGED)
        if name_size:
            name = stream.read(name_size).rstrip(b"\0")
        elif name == b"//":
            long_names = stream.read(min(size, _MAX_NAMES))
        elif name[:1] == b"/" and name[1:].isdigit():
            name = long_names[int(name[1:]) : long_names.find(b"\n", int(name[1:]))]
        if name not in (b"/", b"//", b"/SYM64/"):
            yield Member(name.removesuffix(b"/").decode(errors="replace"), at + name_size, size - name_size)
        at += size + size % 2


def _number(field: bytes) -> int:
    if not field.strip().isdigit():
        raise WaitlabError(_DAMAGED)
    return int(field)


class Zip:
    def __init__(self, stream: IO[bytes]) -> None:
        with _zip_faults():
            self._zip = zipfile.ZipFile(stream)

    def members(self) -> list[str]:
        """Those that a folder would give. A wheel's IR and assembly are a compiler's parts, so not those."""
        names = self._zip.namelist()
        is_wheel = any(name.endswith(".dist-info/WHEEL") for name in names)
        files = {Path(name): name for name in sorted(names) if not name.endswith("/")}
        chosen = set(folders.choose(path for path in files if not is_wheel or folders.is_binary(path)))
        # A program has no suffix to know it by.
        return [name for path, name in files.items() if path in chosen or self._is_program(name)]

    def _is_program(self, name: str) -> bool:
        if Path(name).suffix:
            return False
        with _zip_faults(), self._zip.open(name) as member:
            return member.read(4) == b"\x7fELF"

    def unpack(self, name: str, limit: int) -> IO[bytes]:
        """A member, copied out because seeking in a compressed one starts it again each time."""
        copy = SpooledTemporaryFile(_KEPT_IN_MEMORY)  # noqa: SIM115 (the caller closes it)
        try:
            with _zip_faults(), self._zip.open(name) as member:
                for chunk in storage.chunks(member, name, _LIBRARY_TO_LIMIT * limit):
                    copy.write(chunk)  # `writelines` would hold it all in memory first
        except BaseException:
            copy.close()
            raise
        return copy


@contextmanager
def _zip_faults() -> Iterator[None]:
    try:
        yield
    except WaitlabError:
        raise
    except _ZIP_FAULTS as error:
        raise WaitlabError(f"the zip file cannot be unpacked ({error})") from None
