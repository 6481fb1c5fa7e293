"""The fixed point, in LLVM's order.

Waits chosen on one visit are given on the next, so they never loosen and the result depends on the order
of visits. It ends because a block is visited again only when a kind becomes pending at its entry or an age
there falls, and both are bounded. Waits are kept in a side table and the function is rebuilt once.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from operator import index

from waitlab.engine import demands, events, fixups
from waitlab.engine.demands import Reasons
from waitlab.engine.folding import fold
from waitlab.engine.hooks import Active, Preheader, Request, blaming, failure
from waitlab.engine.memory import MemoryLog
from waitlab.engine.rules import Rules
from waitlab.engine.scoreboard import EXP, STORE, Counts, Reason, Scoreboard, X, tighten
from waitlab.engine.spelling import Speller
from waitlab.engine.steps import PROGRAM_ENDS, Site, Step, sites_of
from waitlab.isa import Counter, registers
from waitlab.program import Block, Function, Instruction, Loop

Place = tuple[int, int]  # a block, and a site in it


@dataclass(frozen=True, eq=False)
class Solution:
    function: Function  # with its waits
    reasons: Mapping[Instruction, Reasons]  # by wait; a count with no reason was in the input
    visits: int
    _exits: Mapping[int, Scoreboard]

    def state_after(self, block: int) -> Scoreboard:
        """What is in flight at the end of a reachable block, on its last visit."""
        return self._exits[block].copy()


def solve(function: Function, rules: Rules, policies: Sequence[Active]) -> Solution:
    return _Solver(fixups.with_entry_waits(function), rules, policies).solve()


def step_of(site: Site, function: Function, rules: Rules) -> Step:
    assert site.instruction is not None
    steps = _steps(function, rules)
    if site.instruction not in steps:
        steps[site.instruction] = Step(site.instruction, site.members, function, rules)
    return steps[site.instruction]


def _steps(function: Function, rules: Rules) -> dict[Instruction, Step]:
    return function.memo((Step, rules.count_cache_operations, rules.lds_dma_on_vmcnt_only), dict)


class _Solver:
    def __init__(self, function: Function, rules: Rules, policies: Sequence[Active]) -> None:
        self.function, self.rules = function, rules
        self.speller = Speller.of(function)
        self.log = MemoryLog(function, rules)
        self.steps = _steps(function, rules)
        self.flushers = [policy for policy in policies if policy.has("flush")]
        self.adjusters = [policy for policy in policies if policy.has("adjust")]
        self.visits_all = any(policy.hooks.adjusts_idle for policy in self.adjusters)
        self.prune_soft = rules.prune_soft_waits and function.optimised
        self.sites = [self._sites(block) for block in function.blocks]
        self.standing: list[dict[int, list[Instruction]]] = [{} for _ in function.blocks]
        self.reasons: dict[Place, Reasons] = {}
        self.firm: dict[Place, Counts] = {}  # with delayed promotion: what was waited for on its own account
        self.waitexp: dict[Instruction, int] = {}
        self.flushes: dict[int, Reasons] = {}
        self.ends_with_stores: set[Instruction] = set()
        self.before_gds_end: set[Place] = set()

    def _sites(self, block: Block) -> list[Site]:
        return self.function.memo((Site, block.instructions), lambda: sites_of(block, self.function))

    def solve(self) -> Solution:
        function, cfg = self.function, self.function.cfg
        entries: dict[int, Scoreboard] = {}
        exits: dict[int, Scoreboard] = {}
        if not function.is_entry:
            entries[0] = Scoreboard(function.target, self.rules)
            entries[0].assume_stores()
        dirty, visits, again = set(cfg.order), 0, True
        while again:
            again = False
            for block in cfg.order:
                if block not in dirty:
                    continue
                dirty.remove(block)
                visits += 1
                board = entries[block].copy() if block in entries else Scoreboard(function.target, self.rules)
                self.visit(block, board)
                exits[block] = board
                for successor in () if board.idle else cfg.successors[block]:
                    if successor not in entries:
                        entries[successor] = board.copy()
                    elif not entries[successor].merge(board):
                        continue
                    dirty.add(successor)
                    again |= cfg.rank[successor] <= cfg.rank[block]
        result, reasons = self.rebuild()
        return Solution(fixups.complete(result, self.ends_with_stores), reasons, visits, exits)

    def visit(self, block: int, board: Scoreboard) -> None:
        sites, edited, visits_all = self.sites[block], self.standing[block], self.visits_all
        loop = self._loop_after(block)
        flush_at = self._flush_site(block) if loop else -1
        for position, site in enumerate(sites):
            touches = site.touches
            if not (
                touches & board.watched or touches < 0 or position in edited or visits_all or board.scc_stamp
            ):
                continue
            if position == flush_at and block not in self.flushes:
                assert loop is not None
                self.flushes[block] = self._ask_flush(Preheader(self.function, loop, board.copy()))
            flush = self.flushes[block] if position == flush_at else None
            instruction = site.instruction
            if instruction is None:
                self.settle((block, position), site, self._flushed({}, flush, board), board)
                break
            step = self.steps.get(instruction) or step_of(site, self.function, self.rules)
            scanned = demands.scans_operands(instruction, self.function)
            wanted = self.request(block, step, board, scanned)
            if flush:
                wanted = self._flushed(wanted, flush, board)
            if wanted or site.standing or position in edited:
                self.settle((block, position), site, wanted, board)
            self.issue((block, position), step, board, scanned)

    def request(self, block: int, step: Step, board: Scoreboard, scanned: bool) -> Reasons:
        """What to wait for, after applying what LLVM changes as a side effect of asking."""
        instruction = step.instruction
        op = instruction.opcode
        wanted = demands.demands(step, board, self.log, self.function, scanned)
        if scanned:
            if (step.defs | step.uses) & board.watched:
                board.forget_paths(demands.waited_for_loads(step, board))
        elif op.name == "S_BARRIER_WAIT":
            writer = board.scc_writer
            is_first = writer is not None and writer.opcode.name == "S_BARRIER_SIGNAL_ISFIRST_IMM"
            if writer and is_first and writer.operands[0].value == instruction.operands[0].value:
                board.settle_scc()
        elif (
            op.name in PROGRAM_ENDS
            and board.outstanding(STORE)
            and not board.kinds(STORE) & events.SCRATCH_WRITE
        ):
            self.ends_with_stores.add(instruction)
        if wanted:
            counts = _counts(wanted)
            if self.rules.xcnt == "before":
                board.retire_translations(counts)
            wanted = {counter: wanted[counter] for counter in board.prune(counts)}
            # Vector translations finish in order, so a vector access need not wait for an older one.
            if X in wanted and events.reaches_vmem(instruction):
                board.retire(X, wanted.pop(X).wanted)
        for policy in self.adjusters:
            if wanted or policy.hooks.adjusts_idle:
                wanted = self._adjusted(
                    policy, Request(self.function, block, instruction, _counts(wanted), board), wanted
                )
        return wanted

    def settle(self, place: Place, site: Site, wanted: Reasons, board: Scoreboard) -> None:
        """Fold `wanted` into the waits at `place`, emit the rest, and retire it all."""
        block, position = place
        instruction = site.instruction
        line, bundled = self._anchor(place)
        standing = self.standing[block].get(position, list(site.standing))
        if self.rules.delay_promotion:
            standing = [*site.standing, *self.speller.new(self.firm.get(place, {}), line, bundled)]
        elif self.rules.defer_erasure and position in self.standing[block]:
            revived = [wait for wait in site.standing if wait.is_soft and wait not in standing]
            standing = (
                sorted(standing + revived, key=lambda each: (each.inserted, each.line))
                if revived
                else standing
            )
        request = _counts(wanted)
        if standing:
            standing = fold(standing, request, board, self.speller, self.prune_soft)
        if EXP in request and instruction and instruction.opcode.vinterp:
            count = request.pop(EXP)
            if count < self.waitexp.get(instruction, instruction.value("waitexp") or 0):
                self.waitexp[instruction] = count
            board.retire(EXP, count)
        self._emit(place, standing, request, wanted, board)

    def _emit(
        self, place: Place, standing: list[Instruction], counts: Counts, why: Reasons, board: Scoreboard
    ) -> None:
        if counts:
            standing = standing + self.speller.new(counts, *self._anchor(place))
            board.retire_all(counts)
        if standing or self.sites[place[0]][place[1]].standing or place[1] in self.standing[place[0]]:
            self.standing[place[0]][place[1]] = standing
        if why:
            known = self.reasons.setdefault(place, {})
            known.update(
                {c: reason for c, reason in why.items() if c not in known or reason.wanted < known[c].wanted}
            )
            if self.rules.delay_promotion:
                emitted = {counter for wait in standing for counter in wait.counts(board.target)}
                tighten(self.firm.setdefault(place, {}), {c: why[c].wanted for c in emitted & why.keys()})

    def issue(self, place: Place, step: Step, board: Scoreboard, scanned: bool) -> None:
        instruction = step.instruction
        op = instruction.opcode
        if instruction.memory:
            self.log.note(instruction, place[0], scanned)
        for event in step.events:
            board.record(
                event,
                instruction,
                self.log.slot_for(instruction, board) if event.units & events.ANY_LDS else 0,
            )
            if step.paths and event.counter in _LOAD_COUNTERS:
                for path in step.paths:
                    board.paths[path] |= event.units & registers.VECTOR
        if op.call:
            board.retire_all(demands.drain(self.function))
            board.assume_stores()
        elif op.vinterp:
            board.retire(EXP, self.waitexp.get(instruction, instruction.value("waitexp") or 0))
        if (step.loads or step.stores or op.ds) and (wanted := demands.after(step, self.function)):
            following = (place[0], place[1] + 1)
            if counts := board.prune(_counts(wanted)):
                # These go directly after the instruction, ahead of what stands before the next.
                old = self.standing[place[0]].get(
                    following[1], list(self.sites[place[0]][following[1]].standing)
                )
                self._emit(following, [], counts, {counter: wanted[counter] for counter in counts}, board)
                self.standing[place[0]][following[1]] += old
                if events.always_gds(op):
                    self.before_gds_end.add(following)

    def _anchor(self, place: Place) -> tuple[int, bool]:
        """The line that a new wait at `place` is given, and whether it is inside a bundle."""
        instruction = self.sites[place[0]][place[1]].instruction
        if instruction is not None:
            return instruction.line, instruction.bundled
        return self.function.blocks[place[0]].last_line, False

    def _loop_after(self, block: int) -> Loop | None:
        successors = self.function.cfg.successors[block]
        loop = (
            self.function.cfg.loop_of.get(successors[0]) if self.flushers and len(successors) == 1 else None
        )
        if loop is None or self.function.blocks[loop.header].name in self.rules.unflushed:
            return None
        return loop if loop.preheader == block else None

    def _flush_site(self, block: int) -> int:
        sites = self.sites[block]
        return next(
            at
            for at, site in enumerate(sites)
            if site.instruction is None or site.instruction.opcode.terminator
        )

    def _ask_flush(self, preheader: Preheader) -> Reasons:
        flush: Reasons = {}
        for name, hooks in self.flushers:
            with blaming(name, self.function):
                for counter, count in self._checked(hooks.flush(preheader) or {}).items():
                    if counter not in flush or count < flush[counter].wanted:
                        flush[counter] = Reason(count, "flush", policy=name)
        return flush

    @staticmethod
    def _flushed(wanted: Reasons, flush: Reasons | None, board: Scoreboard) -> Reasons:
        return wanted | {
            counter: reason
            for counter, reason in (flush or {}).items()
            if board.kinds(counter) and (counter not in wanted or reason.wanted < wanted[counter].wanted)
        }

    def _adjusted(self, policy: Active, request: Request, wanted: Reasons) -> Reasons:
        try:
            counts = policy.hooks.adjust(request)
            if counts is None:
                return wanted
            counts = self._checked(counts)
        except Exception as error:
            raise failure(policy.name, self.function, error) from error
        adjusted = {}
        for counter, count in counts.items():
            reason = wanted.get(counter) or Reason(-1, "policy")
            adjusted[counter] = (
                reason if count == reason.wanted else reason._replace(wanted=count, policy=policy.name)
            )
        return adjusted

    def _checked(self, counts: Mapping[Counter, int]) -> Counts:
        target = self.function.target
        for counter, count in counts.items():
            if counter not in target.limits or index(count) < 0:
                raise ValueError(f"{target.name} cannot wait for {count} on {counter!r}")
        return {Counter(counter): index(count) for counter, count in counts.items()}

    def rebuild(self) -> tuple[Function, dict[Instruction, Reasons]]:
        blocks = []
        reasons: dict[Instruction, Reasons] = {}
        for number, block in enumerate(self.function.blocks):
            edited = self.standing[number]
            if not (edited or self.waitexp):
                blocks.append(block)
                continue
            instructions: list[Instruction] = []
            for position, (instruction, standing, _, _) in enumerate(self.sites[number]):
                if position in edited:
                    waits = edited[position]
                    if (number, position) in self.before_gds_end:
                        waits = fixups.with_nop_before_end(waits, self.function, number, instruction)
                    instructions += waits
                    if (number, position) in self.reasons:
                        reasons.update(dict.fromkeys(waits, self.reasons[number, position]))
                elif standing:
                    instructions += standing
                if instruction in self.waitexp:
                    instruction = self.speller.lower_waitexp(instruction, self.waitexp[instruction])
                if instruction is not None:
                    instructions.append(instruction)
            blocks.append(block.with_instructions(instructions))
        return self.function.with_blocks(blocks), reasons


_LOAD_COUNTERS = (Counter.LOAD, Counter.SAMPLE, Counter.BVH)


def _counts(reasons: Reasons) -> Counts:
    return {counter: reason.wanted for counter, reason in reasons.items()}
