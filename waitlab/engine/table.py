"""The waits of a function while the solver works on it: kept aside, so that it is rebuilt only once."""

from waitlab.engine import events
from waitlab.engine.demands import Reasons, counts_of
from waitlab.engine.folding import fold
from waitlab.engine.rules import Rules
from waitlab.engine.scoreboard import EXP, Counts, Scoreboard, tighten
from waitlab.engine.spelling import Speller
from waitlab.engine.steps import Site, sites_of
from waitlab.program import Function, Instruction

Place = tuple[int, int]  # a block, and a site in it


class WaitTable:
    def __init__(self, function: Function, rules: Rules) -> None:
        self._function, self._rules = function, rules
        self._speller = Speller.of(function)
        self._prune_soft = rules.prune_soft_waits and function.optimised
        self.sites = [sites_of(block, function) for block in function.blocks]
        # For each block, what now stands at each site that no longer has just the input's waits.
        self.edited: list[dict[int, list[Instruction]]] = [{} for _ in function.blocks]
        self._reasons: dict[Place, Reasons] = {}
        self._firm: dict[Place, Counts] = {}  # with delayed promotion: what was waited for on its own account
        self._waitexp: dict[Instruction, int] = {}

    def waitexp(self, interpolation: Instruction) -> int:
        return self._waitexp.get(interpolation, interpolation.value("waitexp") or 0)

    def settle(self, place: Place, wanted: Reasons, board: Scoreboard) -> None:
        """Fold `wanted` into the waits at `place`, emit the rest, and retire it all."""
        request = counts_of(wanted)
        standing = self._to_fold(place)
        if any(each.is_wait for each in standing):
            standing = fold(standing, request, board, self._speller, self._prune_soft)
        self._put(place, standing + self._emit(place, request, board), wanted)

    def follow(self, place: Place, instruction: Instruction, wanted: Reasons, board: Scoreboard) -> None:
        """Emit `wanted` directly after the instruction at `place`, ahead of what stands before the next."""
        place = (place[0], place[1] + 1)
        standing = self._standing(place)
        waits = self._emit(place, counts_of(wanted), board, standing[0] if standing else None)
        if events.always_gds(instruction.opcode) and self._ends_program(place):
            # The hardware may not end a wave directly after the wait for a GDS operation.
            waits.append(self._speller.make("S_NOP", 0, *self._anchor(place)))
        self._put(place, waits + standing, wanted)

    def _site(self, place: Place) -> Site:
        return self.sites[place[0]][place[1]]

    def _standing(self, place: Place) -> list[Instruction]:
        edited = self.edited[place[0]].get(place[1])
        return list(self._site(place).standing) if edited is None else edited

    def _to_fold(self, place: Place) -> list[Instruction]:
        """What stands at `place`, with any soft waits of the input that are to be decided afresh."""
        standing, original = self._standing(place), self._site(place).standing
        if self._rules.delay_promotion:
            return [*original, *self._speller.new(self._firm.get(place, {}), *self._anchor(place))]
        if self._rules.defer_erasure and (gone := [w for w in original if w.is_soft and w not in standing]):
            return sorted(standing + gone, key=lambda each: (each.inserted, each.line))
        return standing

    def _emit(
        self, place: Place, counts: Counts, board: Scoreboard, ahead_of: Instruction | None = None
    ) -> list[Instruction]:
        """New waits for `counts`, which are retired. An interpolation next to them holds that on EXP."""
        instruction = self._site(place).instruction
        if EXP in counts and ahead_of is None and instruction and instruction.opcode.vinterp:
            count = counts.pop(EXP)
            if count < self.waitexp(instruction):
                self._waitexp[instruction] = count
            board.retire(EXP, count)
        if not counts:
            return []
        board.retire_all(counts)
        line, bundled = self._anchor(place)
        return self._speller.new(counts, line, ahead_of.bundled if ahead_of else bundled)

    def _put(self, place: Place, waits: list[Instruction], why: Reasons) -> None:
        block, position = place
        if waits or position in self.edited[block] or self._site(place).standing:
            self.edited[block][position] = waits
        if not why:
            return
        known = self._reasons.setdefault(place, {})
        for counter, reason in why.items():
            if counter not in known or reason.wanted < known[counter].wanted:
                known[counter] = reason
        if self._rules.delay_promotion:
            emitted = {counter for wait in waits for counter in wait.counts(self._function.target)}
            tighten(self._firm.setdefault(place, {}), {c: why[c].wanted for c in emitted & why.keys()})

    def _anchor(self, place: Place) -> tuple[int, bool]:
        """The line that a new wait at `place` is given, and whether it is inside a bundle."""
        instruction = self._site(place).instruction
        if instruction is not None:
            return instruction.line, instruction.bundled
        return self._function.blocks[place[0]].last_line, False

    def _ends_program(self, place: Place) -> bool:
        """Whether S_ENDPGM is the next thing in the layout from `place`."""
        for each in (place, *((block, 0) for block in range(place[0] + 1, len(self.sites)))):
            for instruction in (*self._standing(each), self._site(each).instruction):
                if instruction is not None and not instruction.opcode.meta:
                    return instruction.opcode.name == "S_ENDPGM"
        return False

    def rebuild(self) -> tuple[Function, dict[Instruction, Reasons]]:
        """The function with its waits, and the reasons for each."""
        blocks = []
        reasons: dict[Instruction, Reasons] = {}
        for number, block in enumerate(self._function.blocks):
            sites, edited = self.sites[number], self.edited[number]
            instructions = list(block.instructions)
            for position in sorted(edited, reverse=True):
                site = sites[position]
                instructions[site.at - len(site.standing) : site.at] = edited[position]
                if (number, position) in self._reasons:
                    reasons.update(dict.fromkeys(edited[position], self._reasons[number, position]))
            if self._waitexp:
                lower = self._speller.lower_waitexp
                instructions = [lower(i, self._waitexp[i]) if i in self._waitexp else i for i in instructions]
            blocks.append(block.with_instructions(instructions) if edited or self._waitexp else block)
        return self._function.with_blocks(blocks), reasons
