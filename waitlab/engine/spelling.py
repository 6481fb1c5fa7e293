"""Counts as wait instructions."""

from functools import lru_cache

from waitlab.engine.scoreboard import DS, EXP, LOAD, STORE, VA_VDST, VM_VSRC, Counts
from waitlab.isa import Counter, Target, waits
from waitlab.program import Function, Instruction, immediate, register

COMBINED = {"S_WAIT_LOADCNT_DSCNT": LOAD, "S_WAIT_STORECNT_DSCNT": STORE}  # with the partner of DS
PACKED = (LOAD, DS, EXP)


class Speller:
    """Makes equal waits at one place one object, so that equal results of a function compare equal."""

    def __init__(self, function: Function) -> None:
        self.target = function.target
        self._made: dict[tuple[object, ...], Instruction] = {}

    @staticmethod
    def of(function: Function) -> "Speller":
        return function.memo(Speller, lambda: Speller(function))

    def new(self, counts: Counts, line: int, bundled: bool = False) -> list[Instruction]:
        """The waits that LLVM would emit for `counts`, in its order."""
        forms = _forms(tuple(counts.items()), self.target)
        return [self.make(name, value, line, bundled) for name, value in forms]

    def make(self, name: str, value: int, line: int, bundled: bool = False) -> Instruction:
        key = (name, value, line, bundled)
        made = self._made.get(key)
        if made is None:
            like = _spelt(name, value)
            made = Instruction(like.opcode, like.operands, (), like.text, line, 0, like.uses, bundled, True)
            self._made[key] = made
        return made

    def rewrite(self, wait: Instruction, value: int) -> Instruction:
        """`wait` made hard, with another immediate."""
        name = waits.SOFT.get(wait.opcode.name, wait.opcode.name)
        if wait.inserted:
            return self.make(name, value, wait.line, wait.bundled)
        key = (wait.line, name, value)
        if key not in self._made:
            self._made[key] = wait.with_wait(name, value)
        return self._made[key]

    def lower_waitexp(self, interpolation: Instruction, count: int) -> Instruction:
        key = (interpolation.line, "waitexp", count)
        if key not in self._made:
            position = interpolation.opcode.operand_names.index("waitexp")
            self._made[key] = interpolation.with_operand(position, immediate(count))
        return self._made[key]


@lru_cache(maxsize=1 << 12)
def _forms(counts: tuple[tuple[Counter, int], ...], target: Target) -> list[tuple[str, int]]:
    """The opcode and the immediate of each wait."""
    left = dict(counts)
    forms = []
    if not target.split_counters:
        if any(counter in left for counter in PACKED):
            forms.append(("S_WAITCNT", waits.encode("S_WAITCNT", left, target)))
        if STORE in left:
            forms.append(("S_WAITCNT_VSCNT", left[STORE]))
    else:
        for name, partner in COMBINED.items():
            if DS in left and partner in left:
                forms.append((name, waits.encode(name, left, target)))
                del left[DS], left[partner]
        forms += [
            (waits.SINGLE[counter], left[counter]) for counter in sorted(left) if counter in waits.SINGLE
        ]
        if VA_VDST in left or VM_VSRC in left:
            forms.append(
                ("S_WAITCNT_DEPCTR", waits.encode("S_WAITCNT_DEPCTR", left, target, waits.DEPCTR_IDLE))
            )
    return forms


@lru_cache(maxsize=1 << 12)
def _spelt(name: str, value: int) -> Instruction:
    null = [register("sgpr_null", undef=True)] if name in waits.WITH_REGISTER else []
    return Instruction.make(name, *null, immediate(value))
