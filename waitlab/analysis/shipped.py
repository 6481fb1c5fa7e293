"""Final code takes waits: those that may order memory stay as floors, and the rest are inserted again."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import count
from math import inf

from waitlab import engine, verifier
from waitlab.analysis.floors import floors, has_no_waits, raised
from waitlab.engine import Insertion, Pipeline, Reason
from waitlab.errors import WaitlabError
from waitlab.formats.assembly.printer import wait_text
from waitlab.isa import Counter
from waitlab.policies import LlvmFixes, SoftWaits, baseline_for
from waitlab.program import Block, Function, Instruction
from waitlab.program.per_function import PerFunction
from waitlab.program.sites import is_late

_ATTEMPTS = 3  # at raising the floors of a few blocks, before those of all are raised

# The waits and late instructions before an instruction, and that instruction; None at the end of a block.
_Run = tuple[list[Instruction], Instruction | None]
# A block's instructions, and for each wait among them the one that the solver made for it.
_Placed = tuple[tuple[Instruction, ...], dict[Instruction, Instruction]]
_BASELINES: PerFunction[Insertion | None] = PerFunction()
_REPORTS: PerFunction[verifier.Report] = PerFunction()
_PLACERS: PerFunction["_Placer"] = PerFunction()


def insert_again(function: Function, pipeline: Pipeline) -> Insertion:
    """`function` with the waits of `pipeline` above its floors. The insertion's original is the floors.

    A function that cannot be followed in full keeps the waits that it has.
    """
    baseline = baseline_for(pipeline)
    plain = _BASELINES.get(function, (function.content, baseline), lambda: _no_worse(function, baseline))
    if plain is None:
        return unchanged(function, pipeline)
    return (
        replace(plain, pipeline=pipeline)
        if pipeline == baseline
        else _above(plain.original, function, pipeline)
    )


def report_on(function: Function, against: Function) -> verifier.Report:
    """The verifier's report, worked out once for all results with the same code."""
    key = (against.content, function.content)
    return _REPORTS.get(against, key, lambda: verifier.check(function, against))


def _no_worse(function: Function, baseline: Pipeline) -> Insertion | None:
    """The baseline's waits, above floors that are raised until it is as safe as the file.

    The file's compiler or author may know of a hazard that this LLVM does not.
    """
    whole: frozenset[str] = frozenset()
    everything = frozenset(block.name for block in function.blocks)
    for attempt in count(1):
        if (bare := floors(function, whole)) is None:
            return None
        insertion = _above(bare, function, baseline)
        if has_no_waits(function):
            return _mended(insertion, function)
        if whole == everything or insertion.function.content == function.content:
            break
        if not (worse := _worse_in(report_on(insertion.function, bare), report_on(function, function))):
            break
        whole = everything if worse <= whole or attempt == _ATTEMPTS else whole | worse & everything
    return insertion


def _mended(insertion: Insertion, function: Function) -> Insertion:
    """For a kernel written with no waits: those too that the verifier asks for and LLVM leaves out."""
    tried: set[tuple[int, str, int | None]] = set()
    while True:  # one finding can hide another
        report = report_on(insertion.function, insertion.original)
        found = {(each.line, each.counter, each.needed): each for each in (*report.hazards, *report.warnings)}
        if not (fresh := [each for key, each in found.items() if key not in tried]):
            return insertion
        tried.update(found)
        insertion = _above(raised(insertion.original, fresh), function, insertion.pipeline)


def _worse_in(report: verifier.Report, shipped: verifier.Report) -> set[str]:
    """The blocks that lead to a finding, or to more in flight at a barrier, that the file avoids."""
    ours, known = (
        {(f.kind, f.line, f.counter): f.path for f in (*each.hazards, *each.warnings, *each.unchecked)}
        for each in (report, shipped)
    )
    blocks = {name for key in ours.keys() - known for name in ours[key]}
    ids = set()
    for barrier, accesses in report.at_barriers.items():
        if more := accesses - shipped.at_barriers.get(barrier, frozenset()):
            ids |= {barrier, *more}
    return blocks | {
        block.name
        for block in report.function.blocks
        if ids and any(each.id in ids for each in block.instructions)
    }


def _above(bare: Function, function: Function, pipeline: Pipeline) -> Insertion:
    # Soft floors are waitlab's own, so LLVM 22's fault of erasing one too early is not to be copied.
    used = pipeline + SoftWaits(form="deferred")
    if LlvmFixes not in used and has_no_waits(function):
        used += LlvmFixes  # with no compiler's waits to match, all that matters is that they are right
    insertion = engine.insert(bare, used)
    placer = _PLACERS.get(function, function.content, lambda: _Placer(function))
    blocks = []
    reasons: dict[Instruction, dict[Counter, Reason]] = {}
    for block in insertion.function.blocks:
        instructions, made = placer.place(block)
        blocks.append(block.with_instructions(instructions))
        reasons |= {wait: insertion.reasons[own] for wait, own in made.items() if own in insertion.reasons}
    return replace(insertion, function=function.with_blocks(blocks), pipeline=pipeline, reasons=reasons)


def unchanged(function: Function, pipeline: Pipeline) -> Insertion:
    thresholds = (
        f"{p.name}.{name}" for p in pipeline for name, each in p.parameters().items() if each.is_threshold
    )
    return Insertion(function, function, pipeline, {}, dict.fromkeys(thresholds, (-inf, inf)), (), (), 0)


def idle_policies(pipeline: Pipeline, varied: Iterable[str] = ()) -> list[str]:
    """Why each policy that differs from its LLVM's, or has a `varied` parameter, is idle on final code."""
    changed = {policy.name: policy for policy in set(baseline_for(pipeline)) ^ set(pipeline)}
    changed |= {
        policy.name: policy for policy in pipeline for name in varied if name.startswith(f"{policy.name}.")
    }
    return [
        f"{name} does nothing with assembly or a code object: {policy.needs_mir}"
        for name, policy in sorted(changed.items())
        if policy.needs_mir
    ]


class _Placer:
    """Puts the solver's waits where the file has its own, ahead of what later passes added, as assembly."""

    def __init__(self, function: Function) -> None:
        self._function = function
        self._shipped = {
            (block.name, before.id if before else None): run
            for block in function.blocks
            for run, before in self._runs(block)
            if run
        }
        self._placed: dict[tuple[str, tuple[Instruction, ...]], _Placed] = {}
        self._spelt: dict[Instruction, Instruction] = {}  # one object each, so that equal results are equal

    def place(self, block: Block) -> _Placed:
        key = block.name, block.instructions
        if key not in self._placed:
            instructions: list[Instruction] = []
            made: dict[Instruction, Instruction] = {}
            for run, before in self._runs(block):
                if run:
                    placed = self._arranged(
                        run, self._shipped.get((block.name, before.id if before else None), [])
                    )
                    if solved := [each for each in run if each.is_wait]:
                        made |= {each: solved[0] for each in placed if each.is_wait}
                    instructions += placed
                if before is not None:
                    op = before.opcode
                    instructions.append(
                        self._spell(before) if before.inserted or op.vinterp or op.branch else before
                    )
            self._placed[key] = tuple(instructions), made
        return self._placed[key]

    def _runs(self, block: Block) -> Iterator[_Run]:
        run: list[Instruction] = []
        for instruction in block.instructions:
            if instruction.is_wait or is_late(instruction, self._function):
                run.append(instruction)
            else:
                yield run, instruction
                run = []
        yield run, None

    def _arranged(self, run: list[Instruction], shipped: list[Instruction]) -> list[Instruction]:
        fixed, shipped_fixed = ([each.id for each in side if _is_fixed(each)] for side in (run, shipped))
        if fixed == shipped_fixed and self._counts(run) == self._counts(shipped):
            return shipped
        order = {each.id: at for at, each in enumerate(shipped)}
        first_wait = next((at for at, each in enumerate(shipped) if each.is_wait), 0)
        arranged = sorted(run, key=lambda each: order.get(each.id, first_wait - 0.5))
        return [each if each in shipped else self._spell(each) for each in arranged]

    def _counts(self, run: Sequence[Instruction]) -> dict[Counter, int]:
        counts: dict[Counter, int] = {}
        for instruction in run:
            for counter, value in instruction.counts(self._function.target).items():
                counts[counter] = min(value, counts.get(counter, value))
        return counts

    def _spell(self, instruction: Instruction) -> Instruction:
        if instruction not in self._spelt:
            op, text = instruction.opcode, instruction.text
            if op.branch:
                if instruction.operands and (to := instruction.operands[0].text).startswith(
                    "%"
                ):  # redirected
                    text = f"{op.name.lower()} {to[1:]}"
            else:
                with suppress(WaitlabError):  # only writing it out needs its assembly, and will say so
                    text = wait_text(instruction, self._function.target)
            self._spelt[instruction] = (
                instruction if text == instruction.text else replace(instruction, text=text)
            )
        return self._spelt[instruction]


def _is_fixed(instruction: Instruction) -> bool:
    """Whether something before an instruction does more than its counts say."""
    return not instruction.is_wait or instruction.opcode.name == "S_WAITCNT_DEPCTR"
