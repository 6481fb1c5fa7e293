"""What ELF files say of themselves: where a host's GPU code is, and a code object's target and symbols."""

import io
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection

from waitlab.errors import WaitlabError
from waitlab.formats.assembly.functions import Symbols
from waitlab.formats.target_ids import NO_CODE, TargetId
from waitlab.isa import mnemonics

MAGIC = b"\x7fELF"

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


@contextmanager
def _parsing() -> Iterator[None]:
    """pyelftools follows the offsets and counts of a damaged file, and fails in whatever way they lead to."""
    try:
        yield
    except WaitlabError:
        raise
    except (
        ELFError,
        ArithmeticError,
        AssertionError,
        AttributeError,
        LookupError,
        MemoryError,
        OSError,
        RecursionError,
        TypeError,
        ValueError,
        struct.error,
    ):
        raise WaitlabError("the ELF file is cut off or damaged") from None


def bundled_range(stream: IO[bytes]) -> tuple[int, int] | None:
    """Where a program or library keeps its offload bundles. None for a code object, which is all GPU code."""
    with _parsing():
        elf = ELFFile(stream)
        if elf["e_machine"] == "EM_AMDGPU":
            return None
        section = elf.get_section_by_name(".hip_fatbin")
        if section is None or section["sh_type"] == "SHT_NOBITS":
            raise WaitlabError(f"{NO_CODE}: it is built for {elf.get_machine_arch()} and has no .hip_fatbin")
        end = section["sh_offset"] + section["sh_size"]
        if end > stream.seek(0, io.SEEK_END):
            raise ELFError
        return section["sh_offset"], end


def code_object(data: bytes) -> CodeObject:
    if not data.startswith(MAGIC):
        raise WaitlabError("its GPU code is not machine code yet; link it first")
    with _parsing():
        elf = ELFFile(io.BytesIO(data))
        symbols = Symbols(is_stripped=elf.get_section_by_name(".symtab") is None)
        table = elf.get_section_by_name(".dynsym" if symbols.is_stripped else ".symtab")
        sizes, wave64 = {}, {}
        for symbol in table.iter_symbols() if isinstance(table, SymbolTableSection) else ():
            if not isinstance(symbol["st_shndx"], int):
                continue
            if symbol["st_info"]["type"] == "STT_FUNC":
                sizes[symbol.name] = symbol["st_size"]
            elif symbol.name.endswith(".kd"):
                section = elf.get_section(symbol["st_shndx"])
                at = symbol["st_value"] - section["sh_addr"] + section["sh_offset"] + _PROPERTIES
                wave64[symbol.name.removesuffix(".kd")] = not struct.unpack_from("<H", data, at)[0] & _WAVE32
            elif symbol["st_info"]["bind"] != "STB_LOCAL":
                symbols.exported.add(symbol.name)
        sizes = dict.fromkeys(wave64, 0) | sizes
        symbols.kernels.update(wave64)
        symbols.functions.update(sizes)
        return CodeObject(
            data, _target(elf["e_flags"], elf["e_ident"]["EI_ABIVERSION"]), symbols, sizes, wave64
        )


def _target(flags: int, abi_version: int) -> TargetId:
    processor = mnemonics.elf_processor(flags & 0xFF)
    if processor is None:
        raise WaitlabError(f"its ELF header names a processor that LLVM 22 does not know ({flags & 0xFF:#x})")
    settings = {name: flags >> shift & 3 for name, shift in _FEATURE_SHIFTS.items() if abi_version >= 2}
    return TargetId(
        processor, tuple(_OFF_ON[bits] + name for name, bits in settings.items() if bits in _OFF_ON)
    )
