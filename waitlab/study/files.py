"""A file of a corpus: what it holds, its hash, and what sweeps have found out about it."""

import hashlib
import warnings
import weakref
from collections.abc import Hashable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from waitlab import formats
from waitlab.errors import InputError, WaitlabError
from waitlab.formats import folders, storage, tools
from waitlab.program import Function

if TYPE_CHECKING:
    from waitlab.study.outcomes import Known

_INSTRUCTIONS_KEPT = 250_000  # of parsed files; the bundled corpus fits
_BYTES_AN_INSTRUCTION = {True: 25, False: 400}  # of a file that is compressed, and of one that is not


class Listed(NamedTuple):
    kernel: str
    target: str
    instructions: int


@dataclass(frozen=True)
class Origin:
    """Where functions come from: a path, else text, else a function that is already parsed."""

    name: str  # as tables show it
    options: formats.ReadOptions = field(default_factory=formats.ReadOptions)
    path: Path | None = None  # absolute
    text: str | None = field(default=None, repr=False)
    function: Function | None = None
    sha256: str = ""  # what the path held when it was first looked at, if it has been

    def read(self) -> tuple[Function, ...]:
        if self.function is not None:
            return (self.function,)
        if self.path is None:
            return formats.parse(self.text or "", self.name, self.options).functions
        functions = formats.read(self._as_given(self.path), self.options).functions
        self._confirm()
        return functions

    def portable(self) -> "Origin":
        """This origin for a machine that has neither the file nor LLVM."""
        if self.path is None:
            return self
        if folders.suffix(self.path) in folders.MIR:
            with suppress(UnicodeDecodeError):
                text = storage.read_bytes(self._as_given(self.path), self.options.max_bytes).decode()
                self._confirm()
                return Origin(self.name, self.options, text=text)
        source = formats.read(self._as_given(self.path), self.options)
        self._confirm()
        options = formats.ReadOptions(alias=self.options.alias) if source.format == "ir" else self.options
        return Origin(self.name, options, text=source.text)

    def current_hash(self) -> str:
        if self.function is not None:
            added = (each.text for each in self.function.instructions() if each.inserted)
            return _sha256("\n".join([self.function.source, *added]))
        if self.path is None:
            return _sha256(self.text or "")
        with storage.reading(self._as_given(self.path)), self.path.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()

    def _confirm(self) -> None:
        """Results are filed under the hash, so they must come from the same bytes."""
        if self.sha256 and self.current_hash() != self.sha256:
            raise InputError(self.name, 0, "the file has changed since it was loaded; load it again")

    def _as_given(self, path: Path) -> Path:
        return Path(self.name) if Path(self.name).absolute() == path else path


class KernelFile:
    """Every corpus made from one `load` shares these, and so shares the work done on them."""

    def __init__(self, origin: Origin, labels: Mapping[str, Mapping[str, Any]] | None = None) -> None:
        self._origin = origin
        self.name = origin.name
        self.labels = labels or {}  # manifest columns by kernel; those under "" hold for all
        self.listing: tuple[Listed, ...] | None = None
        self.error: InputError | None = None  # why it cannot be read
        self.refusals: dict[str, InputError] = {}  # kernels that can be read but take no waits
        self.known: dict[tuple[str, str], Known] = {}  # by family of pipelines and setting

    @cached_property
    def origin(self) -> Origin:
        given = self._origin
        digest = given.sha256 or given.current_hash()
        return Origin(given.name, given.options, given.path, given.text, given.function, digest)

    @property
    def identity(self) -> Hashable:
        given = self._origin
        return given.path or (given.name, given.text), given.function, given.options

    @cached_property
    def cache_key(self) -> str | None:
        """All that reading depends on. None for a function, which may be no file's."""
        origin = self.origin
        if origin.function is not None:
            return None
        suffix = folders.suffix(origin.path or origin.name)
        parts = [origin.sha256, suffix, repr(origin.options)]
        if suffix not in folders.MIR:
            with suppress(WaitlabError, OSError):
                llc = Path(tools.find_tool("llc")).resolve()
                parts += [str(llc), str(llc.stat().st_mtime_ns)]
            with suppress(OSError, ValueError):
                # Triton records the processor beside its IR.
                parts.append((origin.path or Path(origin.name)).with_suffix(".json").read_bytes().hex())
        return _sha256("\n".join(parts))

    @property
    def size(self) -> int:
        """Its instructions; a guess while it is unread."""
        if self.listing is not None:
            return sum(each.instructions for each in self.listing)
        path = self._origin.path
        if path is None:
            return len(self._origin.text or "") // _BYTES_AN_INSTRUCTION[False]
        return path.stat().st_size // _BYTES_AN_INSTRUCTION[storage.plain_name(path) != path.name]

    @property
    def is_parsed(self) -> bool:
        return self in _parsed or self._origin.function is not None

    def functions(self, *, keep: bool = True) -> tuple[Function, ...]:
        """Parsed, or taken from the files parsed most lately."""
        if self in _parsed:
            functions, _ = _parsed[self] = _parsed.pop(self)
            return functions
        functions = self.origin.read()
        self.listing = listing_of(functions)
        if keep:
            room = _INSTRUCTIONS_KEPT - self.size - sum(size for _, size in _parsed.values())
            while room < 0 and _parsed:
                room += _parsed.pop(next(iter(_parsed)))[1]
            _parsed[self] = functions, self.size
        return functions

    def listed(self) -> tuple[Listed, ...]:
        """Its kernels; none if it cannot be read, and then `error` says why."""
        if self.listing is None and self.error is None:
            try:
                self.functions()
            except InputError as error:
                self.error = error
        return () if self.error else self.listing or ()

    def drop_stray_labels(self) -> None:
        """Warn, once, of manifest rows for kernels that the file does not hold."""
        held = {each.kernel for each in self.listed()}
        if held and (stray := sorted(self.labels.keys() - held - {""})):
            self.labels = {name: row for name, row in self.labels.items() if name not in stray}
            warnings.warn(f"the manifest labels {', '.join(stray)}, which {self.name} lacks", stacklevel=2)


_parsed: weakref.WeakKeyDictionary[KernelFile, tuple[tuple[Function, ...], int]] = weakref.WeakKeyDictionary()


def listing_of(functions: tuple[Function, ...]) -> tuple[Listed, ...]:
    return tuple(Listed(each.name, each.target.name, each.size) for each in functions)


def _sha256(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()
