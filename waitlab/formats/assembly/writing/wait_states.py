"""No-ops in place of the wait states that went with a wait, wherever a hazard may have counted on them."""

from collections.abc import Iterator, Sequence
from heapq import heappop, heappush

from waitlab.formats.assembly.decoder import InstructionParser
from waitlab.formats.assembly.writing import hazards
from waitlab.formats.assembly.writing.hints import made
from waitlab.isa import Target
from waitlab.program import Function, Instruction

Blocks = Sequence[Sequence[Instruction]]

_LONGEST_NOP = 8  # wait states, on every target


def restore(old: Function, new: Function, decoder: InstructionParser) -> Function:
    """`new`, with any two instructions as far apart as they need be, or else as far as they were in `old`."""
    target = old.target
    was = [block.instructions for block in old.blocks]
    places = {each.id: (block, at) for block, code in enumerate(was) for at, each in enumerate(code)}
    blocks = [list(block.instructions) for block in new.blocks]
    clauses_before = {each.id for code in was for each in _clause_hazards(code, target)}
    for block, code in enumerate(blocks):
        at = 0
        while at < len(code):
            second, lacking = code[at], 0
            if second.is_wait or second.opcode.name == "S_NOP":
                at += 1
                continue
            for first, distance in _before(blocks, new, block, at):
                need = hazards.needed(first, second, target)
                if need > distance and second.id in places and first.id in places:
                    earlier = _before(was, old, *places[second.id])
                    need = min([need, *(had for each, had in earlier if each.id == first.id)])
                lacking = max(lacking, need - distance)
            at = _pad(code, at, lacking, decoder) + 1
        while broken := next((e for e in _clause_hazards(code, target) if e.id not in clauses_before), None):
            _pad(code, code.index(broken), 1, decoder)
    return new.with_blocks(b.with_instructions(code) for b, code in zip(new.blocks, blocks, strict=True))


def _before(blocks: Blocks, function: Function, block: int, at: int) -> Iterator[tuple[Instruction, int]]:
    """The instructions that may run shortly before a place, each with the wait states between."""
    target, reach = function.target, hazards.reach(function.target)
    waiting, seen = [(0, block, at)], set()
    while waiting:
        distance, block, at = heappop(waiting)
        if (block, at) in seen:
            continue
        seen.add((block, at))
        code = blocks[block]
        while at and distance < reach:
            at -= 1
            if not code[at].is_wait:
                yield code[at], distance
            distance += hazards.provided(code[at], target)
        for earlier in function.cfg.predecessors[block] if distance < reach else ():
            heappush(waiting, (distance, earlier, len(blocks[earlier])))


def _clause_hazards(code: Sequence[Instruction], target: Target) -> Iterator[Instruction]:
    """The memory operations that must not follow those just before them, since a page fault replays them all.

    That is a store after a load, or one with which the run overwrites a register that it reads.
    """
    is_on = "xnack" in target.features or "-xnack" not in target.mattr.split(",")
    if "xnack-support" not in target.features or not is_on:
        return
    kind, defs, uses, is_hard = "", 0, 0, False
    for instruction in code:
        op = instruction.opcode
        own = "scalar" if op.smem else "vector" if op.vmem and target.generation == 9 else ""
        is_hard = op.name == "S_CLAUSE" or (is_hard and bool(own))
        if own != kind or not own:
            kind, defs, uses = own, 0, 0
        elif defs and (op.may_store or (defs | instruction.defs) & (uses | instruction.uses)) and not is_hard:
            yield instruction
        defs, uses = defs | instruction.defs, uses | instruction.uses


def _pad(code: list[Instruction], at: int, count: int, decoder: InstructionParser) -> int:
    """Put `count` wait states before `code[at]`, and return its new place. A no-op there is made longer."""
    if count and at and (last := code[at - 1]).opcode.name == "S_NOP":
        total = hazards.provided(last, decoder.target) + count
        if total <= _LONGEST_NOP:
            code[at - 1] = made(f"s_nop {total - 1}", decoder, None if last.inserted else last)
            return at
    while count > 0:
        code.insert(at, made(f"s_nop {min(count, _LONGEST_NOP) - 1}", decoder))
        at, count = at + 1, count - _LONGEST_NOP
    return at
