"""Where, in a function that has been given its waits, the waits of its input must have taken effect."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from waitlab.errors import WaitlabError
from waitlab.isa import Counter, Opcode, Target, waits
from waitlab.program import Block, Function, Instruction
from waitlab.verifier.decode import does_nothing
from waitlab.verifier.model import ANY, COPY_TO_LDS, QUEUES, Demand, Remark, Severity

# What wait insertion and padding add, apart from waits and branches.
_FIX_UPS = frozenset(
    {
        *("S_MOV_B32", "S_MOV_B64", "S_NOP", "S_SENDMSG", "S_SETREG_IMM32_B32"),
        *("S_DCACHE_WB", "S_ALLOC_VGPR", "BUFFER_INV"),
    }
)


class Match(NamedTuple):
    fences: dict[int, dict[int, tuple[Demand, ...]]]  # by block, then by the instruction that they precede
    added: set[Instruction]  # what the input lacks, waits and branches aside
    remarks: list[tuple[Block, Instruction, Remark]]  # on dependences that a rewrite has broken


class _Outline(NamedTuple):
    """A block of the input."""

    anchors: list[Instruction]  # the instructions that its result must also have
    fences: dict[int, tuple[Demand, ...]]  # by how many anchors come before


class _Mismatch(Exception):
    pass


@cache
def _is_anchor(op: Opcode) -> bool:
    return not (op.name in waits.ALL or op.branch or does_nothing(op))


def _demands(wait: Instruction, target: Target) -> tuple[Demand, ...]:
    if wait.opcode.name == waits.LDS_DIRECT:
        return (Demand("fence", "fence", Severity.HAZARD, COPY_TO_LDS, frozenset({Counter.LOAD}), 0, wait),)
    return tuple(
        Demand("fence", "fence", Severity.HAZARD, ANY, frozenset({counter}), count, wait)
        for counter, count in wait.counts(target).items()
        if counter in QUEUES and count < target.limits[counter]
    )


def _outline(block: Block, target: Target) -> _Outline:
    outline = _Outline([], {})
    for instruction in block.instructions:
        op = instruction.opcode
        if (op.name in waits.ALL or op.vinterp) and (demands := _demands(instruction, target)):
            before = len(outline.anchors)
            outline.fences[before] = outline.fences.get(before, ()) + demands
        if _is_anchor(op):
            outline.anchors.append(instruction)
    return outline


def _same(a: Instruction, b: Instruction) -> bool:
    if a.opcode is not b.opcode and a.opcode.name != b.opcode.name:
        return False
    if a.text == b.text:
        return True
    # llc prints flags and metadata in its own way, and lowers the wait inside a VINTERP.
    first, second = (
        [(o.units, None if a.opcode.vinterp else o.value) for o in each.operands if not o.implicit]
        for each in (a, b)
    )
    return first == second


def _align(block: Block, anchors: list[Instruction]) -> tuple[list[int], list[Instruction]]:
    """The position of each anchor in `block`, and the instructions that were added."""
    positions, added = [], []
    remaining = iter(anchors)
    expected = next(remaining, None)
    for position, instruction in enumerate(block.instructions):
        if instruction is not expected:
            if not _is_anchor(instruction.opcode):
                continue
            if (
                expected is None
                or (instruction.inserted and not expected.inserted)
                or not _same(instruction, expected)
            ):
                if not instruction.inserted and instruction.opcode.name not in _FIX_UPS:
                    other = (
                        f"line {expected.line} of the input, '{expected.text}'" if expected else "the input"
                    )
                    raise _Mismatch(f"line {instruction.line}, '{instruction.text}', does not match {other}")
                added.append(instruction)
                continue
        positions.append(position)
        expected = next(remaining, None)
    if expected is not None:
        raise _Mismatch(f"{block.name} lacks line {expected.line} of the input, '{expected.text}'")
    return positions, added


def _by_name(function: Function, against: Function) -> list[int] | None:
    positions = {block.name: position for position, block in enumerate(function.blocks)}
    found = [positions[block.name] for block in against.blocks if block.name in positions]
    return found if len(found) == len(against.blocks) else None


def _in_order(function: Function, against: Function, outlines: Sequence[_Outline]) -> list[int]:
    """For blocks that were renumbered: each is the next one that fits."""
    found: list[int] = []
    spare = len(function.blocks) - len(against.blocks)
    if spare < 0:
        raise _Mismatch(f"it has {len(function.blocks)} blocks, and the input has {len(against.blocks)}")
    for position, block in enumerate(function.blocks):
        if len(found) == len(outlines):
            break
        try:
            _align(block, outlines[len(found)].anchors)
            found.append(position)
        except _Mismatch:
            if position - len(found) == spare:
                raise
    return found


def _place(function: Function, against: Function, outlines: Sequence[_Outline], blocks: list[int]) -> Match:
    match = Match({}, set(), [])
    origins = {position: origin for origin, position in enumerate(blocks)}
    for position, block in enumerate(function.blocks):
        outline = outlines[origins[position]] if position in origins else _Outline([], {})
        positions, added = _align(block, outline.anchors)
        match.added.update(added)
        if outline.fences:
            positions.append(max(block.first_terminator, positions[-1] + 1 if positions else 0))
            match.fences[position] = {positions[before]: each for before, each in outline.fences.items()}
    if function.cfg.successors != against.cfg.successors or blocks != sorted(blocks):
        for position, origin in origins.items():
            reached = {_beyond_pads(function, each, origins) for each in function.blocks[position].successors}
            if reached != set(against.blocks[origin].successors):
                raise _Mismatch(f"{function.blocks[position].name} leads to other blocks than in the input")
    return match


def _beyond_pads(function: Function, position: int, origins: dict[int, int]) -> int | None:
    """The block of the input that `position` is, or leads straight to."""
    for _ in function.blocks:
        if position in origins or len(function.blocks[position].successors) != 1:
            break
        position = function.blocks[position].successors[0]
    return origins.get(position)


def match(function: Function, against: Function) -> Match:
    """Raises a WaitlabError unless `function` is `against` with other waits, pads and fix-ups."""
    target = against.target
    outlines = against.memo((_Outline, against.blocks), lambda: [_outline(b, target) for b in against.blocks])
    try:
        if function.final != against.final:
            raise _Mismatch("one is MIR and the other is assembled code, and later passes lie between")
        if function.target.name != target.name:
            raise _Mismatch(f"it is for {function.target.name}, and the input is for {target.name}")
        if named := _by_name(function, against):
            try:
                return _place(function, against, outlines, named)
            except _Mismatch:
                pass
        return _place(function, against, outlines, _in_order(function, against, outlines))
    except _Mismatch as mismatch:
        raise WaitlabError(
            f"{function.file}: '{function.name}' is not '{against.name}' of {against.file} with other waits: "
            f"{mismatch}"
        ) from None
