"""One kernel through one pipeline."""

import copy
from collections.abc import Hashable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from typing import Any

from waitlab.baselines import VERSIONS, Counting
from waitlab.engine import demands, spelling
from waitlab.engine.decoder import Decoder
from waitlab.engine.demands import Reasons
from waitlab.engine.hooks import Active, blaming
from waitlab.engine.pipeline import Pipeline
from waitlab.engine.policy import Policy
from waitlab.engine.rules import Rules
from waitlab.engine.scoreboard import Counts, Scoreboard
from waitlab.engine.solver import Solution, solve
from waitlab.engine.spelling import WaitBuilder
from waitlab.engine.thresholds import Region, Threshold, fill
from waitlab.errors import InputError, PolicyError
from waitlab.isa import processors
from waitlab.program import Function, Instruction
from waitlab.program.per_function import PerFunction

_SOLUTIONS: PerFunction[Solution] = PerFunction()


@dataclass(frozen=True)
class Decision:
    """Why a policy took or refused a loop or a join."""

    policy: str
    block: str  # the name of the loop's header, or of the join
    taken: bool
    reason: str
    refused_by: str = ""  # the parameter, or another of the policy's `tests`, that caused a refusal
    facts: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True, eq=False, repr=False)
class Insertion:
    original: Function
    function: Function  # with its waits
    pipeline: Pipeline
    reasons: Mapping[Instruction, Reasons]  # by wait; none for counts from the input or a rewrite
    region: Region  # the settings of the thresholds that would give this same result
    blank_decisions: tuple[Decision, ...]  # their reasons have "{policy.parameter}" for a threshold's value
    rewritten_by: tuple[str, ...]  # the policies that changed the function before or after the solver
    visits: int

    @property
    def decisions(self) -> tuple[Decision, ...]:
        values = self.pipeline.values()
        return tuple(replace(each, reason=fill(each.reason, values)) for each in self.blank_decisions)


class Run:
    """What a hook can ask of the engine: record decisions, set rules, try a rewrite, make waits."""

    def __init__(self, function: Function, counting: Counting | None = None) -> None:
        self.function = function  # as it came in
        self.rules = Rules.of(counting or Counting())
        self._policies: list[Active] = []
        self._set_by: dict[str, str] = {}
        self._decisions: dict[tuple[str, str], Decision] = {}
        self._current = ""

    def decide(
        self, block: str | int, taken: bool, reason: str, refused_by: str = "", **facts: float
    ) -> None:
        """Record what became of the loop or join at a block, given by its name or its position in the input.

        A policy's later decision about a block replaces its earlier one.
        """
        block = block if isinstance(block, str) else self.function.blocks[block].name
        self._decisions[self._current, block] = Decision(
            self._current, block, taken, reason, refused_by, facts
        )

    def require(self, **rules: Any) -> None:
        """Set fields of `Rules` for this kernel."""
        for name, value in rules.items():
            other = self._set_by.setdefault(name, self._current)
            if other != self._current and getattr(self.rules, name) != value:
                raise PolicyError(
                    f"{other} and {self._current} conflict: they set the rule '{name}' differently"
                )
        self.rules = replace(self.rules, **rules) if rules else self.rules

    def trial(self, function: Function, *, keep: bool = True, **rules: Any) -> Solution:
        """Run the solver on `function`, with the pipeline's `flush` and `adjust` hooks and any other `rules`.

        The solution is kept for as long as the kernel is, unless `keep` is false.
        """
        chosen = replace(self.rules, **rules) if rules else self.rules
        policies = tuple(policy for policy in self._policies if policy.has("flush") or policy.has("adjust"))
        if not (keep and all(map(_repeatable, policies))):
            return solve(function, chosen, policies)
        key = (function.content, chosen, policies)
        return _SOLUTIONS.get(function, key, lambda: solve(function, chosen, policies))

    def waits(self, counts: Counts, before: Instruction | int) -> list[Instruction]:
        """Hard waits for `counts`, to be put before an instruction or at a line number."""
        place = spelling.at_line(before) if isinstance(before, int) else spelling.before(before)
        return WaitBuilder.of(self.function).new(counts, place)

    def with_flush(self, function: Function, block: int, counts: Counts) -> Function:
        """`function` with a wait at the true end of a block: before its first terminator, if it has one."""
        old = function.blocks[block]
        at = old.first_terminator
        flush = self.waits(counts, old.instructions[at] if at < len(old.instructions) else old.last_line)
        return function.with_instructions(block, (*old.instructions[:at], *flush, *old.instructions[at:]))

    def operands(self, instruction: Instruction) -> int:
        """The register units for which the solver makes an instruction wait, for walking a block by hand."""
        if instruction.opcode.meta or instruction.opcode.name == "BUNDLE":
            return 0
        step = Decoder.of(self.function, self.rules).step(instruction)
        defs, uses = step.scan(instruction)
        return defs | uses if step.scanned else 0

    def issue(self, instruction: Instruction, state: Scoreboard) -> None:
        """Update `state` with what an instruction waits for and starts, for walking a block by hand."""
        if instruction.is_wait:
            state.retire_all(instruction.counts(self.function.target))
        elif instruction.opcode.call:
            state.retire_all(demands.drain(self.function))
        elif self.operands(instruction):
            for event in Decoder.of(self.function, self.rules).step(instruction).events:
                state.record(event, instruction)


def insert(function: Function, pipeline: Pipeline) -> Insertion:
    """`function` with the waits that `pipeline` gives it."""
    _refuse_unsupported(function, pipeline.llvm)
    run = Run(function, pipeline.counting)
    thresholds: list[Threshold] = []
    for policy in pipeline:
        with _acting(run, policy.name):
            if (hooks := _traced(policy, thresholds).start(run)) is not None:
                run._policies.append(Active(policy.name, hooks))
                run.require(**hooks.rules(run) or {})
    rewritten_by: list[str] = []

    def rewritten(current: Function, hook: str) -> Function:
        for active in run._policies:
            if active.has(hook):
                with _acting(run, active.name):
                    returned = getattr(active.hooks, hook)(run, current)
                    if not isinstance(returned, Function | None):
                        raise TypeError(
                            f"{hook} must return a Function or None, not {type(returned).__name__}"
                        )
                if returned not in (None, current):
                    current = returned
                    rewritten_by.append(active.name)
        return current

    solution = run.trial(rewritten(function, "prepare"))
    return Insertion(
        function,
        rewritten(solution.function, "finish"),
        pipeline,
        solution.reasons,
        {each.name: (each.low, each.high) for each in thresholds},
        tuple(run._decisions.values()),
        tuple(dict.fromkeys(rewritten_by)),
        solution.visits,
    )


def _acting(run: Run, policy: str) -> AbstractContextManager[None]:
    run._current = policy
    return blaming(policy, run.function)


def _traced(policy: Policy, thresholds: list[Threshold]) -> Policy:
    """`policy` with a `Threshold` in place of each threshold's value. They are added to `thresholds`."""
    names = [name for name, declared in policy.parameters().items() if declared.is_threshold]
    traced = copy.copy(policy) if names else policy
    for name in names:
        thresholds.append(Threshold(f"{policy.name}.{name}", getattr(policy, name), policy.is_builtin()))
        object.__setattr__(traced, name, thresholds[-1])
    return traced


def _repeatable(policy: Active) -> bool:
    """Whether these hooks answer alike every time, so that a solution can be kept."""
    hooks: Hashable = policy.hooks
    return (
        isinstance(hooks, Policy)
        and hooks.is_builtin()
        and not any(p.is_threshold for p in hooks.parameters().values())
    )


def _refuse_unsupported(function: Function, llvm: int) -> None:
    if function.target.name not in processors(llvm):
        other = next(each for each in VERSIONS if function.target.name in processors(each))
        cause = f"LLVM {llvm} has no {function.target.name}; choose --llvm {other}"
        raise InputError(function.file, function.line, cause)
    if function.attributes.get("amdgpu-expand-waitcnt-profiling", "false") != "false":
        cause = (
            f"'{function.name}' asks for amdgpu-expand-waitcnt-profiling, a mode that waitlab does not model"
        )
        raise InputError(function.file, function.line, cause)
