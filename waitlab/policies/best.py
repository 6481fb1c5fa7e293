"""A reference for the other policies: flushes, pads, timelines and load orders, chosen by modelled cycles.

The search changes one loop or join at a time, runs the solver, times the result, and keeps what is faster. It
ends at a local optimum, so it shows a gain that can be had, not the greatest possible.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

from waitlab import timing
from waitlab.engine import Parameter, Policy, Run, Scoreboard, Solution, parameter
from waitlab.isa import Counter
from waitlab.policies import loops
from waitlab.policies.branch_padding.planner import plan
from waitlab.policies.branch_padding.policy import why_not
from waitlab.policies.branch_padding.rewrite import Join, pad
from waitlab.policies.llvm_fixes import LlvmFixes
from waitlab.policies.preheader_order import in_loop_order
from waitlab.program import Function, Instruction, Loop
from waitlab.program.sites import waits_by_site
from waitlab.words import counted

_LEAST_GAIN = 1.0  # cycles
_ROUNDS = 3
_COUNTS_AT_ONCE = 6  # of a flush's possible counts; the search then narrows around the fastest
_RELEASED_FIXES = (
    *("loop_fence", "partial_fence", "lds_dma_counter", "cache_operations", "lds_dma_joins"),
    *("lds_dma_size", "lds_dma_same_scope", "lds_dma_no_scope", "xcnt_joins", "xcnt_lds_flat"),
    *("xcnt_fence", "xcnt_liveness", "xcnt_prefetch", "xcnt_overwrite", "xcnt_call"),
    *("full_expcnt", "message_replies", "flat_partial_wait", "flat_overwrite", "tgsplit_flat"),
    *("late_additions",),
)


@dataclass(frozen=True)
class Best(Policy):
    """Choose flushes, pads, timelines and load orders for each loop and join by modelled cycles."""

    order: ClassVar[int] = 100  # last, so that it starts from the other policies' rewrites
    reorders: ClassVar[bool] = True  # whether it tries a preheader's loads in the loop's order

    profile: str = parameter(timing.DEFAULT_PROFILE, "The latency profile to choose with, or a TOML file")
    trips: int = parameter(
        timing.DEFAULT_TRIPS, "The trip count to choose with", span=(1, 256), bounds=(1, 1e9)
    )
    waves: int = parameter(
        0, "The waves a SIMD to choose with; 0 for the kernel's own occupancy", bounds=(0, timing.MOST_WAVES)
    )

    def __post_init__(self) -> None:
        if isinstance(given := self.profile, timing.Model):
            object.__setattr__(self, "trips", given.trips)
            object.__setattr__(self, "waves", given.waves or 0)
            object.__setattr__(self, "profile", given.profile)
        if isinstance(self.profile, timing.Profile):
            object.__setattr__(self, "profile", self.profile.origin)
        super().__post_init__()
        timing.load_profile(self.profile)

    @classmethod
    def under(cls, model: timing.Model) -> Self:
        """The policy that chooses with `model`."""
        return cls(model.profile.origin, model.trips, model.waves or 0)

    @property
    def model(self) -> timing.Model:
        return timing.Model(self.profile, self.trips, self.waves or None)

    def fixes(self) -> LlvmFixes:
        """The fixes for every choice, since a choice may move a wait that hid one that LLVM misses."""
        return LlvmFixes()

    def prepare(self, run: Run, function: Function) -> Function | None:
        search = _Search(run, function, self)
        untouched = timing.model(run.trial(function).function, search.model).cycles
        search.improve()
        if search.choice == _Choice() or search.best.cycles > untouched - _LEAST_GAIN:
            search.choice = _Choice()
        waves = f", {counted(self.waves, 'wave')} a SIMD" if self.waves else ""
        search.report(untouched, f"profile {timing.load_profile(self.profile)}, {self.trips} trips{waves}")
        if search.choice == _Choice():
            return None
        run.require(**search.rules(search.choice))
        return search.rewritten(search.choice)


@dataclass(frozen=True)
class ReleasedBest(Best):
    """`best` as release 0.1.0 chose, with its profiles and one wave, for the studies that it saved."""

    name: ClassVar[str] = "best"
    reorders: ClassVar[bool] = False

    @classmethod
    def parameters(cls) -> dict[str, Parameter]:
        return {name: each for name, each in super().parameters().items() if name != "waves"}

    @property
    def model(self) -> timing.Model:
        return timing.Model(self.profile + timing.RELEASED, self.trips, waves=1)

    def fixes(self) -> LlvmFixes:
        return LlvmFixes(**{name: name in _RELEASED_FIXES for name in LlvmFixes.parameters()})


class _Flush(NamedTuple):
    place: str  # the loop's header, or the arm
    blocks: tuple[str, ...]  # at whose ends it goes
    counter: Counter
    value: int


@dataclass(frozen=True)
class _Choice:
    pads: frozenset[Join] = frozenset()
    flushes: frozenset[_Flush] = frozenset()
    unflushed: frozenset[str] = frozenset()  # loops at which the other policies may not flush
    reordered: frozenset[str] = frozenset()  # loops whose preheaders load in the loop's order
    timelines: bool = False
    one_timeline: frozenset[str] = frozenset()  # loops and blocks that are exempt from `timelines`


class _Outcome(NamedTuple):
    cycles: float
    solution: Solution


class _Search:
    def __init__(self, run: Run, function: Function, policy: Best) -> None:
        self.run, self.function, self.model, self._fixes = run, function, policy.model, policy.fixes()
        self._reorders = policy.reorders and not function.final
        self._reordered = {frozenset[str](): function}
        self.choice = _Choice()
        steps = () if why_not(function) else plan(function, ignore_idle_waits=True)
        self._joins = [step for step in steps if isinstance(step, Join)]
        self._outcomes: dict[_Choice, _Outcome] = {}

    # From a choice to its cycles

    def rules(self, choice: _Choice) -> dict[str, Any]:
        rules = self._fixes.rules(self.run)
        if choice.timelines:
            rules["timelines"] = True
        if choice.unflushed:
            rules["unflushed"] = choice.unflushed
        return rules

    def rewritten(self, choice: _Choice) -> Function:
        function = self._in_loop_order(choice.reordered)
        if choice.pads:
            function = pad(function, [join for join in self._joins if join in choice.pads])
        counts: defaultdict[str, dict[Counter, int]] = defaultdict(dict)
        for flush in sorted(choice.flushes, key=lambda flush: -flush.value):
            for name in flush.blocks:
                counts[name][flush.counter] = flush.value
        for position, block in enumerate(function.blocks):
            if choice.one_timeline and _region(function, position) in choice.one_timeline:
                function = self._with_waits_of(function, position, _without_timelines(choice))
            if block.name in counts:
                function = self.run.with_flush(function, position, counts[block.name])
        return function

    def _in_loop_order(self, headers: frozenset[str]) -> Function:
        if headers not in self._reordered:
            function = self.function
            for header in sorted(headers):
                function = in_loop_order(function, function.loop(header))
            self._reordered[headers] = function
        return self._reordered[headers]

    def _with_waits_of(self, function: Function, block: int, choice: _Choice) -> Function:
        waits = waits_by_site(self.outcome(choice).solution.function, [block])
        counts = {site.id: wait.value for site, wait in waits.items() if site.counter is Counter.DS}
        instructions: list[Instruction] = []
        for instruction in function.blocks[block].instructions:
            if instruction.id in counts and not instruction.inserted:
                instructions += self.run.waits({Counter.DS: counts[instruction.id]}, instruction)
            instructions.append(instruction)
        return function.with_instructions(block, instructions)

    def outcome(self, choice: _Choice) -> _Outcome:
        if choice not in self._outcomes:
            solution = self.run.trial(self.rewritten(choice), keep=False, **self.rules(choice))
            cycles = timing.model(solution.function, self.model).cycles
            self._outcomes[choice] = _Outcome(cycles, solution)
        return self._outcomes[choice]

    @property
    def best(self) -> _Outcome:
        return self.outcome(self.choice)

    def _consider(self, choice: _Choice) -> None:
        if self.outcome(choice).cycles <= self.best.cycles - _LEAST_GAIN:
            self.choice = choice

    def _changed_blocks(self, one: _Choice, other: _Choice, counter: Counter | None = None) -> set[str]:
        first, second = (
            {
                (site, wait.value)
                for site, wait in waits_by_site(self.outcome(choice).solution.function).items()
                if counter in (None, site.counter)
            }
            for choice in (one, other)
        )
        return {site.block for site, _ in first ^ second}

    # The moves

    def improve(self) -> None:
        for _ in range(_ROUNDS):
            before = self.choice
            self._choose_timelines()
            self._choose_pads()
            for loop in self.function.cfg.loops:
                self._choose_loop_flushes(loop)
            self._choose_arm_flushes()
            if self.choice == before:
                return

    def _choose_timelines(self) -> None:
        if self.function.target.split_counters or self.run.rules.timelines:
            return
        without = _without_timelines(self.choice)
        choice = replace(without, timelines=True)
        changed = self._changed_blocks(without, choice)
        result = self.outcome(choice).solution.function
        regions = {_region(result, at) for at, block in enumerate(result.blocks) if block.name in changed}
        for region in sorted(regions) if len(regions) > 1 else ():
            fewer = replace(choice, one_timeline=choice.one_timeline | {region})
            if self.outcome(fewer).cycles < self.outcome(choice).cycles:
                choice = fewer
        self._consider(without)
        self._consider(choice)

    def _choose_pads(self) -> None:
        # A wait may gain only once several joins are padded, so start from all and take away.
        choice = replace(self.choice, pads=frozenset(self._joins))
        bare = replace(self.choice, pads=frozenset())
        if not self._changed_blocks(bare, choice, Counter.LOAD):
            return
        for join in reversed(self._joins):
            fewer = replace(choice, pads=choice.pads - {join})
            if self.outcome(fewer).cycles <= self.outcome(choice).cycles:
                choice = fewer
        survivors = choice.pads
        self._consider(bare)
        self._consider(choice)
        for join in self._joins:
            if join in survivors - self.choice.pads:
                self._consider(replace(self.choice, pads=self.choice.pads | {join}))

    def _choose_loop_flushes(self, loop: Loop) -> None:
        function = self.function
        header = function.blocks[loop.header].name
        entries = [at for at in function.cfg.predecessors[loop.header] if at in function.cfg.rank]
        names = tuple(function.blocks[at].name for at in entries if at not in loop.blocks)
        if not names:
            return
        bare = replace(
            self.choice,
            flushes=frozenset(flush for flush in self.choice.flushes if flush[:2] != (header, names)),
            unflushed=self.choice.unflushed - {header},
            reordered=self.choice.reordered - {header},
        )
        starts = [bare]
        if self._reorders and self._in_loop_order(frozenset({header})) is not function:
            starts.append(replace(bare, reordered=bare.reordered | {header}))
        starts += [
            replace(start, unflushed=start.unflushed | {header})
            for start in starts
            if self._is_flushed(start, names[0])
        ]
        inside = {function.blocks[at].name for at in loop.blocks}
        for choice in starts:
            for counter in function.target.limits:
                state = self._state_after(choice, names)
                if not state.outstanding(counter):
                    continue
                flush = _Flush(header, names, counter, 0)
                if self._changed_blocks(choice, _with(choice, flush), counter) & inside:
                    counts = sorted({0, *_demands(state, counter, loops.body(function, loop))})
                    choice = self._fastest_count(choice, flush, counts)
            self._consider(choice)

    def _is_flushed(self, choice: _Choice, block: str) -> bool:
        solution = self.outcome(choice).solution
        waits = next(each for each in solution.function.blocks if each.name == block).instructions
        return any(why.rule == "flush" for wait in waits for why in solution.reasons.get(wait, {}).values())

    def _state_after(self, choice: _Choice, names: Sequence[str]) -> Scoreboard:
        solution = self.outcome(choice).solution
        blocks = enumerate(solution.function.blocks)
        state, *others = (solution.state_after(at) for at, block in blocks if block.name in names)
        for other in others:
            state.merge(other)
        return state

    def _fastest_count(self, choice: _Choice, flush: _Flush, counts: Sequence[int]) -> _Choice:
        """`choice` with `flush` at the fastest of `counts`, or as it is if no count gains."""

        def at(index: int) -> _Choice:
            return _with(choice, flush._replace(value=counts[index]))

        low, high = 0, len(counts) - 1
        while True:
            step = 1 + (high - low) // _COUNTS_AT_ONCE
            index = min([*range(low, high, step), high], key=lambda index: self.outcome(at(index)).cycles)
            if step == 1:
                break
            low, high = max(low, index - step + 1), min(high, index + step - 1)
        gains = self.outcome(at(index)).cycles <= self.outcome(choice).cycles - _LEAST_GAIN
        return at(index) if gains else choice

    def _choose_arm_flushes(self) -> None:
        """Wait at the end of an arm for what only it loads, so that the other paths do not wait at all."""
        solution = self.best.solution
        result, cfg = solution.function, solution.function.cfg
        block_of = {each: at for at in cfg.order for each in result.blocks[at].instructions}
        own = {block.name for block in self.function.blocks}
        flushes = set()
        for wait, reasons in solution.reasons.items():
            for counter, reason in reasons.items():
                arm = None if reason.producer is None else block_of.get(reason.producer)
                if arm is None or wait not in block_of or cfg.dominates(arm, block_of[wait]):
                    continue
                name = result.blocks[arm].name
                if name in own and (needed := solution.state_after(arm).demand(counter, reason.units)):
                    flushes.add(_Flush(name, (name,), counter, needed.wanted))
        for flush in sorted(flushes):
            self._consider(_with(self.choice, flush))

    def report(self, untouched: float, basis: str) -> None:
        function, choice = self.function, self.choice
        taken: defaultdict[str, list[str]] = defaultdict(list)
        for header in sorted(choice.reordered):
            taken[header].append("the preheader's loads in the loop's order")
        for header in sorted(choice.unflushed):
            taken[header].append("the pipeline's own flush left out")
        for flush in sorted(choice.flushes):
            where = "at its end" if flush.blocks == (flush.place,) else "on entry"
            taken[flush.place].append(f"{function.target.counter_name(flush.counter)}({flush.value}) {where}")
        for join in self._joins:
            if join in choice.pads:
                taken[join.block].append(counted(join.pads, "pad"))
        if choice.timelines:
            but = f", except in {', '.join(sorted(choice.one_timeline))}" if choice.one_timeline else ""
            taken[function.blocks[0].name].append(f"timelines{but}")
        headers = [function.blocks[loop.header].name for loop in function.cfg.loops]
        for name in dict.fromkeys([*headers, *(join.block for join in self._joins), *taken]):
            if name in taken:
                saved = f"all choices together save {untouched - self.best.cycles:,.0f} modelled cycles"
                self.run.decide(name, True, f"{', '.join(taken[name])}; {saved} ({basis})")
            else:
                self.run.decide(name, False, f"no flush or pad saves modelled cycles ({basis})")


def _with(choice: _Choice, flush: _Flush) -> _Choice:
    others = {each for each in choice.flushes if each[:3] != flush[:3]}
    return replace(choice, flushes=frozenset({*others, flush}))


def _without_timelines(choice: _Choice) -> _Choice:
    return replace(choice, timelines=False, one_timeline=frozenset())


def _region(function: Function, block: int) -> str:
    """The name of the innermost loop's header or, outside loops, of the block itself."""
    loop = function.cfg.loop_of.get(block)
    return function.blocks[loop.header if loop else block].name


def _demands(state: Scoreboard, counter: Counter, body: Iterator[Instruction]) -> Iterator[int]:
    """The count that each instruction of `body` needs for the results pending in `state`."""
    pending = state.pending(counter)
    for instruction in body:
        if (units := (instruction.uses | instruction.defs) & pending) and (
            why := state.demand(counter, units)
        ):
            yield why.wanted
