"""What the other waves cost a wave, in a closed form that stands in for running them all.

A wave needs at least its time alone, and at least the time that each shared unit takes to serve all the waves
that share it. Well short of either bound the other rules; near both, waves queue and take longer than either.
The 4-norm of the bounds has that shape, and `benchmarks/hardware.py` holds it against `replay`, which does
run every wave. It rises with the time alone, so a wait that is loosened can never cost cycles.
"""

import math
from collections.abc import Sequence

from waitlab.timing.residency import SIMDS

# A SIMD has the first three to itself, and shares the last two with the rest of its CU or WGP.
UNITS = VECTOR_UNIT, SCALAR_UNIT, MATRIX_UNIT, LDS_UNIT, VMEM_UNIT = range(5)
CU_UNITS = (LDS_UNIT, VMEM_UNIT)


def among_others(alone: float, busy: Sequence[float], waves: float) -> float:
    """The time of a wave that takes `alone` by itself and keeps each unit so `busy`, at `waves` a SIMD."""
    sharers = [waves * SIMDS if unit in CU_UNITS else waves for unit in UNITS]
    # The wave's own use of a unit is already part of its time alone, hence the 1 taken away.
    squares = [time * time * math.sqrt(count**4 - 1) for time, count in zip(busy, sharers, strict=True)]
    return math.sqrt(math.hypot(alone * alone, *squares)) if any(squares) else alone
