"""Making the wait instructions that encode given counts."""

from collections.abc import Hashable
from functools import lru_cache, partial

from waitlab.engine.scoreboard import DS, EXP, LOAD, STORE, VA_VDST, VM_VSRC, Counts
from waitlab.isa import Counter, Target, opcode, waits
from waitlab.memo import Memo
from waitlab.program import Function, Instruction, immediate, register
from waitlab.program.per_function import PerFunction

COMBINED = {"S_WAIT_LOADCNT_DSCNT": LOAD, "S_WAIT_STORECNT_DSCNT": STORE}  # each with its counter besides DS
PACKED = (LOAD, DS, EXP)

_Spelling = tuple[Instruction, Counts]  # a wait not yet placed, and its counts if it cannot be pruned

# Where a new wait goes: its line, whether it is in a bundle, and a key to tell apart places on one line.
Place = tuple[int, bool, Hashable]
_BUILDERS: PerFunction["WaitBuilder"] = PerFunction()


def before(instruction: Instruction) -> Place:
    # A macro puts many instructions on one line, and only then does an id differ from its line.
    is_alone = instruction.id == instruction.line
    return instruction.line, instruction.bundled, None if is_alone else instruction.id or instruction


def at_line(line: int) -> Place:
    """A place with no instruction after it, such as a block's end. It differs from `before` on that line."""
    return line, False, "apart"


class WaitBuilder:
    """Makes waits. Equal waits at one place are one object, so that equal results compare equal."""

    def __init__(self, function: Function) -> None:
        self.target, self.final = function.target, function.final
        self.fields: dict[Instruction, Counts] = {}  # of each wait made here that no later visit can prune
        self._made: dict[tuple[object, ...], Instruction] = {}
        self._places: dict[Instruction, Place] = {}  # of the waits whose line alone is ambiguous
        self._spellings = _SPELLINGS[self.target]

    @staticmethod
    def of(function: Function) -> "WaitBuilder":
        return _BUILDERS.get(function, None, lambda: WaitBuilder(function))

    def new(self, counts: Counts, place: Place) -> list[Instruction]:
        """The waits that LLVM would emit for `counts`, in its order."""
        made = []
        for spelling in self._spellings[tuple(counts.items())]:
            made.append(self._placed(spelling, place))
        return made

    def make(self, name: str, value: int, place: Place) -> Instruction:
        return self._placed(_spelling(name, value, self.target), place)

    def _placed(self, spelling: _Spelling, place: Place) -> Instruction:
        like, fields = spelling
        key = (like.text, *place)
        made = self._made.get(key)
        if made is None:
            line, bundled, which = place
            made = Instruction(like.opcode, like.operands, (), like.text, line, 0, like.uses, bundled, True)
            self._made[key] = made
            if fields:
                self.fields[made] = fields
            if which:
                self._places[made] = place
        return made

    def rewrite(self, wait: Instruction, value: int) -> Instruction:
        """`wait` made hard, with another immediate."""
        name = waits.SOFT.get(wait.opcode.name, wait.opcode.name)
        if wait.inserted:
            return self.make(name, value, self._places.get(wait, (wait.line, wait.bundled, None)))
        key = (wait.id, name, value)
        if key not in self._made:
            self._made[key] = wait.with_wait(name, value)
        return self._made[key]

    def lower_waitexp(self, interpolation: Instruction, count: int) -> Instruction:
        key = (interpolation.id, "waitexp", count)
        if key not in self._made:
            position = interpolation.opcode.operand_names.index("waitexp")
            self._made[key] = interpolation.with_operand(position, immediate(count))
        return self._made[key]


def _spellings(target: Target, counts: tuple[tuple[Counter, int], ...]) -> list[_Spelling]:
    left = dict(counts)
    forms = []
    if not target.split_counters:
        if any(counter in left for counter in (*PACKED, Counter.SAMPLE)):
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
    return [_spelling(name, value, target) for name, value in forms]


@lru_cache(maxsize=1 << 12)
def _spelling(name: str, value: int, target: Target) -> _Spelling:
    null = [register("sgpr_null", undef=True)] if name in waits.WITH_REGISTER else []
    firm = name in waits.HARD and name != "S_WAITCNT_DEPCTR"
    op = opcode(name)
    implicit = [register(each, is_def=True, implicit=True) for each in op.implicit_defs]
    implicit += [register(each, implicit=True) for each in op.implicit_uses]
    wait = Instruction.make(name, *null, immediate(value), *implicit)
    return wait, waits.decode(name, value, target) if firm else {}


_SPELLINGS: Memo[Target, Memo[tuple[tuple[Counter, int], ...], list[_Spelling]]] = Memo(
    lambda target: Memo(partial(_spellings, target))
)
