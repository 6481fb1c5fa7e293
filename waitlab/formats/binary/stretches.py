"""Cutting a code object at its functions' labels, into stretches that can be disassembled one by one."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

from waitlab.formats.binary.elf import CodeObject, CodeSection

SECTION = "Disassembly of section"

_PADDING = re.compile(rb"(?:\0\0[\x80\x9f]\xbf|\0\0\0\0)*+")  # s_nop 0, s_code_end and zeros
_LABEL = re.compile(r"([0-9a-f]{16}) <(.*)>:")


class Stretch(NamedTuple):
    """From a function's label to the next function's, or the code of a section before its first function."""

    start: int  # addresses
    stop: int
    names: tuple[str, ...]  # the labels at its start
    function: str  # its one function; "" if only its disassembly can tell what it holds
    digest: bytes  # of all that reading it depends on, but for its target, its address and its name

    @property
    def size(self) -> int:
        return self.stop - self.start


def stretches(code: CodeObject) -> Iterator[Stretch]:
    """All of the code, but for padding that belongs to no function."""
    # What a relocation points to is no part of the bytes, so such code equals only itself.
    is_relocated = any(section.has_relocations for section in code.sections)
    whole = hashlib.sha256(code.data).digest() if is_relocated else b""
    for section in code.sections:
        end = section.address + section.size
        inside = [(address, name) for address, name in section.labels if section.address <= address < end]
        starts = {section.address} | {at for at, name in inside if name in code.symbols.functions}
        labels: dict[int, list[tuple[int, str]]] = {start: [] for start in starts}
        current = section.address
        for address, name in inside:
            current = address if address in starts else current
            labels[current].append((address - current, name))
        for start, stop in pairwise([*sorted(starts), end]):
            salt = whole + repr((section.offset, start)).encode() if section.has_relocations else b""
            if stretch := _stretch(code, section, range(start, stop), labels[start], salt):
                yield stretch


def _stretch(
    code: CodeObject, section: CodeSection, addresses: range, labels: list[tuple[int, str]], salt: bytes
) -> Stretch | None:
    """`labels` are by their distance from its start."""
    offset, symbols = section.offset + addresses.start - section.address, code.symbols
    data = code.data[offset : offset + addresses.stop - addresses.start]
    declared = [name for _, name in labels if name in symbols.functions]
    if not declared and _PADDING.fullmatch(data):
        return None
    is_simple = (
        len(declared) == 1
        and _PADDING.fullmatch(data, min(code.sizes[declared[0]] or len(data), len(data)))
        and not any(name in symbols.exported for _, name in labels)
    )
    function = declared[0] if is_simple else ""
    facts = [
        (
            at,
            "" if name == function else name,
            name in symbols.exported,
            code.sizes.get(name),
            code.descriptors.get(name),
        )
        for at, name in labels
    ]
    context = repr((facts, symbols.is_stripped, bool(symbols.kernels))).encode()
    names = tuple(name for at, name in labels if at == 0) or (section.name,)
    return Stretch(
        addresses.start, addresses.stop, names, function, hashlib.sha256(salt + context + data).digest()
    )


def cut(
    lines: Iterable[str], every: Iterable[Stretch], wanted: set[Stretch]
) -> Iterator[tuple[Stretch, str]]:
    """The text of each wanted stretch in the disassembly of a code object that has `every` stretch."""
    starting = {(stretch.start, name): stretch for stretch in every for name in stretch.names}
    current: Stretch | None = None
    kept: list[str] = []
    for line in lines:
        if line[0] not in "\t\n":
            label = _LABEL.match(line)
            following = starting.get((int(label[1], 16), label[2]), current) if label else current
            if line.startswith(SECTION):
                following = None
            if following is not current:
                if current and current in wanted:
                    yield current, "".join(kept).rstrip() + "\n"
                current, kept = following, []
        kept.append(line)
    if current and current in wanted:
        yield current, "".join(kept).rstrip() + "\n"
