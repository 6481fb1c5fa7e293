"""Whether a rewrite has kept what the code computes.

Registers are judged by reaching definitions: each instruction must read every register from the same
instructions as in the input. Memory is judged pair by pair, among the instructions that have changed places.
What this cannot prove, such as a move to another block, is reported as unchecked.
"""

from collections.abc import Callable, Hashable, Iterator, Mapping
from itertools import combinations

from waitlab.isa import registers, waits
from waitlab.program import Block, Function, Instruction
from waitlab.verifier.aliasing import may_alias
from waitlab.verifier.decode import does_nothing
from waitlab.verifier.model import Remark, Severity, unchecked
from waitlab.verifier.operations import is_cache_operation, is_copy, is_generic

BrokenDependence = tuple[Block, Instruction, Remark]
# The units that each instruction wrote last, on some path. None stands for the function's caller.
_Writers = dict[Instruction | None, int]

_HINTS = frozenset({"S_NOP", "S_SETPRIO", "S_SLEEP", "S_DELAY_ALU", "S_CLAUSE"})
_ASM = ("INLINEASM", "INLINEASM_BR")
_EVERY_REGISTER = (1 << registers.UNIT_COUNT) - 1 - registers.NULL


def hazard(message: str) -> Remark:
    return Remark("dependence", "dependence", Severity.HAZARD, message)


def other_control_flow(function: Function) -> Iterator[BrokenDependence]:
    for block in function.blocks:
        for instruction in block.instructions:
            yield block, instruction, unchecked("rewrite", "a rewrite has changed the control flow")
            return


def has_effect(added: Instruction) -> bool:
    """Whether a new instruction may change a value. The fix-ups of wait insertion do not."""
    op = added.opcode
    rewrites_vcc = added.defs == added.uses and op.name.startswith("S_MOV_B")
    return bool(_writes_memory(added) or (added.defs and not rewrites_vcc and op.name != "S_ALLOC_VGPR"))


def _writes_memory(instruction: Instruction) -> bool:
    return instruction.opcode.may_store and "PREFETCH" not in instruction.opcode.name


def touches_memory(instruction: Instruction) -> bool:
    return instruction.opcode.may_load or instruction.opcode.may_store or _orders_memory(instruction)


def broken(
    function: Function,
    against: Function,
    origins: Mapping[int, int],
    counterparts: Mapping[Instruction, Instruction],
    same: Callable[[Instruction, Instruction], bool],
) -> Iterator[BrokenDependence]:
    """`origins` and `counterparts` lead from a block and an instruction to those of the input."""
    places = {each: (at, n) for at, block in enumerate(against.blocks) for n, each in enumerate(_real(block))}
    by_id = {each.id: each for each in places if each.id and function.source == against.source}
    own = {each: counterparts.get(each, by_id.get(each.id, each)) for each in function.instructions()}
    yield from _registers(function, against, origins, own)
    seen: set[Instruction] = set()
    for position, block in enumerate(function.blocks):
        stayed = []
        for instruction in _real(block):
            old = own[instruction]
            if old not in places or old in seen:
                if _writes_memory(instruction) or old in seen:
                    yield block, instruction, unchecked("rewrite", "a rewrite has added this")
            elif places[old][0] != origins.get(position):
                yield block, instruction, unchecked("rewrite", "a rewrite has moved this from another block")
            elif not same(instruction, old):
                yield block, instruction, unchecked("rewrite", f"a rewrite has made this of '{old.text}'")
            else:
                stayed.append((places[old][1], instruction))
            seen.add(old)
        yield from _changed_places(block, stayed, function)
        strays = (each for each in _after_terminator(block) if own[each] in places or has_effect(each))
        stray = next(strays, None)
        if stray and position in origins and not any(_after_terminator(against.blocks[origins[position]])):
            yield block, stray, hazard("this has moved below the branch that ends its block")
    for block in against.blocks:
        for gone in _real(block):
            if gone not in seen and gone.opcode.name not in _HINTS:
                remark = hazard if gone.opcode.may_store else lambda cause: unchecked("rewrite", cause)
                yield block, gone, remark("a rewrite has removed this")


def _real(block: Block) -> list[Instruction]:
    """What a block does, apart from waiting and branching."""
    return [each for each in block.instructions if _runs(each) and not each.opcode.branch]


def _runs(instruction: Instruction) -> bool:
    return not (does_nothing(instruction.opcode) or instruction.opcode.name in waits.ALL)


def _after_terminator(block: Block) -> Iterator[Instruction]:
    ended = False
    for instruction in filter(_runs, block.instructions):
        if ended and not instruction.opcode.terminator:
            yield instruction
        ended |= instruction.opcode.terminator


def _registers(
    function: Function, against: Function, origins: Mapping[int, int], own: Mapping[Instruction, Instruction]
) -> Iterator[BrokenDependence]:
    """The first reader in each block that finds another value in a register."""
    before = {
        key: sources for key, _, _, sources in _sources(against, {at: at for at in origins.values()}, {})
    }
    reported: set[Block] = set()
    for key, block, reader, now in _sources(function, origins, own):
        then = before.get(key, now)
        changed = reader.uses != own[reader].uses  # then only who feeds it can be compared
        if block in reported or (now.keys() == then.keys() if changed else now == then):
            continue
        units = 0
        for writer in now.keys() | then.keys():
            units |= now.get(writer, 0) ^ then.get(writer, 0)
        reported.add(block)
        yield (
            block,
            reader,
            hazard(
                f"{registers.describe(units)} now comes from {_named(now, units)}, "
                f"but in the input from {_named(then, units)}"
            ),
        )


def _named(writers: _Writers, units: int) -> str:
    names = (
        "the entry" if each is None else "a new instruction" if each.inserted else f"line {each.line}"
        for each, held in writers.items()
        if held & units
    )
    return " or ".join(sorted(set(names))) or "nowhere"


def _sources(
    function: Function, origins: Mapping[int, int], own: Mapping[Instruction, Instruction]
) -> Iterator[tuple[Hashable, Block, Instruction, _Writers]]:
    """Each reader, under a key that it has in both functions, with where its registers come from."""
    entering = _reaching(function, own)
    for position in function.cfg.order:
        block, writers = function.blocks[position], entering[position]
        for instruction in filter(_runs, block.instructions):
            op = instruction.opcode
            # Final code does not list the registers that a call or a return hands over.
            hands_over = function.final and (op.call or (op.returns and not function.is_entry))
            if uses := _EVERY_REGISTER if hands_over else instruction.uses & _EVERY_REGISTER:
                key = (origins.get(position), op.name) if op.branch else own.get(instruction, instruction)
                yield key, block, instruction, {w: held & uses for w, held in writers.items() if held & uses}
            writers = _written(writers, instruction, own)


def _reaching(function: Function, own: Mapping[Instruction, Instruction]) -> dict[int, _Writers]:
    entering: dict[int, _Writers] = {0: {None: _EVERY_REGISTER}}
    dirty = {0}
    while dirty:
        for position in function.cfg.order:
            if position not in dirty:
                continue
            dirty.remove(position)
            writers = entering[position]
            for instruction in filter(_runs, function.blocks[position].instructions):
                writers = _written(writers, instruction, own)
            for successor in function.cfg.successors[position]:
                known = entering.get(successor, {})
                joined = known | {each: held | known.get(each, 0) for each, held in writers.items()}
                if joined != known:
                    entering[successor] = joined
                    dirty.add(successor)
    return entering


def _written(writers: _Writers, instruction: Instruction, own: Mapping[Instruction, Instruction]) -> _Writers:
    defs = instruction.defs
    # Read from another file, llc's own rewriting of VCC is not marked as inserted.
    may_be_fix_up = instruction.inserted or instruction.opcode.name.startswith("S_MOV_B")
    if not defs or (may_be_fix_up and not has_effect(instruction)):
        return writers
    left = {each: kept for each, held in writers.items() if (kept := held & ~defs)}
    writer = own.get(instruction, instruction)
    left[writer] = left.get(writer, 0) | defs
    return left


def _changed_places(
    block: Block, stayed: list[tuple[int, Instruction]], function: Function
) -> Iterator[BrokenDependence]:
    """`stayed` has the instructions that the block had in the input, each with its place there."""
    order = [place for place, _ in stayed]
    moved = [at for at, (place, due) in enumerate(zip(order, sorted(order), strict=True)) if place != due]
    window = stayed[moved[0] : moved[-1] + 1] if moved else []
    reported: set[Instruction] = set()
    for (late, first), (early, second) in combinations(window, 2):
        if late > early and first not in reported and (remark := _conflict(first, second, function)):
            reported.add(first)
            yield block, first, remark


def _conflict(first: Instruction, second: Instruction, function: Function) -> Remark | None:
    """What is wrong with `first` going before `second`, registers aside."""
    above = f"this has moved above line {second.line}"
    if _is_opaque(first) or _is_opaque(second):
        return hazard(f"{above}, and one of the two has effects that its operands do not show")
    if not (touches_memory(first) and touches_memory(second)):
        return None
    if _orders_memory(first) or _orders_memory(second):
        return hazard(f"{above}, and one of the two orders memory accesses")
    if (first.opcode.may_store or second.opcode.may_store) and _may_meet(first, second, function):
        return hazard(f"{above}, and one of the two may write memory that the other touches")
    if is_copy(first.opcode) or is_copy(second.opcode):
        return unchecked("rewrite", f"{above}, and the waits for a copy count the accesses that follow it")
    return None


def _orders_memory(instruction: Instruction) -> bool:
    op = instruction.opcode
    is_atomic = (
        op.atomic_return
        or (op.atomic_no_return and op.may_load)
        or any(m.ordered for m in instruction.memory)
    )
    return is_atomic or is_cache_operation(op) or op.name.startswith("S_BARRIER")


def _is_opaque(instruction: Instruction) -> bool:
    op = instruction.opcode
    hidden = op.side_effects and not (op.name in _HINTS or touches_memory(instruction))
    return hidden or op.is_modal or op.call or not op.known or op.name in _ASM


def _spaces(instruction: Instruction) -> set[str]:
    op = instruction.opcode
    if is_copy(op) or is_generic(op):
        return {"lds", "memory"}
    return {"lds" if op.ds or op.ldsdir else "memory"}


def _may_meet(a: Instruction, b: Instruction, function: Function) -> bool:
    if _spaces(a).isdisjoint(_spaces(b)):
        return False
    return not (a.memory and b.memory) or any(
        (one.stores or other.stores)
        and not (one.invariant or other.invariant)
        and may_alias(one, other, use_scopes=function.alias_scopes)
        for one in a.memory
        for other in b.memory
    )
