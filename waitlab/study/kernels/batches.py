"""Some kernels of a binary, as one process reads them."""

import atexit
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from waitlab.errors import InputError
from waitlab.formats import ReadOptions, storage
from waitlab.formats.binary.library import Entry, Excerpt, Library, functions_of
from waitlab.program import Function


class Disassembled(NamedTuple):
    """A batch for a machine that has neither the file nor LLVM."""

    excerpts: Sequence[tuple[Entry, Excerpt]]

    def read(self) -> Iterator[Function | InputError]:
        return functions_of(self.excerpts)


class Batch(NamedTuple):
    path: Path
    options: ReadOptions
    name: str  # of the file, as tables show it
    entries: Sequence[Entry]

    def read(self) -> Iterator[Function | InputError]:
        """Each kernel in turn, or why it cannot be read."""
        return self.portable().read()

    def portable(self) -> Disassembled:
        if not self.entries:
            return Disassembled([])
        with _last_library.opened(self.path, self.options, self.name) as library:
            return Disassembled(list(library.excerpts(self.entries)))


class _LastLibrary:
    """The library that this process last read stays open, since unpacking it can cost more than a batch."""

    def __init__(self) -> None:
        self._lock, self._closing = threading.Lock(), ExitStack()
        self._open: tuple[object, Library] | None = None
        atexit.register(self._closing.close)

    @contextmanager
    def opened(self, path: Path, options: ReadOptions, name: str) -> Iterator[Library]:
        with storage.reading(name):
            status = path.stat()
        key = path, options, name, status.st_ino, status.st_mtime_ns
        with self._lock:
            if self._open is None or self._open[0] != key:
                self._open = None
                self._closing.close()
                self._open = key, self._closing.enter_context(Library(path, options, name))
            yield self._open[1]


_last_library = _LastLibrary()
