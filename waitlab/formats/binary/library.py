"""A binary as a list of functions, any of which can be read without the rest.

Listing takes only the symbol tables. A function read this way does not depend on where it lies or on what is
read with it: its lines count from its own label, and its blocks are named by their distance from that, as in
`+0x40`. So what is worked out for one function holds for every other with its digest.
"""

import hashlib
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import count, groupby
from pathlib import Path
from types import TracebackType
from typing import NamedTuple, Self

from waitlab.errors import InputError, WaitlabError
from waitlab.formats import files, texts
from waitlab.formats.assembly.listing import PRELOAD_ENTRY
from waitlab.formats.binary import reader
from waitlab.formats.binary.containers import Container, Location
from waitlab.formats.binary.elf import CodeObject
from waitlab.formats.binary.stretches import Stretch, cut, stretches
from waitlab.formats.options import ReadOptions
from waitlab.isa import Target
from waitlab.program import Block, Function

_WORTH_SKIPPING = 1 << 16  # bytes of code that take as long to disassemble as llvm-objdump takes to start
_BYTES_AN_INSTRUCTION = 5
_ADDRESS = re.compile("0x[0-9a-f]+")
_CHANGED = "the file has changed since it was loaded; load it again"


class Entry(NamedTuple):
    """A function of a library. It is small, and another process can read the function from it."""

    name: str
    target: Target
    size: int  # bytes of code; an estimate where no symbol bounds it
    digest: str  # equal for two functions only if they differ in nothing but name and address
    place: Location
    stretch: Stretch  # for a member of a zip file that is text, only its digest counts
    position: int  # among the functions of its stretch
    final: bool = True  # false for MIR and IR in a zip file

    @property
    def estimated_instructions(self) -> int:
        return self.size // _BYTES_AN_INSTRUCTION


class Excerpt(NamedTuple):
    """The text of a stretch. Making functions of it takes neither the file nor LLVM."""

    file: str
    text: str
    options: ReadOptions
    target: Target
    code: CodeObject | None  # without its bytes; None for a member of a zip file that is text

    def functions(self) -> Sequence[Function]:
        if self.code is None:
            return texts.parse(self.text, self.file, self.options).functions
        lines = zip(self.text.split("\n"), count(1))
        start = int(self.text.partition(" ")[0], 16)
        found = reader.functions_in(lines, self.file, self.code, self.target)
        return [_apart(function, start, self.text) for function in found]


def functions_of(excerpts: Iterable[tuple[Entry, Excerpt]]) -> Iterator[Function | InputError]:
    """The function of each entry, or why there is none. Neighbours from one stretch share its parsing."""
    for excerpt, group in groupby(excerpts, lambda pair: pair[1]):
        found = excerpt.functions()
        for entry, _ in group:
            if entry.position < len(found) and (len(found) == 1 or not entry.stretch.function):
                yield found[entry.position]
            else:
                cause = f"'{entry.name}' holds {len(found)} functions where its symbol declares one"
                yield InputError(excerpt.file, 0, cause)


def _apart(function: Function, start: int, text: str) -> Function:
    """`function` with its own text, and with no trace of its name or address in the names of its blocks."""

    def name_of(block: Block) -> str:
        if block.name == function.name and block.instructions:
            return f"+{function.addresses[block.instructions[0].line] - start:#x}"
        return f"+{int(block.name, 16) - start:#x}" if _ADDRESS.fullmatch(block.name) else block.name

    names = {block.name: name_of(block) for block in function.blocks}
    blocks = tuple(replace(block, name=names[block.name]) for block in function.blocks)
    attributes = {
        key: names[value] if key == PRELOAD_ENTRY else value for key, value in function.attributes.items()
    }
    return replace(function, blocks=blocks, attributes=attributes, source=text)


class Library:
    """A code object, bundle, library, static archive or zip file. It holds one code object at a time."""

    def __init__(self, path: str | Path, options: ReadOptions | None = None, file: str | None = None) -> None:
        """`file` names it in messages, if not by its path."""
        self._options = options or ReadOptions()
        content = files.load(path, self._options)
        stream = io.BytesIO(content) if isinstance(content, bytes) else content
        self._container = Container(stream, file or str(path), self._options)
        self._last: tuple[Location, CodeObject | bytes, list[Stretch]] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: type[BaseException] | BaseException | TracebackType | None) -> None:
        self.close()

    def close(self) -> None:
        self._last = None
        self._container.close()

    @property
    def errors(self) -> list[InputError]:
        """Why each part that `entries` has passed over could not be read."""
        return self._container.errors

    def entries(self) -> list[Entry]:
        """Every function, in the order of the file. It raises only if there is none."""
        found: list[Entry] = []
        self.errors.clear()
        for place, content in self._container.search():
            with self._container.going_on_after(place.inner_name):
                self._keep(place, content)
                found += self._entries_at(place)
        if not found:
            raise reader.summary_of(self.errors, self._container.file)
        return found

    def read(self, entries: Iterable[Entry]) -> Iterator[Function]:
        """The functions of `entries`, one at a time and in their order."""
        for function in functions_of(self.excerpts(entries)):
            if isinstance(function, InputError):
                raise function
            yield function

    def excerpts(self, entries: Iterable[Entry]) -> Iterator[tuple[Entry, Excerpt]]:
        for run in _runs(entries):
            place = run[0].place
            with self._container.faults_in(place.inner_name):
                found = self._excerpts(place, run[0].target, {entry.stretch for entry in run})
            yield from ((entry, found[entry.stretch]) for entry in run)

    def _keep(self, place: Location, content: CodeObject | bytes) -> None:
        if isinstance(content, bytes):
            self._last = place, content, [Stretch(0, 0, (), "", hashlib.sha256(content).digest())]
        else:
            self._last = place, content, list(stretches(content))

    def _fetch(self, place: Location) -> tuple[CodeObject | bytes, list[Stretch]]:
        if self._last is None or self._last[0] != place:
            self._last = None  # so that two large objects are not held at once
            self._keep(place, self._container.fetch(place))
        assert self._last is not None
        return self._last[1:]

    def _entries_at(self, place: Location) -> list[Entry]:
        content, every = self._fetch(place)
        if isinstance(content, bytes):
            functions = texts.parse_bytes(
                content, self._container.file + place.inner_name, self._options
            ).functions
            return [
                _entry(
                    each.name, each.target, each.size * _BYTES_AN_INSTRUCTION, place, every[0], at
                )._replace(final=each.final)
                for at, each in enumerate(functions)
            ]
        found = []
        for stretch in every:
            kernel = next((name for name in stretch.names if name in content.descriptors), "")
            target, sizes = content.target_of(kernel, self._options.mattr), [(stretch.function, stretch.size)]
            if not stretch.function:
                held = self._excerpts(place, target, {stretch})[stretch].functions()
                sizes = [(each.name, each.size * _BYTES_AN_INSTRUCTION) for each in held]
            found += [_entry(name, target, size, place, stretch, at) for at, (name, size) in enumerate(sizes)]
        return found

    def _excerpts(self, place: Location, target: Target, wanted: set[Stretch]) -> dict[Stretch, Excerpt]:
        file, options = self._container.file + place.inner_name, self._options
        content, every = self._fetch(place)
        if not wanted.issubset(every):
            raise WaitlabError(_CHANGED)
        if isinstance(content, bytes):
            source = texts.parse_bytes(content, file, options)
            options = ReadOptions(alias=options.alias) if source.format == "ir" else options
            return {every[0]: Excerpt(file, source.text, options, target, None)}
        tables = replace(content, data=b"", sections=[])
        addresses = range(min(each.start for each in wanted), max(each.stop for each in wanted))
        pieces = dict(cut(reader.disassemble(content, target, addresses), every, wanted))
        if missing := wanted - pieces.keys():
            raise WaitlabError(f"llvm-objdump shows no code for '{missing.pop().names[0]}'")
        return {stretch: Excerpt(file, text, options, target, tables) for stretch, text in pieces.items()}


def _entry(name: str, target: Target, size: int, place: Location, stretch: Stretch, position: int) -> Entry:
    digest = hashlib.sha256(stretch.digest + f"{target.name} {target.mattr} {position}".encode())
    return Entry(name, target, size, digest.hexdigest()[:32], place, stretch, position)


def _runs(entries: Iterable[Entry]) -> Iterator[list[Entry]]:
    """Neighbours that one run of the disassembler can take, without its text growing large."""
    for _, group in groupby(entries, lambda entry: (entry.place, entry.target)):
        run: list[Entry] = []
        for entry in group:
            if run and not (
                entry.stretch.start - run[-1].stretch.stop < _WORTH_SKIPPING
                and 0 <= entry.stretch.start - run[0].stretch.start < 16 * _WORTH_SKIPPING
            ):
                yield run
                run = []
            run.append(entry)
        yield run
