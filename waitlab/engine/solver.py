"""The fixed point, in LLVM's order.

The waits chosen on one visit to a block are input to the next, so they never loosen and the result depends on
the order of visits. It ends because a block is visited again only when a kind of event becomes pending at its
entry or an age there falls, and both are bounded.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from operator import index

from waitlab import gc_pause
from waitlab.engine import demands, events, fixups
from waitlab.engine.demands import Reasons, counts_of
from waitlab.engine.hooks import Active, Preheader, Request, StateView, blaming, failure
from waitlab.engine.memory import MemoryLog
from waitlab.engine.rules import Rules
from waitlab.engine.scoreboard import EXP, LOAD, SAMPLE, STORE, VM_VSRC, Counts, Reason, Scoreboard, X
from waitlab.engine.steps import PROGRAM_ENDS, Step
from waitlab.engine.table import WaitTable
from waitlab.isa import Counter, registers, waits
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


@gc_pause.paused()
def solve(function: Function, rules: Rules, policies: Sequence[Active]) -> Solution:
    return _Solver(fixups.prepare(function, rules), rules, policies).solve()


class _Solver:
    def __init__(self, function: Function, rules: Rules, policies: Sequence[Active]) -> None:
        self.function, self.rules = function, rules
        self.table = WaitTable(function, rules)
        self.log = MemoryLog(function, rules)
        self.flushers = [policy for policy in policies if policy.has("flush")]
        self.adjusters = [policy for policy in policies if policy.has("adjust")]
        self.visits_all = any(policy.hooks.adjusts_idle for policy in self.adjusters)
        self.prunes_all = rules.timelines or rules.xcnt == "before"
        self.precise = "precise-memory" in function.target.features
        self.translations_at_entry, self.flush_at = 0, -1  # of the block being visited
        self.flushes: dict[int, Reasons] = {}
        self.ends_with_stores: set[Instruction] = set()

    def solve(self) -> Solution:
        function, cfg = self.function, self.function.cfg
        entries: dict[int, Scoreboard] = {}
        exits: dict[int, Scoreboard] = {}
        if fixups.waits_on_entry(function, self.rules):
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
        result = fixups.complete(result, tuple(self.table.decoder.opcodes), self.ends_with_stores, self.rules)
        return Solution(result, reasons, visits, exits)

    def visit(self, block: int, board: Scoreboard) -> None:
        instructions, log = self.function.blocks[block].instructions, self.log
        steps = self.table.decoded[block].steps
        stops = range(len(steps)) if self.visits_all else self.table.stops[block]
        self.translations_at_entry = board.issued(X)
        self.flush_at = self._flush_site(block)
        for position, instruction in enumerate(instructions):
            step = steps[position]
            if step is None:
                continue
            unusual = not step.routine or (log.active and instruction.memory)
            if (
                unusual
                or instruction.uses & board.awaited
                or instruction.defs & board.awaited
                or (board.held and instruction.defs & board.held)
                or position in stops
            ):
                self.wait(block, position, instruction, step, board)
            if step.events:
                slot = log.slot_for(instruction, board) if step.fills_lds else 0
                for event in step.events:
                    board.record(event, instruction, step.paths, slot)
            if unusual:
                self.follow_up(block, position, instruction, step, board)
        end = len(steps)
        wanted = _with_flush({}, self._flush(block, board), board) if end == self.flush_at else {}
        if wanted or end in self.table.stops[block]:
            self.table.settle(block, end, wanted, board)

    def wait(
        self, block: int, position: int, instruction: Instruction, step: Step, board: Scoreboard
    ) -> None:
        """Give an instruction its waits, and apply what LLVM changes as a side effect of asking for them."""
        op = instruction.opcode
        flush = self._flush(block, board) if position == self.flush_at else None
        wanted, loaded = demands.by_registers(instruction, step, board) if step.scanned else ({}, 0)
        ruled = step.special or instruction.defs & registers.EXEC or (self.log.active and instruction.memory)
        if ruled:
            wanted = demands.with_rules(wanted, instruction, step, board, self.log, self.function)
            if op.name == "S_BARRIER_WAIT":
                board.settle_scc(instruction)
            elif op.name in PROGRAM_ENDS and _stores_outside_scratch(board):
                self.ends_with_stores.add(instruction)
            elif self.rules.release_by_last_visit:
                self.ends_with_stores.discard(instruction)
        if loaded:
            board.forget_paths(loaded)
        # Pruning is usually skipped: a count for a pending register can always block, and only counts on X
        # and VM_VSRC can be implied by others.
        if wanted and (ruled or self.prunes_all or X in wanted or VM_VSRC in wanted):
            fenced = position in self.table.decoded[block].standing
            wanted = self._pruned(wanted, instruction, board, fenced)
        for policy in self.adjusters:
            if wanted or policy.hooks.adjusts_idle:
                request = Request(self.function, block, instruction, counts_of(wanted), StateView(board))
                wanted = self._adjusted(policy, request, wanted)
        if flush:
            wanted = _with_flush(wanted, flush, board)
            if LOAD in flush and self.rules.idle_wait_after_flush and not board.target.split_counters:
                # LLVM also requests samplecnt, which this target lacks. No standing wait absorbs it, so an
                # S_WAITCNT is always emitted, even one that waits for nothing.
                wanted[SAMPLE] = flush[LOAD]
        if wanted or position in self.table.standing[block]:
            self.table.settle(block, position, wanted, board)
        board.rewatch()

    def _pruned(self, wanted: Reasons, instruction: Instruction, board: Scoreboard, fenced: bool) -> Reasons:
        counts = counts_of(wanted)
        if self.rules.xcnt == "before":
            board.retire_translations(counts)
        if len(kept := board.prune(counts)) < len(wanted):
            wanted = {counter: wanted[counter] for counter in kept}
        if X in wanted and events.is_translated(instruction, self.rules):
            count = wanted.pop(X).wanted
            if not (fenced and self.rules.xcnt_fences_first):
                board.overtake_translations(count, self.translations_at_entry)
        return wanted

    def follow_up(
        self, block: int, position: int, instruction: Instruction, step: Step, board: Scoreboard
    ) -> None:
        """Note an instruction's accesses, and apply the waits that are part of it or must follow it."""
        op = instruction.opcode
        if op.smem or op.lds_dma or self.log.scalar_loads:
            self.log.note(instruction, step, block)
        if op.call:
            board.retire_all(demands.drain(self.function))
            board.assume_stores()
        elif op.vinterp:
            board.retire(EXP, self.table.waitexp(instruction))
        elif op.name == waits.MARK:
            board.marks = board.marks.with_mark()
        if step.drains:
            board.retire(X, 0)
        if (self.precise or op.ds) and (wanted := demands.after(op, step, self.function, self.rules)):
            wanted = {counter: wanted[counter] for counter in board.prune(counts_of(wanted))}
            if wanted:
                self.table.follow(block, position, wanted, board)

    def _loop_after(self, block: int) -> Loop | None:
        successors = self.function.cfg.successors[block]
        loop = (
            self.function.cfg.loop_of.get(successors[0]) if self.flushers and len(successors) == 1 else None
        )
        if loop is None or self.function.blocks[loop.header].name in self.rules.unflushed:
            return None
        return loop if loop.preheader == block else None

    def _flush_site(self, block: int) -> int:
        """The first terminator or the end of a preheader; -1 for another block."""
        if self._loop_after(block) is None:
            return -1
        instructions = self.function.blocks[block].instructions
        return next((at for at, each in enumerate(instructions) if each.opcode.terminator), len(instructions))

    def _flush(self, block: int, board: Scoreboard) -> Reasons:
        """The flush for this preheader. As in LLVM, the first visit decides it for all later ones."""
        if block not in self.flushes and (loop := self._loop_after(block)):
            self.flushes[block] = self._ask_flush(Preheader(self.function, loop, board.copy()))
        return self.flushes[block]

    def _ask_flush(self, preheader: Preheader) -> Reasons:
        flush: Reasons = {}
        for name, hooks in self.flushers:
            with blaming(name, self.function):
                for counter, count in self._checked(hooks.flush(preheader) or {}).items():
                    if counter not in flush or count < flush[counter].wanted:
                        flush[counter] = Reason(count, "flush", policy=name)
        return flush

    def _adjusted(self, policy: Active, request: Request, wanted: Reasons) -> Reasons:
        try:
            counts = policy.hooks.adjust(request)
            if counts is None:
                return wanted
            counts = self._checked(counts)
        except (Exception, SystemExit) as error:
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


def _with_flush(wanted: Reasons, flush: Reasons, board: Scoreboard) -> Reasons:
    return demands.stricter(wanted, {c: reason for c, reason in flush.items() if board.kinds(c)})


def _stores_outside_scratch(board: Scoreboard) -> bool:
    return board.outstanding(STORE) > 0 and not board.kinds(STORE) & events.SCRATCH_WRITE
