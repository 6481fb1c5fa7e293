"""waitlab's result against llc's, by position, since llc renumbers blocks and respells operands."""

import difflib
import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest
from typing import NamedTuple

from waitlab import engine
from waitlab.formats import Source, llc
from waitlab.policies import LLVM22
from waitlab.program import Block, Function, Instruction

# Besides waits, the pass emits these with an immediate, and repairs vccz with a move.
_EMITTED = frozenset(("S_NOP", "S_SENDMSG", "S_ALLOC_VGPR", "S_SETREG_IMM32_B32"))


class Difference(NamedTuple):
    """A place where the two results differ."""

    block: str
    line: int  # in the input, of what follows; at the end of a block, of its last line
    before: str  # the instruction that follows; empty at the end of a block
    ours: tuple[str, ...]
    theirs: tuple[str, ...]


@dataclass(frozen=True)
class Comparison:
    function: Function
    differences: tuple[Difference, ...] = ()
    failure: llc.Failure | None = None  # if llc gave no answer

    @property
    def matches(self) -> bool:
        return not self.differences and self.failure is None

    @property
    def crashed(self) -> bool:
        return self.failure is not None and self.failure.crashed

    def shows(self, crash: bool) -> bool:
        """Whether llc crashed, if `crash`, and otherwise whether there is a difference."""
        return self.crashed if crash else bool(self.differences)

    def __str__(self) -> str:
        function = self.function
        subject = f"'{function.name}' on {function.target.name}"
        if self.failure:
            verb = "crashed on" if self.failure.crashed else "refused"
            return f"{function.file}:{function.line}: llc {verb} {subject}: {self.failure.cause}"
        lines = []
        for difference in self.differences:
            place = f"before {difference.before}" if difference.before else "at its end"
            lines.append(
                f"{function.file}:{difference.line}: {subject} differs in {difference.block}, {place}"
            )
            lines.append(f"    waitlab: {'; '.join(difference.ours) or 'nothing'}")
            lines.append(f"    llc:     {'; '.join(difference.theirs) or 'nothing'}")
        return "\n".join(lines) or f"{function.file}:{function.line}: {subject} matches"


def compare(
    source: Source, program: str | None = None, time_limit: float = llc.TIME_LIMIT
) -> list[Comparison]:
    """Each function of `source` under the default pipeline, against `program` or else LLVM 22's llc."""
    answers = llc.insert_waits(source, program, time_limit)
    return [
        Comparison(function, failure=answer)
        if isinstance(answer := answers[function.name], llc.Failure)
        else Comparison(function, differences(engine.insert(function, LLVM22).function, answer))
        for function in source.functions
    ]


def differences(ours: Function, theirs: Function) -> tuple[Difference, ...]:
    nothing = Block("a block that only llc has", (), (), line=ours.line)
    pairs = zip_longest(ours.blocks, theirs.blocks, fillvalue=nothing)
    return tuple(difference for pair in pairs for difference in _block_differences(*pair))


def digest(result: Function) -> str:
    """A fingerprint of all that `differences` compares, for keeping llc's answer where there is no llc."""
    listing = "\n\n".join("\n".join(map(_essence, block.instructions)) for block in result.blocks)
    return hashlib.sha256(listing.encode()).hexdigest()[:12]


def _essence(instruction: Instruction) -> str:
    """All that the pass may choose about an instruction: opcode, counts, and whether it is bundled."""
    text = instruction.opcode.name
    if instruction.opcode.vinterp:
        text += f" waitexp {instruction.value('waitexp')}"
    elif instruction.is_wait or text in _EMITTED:
        text += "".join(f" {operand.value}" for operand in instruction.operands if operand.value is not None)
    return f"{text} (in a bundle)" if instruction.bundled else text


def _block_differences(ours: Block, theirs: Block) -> Iterator[Difference]:
    left, right = ([_essence(instruction) for instruction in block.instructions] for block in (ours, theirs))
    if left == right:
        return
    for tag, start, end, other_start, other_end in difflib.SequenceMatcher(
        None, left, right, False
    ).get_opcodes():
        if tag != "equal":
            following = ours.instructions[end] if end < len(left) else None
            line = (
                following.line if following else max((i.line for i in ours.instructions), default=ours.line)
            )
            before = following.text.partition(" :: ")[0] if following else ""
            yield Difference(
                ours.name, line, before, tuple(left[start:end]), tuple(right[other_start:other_end])
            )
