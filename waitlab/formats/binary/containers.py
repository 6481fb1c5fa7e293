"""Finding the code objects in a file, however they are wrapped.

zip file > static archive > program or library > offload bundle > code object
"""

import io
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import IO, NamedTuple

from waitlab.errors import InputError, WaitlabError
from waitlab.formats import folders, storage
from waitlab.formats.binary import archives, bundles, elf
from waitlab.formats.options import ReadOptions, too_large
from waitlab.formats.target_ids import TargetId


class Location(NamedTuple):
    """Where a code object lies, so that it can be fetched again without searching."""

    inner_name: str  # what follows the name of the file in messages: "/lib/libk.a(k.o)" in a wheel, or ""
    member: str  # of a zip file, or ""
    extent: bundles.Extent | None  # None for a member that is text


class Located(NamedTuple):
    place: Location
    content: elf.CodeObject | bytes  # bytes for a member of a zip file that is no binary


class Container:
    """A binary, opened for reading. `file` names it in messages."""

    def __init__(self, stream: IO[bytes], file: str, options: ReadOptions) -> None:
        self._stream, self.file, self.options = stream, file, options
        self.errors: list[InputError] = []  # of parts that could not be read; the others go on
        self._offered: set[TargetId] = set()
        self._zip: archives.Zip | None = None
        self._open_member = "", stream
        self._closing = ExitStack()

    def close(self) -> None:
        self._closing.close()
        self._stream.close()

    @contextmanager
    def faults_in(self, inner_name: str = "") -> Iterator[None]:
        """Raises whatever goes wrong as an error that names the file and its member."""
        try:
            with storage.reading(self.file + inner_name):
                yield
        except InputError:
            raise
        except WaitlabError as error:
            raise InputError(self.file + inner_name, 0, str(error)) from None

    @contextmanager
    def going_on_after(self, inner_name: str) -> Iterator[None]:
        """Adds what goes wrong in one part to `errors`."""
        try:
            with self.faults_in(inner_name):
                yield
        except InputError as error:
            self.errors.append(error.with_traceback(None))

    def search(self) -> Iterator[Located]:
        """Each code object that the options select, one at a time."""
        is_empty = True
        with self.going_on_after(""):
            for found in (
                self._members() if _magic(self._stream, 0).startswith(archives.ZIP) else self._in("")
            ):
                is_empty = False
                yield found
            if self._offered or (is_empty and not self.errors):
                TargetId.select(self._offered, self.options.mcpu)

    def fetch(self, place: Location) -> elf.CodeObject | bytes:
        stream, limit = self._member(place.member), self.options.max_bytes
        if place.extent is None:
            return _whole(stream, limit)
        return elf.code_object(place.extent.read(stream, limit))

    def _archive(self) -> archives.Zip:
        self._zip = self._zip or archives.Zip(self._stream)
        return self._zip

    def _member(self, name: str) -> IO[bytes]:
        """The last one stays unpacked, since its kernels are asked for in turn."""
        if name != self._open_member[0]:
            unpacked = self._archive().unpack(name, self.options.max_bytes)
            self._closing.close()
            self._open_member = name, self._closing.enter_context(unpacked)
        return self._open_member[1]

    def _members(self) -> Iterator[Located]:
        for name in self._archive().members():
            with self.going_on_after(f"/{name}"):
                stream = self._member(name)
                if _magic(stream, 0).startswith(storage.BINARY_MAGIC):
                    yield from self._in(name)
                elif folders.suffix(name) not in (".so", ".a", ".o"):  # as text, a link or a linker script
                    yield Located(Location(f"/{name}", name, None), _whole(stream, self.options.max_bytes))

    def _in(self, member: str) -> Iterator[Located]:
        stream, inner_name = self._member(member), f"/{member}" if member else ""
        size, magic = stream.seek(0, io.SEEK_END), _magic(stream, 0)
        if magic.startswith(archives.THIN):
            raise WaitlabError("a thin archive only names its members; give those files, or their folder")
        if magic.startswith(archives.ZIP):
            raise WaitlabError("it is a zip file within a zip file; unpack the outer one")
        if not magic.startswith(archives.STATIC):
            yield from self._in_binary(Location(inner_name, member, None), 0, size)
            return
        for name, start, length in archives.static_members(stream, 0, size):
            place = Location(f"{inner_name}({name})", member, None)
            with self.going_on_after(place.inner_name):
                magic = _magic(stream, start)[:length]
                if magic.startswith((elf.MAGIC, bundles.PLAIN, bundles.COMPRESSED)):
                    yield from self._in_binary(place, start, length)
                elif magic.startswith(elf.BITCODE):
                    raise WaitlabError("it is LLVM bitcode, not machine code; give what is linked from it")

    def _in_binary(self, place: Location, start: int, size: int) -> Iterator[Located]:
        stream = self._member(place.member)
        try:
            for bundle in self._bundles(stream, start, size):
                self._offered.update(entry.target for entry in bundle)
                chosen = TargetId.among([entry.target for entry in bundle], self.options.mcpu)
                for entry in bundle:
                    if entry.target in chosen:
                        code = elf.code_object(entry.read(self.options.max_bytes))
                        yield Located(place._replace(extent=entry.extent), code)
        except elf.NoGpuCodeError:
            if not place.inner_name:
                raise

    def _bundles(self, stream: IO[bytes], start: int, size: int) -> Iterator[list[bundles.TargetCode]]:
        end = start + size
        if _magic(stream, start).startswith(elf.MAGIC):
            file = elf.Elf(stream, start, size)
            if file.is_code_object:
                return iter([[bundles.TargetCode(file.target, bundles.Extent(start, size), stream)]])
            start, end = file.bundled_range()
        return bundles.within(stream, start, end, self.options.max_bytes)


def _magic(stream: IO[bytes], start: int) -> bytes:
    stream.seek(start)
    return stream.read(len(bundles.PLAIN))


def _whole(stream: IO[bytes], limit: int) -> bytes:
    if stream.seek(0, io.SEEK_END) > limit:
        raise WaitlabError(too_large(limit))
    stream.seek(0)
    return stream.read()
