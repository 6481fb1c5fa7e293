"""The fixed point, in LLVM's order.

Waits chosen on one visit are given on the next, so they never loosen and the result depends on the order
of visits. It ends because a block is visited again only when a kind becomes pending at its entry or an age
there falls, and both are bounded.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from operator import index

from waitlab import collector
from waitlab.engine import demands, events, fixups
from waitlab.engine.demands import Reasons, counts_of
from waitlab.engine.hooks import Active, Preheader, Request, blaming, failure
from waitlab.engine.memory import MemoryLog
from waitlab.engine.rules import Rules
from waitlab.engine.scoreboard import EXP, STORE, Counts, Reason, Scoreboard, X
from waitlab.engine.steps import PROGRAM_ENDS, Step, known_steps
from waitlab.engine.table import Place, WaitTable
from waitlab.isa import Counter
from waitlab.program import Function, Instruction, Loop


@dataclass(frozen=True, eq=False)
class Solution:
    function: Function  # with its waits
    reasons: Mapping[Instruction, Reasons]  # by wait; a count with no reason was in the input
    visits: int
    _exits: Mapping[int, Scoreboard]

    def state_after(self, block: int) -> Scoreboard:
        """What is in flight at the end of a reachable block, on its last visit."""
        return self._exits[block].copy()


@collector.paused()
def solve(function: Function, rules: Rules, policies: Sequence[Active]) -> Solution:
    return _Solver(fixups.with_entry_waits(function), rules, policies).solve()


class _Solver:
    def __init__(self, function: Function, rules: Rules, policies: Sequence[Active]) -> None:
        self.function, self.rules = function, rules
        self.table = WaitTable(function, rules)
        self.log = MemoryLog(function, rules)
        self.steps = known_steps(function, rules)
        self.flushers = [policy for policy in policies if policy.has("flush")]
        self.adjusters = [policy for policy in policies if policy.has("adjust")]
        self.visits_all = any(policy.hooks.adjusts_idle for policy in self.adjusters)
        self.precise = "precise-memory" in function.target.features
        self.translations_at_entry = 0  # of the block being visited
        self.flushes: dict[int, Reasons] = {}
        self.ends_with_stores: set[Instruction] = set()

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
        result, reasons = self.table.rebuild()
        return Solution(fixups.complete(result, self.ends_with_stores, self.rules), reasons, visits, exits)

    def visit(self, block: int, board: Scoreboard) -> None:
        table, steps = self.table, self.steps
        edited, visits_all = table.edited[block], self.visits_all
        self.translations_at_entry = board.issued(X)
        loop = self._loop_after(block)
        flush_at = self._flush_site(block) if loop else -1
        for position, site in enumerate(table.sites[block]):
            touches = site.touches
            if not (touches < 0 or touches & board.watched or position in edited or visits_all):
                continue
            if loop and position == flush_at and block not in self.flushes:
                self.flushes[block] = self._ask_flush(Preheader(self.function, loop, board.copy()))
            instruction = site.instruction
            step = instruction and steps.get(instruction)
            if instruction and step is None:
                step = steps[instruction] = Step(site, self.function, self.rules)
            wanted = self.request(block, step, board, bool(site.standing)) if step else {}
            if position == flush_at:
                wanted = self._flushed(wanted, self.flushes[block], board)
            if wanted or site.standing or position in edited:
                table.settle((block, position), wanted, board)
            if step and touches < 0:
                self.issue((block, position), step, board)

    def request(self, block: int, step: Step, board: Scoreboard, fenced: bool) -> Reasons:
        """What to wait for, after applying what LLVM changes as a side effect of asking."""
        instruction = step.instruction
        wanted = demands.demands(step, board, self.log, self.function)
        if step.scanned:
            if step.vector & board.returning:
                board.forget_paths(demands.waited_for_loads(step, board))
        elif instruction.opcode.name == "S_BARRIER_WAIT":
            board.settle_scc(instruction)
        elif instruction.opcode.name in PROGRAM_ENDS and _stores_outside_scratch(board):
            self.ends_with_stores.add(instruction)
        if wanted:
            counts = counts_of(wanted)
            if self.rules.xcnt == "before":
                board.retire_translations(counts)
            wanted = {counter: wanted[counter] for counter in board.prune(counts)}
            if X in wanted and events.is_translated(instruction, self.rules):
                count = wanted.pop(X).wanted
                if not (fenced and self.rules.xcnt_fences_first):
                    board.overtake_translations(count, self.translations_at_entry)
        for policy in self.adjusters:
            if wanted or policy.hooks.adjusts_idle:
                request = Request(self.function, block, instruction, counts_of(wanted), board)
                wanted = self._adjusted(policy, request, wanted)
        return wanted

    def issue(self, place: Place, step: Step, board: Scoreboard) -> None:
        instruction = step.instruction
        op = instruction.opcode
        if instruction.memory:
            self.log.note(step, place[0])
        for event in step.events:
            slot = self.log.slot_for(instruction, board) if event.units & events.ANY_LDS else 0
            board.record(event, instruction, slot, step.paths)
        if op.call:
            board.retire_all(demands.drain(self.function))
            board.assume_stores()
        elif op.vinterp:
            board.retire(EXP, self.table.waitexp(instruction))
        if (self.precise or op.ds) and (wanted := demands.after(step, self.function)):
            wanted = {counter: wanted[counter] for counter in board.prune(counts_of(wanted))}
            if wanted:
                self.table.follow(place, instruction, wanted, board)

    def _loop_after(self, block: int) -> Loop | None:
        successors = self.function.cfg.successors[block]
        loop = (
            self.function.cfg.loop_of.get(successors[0]) if self.flushers and len(successors) == 1 else None
        )
        if loop is None or self.function.blocks[loop.header].name in self.rules.unflushed:
            return None
        return loop if loop.preheader == block else None

    def _flush_site(self, block: int) -> int:
        sites = self.table.sites[block]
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


def _stores_outside_scratch(board: Scoreboard) -> bool:
    return board.outstanding(STORE) > 0 and not board.kinds(STORE) & events.SCRATCH_WRITE
