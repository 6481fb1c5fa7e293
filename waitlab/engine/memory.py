"""Dependencies through memory: stores after scalar loads, and LDS accesses after copies into LDS."""

from collections.abc import Iterator

from waitlab.engine import events
from waitlab.engine.rules import Rules
from waitlab.engine.scoreboard import LOAD, Scoreboard
from waitlab.engine.steps import Step
from waitlab.program import Function, Instruction, copies
from waitlab.program.memory import FLAT, LDS, may_overlap


class MemoryLog:
    """The scalar loads and LDS slots seen so far. As in LLVM, one log serves every path of a run."""

    def __init__(self, function: Function, rules: Rules) -> None:
        self._function, self._rules = function, rules
        self.scalar_loads: dict[str | None, int] = {}  # the block that first loaded from each pointer
        self._shared_slots: tuple[Instruction, ...] = ()
        self.active = False  # whether a scalar load or a copy into LDS has been seen

    def follows_scalar_load(self, instruction: Instruction) -> bool:
        return any(access.stores and access.value in self.scalar_loads for access in instruction.memory)

    def lds_slots_met(self, instruction: Instruction, step: Step, board: Scoreboard) -> int:
        """The LDS slots whose copies must land before this access."""
        if step.may_meet_any_copy:
            return events.ANY_LDS
        accesses = [access for access in instruction.memory if access.space in (FLAT, LDS)]
        if not accesses or events.writes_lds_by_dma(instruction.opcode):
            return 0
        if any(access.value is None or not access.alias_metadata for access in accesses):
            return events.ANY_LDS
        pending = board.queues[LOAD].units
        return sum(
            bit
            for bit, store in self._slots(board)
            if bit & pending and self._may_alias(instruction, step, store)
        )

    def note(self, instruction: Instruction, step: Step, block: int) -> None:
        """Record a scalar load or a copy, and forget the scalar loads that a store has now waited for."""
        self.active |= instruction.opcode.lds_dma
        for access in instruction.memory:
            loaded_in = self.scalar_loads.get(access.value) if step.scanned and access.stores else None
            if loaded_in is not None and self._function.cfg.post_dominates(block, loaded_in):
                del self.scalar_loads[access.value]
        if instruction.opcode.smem:
            for access in instruction.memory:
                if not access.invariant:
                    self.scalar_loads.setdefault(access.value, block)
                    self.active = True

    def slot_for(self, instruction: Instruction, board: Scoreboard) -> int:
        """The slot bit for this store's alias scope, allocated on first use; 0 if it gets none."""
        store = next((access for access in instruction.memory if access.stores and access.space == LDS), None)
        if store is None or not store.scopes:
            if not (instruction.opcode.lds_dma and self._rules.slots_for_unscoped_copies):
                return 0
            store = None
        bit = events.FIRST_SLOT >> 1
        for bit, first in self._slots(board):
            if store is None or self._rules.slot_for_each_copy:
                if _destination(first) == _destination(instruction):
                    return bit
            elif any(each.stores and each.alias_metadata == store.alias_metadata for each in first.memory):
                return bit
        if self._rules.merge_lds_slots:
            self._shared_slots += (instruction,)
        else:
            board.lds_slots += (instruction,)
        return bit << 1

    def _slots(self, board: Scoreboard) -> Iterator[tuple[int, Instruction]]:
        for index, store in enumerate(self._shared_slots if self._rules.merge_lds_slots else board.lds_slots):
            yield events.FIRST_SLOT << index, store

    def _may_alias(self, instruction: Instruction, step: Step, store: Instruction) -> bool:
        if not (step.loads or step.stores) or _trivially_apart(instruction, store):
            return False
        stored = store.memory
        if self._rules.whole_wave_copies and store.opcode.lds_dma:
            stored += copies.destinations(store, self._function.target)
        return not stored or any(
            may_overlap(a, b, use_scopes=self._function.alias_scopes)
            for a in instruction.memory
            for b in stored
            if a.stores or b.stores
        )


def _destination(store: Instruction) -> tuple[object, ...]:
    return store.opcode, store.memory, store.value("offset")


def _trivially_apart(access: Instruction, store: Instruction) -> bool:
    """Whether the opcodes and offsets alone prove the two disjoint. They never do for a copy."""
    op = access.opcode
    if not store.opcode.ds or op.lds_dma:
        return False
    if any(each.opcode.side_effects or any(m.ordered for m in each.memory) for each in (access, store)):
        return False
    if not op.ds:
        return op.mubuf or op.mtbuf or op.smem
    first, second = _lds_range(access), _lds_range(store)
    if first is None or second is None or first[0] != second[0]:
        return False
    return first[2] <= second[1] or second[2] <= first[1]


def _lds_range(instruction: Instruction) -> tuple[int, int, int] | None:
    """The address register of a DS instruction, and where its bytes start and end beyond it."""
    address, offset = instruction.named("addr"), instruction.value("offset")
    first, second = instruction.value("offset0"), instruction.value("offset1")
    if first is not None and second == first + 1:
        name = instruction.opcode.name
        offset = first * (8 if "B64" in name else 4) * (64 if "ST64" in name else 1)
    if address is None or offset is None or len(instruction.memory) != 1 or not instruction.memory[0].size:
        return None
    return address.units, offset, offset + instruction.memory[0].size
