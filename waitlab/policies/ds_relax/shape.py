"""What the relaxation measures in a loop, and the test that a single wait must pass."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from waitlab import timing
from waitlab.engine import Run, writes_lds_by_dma
from waitlab.policies import loops
from waitlab.program import Function, Instruction, Loop
from waitlab.program.per_function import PerFunction
from waitlab.words import counted

if TYPE_CHECKING:
    from waitlab.policies.ds_relax.policy import DsRelax

_SHAPES: PerFunction["Shape"] = PerFunction()


@dataclass(frozen=True, eq=False)
class Shape:
    loop: Loop
    header: str
    ds_loads: int
    matrix_ops: int
    instructions: int
    density: float
    # For each DS load after the last barrier, and after any flush point, the units that it wrote last.
    tail: list[int]
    has_flush_point: bool
    tail_fault: str  # why the tail rules the loop out, if it does

    @property
    def facts(self) -> dict[str, float]:
        counts = {"ds_loads": self.ds_loads, "matrix_ops": self.matrix_ops, "instructions": self.instructions}
        return {**counts, "density": self.density, "T": len(self.tail)}


def shape_of(function: Function, loop: Loop, density_unit: str, flush_points: bool) -> Shape:
    key = (loop, *(function.blocks[block] for block in loop.blocks), density_unit, flush_points)
    return _SHAPES.get(function, key, lambda: _measure(function, loop, density_unit, flush_points))


def _measure(function: Function, loop: Loop, density_unit: str, flush_points: bool) -> Shape:
    body = list(loops.body(function, loop))
    reads = [each for each in body if each.opcode.ds and loops.is_ds_read(each)]
    matrix = [each for each in body if each.opcode.matrix]
    total = _weight(body, function, density_unit)
    density = _weight(reads + matrix, function, density_unit) / total if total else 0.0

    barrier = next((at for at in reversed(range(len(body))) if body[at].opcode.name in loops.BARRIERS), -1)
    tail = body[barrier + 1 :] if reads else []
    results, flush_point = loops.number_ds_reads(tail)
    if not flush_points:
        flush_point = 0
    fault = ""
    if any(map(loops.is_ds_store, tail)):
        fault = "a DS store after the last barrier"
    elif not results:
        fault = "no DS load after the last barrier"
    elif flush_points and any(
        writes_lds_by_dma(each.opcode) or each.opcode.name.startswith("TENSOR_LOAD") for each in tail
    ):
        fault = "a copy into LDS after the last barrier"
    elif flush_point == len(results):
        fault = "every DS load after the last barrier is used in the same trip"
    header = function.blocks[loop.header].name
    return Shape(
        loop,
        header,
        len(reads),
        len(matrix),
        len(body),
        density,
        results[flush_point:],
        flush_point > 0,
        fault,
    )


def _weight(instructions: list[Instruction], function: Function, unit: str) -> float:
    if unit == "instructions":
        return len(instructions)
    # Fixed figures, so that which loops are taken does not move when a profile is calibrated.
    profile = timing.load_profile(timing.DEFAULT_PROFILE + timing.RELEASED)
    return sum(timing.issue_cycles(each, function.target, profile) for each in instructions)


class Tally:
    """Judges the waits of one loop, and keeps what is needed to say why none was raised."""

    def __init__(self, policy: "DsRelax", shape: Shape) -> None:
        self.policy, self.shape = policy, shape
        self.raised: set[Instruction | None] = set()
        self._best_gain = 0  # among the waits that were low enough
        self._lowest: int | None = None  # among the waits that were too high

    def accepts(
        self, instruction: Instruction | None, wait: int, gain: int, *, any_wait: bool = False
    ) -> bool:
        if gain <= 0:
            return False
        # The test is wait < floor(T * fraction), for T loads in the tail. It is rearranged because a
        # threshold may only be compared.
        if not any_wait and (wait + 1) / len(self.shape.tail) > self.policy.conservative_fraction:
            self._lowest = wait if self._lowest is None else min(wait, self._lowest)
            return False
        if gain < self.policy.min_gain:
            self._best_gain = max(self._best_gain, gain)
            return False
        self.raised.add(instruction)
        return True

    def report(self, run: Run) -> None:
        shape, policy, raised = self.shape, self.policy, len(self.raised)
        if raised:
            # One wait can serve several instructions, so this is no count of waits.
            reason, test = f"less to wait for at {counted(raised, 'instruction')}", ""
        elif self._best_gain:
            reason, test = f"gain of {self._best_gain}, needs {policy.min_gain}", "min_gain"
        elif self._lowest is not None:
            fraction = f"{policy.conservative_fraction} of {len(shape.tail)} loads"
            reason, test = f"a wait of {self._lowest} is not below {fraction}", "conservative_fraction"
        else:
            reason, test = "no wait would be looser", "headroom"
        run.decide(shape.header, bool(raised), reason, test, **shape.facts)
