"""Waits as LLVM spells them after version 22: `S_WAITCNT .Vmcnt_1_Lgkmcnt_0`."""

import re

from waitlab.formats.faults import BadSyntax
from waitlab.isa import Counter, Target, waits
from waitlab.program import Function, Instruction

_DEPCTR = "S_WAITCNT_DEPCTR"
_PRINTED_BY_LLVM24 = "\n  framePointerPolicy:"  # a key that LLVM 22 lacks
# The fields of each opcode, in the order they are printed.
_COUNTERS = {
    "S_WAITCNT": {"Vmcnt": Counter.LOAD, "Expcnt": Counter.EXP, "Lgkmcnt": Counter.DS},
    "S_WAIT_LOADCNT_DSCNT": {"Loadcnt": Counter.LOAD, "Dscnt": Counter.DS},
    "S_WAIT_STORECNT_DSCNT": {"Storecnt": Counter.STORE, "Dscnt": Counter.DS},
}
_DEPENDENCES = {
    name.title().replace("_", ""): name
    for name in ("va_vdst", "va_sdst", "va_ssrc", "hold_cnt", "vm_vsrc", "va_vcc", "sa_sdst")
}
_SPELLING = re.compile(r"\.(?:AllOff|[A-Za-z]+_\d{1,5}(?:_[A-Za-z]+_\d{1,5})*)", re.ASCII)
_FIELD = re.compile(r"([A-Za-z]+)_(\d+)")


def _fields(name: str, immediate: int, target: Target) -> dict[str, int]:
    if name == _DEPCTR:
        counts = waits.decode_depctr(immediate)
        return {word: counts[field] for word, field in _DEPENDENCES.items()}
    by_counter = waits.decode(name, immediate, target)
    return {word: by_counter[counter] for word, counter in _COUNTERS[name].items()}


def value(name: str, text: str, target: Target) -> int:
    """The immediate that `text` stands for in the wait `name`."""
    name = waits.SOFT.get(name, name)
    if not (_SPELLING.fullmatch(text) and (name in _COUNTERS or name == _DEPCTR)):
        raise BadSyntax(f"{name} needs an integer, not '{text[:60]}'")
    counts, idle = {word: int(count) for word, count in _FIELD.findall(text)}, _fields(name, -1, target)
    for word, count in counts.items():
        if word not in idle:
            raise BadSyntax(f"{name} has no field {word}; it has {', '.join(idle)}")
        if count > idle[word]:
            raise BadSyntax(f"{word} goes up to {idle[word]} on {target.name}")
    if name == _DEPCTR:
        return waits.encode_depctr({_DEPENDENCES[word]: count for word, count in counts.items()})
    return waits.encode(name, {_COUNTERS[name][word]: count for word, count in counts.items()}, target)


def spelt_by_name(functions: tuple[Function, ...]) -> set[str]:
    """The opcodes whose new waits should be spelt by name, to go with those that `functions` have.

    LLVM took up the spelling one opcode at a time, in this order, and still reads numbers.
    """
    history = (_DEPCTR, *_COUNTERS)
    by_name: set[str] = set()
    by_number: set[str] = set()
    for function in functions:
        for each in function.instructions():
            if each.is_wait and (name := waits.SOFT.get(each.opcode.name, each.opcode.name)) in history:
                (by_name if " ." in each.text else by_number).add(name)
    if not by_number and any(_PRINTED_BY_LLVM24 in function.source for function in functions[:1]):
        return set(history)
    return set(history[: max((history.index(name) + 1 for name in by_name), default=0)])


def respell(instruction: Instruction, names: set[str], target: Target) -> str:
    """The text of `instruction`, with its counts by name if it is one of the waits `names`."""
    name = waits.SOFT.get(instruction.opcode.name, instruction.opcode.name)
    count = instruction.named("simm16") if name in names else None
    if count is None or count.value is None:
        return instruction.text
    idle = _fields(name, -1, target)
    busy = [
        f"{word}_{each}" for word, each in _fields(name, count.value, target).items() if each != idle[word]
    ]
    return instruction.with_operand(0, count._replace(text="." + ("_".join(busy) or "AllOff"))).text
