"""The slow and safe extreme: a floor for tables, and a first step when a result looks wrong."""

from dataclasses import dataclass
from typing import ClassVar

from waitlab.engine import Counts, Policy, Request, drain
from waitlab.isa import Counter

_GRAPHICS = (Counter.EXP, Counter.SAMPLE, Counter.BVH)


@dataclass(frozen=True)
class ForceZero(Policy):
    """Wait for every result before every instruction but a terminator, like -amdgpu-waitcnt-forcezero."""

    order: ClassVar[int] = 100  # last, so that no other policy loosens its waits
    adjusts_idle: ClassVar[bool] = True

    def adjust(self, request: Request) -> Counts | None:
        if request.instruction.opcode.terminator:
            return None
        target = request.function.target
        # gfx1250 has no instructions to wait on these.
        absent = _GRAPHICS if target.split_counters and "image-insts" not in target.features else ()
        return dict.fromkeys([*request.counts, *(c for c in drain(request.function) if c not in absent)], 0)
