"""Questions about a loop's body that several heuristics ask."""

from collections.abc import Iterable, Iterator

from waitlab.isa import registers
from waitlab.program import Function, Instruction, Loop
from waitlab.program.sites import is_late

BARRIERS = ("S_BARRIER", "S_BARRIER_SIGNAL_IMM", "S_BARRIER_SIGNAL_ISFIRST_IMM")
_DEBUG = ("DBG_VALUE", "DBG_VALUE_LIST", "DBG_PHI")


def is_ds_read(instruction: Instruction) -> bool:
    """An atomic counts as a store, and a permute as neither."""
    op = instruction.opcode
    return op.ds and op.may_load and not op.may_store


def is_ds_store(instruction: Instruction) -> bool:
    return instruction.opcode.ds and instruction.opcode.may_store


def vector_uses(instruction: Instruction) -> int:
    return 0 if instruction.opcode.name in _DEBUG else instruction.uses & registers.VECTOR


def body(function: Function, loop: Loop) -> Iterator[Instruction]:
    """What a trip executes: the members of bundles, and neither their headers nor meta instructions.

    In final code, what later passes added is left out too, so that a threshold means the same as in MIR.
    """
    for block in loop.blocks:
        for instruction in function.blocks[block].instructions:
            op = instruction.opcode
            is_later = is_late(instruction, function) or (function.final and op.name == "S_WAITCNT_DEPCTR")
            if not (op.meta or op.name == "BUNDLE" or is_later):
                yield instruction


def as_llvm_scans(function: Function, block: int) -> Iterator[Instruction]:
    """A block without the members of its bundles: LLVM's flush heuristics see only a bundle's header."""
    return (instruction for instruction in function.blocks[block].instructions if not instruction.bundled)


def number_ds_reads(instructions: Iterable[Instruction], *, whole: bool = True) -> tuple[list[int], int]:
    """For each DS read in order, the units that no later DS read overwrites; and the flush point.

    The flush point is the last read, counted from 1, whose result a later instruction reads or overwrites.
    With `whole`, a 16-bit read counts as a write of both halves.
    """
    results: list[int] = []
    loaded = flush_point = 0
    for instruction in instructions:
        touched = (vector_uses(instruction) | instruction.defs) & loaded
        if touched:
            flush_point = max(flush_point, highest(results, touched))
        if is_ds_read(instruction):
            written = instruction.defs & registers.VECTOR
            written = registers.whole(written) if whole else written
            if written & loaded:
                results = [units & ~written for units in results]
            results.append(written)
            loaded |= written
    return results, flush_point


def highest(results: list[int], units: int) -> int:
    """The position, from 1, of the last of `results` to hold any of `units`; 0 if none does."""
    for position in range(len(results), 0, -1):
        if results[position - 1] & units:
            return position
    return 0
