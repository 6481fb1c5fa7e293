"""What a code object says of each kernel: its 64-byte descriptor, and its entry in the metadata note."""

import struct
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple, Self

import msgpack

from waitlab.isa import Target
from waitlab.program.function import Resources

# The LDS size, COMPUTE_PGM_RSRC1, the code properties and the kernarg preload field.
LAYOUT = struct.Struct("<I44xI4xHH4x")

_NOTE = struct.Struct("<III")
_METADATA_NOTE = (32, b"AMDGPU\0")
_VGPR_BLOCKS, _MEM_ORDERED = 0x3F, 1 << 30  # in COMPUTE_PGM_RSRC1
_WAVE32 = 1 << 10  # in the code properties
_PRELOAD_LENGTH = 0x7F


class Descriptor(NamedTuple):
    wave64: bool
    memory_ordered: bool  # means nothing before gfx10
    preloads_arguments: bool
    vgpr_blocks: int
    lds_bytes: int
    sgprs: int | None
    workgroup_size: int | None

    @classmethod
    def parse(cls, data: bytes, metadata: Mapping[str, Any]) -> Self:
        lds_bytes, rsrc1, properties, preload = LAYOUT.unpack(data)
        return cls(
            wave64=not properties & _WAVE32,
            memory_ordered=bool(rsrc1 & _MEM_ORDERED),
            preloads_arguments=bool(preload & _PRELOAD_LENGTH),
            vgpr_blocks=(rsrc1 & _VGPR_BLOCKS) + 1,
            lds_bytes=lds_bytes,
            sgprs=_count(metadata.get(".sgpr_count")),
            workgroup_size=_count(metadata.get(".max_flat_workgroup_size")),
        )

    def resources(self, target: Target) -> Resources:
        """The VGPRs are the descriptor's: the hardware goes by it, and the metadata may be stale."""
        vgprs = self.vgpr_blocks * _vgprs_a_block(target)
        return Resources(vgprs, self.sgprs, self.lds_bytes, self.workgroup_size)

    def attributes(self, target: Target) -> dict[str, str]:
        return {"memory-ordered": "false"} if target.generation >= 10 and not self.memory_ordered else {}


def _vgprs_a_block(target: Target) -> int:
    if "gfx90a-insts" in target.features:
        return 8
    return (8 if "1024-addressable-vgprs" in target.features else 4) * (2 if target.wave32 else 1)


def _count(value: object) -> int | None:
    return value if isinstance(value, int) and value > 0 else None


def kernel_metadata(notes: bytes) -> dict[str, Mapping[str, Any]]:
    """By the symbol of each kernel's descriptor. No verdict rests on it, so a damaged note is passed over."""
    found: dict[str, Mapping[str, Any]] = {}
    for note in _metadata_notes(notes):
        with suppress(ValueError, LookupError, TypeError):
            found |= {kernel[".symbol"]: kernel for kernel in msgpack.unpackb(note)["amdhsa.kernels"]}
    return found


def _metadata_notes(notes: bytes) -> Iterator[bytes]:
    at = 0
    while at + _NOTE.size <= len(notes):
        owner_size, size, kind = _NOTE.unpack_from(notes, at)
        owner_at = at + _NOTE.size
        start = owner_at + owner_size + -owner_size % 4
        if (kind, notes[owner_at : owner_at + owner_size]) == _METADATA_NOTE:
            yield notes[start : start + size]
        at = start + size + -size % 4
