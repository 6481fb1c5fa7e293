"""A kernel with its waits, and what can be said about it."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from waitlab import engine, timing, verifier
from waitlab.analysis.shipped import insert_again, report_on, unchanged
from waitlab.engine import Decision, Insertion, Pipeline, Policy, Reason
from waitlab.errors import InputError, WaitlabError
from waitlab.formats import write_atomically
from waitlab.isa import registers
from waitlab.policies import LLVM22
from waitlab.program import Function, Instruction
from waitlab.program.per_function import PerFunction
from waitlab.program.sites import Site, Wait, waits_by_site
from waitlab.words import counted

ProfileChoice = timing.ModelChoice
_PROGRAMMED = ("S_WAIT_ASYNCCNT", "S_WAIT_TENSORCNT")  # the pass never writes these
_TIMINGS: PerFunction[timing.Timing] = PerFunction()


class PlacedWait(NamedTuple):
    """One counter of one wait, with the solver's reason for it."""

    block: str
    line: int
    counter: str
    value: int
    wait: Instruction
    before: Instruction | None  # None at the end of a block
    loop: str  # the header of the innermost loop around it, if any
    rule: str  # "input" if the count was already there, "policy" if a policy placed it whole
    policy: str
    producer: Instruction | None
    register: str


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """The verdict and the cycles are worked out when asked for, once for all results with the same code."""

    insertion: Insertion
    read: Function | None = None  # final code as it was read; the insertion began from its floors
    is_shipped: bool = False  # nothing was inserted

    @property
    def original(self) -> Function:
        return self.read or self.insertion.original

    @property
    def function(self) -> Function:
        return self.insertion.function

    @property
    def pipeline(self) -> Pipeline:
        return self.insertion.pipeline

    @property
    def decisions(self) -> tuple[Decision, ...]:
        return self.insertion.decisions

    @cached_property
    def report(self) -> verifier.Report:
        """The verifier's findings, fences of the input included."""
        return report_on(self.function, self.insertion.original)

    @property
    def verdict(self) -> str:
        return self.report.verdict

    @property
    def as_shipped(self) -> bool:
        """Whether these are the waits that the file has."""
        if self.function.content == self.original.content:
            return True
        # The first block alone settles it for most MIR, whose waits are yet to come.
        return all(_same_waits(self.function, self.original, blocks) for blocks in ([0], None))

    def timing(
        self, profile: ProfileChoice = None, trips: int | None = None, waves: int | str | None = None
    ) -> timing.Timing:
        """`profile` may be a whole `timing.Model`."""
        return modelled(self.function, profile, trips, waves)

    @cached_property
    def waits(self) -> list[PlacedWait]:
        loops = loop_headers(self.function)
        placed = []
        for site, wait in waits_by_site(self.function).items():
            reason = self._reason(site, wait)
            placed.append(
                PlacedWait(
                    site.block,
                    site.line or wait.instruction.line,
                    self.function.target.counter_name(site.counter),
                    wait.value,
                    wait.instruction,
                    wait.before,
                    loops.get(site.block, ""),
                    reason.rule,
                    reason.policy,
                    reason.producer,
                    registers.describe(reason.units & (1 << registers.UNIT_COUNT) - 1),
                )
            )
        return placed

    def _reason(self, site: Site, wait: Wait) -> Reason:
        reason = self.insertion.reasons.get(wait.instruction, {}).get(site.counter)
        if reason is not None and reason.wanted <= wait.value:
            return reason
        given = waits_by_site(self.original).get(site)
        if given is not None and given.value <= wait.value:
            return Reason(wait.value, "fence" if given.instruction.is_soft else "input")
        if site.block == self.function.blocks[0].name and not self.function.is_entry and wait.value == 0:
            return Reason(0, "entry")
        return Reason(wait.value, "policy", policy=", ".join(self.insertion.rewritten_by))

    def mir(self) -> str:
        """The file that the kernel came from, with this kernel's waits in it."""
        if self.original.final:
            raise InputError(self.original.file, 0, "it is finished code, so there is no MIR of it")
        return str(self.emit("mir"))

    @property
    def formats(self) -> tuple[str, ...]:
        """What `emit` can make of it, the format that it came in first."""
        from waitlab.analysis.output import formats_of

        return formats_of(self.original)

    def emit(self, format: str | None = None) -> str | bytes:
        """The kernel's file with these waits: "mir", "asm", "obj", or "hsaco" for an object ready to load.

        In code to run, the other functions of an IR or MIR file get their waits from the same pipeline.
        """
        from waitlab.analysis.output import emit_one

        content, notes = emit_one(self, format)
        for note in notes:
            warnings.warn(note, stacklevel=2)
        return content

    def save(self, path: str | Path, format: str | None = None) -> Path:
        """Write `emit`, by default in the format that the suffix names."""
        from waitlab.analysis.output import format_of

        path = Path(path).expanduser()
        write_atomically(path, self.emit(format or format_of(path, self.original)))
        return path

    def __repr__(self) -> str:
        function, waits = self.function, counted(len(self.waits), "wait")
        by = "as shipped" if self.is_shipped else f"by {self.pipeline}"
        return f"<{function.name} on {function.target.name}: {waits} {by}>"

    def _repr_html_(self) -> str:
        from waitlab.report.views import result_html

        return result_html(self)


@dataclass(frozen=True)
class AsBuilt(Policy):
    """Leave a kernel that has its waits as it is. Only MIR from before the pass is given any."""


def insert(function: Function, pipeline: Pipeline | Policy | type[Policy] = LLVM22) -> Result:
    """`function` with its waits. A single policy is added to LLVM 22."""
    if not isinstance(function, Function):
        raise WaitlabError(f"insert takes one kernel, such as wl.load(path)[0], not {function!r}")
    chosen = pipeline if isinstance(pipeline, Pipeline) else LLVM22 + pipeline
    if AsBuilt in chosen and not awaits_insertion(function):
        return as_shipped(function, chosen)
    if function.final:
        return Result(insert_again(function, chosen), function)
    return Result(engine.insert(function, chosen))


def as_shipped(function: Function, pipeline: Pipeline = LLVM22) -> Result:
    """`function` with the waits that its file has, to compare a result of `insert` with."""
    if awaits_insertion(function):
        raise WaitlabError(
            f"{function.file}: '{function.name}' has not had its waits yet, so it has no shipped ones to "
            "compare with; give assembly or a code object"
        )
    return Result(unchanged(function, pipeline), is_shipped=True)


def _same_waits(function: Function, original: Function, blocks: list[int] | None) -> bool:
    own, given = waits_by_site(function, blocks), waits_by_site(original, blocks)
    return own.keys() == given.keys() and all(
        wait.value == own[site].value and not wait.instruction.is_soft for site, wait in given.items()
    )


def awaits_insertion(function: Function) -> bool:
    """Whether this is plainly MIR from before the pass: it has a soft wait, or no wait at all."""
    found = [each for each in function.instructions() if each.is_wait and each.opcode.name not in _PROGRAMMED]
    return not function.final and (not found or any(wait.is_soft for wait in found))


def modelled(
    function: Function,
    profile: ProfileChoice = None,
    trips: int | None = None,
    waves: int | str | None = None,
) -> timing.Timing:
    model = timing.Model(profile, trips, waves)
    return _TIMINGS.get(function, (function.content, model), lambda: timing.model(function, model))


def loop_headers(function: Function) -> dict[str, str]:
    """For each block in a loop, the name of its innermost loop's header."""
    blocks = function.blocks
    return {blocks[block].name: blocks[loop.header].name for block, loop in function.cfg.loop_of.items()}
