"""A kernel with its waits, and what can be said about it."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from waitlab import engine, formats, timing, verifier
from waitlab.analysis.shipped import insert_again
from waitlab.engine import Decision, Insertion, Pipeline, Policy, Reason
from waitlab.errors import WaitlabError
from waitlab.isa import registers
from waitlab.policies import LLVM22
from waitlab.program import Function, Instruction
from waitlab.program.sites import Site, Wait, waits_by_site
from waitlab.words import counted

ProfileChoice = timing.Profile | str | Path | None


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
    shipped: Function | None = None  # final code as it was read; the insertion began from its floors

    @property
    def original(self) -> Function:
        return self.shipped or self.insertion.original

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
        key = (verifier.Report, self.original.content, self.function.content)
        return self.original.memo(key, lambda: verifier.check(self.function, self.insertion.original))

    @property
    def verdict(self) -> str:
        return self.report.verdict

    def timing(self, profile: ProfileChoice = None, trips: int | None = None) -> timing.Timing:
        return modelled(self.function, profile, trips)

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
        source = formats.Source(self.original.file, "mir", self.original.source, (self.original,))
        return formats.repair_for_llc(formats.write(source, [self.function]))

    def __repr__(self) -> str:
        function, waits = self.function, counted(len(self.waits), "wait")
        return f"<{function.name} on {function.target.name}: {waits} by {self.pipeline}>"

    def _repr_html_(self) -> str:
        from waitlab.report.views import result_html

        return result_html(self)


def insert(function: Function, pipeline: Pipeline | Policy | type[Policy] = LLVM22) -> Result:
    """`function` with its waits. A single policy is added to LLVM 22."""
    if not isinstance(function, Function):
        raise WaitlabError(f"insert takes one kernel, such as wl.load(path)[0], not {function!r}")
    chosen = pipeline if isinstance(pipeline, Pipeline) else LLVM22 + pipeline
    if function.final:
        return Result(insert_again(function, chosen), function)
    return Result(engine.insert(function, chosen))


def modelled(function: Function, profile: ProfileChoice = None, trips: int | None = None) -> timing.Timing:
    loaded = timing.load_profile(timing.DEFAULT_PROFILE if profile is None else profile)
    count = timing.DEFAULT_TRIPS if trips is None else trips
    key = (timing.Timing, function.content, loaded, count)
    return function.memo(key, lambda: timing.model(function, loaded, count))


def loop_headers(function: Function) -> dict[str, str]:
    """For each block in a loop, the name of its innermost loop's header."""
    blocks = function.blocks
    return {blocks[block].name: blocks[loop.header].name for block, loop in function.cfg.loop_of.items()}
