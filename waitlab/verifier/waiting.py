"""What a wait leaves in flight."""

from collections.abc import Mapping
from functools import lru_cache

from waitlab.isa import Counter, Opcode, Target, waits
from waitlab.memo import keep
from waitlab.program import Instruction
from waitlab.verifier.model import ALL_QUEUES, SCALAR_TRANSLATIONS, Remark, Severity, WaveStep

EVERYTHING = dict.fromkeys(ALL_QUEUES, 0)


def is_wait(op: Opcode) -> bool:
    return op.name in waits.ALL or op.name == "S_WAIT_IDLE"


class WaitDecoder:
    def __init__(self, target: Target, rules: frozenset[str]) -> None:
        self._target, self._rules = target, rules
        self._by_text: dict[str, WaveStep] = {}

    def decode(self, instruction: Instruction) -> WaveStep:
        like = self._by_text.get(instruction.text)
        if like is None:
            like = keep(self._by_text, instruction.text, self._decode(instruction))
        step = WaveStep(instruction)
        step.leaves, step.counts, step.remark = like.leaves, like.counts, like.remark
        return step

    def step(self, instruction: Instruction | None, counts: Mapping[Counter, int]) -> WaveStep:
        """A wait with these counts. One that its counter cannot exceed waits for nothing."""
        limits = self._target.limits
        counts = {c: count for c, count in counts.items() if 0 <= count < limits.get(c, 0)}
        leaves = {q: n for c, n in counts.items() for q in ALL_QUEUES[c] if q.ordered or n == 0}
        if counts.get(Counter.KM) == 0 and "xcnt-completion" in self._rules:
            leaves[SCALAR_TRANSLATIONS] = 0
        return WaveStep(instruction, leaves=leaves, counts=counts)

    def until_idle(self, name: str) -> bool:
        """Whether it waits for everything. From gfx12, the old s_waitcnt does, whatever its operand."""
        return name == "S_WAIT_IDLE" or (name == "S_WAITCNT" and self._target.split_counters)

    def _decode(self, instruction: Instruction) -> WaveStep:
        target = self._target
        name = waits.SOFT.get(instruction.opcode.name, instruction.opcode.name)
        if self.until_idle(name):
            return self.step(instruction, EVERYTHING)
        counter, count = waits.ONE_COUNTER.get(name), instruction.value("simm16")
        if counter not in target.limits or counter is None or count is None:
            return self.step(instruction, instruction.counts(target))
        limit, spelt = target.limits[counter], target.counter_name(counter)
        if 0 <= count < limit:
            return self.step(instruction, instruction.counts(target))
        severity, fault = Severity.HAZARD, f"does not fit {spelt}, which holds 0 to {limit}"
        if count == limit:
            severity, fault = Severity.WARNING, f"fills the field of {spelt}, so it waits for nothing"
        remark = Remark("range", "count-range", severity, f"the count {count} {fault}", counter)
        return WaveStep(instruction, leaves={}, counts={}, remark=remark)


wait_decoder = lru_cache(maxsize=128)(WaitDecoder)  # kernels have much the same waits, so they share one
