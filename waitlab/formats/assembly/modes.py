"""State that code sets for itself and that changes what later instructions mean: VGPR banks and modes."""

from collections.abc import Iterable
from dataclasses import replace

from waitlab.formats.assembly import immediates
from waitlab.formats.assembly.decoder import LOW_BANKS, Banks, InstructionParser, unknown
from waitlab.formats.faults import BadSyntax
from waitlab.isa import Target, registers
from waitlab.program import Block, Instruction

_SETREG = ("S_SETREG_B32", "S_SETREG_IMM32_B32")
_REPLAY_BIT = 1 << 25
_EXPERT_MODE = 2
_BANK_BITS = (14, 16, 18, 12)  # where MODE keeps each field of s_set_vgpr_msb


def _setting(instruction: Instruction) -> tuple[int, int, int | None]:
    """For an `s_setreg`: the register, the bits it sets, and their values if they are constant."""
    register, offset, mask = immediates.hardware_bits(instruction.value("simm16") or 0)
    value = instruction.operands[0].value
    return register, mask, None if value is None else value << offset & mask


def attributes(instructions: Iterable[Instruction], target: Target, is_entry: bool) -> dict[str, str]:
    """The modes that a function turns on, as the attributes that would have asked for them."""
    found: dict[str, str] = {}
    if not target.split_counters:
        return found
    if is_entry and "gfx1250-insts" in target.features:
        found["xcnt-replay"] = "false"
    for register, mask, value in (_setting(each) for each in instructions if each.opcode.name in _SETREG):
        if register == immediates.MODE and _REPLAY_BIT & (mask if value is None else value):
            found.pop("xcnt-replay", None)
        elif register == immediates.SCHED_MODE and (value or 0) & 3 == _EXPERT_MODE:
            found["amdgpu-expert-scheduling-mode"] = "true"
    return found


def with_banks(blocks: list[Block], decoder: InstructionParser) -> list[Block]:
    """`blocks` with each VGPR in the bank that is selected when it runs.

    Compilers go back to bank 0 before every branch; people need not. Where paths disagree about a bank, an
    instruction that depends on it is unknown.
    """
    if "1024-addressable-vgprs" not in decoder.target.features:
        return blocks
    entering, waiting = {0: LOW_BANKS}, [0]
    while waiting:
        position = waiting.pop()
        banks = entering[position]
        for instruction in blocks[position].instructions:
            banks = _after(instruction, banks, decoder.target)
        for successor in blocks[position].successors:
            old = entering.get(successor)
            new = tuple(a if a == b else None for a, b in zip(banks, old or banks, strict=True))
            if new != old:
                entering[successor] = new
                waiting.append(successor)
    return [_rebank(block, entering.get(at, LOW_BANKS), decoder) for at, block in enumerate(blocks)]


def _after(instruction: Instruction, banks: Banks, target: Target) -> Banks:
    name = instruction.opcode.name
    if name == "S_SET_VGPR_MSB":
        fields = instruction.value("simm16") or 0
        return tuple(fields >> shift & 3 for shift in (0, 2, 4, 6))
    if name not in _SETREG:
        return banks
    register, mask, value = _setting(instruction)
    if register != immediates.MODE:
        return banks
    if value is not None and "setreg-vgpr-msb-fixup" in target.features:
        mask, value = -1, instruction.operands[0].value  # the banks are taken from the constant as it stands
    return tuple(
        bank if not mask >> shift & 3 else value >> shift & 3 if value is not None else None
        for bank, shift in zip(banks, _BANK_BITS, strict=True)
    )


def _rebank(block: Block, banks: Banks, decoder: InstructionParser) -> Block:
    instructions = []
    for instruction in block.instructions:
        if banks != LOW_BANKS and (instruction.defs | instruction.uses) & registers.VGPRS:
            try:
                op, operands, defs, uses = decoder.decode(instruction.text, banks)
            except BadSyntax:
                op, operands, defs, uses = unknown(instruction.text, "uses a VGPR beyond the last")
            instruction = replace(instruction, opcode=op, operands=operands, defs=defs, uses=uses)
        instructions.append(instruction)
        banks = _after(instruction, banks, decoder.target)
    return block.with_instructions(instructions)
