"""What ELF files say of themselves: where a host's GPU code is, and a code object's target and symbols.

Only two tables are needed, and importing a general ELF library takes longer than disassembling a code object.
"""

import io
import struct
from dataclasses import dataclass
from functools import cached_property
from typing import IO, NamedTuple

from waitlab.errors import WaitlabError
from waitlab.formats.assembly.functions import Symbols
from waitlab.formats.binary import descriptors
from waitlab.formats.binary.descriptors import Descriptor
from waitlab.formats.target_ids import NO_CODE, TargetId
from waitlab.isa import Target, mnemonics

MAGIC, BITCODE = b"\x7fELF", b"BC\xc0\xde"

_DAMAGED = "the ELF file is cut off or damaged"
_STILL_BITCODE = (
    "its GPU code is still LLVM bitcode, as -fgpu-rdc leaves it; "
    "give the program or library that is linked from it"
)
_HEADER = struct.Struct("<4xBB2xB7xHH20xQI8xHH")
_SECTION = struct.Struct("<IIQQQQII16x")
_SYMBOL = struct.Struct("<IBxHQQ")
_MAX_TABLE = 1 << 28  # bytes
_AMDGPU, _RELOCATABLE = 224, 1  # a machine, and a type of file
_NULL, _SYMBOLS, _NOTE, _NOBITS, _DYNAMIC_SYMBOLS, _RELOCATIONS = 0, 2, 7, 8, 11, (4, 9)  # types of section
_EXECUTABLE = 4  # a flag of a section
_FUNCTION, _LOCAL = 2, 0  # a type of symbol, and a binding
_FEATURE_SHIFTS = {"sramecc": 10, "xnack": 8}  # two bits each in the flags, from code object version 4
_OFF_ON = {2: "-", 3: "+"}


class NoGpuCodeError(WaitlabError):
    """A file for the host alone. Among the members of an archive that is no fault."""


class CodeSection(NamedTuple):
    name: str
    address: int
    offset: int  # in the code object
    size: int
    labels: list[tuple[int, str]]  # addresses and names, in order
    has_relocations: bool


@dataclass(frozen=True)
class CodeObject:
    data: bytes
    target: TargetId
    symbols: Symbols
    sizes: dict[str, int]  # of each function, in bytes; 0 if not given
    descriptors: dict[str, Descriptor]  # of each kernel
    sections: list[CodeSection]

    def target_of(self, name: str, mattr: str | None) -> Target:
        """A kernel has its own size of wave. Other code is taken to have that of the first kernel."""
        descriptor = self.descriptors.get(name) or next(iter(self.descriptors.values()), None)
        return self.target.target(mattr, descriptor is not None and descriptor.wave64)


class _Section(NamedTuple):
    name: int
    kind: int
    flags: int
    address: int
    offset: int
    size: int
    link: int
    info: int


class Elf:
    """The ELF file that lies in `stream` from `start` on."""

    def __init__(self, stream: IO[bytes], start: int, size: int) -> None:
        self._stream, self._start, self._size = stream, start, size
        header = _HEADER.unpack(self.read(0, _HEADER.size))
        word, order, self._abi_version, self._kind, machine, table_at, self._flags, count, names = header
        if (word, order) != (2, 1):
            raise NoGpuCodeError(f"{NO_CODE}: it is not a 64-bit little-endian ELF file")
        self.is_code_object: bool = machine == _AMDGPU
        if table_at and not count:  # too many for the header, so the first section holds both numbers
            first = _Section._make(_SECTION.unpack(self.read(table_at, _SECTION.size)))
            count, names = first.size, first.link if names == 0xFFFF else names
        table = self.read(table_at, count * _SECTION.size)
        self.sections = dict(enumerate(map(_Section._make, _SECTION.iter_unpack(table))))
        self._names = self.content(self.sections.get(names))

    @cached_property
    def named(self) -> dict[str, _Section]:
        return {self.name_of(section): section for section in self.sections.values()}

    def name_of(self, section: _Section) -> str:
        return _string(self._names, section.name)

    def check(self, offset: int, size: int) -> None:
        if offset < 0 or offset + size > self._size:
            raise WaitlabError(_DAMAGED)

    def read(self, offset: int, size: int) -> bytes:
        self.check(offset if size <= _MAX_TABLE else -1, size)
        self._stream.seek(self._start + offset)
        return self._stream.read(size)

    def content(self, section: _Section | None) -> bytes:
        return self.read(section.offset, section.size) if section else b""

    @property
    def target(self) -> TargetId:
        number = self._flags & 0xFF
        processor = mnemonics.elf_processor(number)
        if processor is None:
            raise WaitlabError(f"its ELF header names a processor that LLVM 22 does not know ({number:#x})")
        shifts = _FEATURE_SHIFTS if self._abi_version >= 2 else {}
        settings = {name: self._flags >> shift & 3 for name, shift in shifts.items()}
        features = (_OFF_ON[bits] + name for name, bits in settings.items() if bits in _OFF_ON)
        return TargetId(processor, tuple(features))

    def bundled_range(self) -> tuple[int, int]:
        """Where in the stream a program or library keeps its offload bundles."""
        section = self.named.get(".hip_fatbin")
        if section is None or section.kind == _NOBITS or ".rocm_kpack_ref" in self.named:
            raise self._why_no_bundles()
        self.check(section.offset, section.size)
        return self._start + section.offset, self._start + section.offset + section.size

    def _why_no_bundles(self) -> WaitlabError:
        if ".rocm_kpack_ref" in self.named:
            return WaitlabError(
                "its GPU code was moved out into .kpack archives, which waitlab does not read; "
                "give a build of the library that still holds its code"
            )
        if ".hip_fatbin" in self.named:
            return WaitlabError(
                "its .hip_fatbin section is empty (NOBITS): the GPU code was moved out into .kpack archives, "
                "which waitlab does not read, or this file holds only debug information"
            )
        is_offloading = ".llvm.offloading" in self.named
        is_bundled = any(
            name.startswith("__CLANG_OFFLOAD_BUNDLE__") and "amdgcn" in name for name in self.named
        )
        if is_bundled or (is_offloading and self._kind == _RELOCATABLE):
            return WaitlabError(_STILL_BITCODE)
        if is_offloading:
            return WaitlabError(
                "its GPU code is in a .llvm.offloading section, which waitlab does not read; "
                "`llvm-objdump --offloading` lists it"
            )
        return NoGpuCodeError(f"{NO_CODE}: it is built for another machine and has no .hip_fatbin section")


def _string(table: bytes, start: int) -> str:
    return table[start : table.find(0, start)].decode(errors="replace")


def code_object(data: bytes) -> CodeObject:
    if data.startswith(BITCODE):
        raise WaitlabError(_STILL_BITCODE)
    if not data.startswith(MAGIC):
        raise WaitlabError("an offload bundle holds something other than a code object")
    elf = Elf(io.BytesIO(data), 0, len(data))
    for each in elf.sections.values():
        if each.kind not in (_NULL, _NOBITS):
            elf.check(each.offset, each.size)  # llvm-objdump would go through relocations that are not there
    by_kind = {each.kind: each for each in reversed(elf.sections.values())}
    symbols = Symbols(is_stripped=_SYMBOLS not in by_kind)
    table = by_kind.get(_SYMBOLS) or by_kind.get(_DYNAMIC_SYMBOLS)
    entries, strings = elf.content(table), elf.content(table and elf.sections.get(table.link))
    if len(entries) % _SYMBOL.size:
        raise WaitlabError(_DAMAGED)
    metadata = descriptors.kernel_metadata(elf.content(elf.named.get(".note") or by_kind.get(_NOTE)))
    code, sizes, kernels = _code_sections(elf), {}, {}
    for start, info, index, value, size in _SYMBOL.iter_unpack(entries):
        name, section = _string(strings, start), elf.sections.get(index)
        if not (name and index and section):
            continue
        if index in code:
            code[index].labels.append((value, name))
        if info & 15 == _FUNCTION:
            sizes[name] = size
        elif name.endswith(".kd"):
            words = elf.read(value - section.address + section.offset, descriptors.LAYOUT.size)
            kernels[name.removesuffix(".kd")] = Descriptor.parse(words, metadata.get(name, {}))
        elif info >> 4 != _LOCAL:
            symbols.exported.add(name)
    for part in code.values():
        part.labels.sort()
    sizes = dict.fromkeys(kernels, 0) | sizes
    symbols.kernels.update(kernels)
    symbols.preloading.update(name for name, each in kernels.items() if each.preloads_arguments)
    symbols.functions.update(sizes)
    return CodeObject(data, elf.target, symbols, sizes, kernels, list(code.values()))


def _code_sections(elf: Elf) -> dict[int, CodeSection]:
    relocated = {section.info for section in elf.sections.values() if section.kind in _RELOCATIONS}
    found = {}
    for index, section in elf.sections.items():
        if section.flags & _EXECUTABLE and section.kind != _NOBITS and section.size:
            place = section.address, section.offset, section.size
            found[index] = CodeSection(elf.name_of(section), *place, [], index in relocated)
    return found
