"""waitlab's result against llc's, by position, since llc renumbers blocks and respells operands."""

import difflib
import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest
from typing import NamedTuple

from waitlab import engine
from waitlab.baselines import VERSIONS, llvm_version
from waitlab.engine import Pipeline
from waitlab.formats import Source, llc
from waitlab.isa import waits
from waitlab.policies import LLVM22
from waitlab.program import Block, Function, Instruction

# Besides waits, the pass emits these with an immediate, and repairs vccz with a move.
_EMITTED = frozenset(("S_NOP", "S_SENDMSG", "S_ALLOC_VGPR", "S_SETREG_IMM32_B32"))
_OLDER_NAMES = {new: old for each in VERSIONS.values() for old, new in each.renamed_opcodes.items()}


class Difference(NamedTuple):
    """A place where the two results differ."""

    block: str
    line: int  # in the input, of what follows; at the end of a block, of its last line
    before: str  # the instruction that follows; empty at the end of a block
    ours: tuple[str, ...]
    theirs: tuple[str, ...]


@dataclass(frozen=True)
class LlcComparison:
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
    source: Source,
    program: str | None = None,
    time_limit: float = llc.TIME_LIMIT,
    baseline: Pipeline = LLVM22,
) -> list[LlcComparison]:
    """Each function of `source` under `baseline`, against `program` or else that version's llc."""
    answers = llc.insert_waits(source, program, time_limit, baseline.llvm)
    return [
        LlcComparison(function, failure=answer)
        if isinstance(answer := answers[function.name], llc.Failure)
        else LlcComparison(
            function, differences(engine.insert(function, baseline).function, answer, baseline.llvm)
        )
        for function in source.functions
    ]


def differences(ours: Function, theirs: Function, llvm: int = LLVM22.llvm) -> tuple[Difference, ...]:
    nothing = Block("a block that only llc has", (), (), line=ours.line)
    pairs = zip_longest(ours.blocks, theirs.blocks, fillvalue=nothing)
    return tuple(difference for pair in pairs for difference in _block_differences(*pair, llvm))


def digest(result: Function, llvm: int = LLVM22.llvm) -> str:
    """A hash of all that `differences` compares, so that tests can check llc's answer without llc."""
    listing = "\n\n".join(
        "\n".join(_essence(each, llvm) for each in block.instructions) for block in result.blocks
    )
    return hashlib.sha256(listing.encode()).hexdigest()[:12]


def _essence(instruction: Instruction, llvm: int) -> str:
    """All that the pass may choose about an instruction: opcode, counts, and whether it is bundled."""
    text = _OLDER_NAMES.get(instruction.opcode.name, instruction.opcode.name)
    if instruction.opcode.vinterp:
        text += f" waitexp {instruction.value('waitexp')}"
    elif text == "S_WAITCNT_DEPCTR" and llvm_version(llvm).prints_wait_fields:
        # It is printed by its fields, so the bits between them cannot be seen.
        text += f" {(instruction.value('simm16') or 0) & waits.DEPCTR_IDLE}"
    elif instruction.is_wait or text in _EMITTED:
        text += "".join(f" {operand.value}" for operand in instruction.operands if operand.value is not None)
    return f"{text} (in a bundle)" if instruction.bundled else text


def _block_differences(ours: Block, theirs: Block, llvm: int) -> Iterator[Difference]:
    left, right = ([_essence(each, llvm) for each in block.instructions] for block in (ours, theirs))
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
