"""Dependencies through memory: stores after scalar loads, and LDS accesses after copies into LDS."""

from collections.abc import Iterator

from waitlab.engine import events
from waitlab.engine.rules import Rules
from waitlab.engine.scoreboard import Scoreboard
from waitlab.engine.steps import Step
from waitlab.program import Function, Instruction
from waitlab.program.memory import FLAT, LDS, may_overlap


class MemoryLog:
    """What LLVM keeps for a whole run, outside the scoreboard, so that it is never merged at joins."""

    def __init__(self, function: Function, rules: Rules) -> None:
        self._function, self._rules = function, rules
        self._scalar_loads: dict[str | None, int] = {}  # the block that first loaded from each pointer
        self._shared_slots: tuple[Instruction, ...] = ()

    def follows_scalar_load(self, instruction: Instruction) -> bool:
        return any(access.stores and access.value in self._scalar_loads for access in instruction.memory)

    def lds_slots_met(self, step: Step, board: Scoreboard) -> int:
        """The LDS slots whose copies must land before this access."""
        instruction = step.instruction
        slots = 0
        if not events.writes_lds_by_dma(instruction.opcode):
            for access in instruction.memory:
                if access.space not in (FLAT, LDS):
                    continue
                if access.value is None or not access.alias_metadata:
                    slots |= events.ANY_LDS
                    continue
                for bit, store in self._slots(board):
                    if self._may_alias(step, store):
                        slots |= bit
        return slots

    def note(self, instruction: Instruction, block: int, scanned: bool) -> None:
        """Update the scalar loads for an instruction that has its waits."""
        for access in instruction.memory:
            loaded_in = self._scalar_loads.get(access.value) if scanned and access.stores else None
            if loaded_in is not None and self._function.cfg.post_dominates(block, loaded_in):
                del self._scalar_loads[access.value]
        if instruction.opcode.smem:
            for access in instruction.memory:
                if not access.invariant:
                    self._scalar_loads.setdefault(access.value, block)

    def slot_for(self, instruction: Instruction, board: Scoreboard) -> int:
        """The slot of the alias scope that this stores to, opened if it is the first; 0 if it has no scope."""
        store = next((access for access in instruction.memory if access.stores and access.space == LDS), None)
        if store is None or not store.scopes:
            return 0
        bit = events.FIRST_SLOT >> 1
        for bit, first in self._slots(board):
            if any(
                access.stores and access.alias_metadata == store.alias_metadata for access in first.memory
            ):
                return bit
        if self._rules.merge_lds_slots:
            self._shared_slots += (instruction,)
        else:
            board.lds_slots += (instruction,)
        return bit << 1

    def _slots(self, board: Scoreboard) -> Iterator[tuple[int, Instruction]]:
        for index, store in enumerate(self._shared_slots if self._rules.merge_lds_slots else board.lds_slots):
            yield events.FIRST_SLOT << index, store

    def _may_alias(self, step: Step, store: Instruction) -> bool:
        if not (step.loads or step.stores):
            return False
        use_scopes = self._function.alias_scopes
        return any(
            may_overlap(a, b, use_scopes=use_scopes) for a in step.instruction.memory for b in store.memory
        )
