"""Counts as wait instructions."""

from waitlab.engine.scoreboard import DS, EXP, LOAD, STORE, VA_VDST, VM_VSRC, Counts
from waitlab.isa import waits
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
        target = self.target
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
        return [self.make(name, value, line, bundled) for name, value in forms]

    def make(self, name: str, value: int | None, line: int, bundled: bool = False) -> Instruction:
        key = (name, value, line, bundled)
        if key not in self._made:
            operands = [register("sgpr_null", undef=True)] if name in waits.WITH_REGISTER else []
            operands += [] if value is None else [immediate(value)]
            self._made[key] = Instruction.make(name, *operands, line=line, bundled=bundled)
        return self._made[key]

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
