"""Waits, and what else goes in with them, as llc prints them in assembly."""

import re

from waitlab.errors import WaitlabError
from waitlab.formats.assembly import immediates
from waitlab.isa import Target, registers, waits
from waitlab.program import Instruction

_WAIT_EXP = re.compile(r"\s+wait_exp\s*:\s*(?:\([^()]*\)|\S+)", re.IGNORECASE)
_CACHE_SCOPES = {1: "sc0", 16: "sc1"}
_DEALLOC_VGPRS = 3


def wait_text(instruction: Instruction, target: Target) -> str:
    """The assembly for a wait, a VINTERP with its `wait_exp`, or an instruction that a policy inserted.

    It goes by the opcode and the operands, since the text is MIR for what was inserted, and stale for what
    was changed.
    """
    name = waits.SOFT.get(instruction.opcode.name, instruction.opcode.name)
    if instruction.opcode.vinterp:
        return f"{_WAIT_EXP.sub('', instruction.text)} wait_exp:{instruction.value('waitexp') or 0}"
    if name in waits.HARD:
        return _wait(name, instruction, target)
    mnemonic = name.lower()
    values = [operand.value for operand in instruction.operands if not operand.implicit]
    match name, values:
        case (("S_NOP" | "S_ALLOC_VGPR" | "S_SLEEP" | "S_SETPRIO"), [int(value)]):
            return f"{mnemonic} {value}"
        case "S_DCACHE_WB", []:
            return mnemonic
        case "BUFFER_INV", [int(policy)] if not policy & ~sum(_CACHE_SCOPES):
            return " ".join([mnemonic, *(word for bit, word in _CACHE_SCOPES.items() if policy & bit)])
        case "S_SENDMSG", [int(message)] if message == _DEALLOC_VGPRS and target.generation >= 11:
            return f"{mnemonic} sendmsg(MSG_DEALLOC_VGPRS)"
        case "S_SETREG_IMM32_B32", [int(value), int(selector)]:
            return f"{mnemonic} {_hardware_register(selector, target)}, {value}"
        case "S_MOV_B64", _ if instruction.defs == instruction.uses == registers.VCC:
            return f"{mnemonic} vcc, vcc"
    raise WaitlabError(f"'{instruction.text}' cannot be written as assembly")


def _wait(name: str, wait: Instruction, target: Target) -> str:
    value = (wait.value("simm16") or 0) & 0xFFFF
    if name == "S_WAITCNT":
        counts, idle = (
            {field: waits.decode(name, each, target)[c] for field, c in immediates.COUNTERS.items()}
            for each in (value, -1)
        )
        return f"s_waitcnt {_fields(counts, idle)}"
    if name == "S_WAITCNT_DEPCTR":
        mnemonic = "s_wait_alu" if target.split_counters else "s_waitcnt_depctr"
        if value & ~waits.DEPCTR_IDLE:  # bits that belong to no field
            return f"{mnemonic} {value:#x}"
        return f"{mnemonic} {_fields(waits.decode_depctr(value), waits.decode_depctr(-1), 'depctr_')}"
    if name in waits.WITH_REGISTER:
        added = wait.operands[0]
        return f"{name.lower()} {'null' if added.units == registers.NULL else added.text}, {value:#x}"
    return f"{name.lower()} {value:#x}"


def _fields(counts: dict[str, int], idle: dict[str, int], prefix: str = "") -> str:
    """The fields that wait for something, or all of them if none does."""
    shown = [field for field in counts if counts[field] != idle[field]] or counts
    return " ".join(f"{prefix}{field}({counts[field]})" for field in shown)


def _hardware_register(selector: int, target: Target) -> str:
    register, offset, mask = immediates.hardware_bits(selector)
    is_named = register == immediates.SCHED_MODE and target.split_counters
    return f"hwreg({'HW_REG_WAVE_SCHED_MODE' if is_named else register}, {offset}, {mask.bit_count()})"
