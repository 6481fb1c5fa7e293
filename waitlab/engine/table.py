"""The waits of a function while the solver works on it: kept aside, so that it is rebuilt only once.

A site is named by its block and the position there of its instruction, or the block's length for its end.
"""

from collections.abc import Sequence

from waitlab.engine import events, spelling
from waitlab.engine.decoder import Decoder
from waitlab.engine.demands import Reasons, counts_of, stricter
from waitlab.engine.folding import already_covers, fold
from waitlab.engine.rules import Rules
from waitlab.engine.scoreboard import EXP, Counts, Scoreboard, tighten
from waitlab.engine.spelling import WaitBuilder
from waitlab.isa.waits import MARK_WAIT
from waitlab.program import Function, Instruction


class WaitTable:
    def __init__(self, function: Function, rules: Rules) -> None:
        self._function, self._rules = function, rules
        self._builder = WaitBuilder.of(function)
        self._prune_soft = rules.prune_soft_waits and function.optimised
        self.decoder = Decoder.of(function, rules)
        # Each of these goes by block, then by site.
        self.decoded = list(map(self.decoder.block, function.blocks))
        self.standing: list[dict[int, Sequence[Instruction]]] = [dict(each.standing) for each in self.decoded]
        self.stops = [set(each.stops) for each in self.decoded]  # a site that gets a wait becomes a stop
        self._reasons: list[dict[int, Reasons]] = [{} for _ in function.blocks]
        # With `delay_promotion`: the counts that each site needs apart from its soft waits.
        self._firm: dict[tuple[int, int], Counts] = {}
        self._waitexp: dict[Instruction, int] = {}

    def waitexp(self, interpolation: Instruction) -> int:
        return self._waitexp.get(interpolation, interpolation.value("waitexp") or 0)

    def settle(self, block: int, site: int, wanted: Reasons, board: Scoreboard) -> None:
        """Fold `wanted` into the waits at a site, emit the rest, and retire it all."""
        request = counts_of(wanted)
        if site not in self.standing[block]:
            before = self._instruction(block, site)
            if before and not (before.opcode.vinterp or self._rules.delay_promotion):
                # The common case: a fast path with the same effect as `_emit` and `_put`.
                board.retire_all(request)
                self.standing[block][site] = self._builder.new(request, spelling.before(before))
                self.stops[block].add(site)
                self._reasons[block][site] = wanted
                return
            waits = self._emit(block, site, request, board)
        elif already_covers(standing := self._to_fold(block, site), request, board, self._builder):
            waits = standing
        else:
            marked = {}
            for wait in standing:
                if wait.opcode.name == MARK_WAIT:
                    copies = board.take_marks(wait.value("simm16") or 0)
                    marked[wait], wanted = counts_of(copies), stricter(wanted, copies)
            kept = fold(standing, request, board, self._builder, self._prune_soft, marked)
            waits = [*kept, *self._emit(block, site, request, board)]
        self._put(block, site, waits, wanted)

    def follow(self, block: int, site: int, wanted: Reasons, board: Scoreboard) -> None:
        """Emit `wanted` directly after the instruction at a site, ahead of what stands before the next."""
        op = self._function.blocks[block].instructions[site].opcode
        site = self._site_from(block, site + 1)
        standing = self.standing[block].get(site, ())
        waits = [*self._emit(block, site, counts_of(wanted), board, standing[0] if standing else None)]
        if events.always_gds(op) and self._ends_program(block, site):
            # The hardware may not end a wave directly after the wait for a GDS operation.
            waits.append(self._builder.make("S_NOP", 0, self._place(block, site)))
        self._put(block, site, [*waits, *standing], wanted)

    def _site_from(self, block: int, position: int) -> int:
        steps = self.decoded[block].steps
        return next((site for site in range(position, len(steps)) if steps[site]), len(steps))

    def _instruction(self, block: int, site: int) -> Instruction | None:
        instructions = self._function.blocks[block].instructions
        return instructions[site] if site < len(instructions) else None

    def _to_fold(self, block: int, site: int) -> Sequence[Instruction]:
        """What stands at a site, with any soft waits of the input that are to be decided afresh."""
        standing, original = self.standing[block][site], self.decoded[block].standing.get(site, ())
        if self._rules.delay_promotion:
            firm = self._firm.get((block, site), {})
            return [*original, *self._builder.new(firm, self._place(block, site))]
        if self._rules.defer_erasure and (gone := [w for w in original if w.is_soft and w not in standing]):
            return sorted([*standing, *gone], key=lambda each: (each.inserted, each.line))
        return standing

    def _emit(
        self, block: int, site: int, counts: Counts, board: Scoreboard, ahead_of: Instruction | None = None
    ) -> Sequence[Instruction]:
        """New waits for `counts`, which are retired. EXP's goes in the waitexp of a VINTERP at the site."""
        if EXP in counts and ahead_of is None:
            instruction = self._instruction(block, site)
            if instruction and instruction.opcode.vinterp:
                count = counts.pop(EXP)
                if count < self.waitexp(instruction):
                    self._waitexp[instruction] = count
                board.retire(EXP, count)
        if not counts:
            return ()
        board.retire_all(counts)
        line, bundled, which = self._place(block, site)
        return self._builder.new(counts, (line, ahead_of.bundled if ahead_of else bundled, which))

    def _put(self, block: int, site: int, waits: Sequence[Instruction], why: Reasons) -> None:
        if waits or site in self.standing[block]:
            self.standing[block][site] = waits
            self.stops[block].add(site)
        if not why:
            return
        known = self._reasons[block].setdefault(site, why)
        if known is not why:
            for counter, reason in why.items():
                if counter not in known or reason.wanted < known[counter].wanted:
                    known[counter] = reason
        if self._rules.delay_promotion:
            emitted = {counter for wait in waits for counter in wait.counts(self._function.target)}
            tighten(
                self._firm.setdefault((block, site), {}), {c: why[c].wanted for c in emitted & why.keys()}
            )

    def _place(self, block: int, site: int) -> spelling.Place:
        instruction = self._instruction(block, site)
        return (
            spelling.before(instruction)
            if instruction
            else spelling.at_line(self._function.blocks[block].last_line)
        )

    def _ends_program(self, block: int, site: int) -> bool:
        """Whether S_ENDPGM is the next thing in the layout from a site."""
        starts = ((number, site if number == block else 0) for number in range(block, len(self.decoded)))
        sites = ((n, at) for n, start in starts for at in range(start, len(self.decoded[n].steps) + 1))
        for number, at in sites:
            if at != self._site_from(number, at):
                continue
            for instruction in (*self.standing[number].get(at, ()), self._instruction(number, at)):
                if instruction is not None and not instruction.opcode.meta:
                    return instruction.opcode.name == "S_ENDPGM"
        return False

    def rebuild(self) -> tuple[Function, dict[Instruction, Reasons]]:
        """The function with its waits, and the reasons for each."""
        blocks = []
        reasons: dict[Instruction, Reasons] = {}
        for block, decoded, standing, why in zip(
            self._function.blocks, self.decoded, self.standing, self._reasons, strict=True
        ):
            instructions: list[Instruction] = []
            start = 0
            for site in sorted(standing):
                instructions += block.instructions[start : site - len(decoded.standing.get(site, ()))]
                instructions += standing[site]
                start = site
                if site in why:
                    for wait in standing[site]:
                        reasons[wait] = why[site]
            instructions += block.instructions[start:]
            if self._waitexp:
                lower = self._builder.lower_waitexp
                instructions = [lower(i, self._waitexp[i]) if i in self._waitexp else i for i in instructions]
            blocks.append(block.with_instructions(instructions) if standing or self._waitexp else block)
        return self._function.with_blocks(blocks), reasons
