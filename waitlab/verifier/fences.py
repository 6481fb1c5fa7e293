"""Where, in a function that has been given its waits, the waits of its input must have taken effect."""

from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from waitlab.errors import WaitlabError
from waitlab.isa import Counter, Opcode, Target, waits
from waitlab.memo import Memo
from waitlab.program import Block, Function, Instruction
from waitlab.program.per_function import PerFunction
from waitlab.verifier import dependences
from waitlab.verifier.decode import does_nothing
from waitlab.verifier.model import ANY, AWAITED_BY_ATOMICS, COPY_TO_LDS, QUEUES, Demand, Remark, Severity

# What wait insertion and padding add, apart from waits and branches.
_FIX_UPS = frozenset(
    {
        *("S_MOV_B32", "S_MOV_B64", "S_NOP", "S_SENDMSG", "S_SETREG_IMM32_B32"),
        *("S_DCACHE_WB", "S_ALLOC_VGPR", "BUFFER_INV", "GLOBAL_PREFETCH_B8_SADDR", "V_NOP_e32"),
    }
)
_OUTLINES: PerFunction[list["_Outline"]] = PerFunction()


class Match(NamedTuple):
    fences: dict[int, dict[int, tuple[Demand, ...]]]  # by block, then by the instruction that they precede
    added: set[Instruction]  # what the input lacks, waits and branches aside
    remarks: list[tuple[Block, Instruction, Remark]]  # on dependences that a rewrite has broken


class _Outline(NamedTuple):
    """A block of the input."""

    anchors: list[Instruction]  # the instructions that its result must also have
    fences: dict[int, tuple[Demand, ...]]  # by how many anchors come before


_Aligner = Callable[[Block, list[Instruction]], list[int | None]]


class _Mismatch(Exception):
    pass


_IS_ANCHOR: Memo[Opcode, bool] = Memo(lambda op: not (op.name in waits.ALL or op.branch or does_nothing(op)))


def _demands(wait: Instruction, target: Target) -> tuple[Demand, ...]:
    if wait.opcode.name == waits.LDS_DIRECT:
        return (Demand("fence", "fence", Severity.HAZARD, COPY_TO_LDS, frozenset({Counter.LOAD}), 0, wait),)
    return tuple(
        Demand("fence", "fence", Severity.HAZARD, ANY, frozenset({counter}), count, wait)
        for counter, count in wait.counts(target).items()
        if counter in QUEUES and count < target.limits[counter]
    )


def _outline(block: Block, target: Target) -> _Outline:
    anchors: list[Instruction] = []
    fences: dict[int, tuple[Demand, ...]] = {}
    for instruction in block.instructions:
        op = instruction.opcode
        is_anchor = _IS_ANCHOR[op]
        if (op.vinterp if is_anchor else op.name in waits.ALL) and (demands := _demands(instruction, target)):
            fences[len(anchors)] = fences.get(len(anchors), ()) + demands
        if is_anchor:
            anchors.append(instruction)
    for before, demands in fences.items():
        if any(
            each.opcode.atomic_return or each.opcode.atomic_no_return for each in anchors[before : before + 1]
        ):
            fences[before] = tuple(map(_before_atomic, demands))
    return _Outline(anchors, fences)


def _before_atomic(demand: Demand) -> Demand:
    """The soft wait that keeps an atomic from being replayed need not be for every translation."""
    is_soft = demand.fence is not None and demand.fence.is_soft
    return demand._replace(tokens=AWAITED_BY_ATOMICS) if is_soft and Counter.X in demand.counters else demand


def _same(a: Instruction, b: Instruction) -> bool:
    if a.opcode is not b.opcode and a.opcode.name != b.opcode.name:
        return False
    if a.text == b.text:
        return True
    # llc prints flags and metadata in its own way, and lowers the wait inside a VINTERP. Each version spells
    # the flags of inline assembly otherwise.
    by_registers = a.opcode.vinterp or a.opcode.name.startswith("INLINEASM")
    first, second = (
        [(o.units, None if by_registers else o.value) for o in each.operands if not o.implicit]
        for each in (a, b)
    )
    return first == second


def _align(block: Block, anchors: list[Instruction]) -> list[int | None]:
    """The position of each anchor in a block of another file, where only the text can tell."""
    positions: list[int | None] = [None] * len(anchors)
    unplaced = deque(range(len(anchors)))
    for position, instruction in enumerate(block.instructions):
        if not _IS_ANCHOR[instruction.opcode]:
            continue
        # A fix-up may look like a later instruction of the input, so it is only ever taken for the next.
        may_be_added = instruction.inserted or instruction.opcode.name in _FIX_UPS
        found = next(
            (
                each
                for each in islice(unplaced, 1 if may_be_added else None)
                if (anchors[each].inserted or not instruction.inserted) and _same(instruction, anchors[each])
            ),
            None,
        )
        if found is not None:
            unplaced.remove(found)
            positions[found] = position
        elif not may_be_added:
            expected = anchors[unplaced[0]] if unplaced else None
            other = f"line {expected.line} of the input, '{expected.text}'" if expected else "the input"
            raise _Mismatch(f"line {instruction.line}, '{instruction.text}', does not match {other}")
    if unplaced:
        lacking = anchors[unplaced[0]]
        raise _Mismatch(f"{block.name} lacks line {lacking.line} of the input, '{lacking.text}'")
    return positions


def _align_by_id(block: Block, anchors: list[Instruction]) -> list[int | None]:
    """The position of each anchor in a block that was made from it; None for one that is gone."""
    places = {each.id or each: at for at, each in reversed(list(enumerate(block.instructions)))}
    return [places.get(each.id or each) for each in anchors]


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


def _place(
    function: Function, against: Function, outlines: Sequence[_Outline], blocks: list[int], align: _Aligner
) -> Match:
    origins = {position: origin for origin, position in enumerate(blocks)}
    _check_edges(function, against, origins)
    match = Match({}, set(), [])
    counterparts: dict[Instruction, Instruction] = {}  # in the input, where that is another object
    rewritten = False
    for position, block in enumerate(function.blocks):
        anchors, fences = outlines[origins[position]] if position in origins else _Outline([], {})
        is_unchanged = [each for each in block.instructions if _IS_ANCHOR[each.opcode]] == anchors
        if is_unchanged and not fences:
            own = []  # no position is asked for
        else:
            own = [at for at, each in enumerate(block.instructions) if _IS_ANCHOR[each.opcode]]
        places: Sequence[int | None] = own
        in_order = True
        if not is_unchanged:
            places = align(block, anchors)
            kept = {at: anchor for at, anchor in zip(places, anchors, strict=True) if at is not None}
            pairs = {block.instructions[at]: anchor for at, anchor in kept.items()}
            added = [block.instructions[at] for at in own if at not in kept]
            counterparts |= pairs
            match.added.update(added)
            in_order = len(kept) == len(anchors) and list(kept) == sorted(kept)
            rewritten |= not (in_order and all(map(_same, pairs, pairs.values())))
            # In a function that was made from the input, what has an id has come from another block.
            rewritten |= any(
                dependences.has_effect(each) or (each.id and align is _align_by_id) for each in added
            )
        # Branches are no anchors, so a move below one shows only in how the block ends.
        rewritten |= position in origins and _ending(block) < _ending(against.blocks[origins[position]])
        if fences and in_order:
            ends = [at for at in places if at is not None]
            ends.append(max(block.first_terminator, ends[-1] + 1 if ends else 0))
            match.fences[position] = {ends[before]: each for before, each in fences.items()}
        elif fences:
            _place_among_moved(match, position, block, _Outline(anchors, fences), places)
    if rewritten:
        match.remarks.extend(dependences.broken(function, against, origins, counterparts, _same))
    return match


def _ending(block: Block) -> int:
    """How many terminators it ends with."""
    count = 0
    for each in reversed(block.instructions):
        if not (each.opcode.terminator or each.opcode.meta):
            break
        count += each.opcode.terminator
    return count


def _place_among_moved(
    match: Match, position: int, block: Block, outline: _Outline, places: Sequence[int | None]
) -> None:
    """A fence holds before the first access that followed it, and no access may cross it."""
    placed = match.fences[position] = {}
    accesses = [
        at if at is not None and dependences.touches_memory(anchor) else None
        for at, anchor in zip(places, outline.anchors, strict=True)
    ]
    for before, demands in outline.fences.items():
        at = min((each for each in accesses[before:] if each is not None), default=block.first_terminator)
        placed[at] = placed.get(at, ()) + demands
        if any(each is not None and each > at for each in accesses[:before]):
            assert demands[0].fence is not None
            cause = f"this has changed places with an access across the fence at line {demands[0].fence.line}"
            match.remarks.append((block, block.instructions[at], dependences.hazard(cause)))


def _check_edges(function: Function, against: Function, origins: dict[int, int]) -> None:
    if function.cfg.successors != against.cfg.successors or list(origins) != sorted(origins):
        for position, origin in origins.items():
            reached = {_beyond_pads(function, each, origins) for each in function.blocks[position].successors}
            if reached != set(against.blocks[origin].successors):
                raise _Mismatch(f"{function.blocks[position].name} leads to other blocks than in the input")


def _beyond_pads(function: Function, position: int, origins: dict[int, int]) -> int | None:
    """The block of the input that `position` is, or leads straight to."""
    for _ in function.blocks:
        if position in origins or len(function.blocks[position].successors) != 1:
            break
        position = function.blocks[position].successors[0]
    return origins.get(position)


def match(function: Function, against: Function) -> Match:
    """What `function` owes to its input.

    One that was made from `against` is matched by id, and whatever a rewrite did is judged. One from another
    file is matched by text: that raises a WaitlabError unless it has the same instructions in each block.
    """
    target = against.target
    outlines = _OUTLINES.get(against, against.blocks, lambda: [_outline(b, target) for b in against.blocks])
    try:
        if function.final != against.final:
            raise _Mismatch("one is MIR and the other is assembled code, and later passes lie between")
        if function.target.name != target.name:
            raise _Mismatch(f"it is for {function.target.name}, and the input is for {target.name}")
        named = _by_name(function, against)
        if (function.file, function.name, function.source) == (against.file, against.name, against.source):
            with suppress(_Mismatch):
                if named:
                    return _place(function, against, outlines, named, _align_by_id)
            return Match({}, set(), list(dependences.other_control_flow(function)))
        if named:
            try:
                return _place(function, against, outlines, named, _align)
            except _Mismatch:
                pass
        return _place(function, against, outlines, _in_order(function, against, outlines), _align)
    except _Mismatch as mismatch:
        raise WaitlabError(
            f"{function.file}: '{function.name}' is not '{against.name}' of {against.file} with other waits: "
            f"{mismatch}"
        ) from None
