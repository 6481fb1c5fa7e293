"""A file of a corpus: what it holds, its hash, and what sweeps have found out about it."""

import hashlib
import re
import warnings
import weakref
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from waitlab import formats
from waitlab.errors import InputError, WaitlabError
from waitlab.formats import folders, storage, tools
from waitlab.formats.binary.library import Entry, Library
from waitlab.formats.files import holds_binary
from waitlab.isa import Target
from waitlab.program import Function
from waitlab.study.kernels.batches import Batch
from waitlab.study.kernels.families import template_of

if TYPE_CHECKING:
    from waitlab.study.running.outcomes import Known

_INSTRUCTIONS_KEPT = 250_000  # of parsed files; the bundled corpus fits
_INSTRUCTIONS_READ_AT_ONCE = 30_000  # of a binary
_INCLUDE = re.compile(rb"\.inc(?:lude|bin)\b", re.IGNORECASE)
_BYTES_AN_INSTRUCTION, _COMPRESSED_BYTES_AN_INSTRUCTION = 400, 25


class Listed(NamedTuple):
    """What is known of a kernel without parsing it again."""

    kernel: str
    target: str
    instructions: int | None  # None for a kernel of a binary until it is read
    final: bool = False  # read from assembly or a binary
    member: str = ""  # what follows the file's name, if the kernel is in an archive
    family: str = ""  # the default, if that is not the stem of the file


class Parsed(NamedTuple):
    """Functions for another machine, where their text is not enough to read them again."""

    functions: tuple[Function, ...]

    def read(self) -> tuple[Function, ...]:
        return self.functions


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
        self.confirm()
        return functions

    def portable(self) -> "Origin | Parsed":
        """This origin for a machine that has neither the file nor LLVM."""
        if self.path is None:
            return self
        if folders.suffix(self.path) in folders.MIR:
            with suppress(UnicodeDecodeError):
                text = storage.read_bytes(self._as_given(self.path), self.options.max_bytes).decode()
                self.confirm()
                return Origin(self.name, self.options, text=text)
        source = formats.read(self._as_given(self.path), self.options)
        self.confirm()
        if source.format == "assembly":  # macros take llvm-mc, and may be in other files
            return Parsed(source.functions)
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

    def confirm(self) -> None:
        """Raise if the file has changed, since results are cached under the hash that it had."""
        if self.sha256 and self.current_hash() != self.sha256:
            raise InputError(self.name, 0, "the file has changed since it was loaded; load it again")

    def _as_given(self, path: Path) -> Path:
        """The path as the user typed it, for messages, unless the working folder has changed since."""
        return Path(self.name) if Path(self.name).absolute() == path else path


class KernelFile:
    """One file of a corpus. All corpora derived from one `load` share it, and so share the work on it."""

    def __init__(self, origin: Origin, labels: Mapping[str, Mapping[str, Any]] | None = None) -> None:
        self._origin = origin
        self.name = origin.name
        self.labels = labels or {}  # manifest columns by kernel; those under "" hold for all
        self.listing: Sequence[Listed] | None = None
        self.error: InputError | None = None  # why it cannot be read
        self.unread_parts: list[InputError] = []  # of a binary whose other parts can be read
        self.refusals: dict[int, InputError] = {}  # by position: why a listed kernel could not be run
        self.known: dict[tuple[str, str], Known] = {}  # outcomes, by `identity.family_of` and setting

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
    def _suffix(self) -> str:
        return folders.suffix(self._origin.path or self.name)

    @cached_property
    def reading_key(self) -> str:
        """A hash of what else decides how a file is read: the options but for mcpu, and LLVM's tools."""
        parts = [repr(replace(self._origin.options, mcpu=None))]
        if self.is_binary or self._suffix not in folders.MIR:
            for name in ("llc", "llvm-mc", "llvm-objdump"):
                with suppress(WaitlabError, OSError):
                    tool = Path(tools.find_tool(name)).resolve()
                    parts += [str(tool), str(tool.stat().st_mtime_ns)]
        return _sha256("\n".join(parts))

    @cached_property
    def cache_key(self) -> str | None:
        """A hash of all that reading a file of text depends on, or None if that cannot be known.

        It is None for a parsed function, for text that includes other files, and under a user's own llc,
        whose libraries may be rebuilt at any time.
        """
        origin = self.origin
        if origin.function is not None:
            return None
        parts = [origin.sha256, self._suffix, repr(origin.options.mcpu), self.reading_key]
        if self._suffix not in folders.MIR:
            if origin.options.llc:
                return None
            text = (origin.text or "").encode(errors="replace")
            if _INCLUDE.search(
                storage.read_bytes(origin.path, origin.options.max_bytes) if origin.path else text
            ):
                return None
            parts.append(Path(origin.name).name)  # code under no label is named after its file
            with suppress(OSError, ValueError):
                # Triton records the processor beside its IR.
                parts.append((origin.path or Path(origin.name)).with_suffix(".json").read_bytes().hex())
        return _sha256("\n".join(parts))

    @property
    def size(self) -> int:
        """The instructions of a file of text; a guess while it is unread."""
        if self.listing is not None:
            return sum(each.instructions or 0 for each in self.listing)
        path = self._origin.path
        if path is None:
            return len(self._origin.text or "") // _BYTES_AN_INSTRUCTION
        is_compressed = storage.plain_name(path) != path.name
        return path.stat().st_size // (
            _COMPRESSED_BYTES_AN_INSTRUCTION if is_compressed else _BYTES_AN_INSTRUCTION
        )

    @cached_property
    def is_binary(self) -> bool:
        """A binary is listed from its symbols and read a few kernels at a time. Text is read whole."""
        with suppress(InputError):  # reading it will say why it cannot be read
            return self._origin.path is not None and holds_binary(self._origin.path)
        return False

    @cached_property
    def entries(self) -> list[Entry]:
        """The kernels of a binary."""
        origin = self.origin
        assert origin.path is not None
        with Library(origin.path, origin.options, self.name) as library:
            entries, self.unread_parts = library.entries(), library.errors
        origin.confirm()
        if self.listing is None:
            self.listing = _listing_of_binary(entries)
        elif [each.kernel for each in self.listing] != [each.name for each in entries]:
            raise InputError(self.name, 0, "its kernels are no longer listed as they were; load it again")
        return entries

    def batch(self, positions: Iterable[int]) -> Batch:
        assert self._origin.path is not None
        return Batch(
            self._origin.path, self._origin.options, self.name, [self.entries[at] for at in positions]
        )

    def note_size(self, position: int, instructions: int | None) -> None:
        if self.listing and instructions is not None:
            self.listing = self.listing if isinstance(self.listing, list) else list(self.listing)
            self.listing[position] = self.listing[position]._replace(instructions=instructions)

    def is_parsed(self, position: int = 0) -> bool:
        return position in _parsed.get(self, _NONE_PARSED).functions or self._origin.function is not None

    def functions(self, *, keep: bool = True) -> tuple[Function, ...]:
        """All its functions, from the cache of recently parsed files if they are there."""
        if self.is_binary:
            return tuple(self.functions_at(range(len(self.entries))))
        if self in _parsed:
            _parsed[self] = _parsed.pop(self)
            return tuple(_parsed[self].functions.values())
        functions = self.origin.read()
        self.listing = listing_of(functions)
        if keep:
            self._keep(dict(enumerate(functions)))
        return functions

    def functions_at(self, positions: Sequence[int]) -> Iterator[Function]:
        for function in self.kernels_at(positions):
            if isinstance(function, InputError):
                raise function
            yield function

    def kernels_at(self, positions: Sequence[int], *, keep: bool = True) -> Iterator[Function | InputError]:
        """The function at each position, or why that one kernel of a binary cannot be read."""
        if not self.is_binary:
            yield from map(self.functions(keep=keep).__getitem__, positions)
            return
        for some in self.few_at_a_time(positions):
            parsed = _parsed.get(self, _NONE_PARSED).functions
            unread = self.batch(at for at in some if at not in parsed).read()
            new: dict[int, Function] = {}
            for position in some:
                function = parsed[position] if position in parsed else next(unread)
                if isinstance(function, Function):
                    self.note_size(position, function.size)
                    new |= {position: function} if keep else {}
                if new and position == some[-1]:
                    self._keep(new)
                yield function

    def few_at_a_time(self, positions: Iterable[int]) -> Iterator[list[int]]:
        """The positions in groups that are read together. A file of text is parsed whole, so it is one."""
        some: list[int] = []
        size = 0
        for position in positions:
            if size >= _INSTRUCTIONS_READ_AT_ONCE:
                yield some
                some, size = [], 0
            some.append(position)
            size += self.entries[position].estimated_instructions if self.is_binary else 0
        yield some

    def _keep(self, functions: dict[int, Function]) -> None:
        """Cache `functions`, evicting the oldest files. If this file alone overflows, keep only these."""
        both = _parsed.pop(self, _NONE_PARSED).functions | functions
        kept = _Kept.of(both)
        kept = kept if can_keep(kept.size) else _Kept.of(functions)
        room = _INSTRUCTIONS_KEPT - kept.size - sum(each.size for each in _parsed.values())
        while room < 0 and _parsed:
            room += _parsed.pop(next(iter(_parsed))).size
        _parsed[self] = kept

    def open(self) -> Sequence[object]:
        """List its kernels, or raise why it cannot be read."""
        return self.entries if self.is_binary else self.functions()

    def listed(self) -> Sequence[Listed]:
        """Its kernels; none if it cannot be read, and then `error` says why."""
        if self.listing is None and self.error is None:
            try:
                self.open()
            except InputError as error:
                self.error = error
        return () if self.error else self.listing or ()

    def sizes(self, positions: Sequence[int]) -> list[int]:
        """How many instructions these kernels have. Those of a binary are read if no sweep has read them."""
        if unread := [at for at in positions if self.listed()[at].instructions is None]:
            for _ in self.kernels_at(unread, keep=False):
                pass  # reading a kernel notes its size
        return [self.listed()[at].instructions or 0 for at in positions]

    def drop_stray_labels(self) -> None:
        """Warn, once, of manifest rows for kernels that the file does not hold."""
        held = {each.kernel for each in self.listed()}
        if held and (stray := sorted(self.labels.keys() - held - {""})):
            self.labels = {name: row for name, row in self.labels.items() if name not in stray}
            warnings.warn(f"the manifest labels {', '.join(stray)}, which {self.name} lacks", stacklevel=2)


class _Kept(NamedTuple):
    functions: dict[int, Function]  # by position
    size: int  # instructions

    @classmethod
    def of(cls, functions: dict[int, Function]) -> "_Kept":
        return cls(functions, sum(each.size for each in functions.values()))


_NONE_PARSED = _Kept({}, 0)
_parsed: weakref.WeakKeyDictionary[KernelFile, _Kept] = weakref.WeakKeyDictionary()


def can_keep(instructions: int) -> bool:
    """Whether so many can stay parsed from one sweep to the next."""
    return instructions <= _INSTRUCTIONS_KEPT


def listing_of(functions: Sequence[Function]) -> list[Listed]:
    targets = _target_names([each.target for each in functions])
    return [Listed(each.name, targets[each.target], each.size, each.final) for each in functions]


def _listing_of_binary(entries: Sequence[Entry]) -> list[Listed]:
    targets = _target_names([each.target for each in entries])
    return [
        Listed(
            each.name,
            targets[each.target],
            None,
            each.final,
            each.place.inner_name,
            template_of(each.name) or "",
        )
        for each in entries
    ]


def _target_names(targets: Iterable[Target]) -> dict[Target, str]:
    """The processor, or the whole target ID where one file holds variants of it, as in gfx90a:xnack-."""
    distinct = set(targets)
    variants = Counter(name for name, _ in {(each.name, each.full_name) for each in distinct})
    return {each: each.full_name if variants[each.name] > 1 else each.name for each in distinct}


def _sha256(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()
