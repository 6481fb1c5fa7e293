"""What the other waves cost a wave, as a formula in place of simulating them all.

A wave needs at least its time alone, and at least the time that each shared unit takes to serve all the waves
that share it. If one of these bounds is much the largest, it is the answer; if several are close, waves queue
and take longer than any. The 4-norm of the bounds has that shape, and `benchmarks/hardware.py` checks it
against `replay`, which does run every wave. It rises with the time alone, so loosening a wait never costs
cycles.
"""

import math
from collections.abc import Sequence

from waitlab.timing.residency import SIMDS

# A SIMD has the first three to itself, and shares the last two with the rest of its CU or WGP.
UNITS = VECTOR_UNIT, SCALAR_UNIT, MATRIX_UNIT, LDS_UNIT, VMEM_UNIT = range(5)
CU_UNITS = (LDS_UNIT, VMEM_UNIT)


def among_others(alone: float, busy: Sequence[float], waves: float) -> float:
    """A wave's time at `waves` a SIMD, from its time `alone` and the time that it keeps each unit `busy`."""
    sharers = [waves * SIMDS if unit in CU_UNITS else waves for unit in UNITS]
    # The wave's own use of a unit is already part of its time alone, hence the 1 taken away.
    squares = [time * time * math.sqrt(count**4 - 1) for time, count in zip(busy, sharers, strict=True)]
    return math.sqrt(math.hypot(alone * alone, *squares)) if any(squares) else alone
