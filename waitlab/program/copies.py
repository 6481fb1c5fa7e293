"""The bytes of LDS that a load straight to LDS fills."""

from waitlab.isa import Target
from waitlab.program.instruction import Instruction
from waitlab.program.memory import FLAT, LDS, MemoryOperand


def destinations(copy: Instruction, target: Target) -> tuple[MemoryOperand, ...]:
    """The operands by which `copy` stores to LDS, each stretched over what the whole wave writes.

    LLVM 22 records four bytes, but each lane writes its own piece behind the one pointer.
    """
    stores = tuple(access for access in copy.memory if access.stores and access.space in (LDS, FLAT))
    if copy.opcode.async_cnt or copy.opcode.tensor_cnt:  # these have no wave-wide LDS pointer
        return stores
    piece = 16 if "DWORDX" in copy.opcode.name else 4
    offset = copy.value("offset") or 0
    size = (32 if target.wave32 else 64) * piece + offset
    return tuple(access._replace(size=size if access.size and offset >= 0 else None) for access in stores)
