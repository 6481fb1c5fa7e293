"""Settling the waits that a block now has with those that it had, so that as little as possible changes.

A gap is what lies between two instructions that do work: waits, no-ops and hints. The engine puts a wait just
before the instruction that needs it, but there it would part that instruction from its `s_delay_alu` or
`s_clause`.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from waitlab.formats.assembly.printer import wait_text
from waitlab.isa import Target, waits
from waitlab.program import Function, Instruction

Gap = list[Instruction]

_SPACERS = ("S_NOP", "S_DELAY_ALU", "S_CLAUSE")
_ALU_WAIT = "S_WAITCNT_DEPCTR"
_ENGINES_FIELDS = ("va_vdst", "vm_vsrc")  # of an ALU wait, in expert mode


def spelt(instruction: Instruction, read: Mapping[int, Instruction], target: Target) -> Instruction:
    """`instruction` with assembly for its text: the very one that was read, if it is no different."""
    old = read.get(instruction.id)
    if old and (old is instruction or _same(old, instruction)):
        return old
    return (
        instruction
        if instruction.opcode.branch
        else replace(instruction, text=wait_text(instruction, target))
    )


def _same(a: Instruction, b: Instruction) -> bool:
    def meaning(each: Instruction) -> tuple[object, ...]:
        operands = [(o.units, o.text if o.value is None and not o.units else o.value) for o in each.operands]
        return waits.SOFT.get(each.opcode.name, each.opcode.name), operands

    return meaning(a) == meaning(b)


def settle(
    old: Sequence[Instruction], new: Iterable[Instruction], pinned: set[Instruction]
) -> list[Instruction]:
    """`new`, with each wait in the place of the one that it stands for. Those in `pinned` are never lost."""
    old_gaps, ending = _gaps(old)
    new_gaps, new_ending = _gaps(new)
    was = {work.id: gap for gap, work in old_gaps}
    settled: list[Instruction] = []
    taken = {each.id for gap in (*(gap for gap, _ in new_gaps), new_ending) for each in gap}

    def add(old_gap: Gap, new_gap: Gap) -> None:
        here = {each.id for each in new_gap}
        settled.extend(_gap([e for e in old_gap if e.id in here or e.id not in taken], new_gap, pinned))

    for gap, work in new_gaps:
        add(was.get(work.id, []), gap)
        settled.append(work)
    add(ending, new_ending)
    return settled


def _gaps(code: Iterable[Instruction]) -> tuple[list[tuple[Gap, Instruction]], Gap]:
    """Each instruction that does work with the gap before it, and the gap at the end."""
    found: list[tuple[Gap, Instruction]] = []
    gap: Gap = []
    for instruction in code:
        if instruction.is_wait or instruction.opcode.name in _SPACERS:
            gap.append(instruction)
        else:
            found.append((gap, instruction))
            gap = []
    return found, gap


def _gap(old: Gap, new: Gap, pinned: set[Instruction]) -> Gap:
    places = {each.id for each in old}
    heirs = {each.id: each for each in new if each.id in places}
    left = [each for each in new if each.id not in places]
    for exactly in (True, False):
        for former in old:
            if former.id in heirs:
                continue
            fits = (e for e in left if e.inserted and e.opcode is former.opcode)
            if heir := next((e for e in fits if not exactly or _same(e, former)), None):
                left.remove(heir)
                heirs[former.id] = former if exactly else replace(heir, id=former.id, inserted=False)
    gap = []
    for former in old:
        heir = heirs.get(former.id)
        if former in pinned and heir is not former:
            gap.append(former)
            heir = heir and replace(heir, inserted=True)
        gap += [heir] if heir else []
    at = next((at for at, each in enumerate(gap) if each.opcode.name in _SPACERS), len(gap))
    return [*gap[:at], *left, *gap[at:]]


def workarounds(function: Function) -> set[Instruction]:
    """The waits that also settle a hazard of the hardware, which neither the engine nor the verifier sees."""
    found = set()
    has_parameter_loads = any(each.opcode.ldsdir for each in function.instructions())
    for block in function.blocks:
        code = block.instructions
        for at, wait in enumerate(code):
            if not wait.is_wait:
                continue
            name, beside = wait.opcode.name, [each.opcode.name for each in code[max(at - 2, 0) : at + 2]]
            if name == _ALU_WAIT:
                idle, fields = waits.decode_depctr(-1), waits.decode_depctr(wait.value("simm16") or 0)
                for field in _ENGINES_FIELDS if function.expert_scheduling else ():
                    fields[field] = idle[field]
                is_needed = fields != idle or "DS_ATOMIC_ASYNC_BARRIER_ARRIVE_B64" in beside
            elif name == "S_WAITCNT_EXPCNT":  # gfx11.5 waits for its exports at a low priority
                is_needed = "S_SETPRIO" in beside
            else:
                # On gfx11 a parameter load must not overtake a memory operation that has its register.
                is_full = has_parameter_loads and name == "S_WAITCNT" and wait.value("simm16") == 0
                ahead = (e.opcode for e in code[at:] if e.opcode.ldsdir or e.opcode.valu or e.opcode.export)
                is_needed = is_full and ((first := next(ahead, None)) is None or first.ldsdir)
            if is_needed:
                found.add(wait)
    return found
