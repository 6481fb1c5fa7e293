"""What ELF files say of themselves: where a host's GPU code is, and a code object's target and symbols.

Only two tables are needed, and importing a general ELF library takes longer than disassembling a code object.
"""

import io
import struct
from dataclasses import dataclass
from typing import IO, NamedTuple

from waitlab.errors import WaitlabError
from waitlab.formats.assembly.functions import Symbols
from waitlab.formats.target_ids import NO_CODE, TargetId
from waitlab.isa import mnemonics

MAGIC = b"\x7fELF"

_DAMAGED = "the ELF file is cut off or damaged"
_HEADER = struct.Struct("<4xBB2xB9xH20xQI8xHH")
_SECTION = struct.Struct("<II8xQQQI20x")
_SYMBOL = struct.Struct("<IBxHQQ")
_MAX_TABLE = 1 << 28  # bytes
_AMDGPU, _NOBITS, _FUNCTION, _LOCAL = 224, 8, 2, 0
_FEATURE_SHIFTS = {"sramecc": 10, "xnack": 8}  # two bits each in the flags, from code object version 4
_OFF_ON = {2: "-", 3: "+"}
_PROPERTIES, _WAVE32 = 56, 1 << 10  # the place of a word in a kernel descriptor, and a bit of it


@dataclass(frozen=True)
class CodeObject:
    data: bytes
    target: TargetId
    symbols: Symbols
    sizes: dict[str, int]  # of each function, in bytes; 0 if not given
    wave64: dict[str, bool]  # of each kernel


class _Section(NamedTuple):
    name: int
    kind: int
    address: int
    offset: int
    size: int
    link: int


class _Elf:
    def __init__(self, stream: IO[bytes]) -> None:
        self._stream, self._size = stream, stream.seek(0, io.SEEK_END)
        header = _HEADER.unpack(self.read(0, _HEADER.size))
        word, order, self.abi_version, self.machine, start, self.flags, count, names = header
        if (word, order) != (2, 1):
            raise WaitlabError(f"{NO_CODE}: it is not a 64-bit little-endian ELF file")
        if start and not count:  # too many for the header, so the first section holds both numbers
            *_, count, large_names = _SECTION.unpack(self.read(start, _SECTION.size))
            names = large_names if names == 0xFFFF else names
        table = self.read(start, count * _SECTION.size)
        self.sections = dict(enumerate(map(_Section._make, _SECTION.iter_unpack(table))))
        strings = self.content(self.sections.get(names))
        self.named = {_string(strings, section.name): section for section in self.sections.values()}

    def check(self, offset: int, size: int) -> None:
        if offset < 0 or offset + size > self._size:
            raise WaitlabError(_DAMAGED)

    def read(self, offset: int, size: int) -> bytes:
        self.check(offset if size <= _MAX_TABLE else -1, size)
        self._stream.seek(offset)
        return self._stream.read(size)

    def content(self, section: _Section | None) -> bytes:
        return self.read(section.offset, section.size) if section else b""


def _string(table: bytes, start: int) -> str:
    return table[start : table.find(0, start)].decode(errors="replace")


def bundled_range(stream: IO[bytes]) -> tuple[int, int] | None:
    """Where a program or library keeps its offload bundles. None for a code object, which is all GPU code."""
    elf = _Elf(stream)
    if elf.machine == _AMDGPU:
        return None
    section = elf.named.get(".hip_fatbin")
    if section is None or section.kind == _NOBITS:
        raise WaitlabError(f"{NO_CODE}: it is built for another machine and has no .hip_fatbin section")
    elf.check(section.offset, section.size)
    return section.offset, section.offset + section.size


def code_object(data: bytes) -> CodeObject:
    if not data.startswith(MAGIC):
        raise WaitlabError("its GPU code is not machine code yet; link it first")
    elf = _Elf(io.BytesIO(data))
    symbols = Symbols(is_stripped=".symtab" not in elf.named)
    table = elf.named.get(".dynsym" if symbols.is_stripped else ".symtab")
    entries, strings = elf.content(table), elf.content(table and elf.sections.get(table.link))
    if len(entries) % _SYMBOL.size:
        raise WaitlabError(_DAMAGED)
    sizes, wave64 = {}, {}
    for start, info, index, value, size in _SYMBOL.iter_unpack(entries):
        name, section = _string(strings, start), elf.sections.get(index)
        if not (name and index and section):
            continue
        if info & 15 == _FUNCTION:
            sizes[name] = size
        elif name.endswith(".kd"):
            properties = elf.read(value - section.address + section.offset + _PROPERTIES, 2)
            wave64[name.removesuffix(".kd")] = not int.from_bytes(properties, "little") & _WAVE32
        elif info >> 4 != _LOCAL:
            symbols.exported.add(name)
    sizes = dict.fromkeys(wave64, 0) | sizes
    symbols.kernels.update(wave64)
    symbols.functions.update(sizes)
    return CodeObject(data, _target(elf.flags, elf.abi_version), symbols, sizes, wave64)


def _target(flags: int, abi_version: int) -> TargetId:
    processor = mnemonics.elf_processor(flags & 0xFF)
    if processor is None:
        raise WaitlabError(f"its ELF header names a processor that LLVM 22 does not know ({flags & 0xFF:#x})")
    settings = {name: flags >> shift & 3 for name, shift in _FEATURE_SHIFTS.items() if abi_version >= 2}
    features = (_OFF_ON[bits] + name for name, bits in settings.items() if bits in _OFF_ON)
    return TargetId(processor, tuple(features))
