"""When to decide whether a fence's wait is needed."""

from dataclasses import dataclass
from typing import ClassVar

from waitlab.engine import Policy, Run, parameter

_FORMS = {"eager": {}, "deferred": {"defer_erasure": True}, "delayed": {"delay_promotion": True}}


@dataclass(frozen=True)
class SoftWaits(Policy):
    """Delete soft waits that cover nothing in flight. Without it, all are kept."""

    needs_mir: ClassVar[str] = "final code has no soft waits: each fence's wait is already kept or gone"

    form: str = parameter(
        "eager",
        "eager: decide on the first visit, as LLVM 22 does; deferred: erase only after the fixed point "
        "(220357); delayed: also keep only those that the last visit needs",
        choices=tuple(_FORMS),
    )

    def rules(self, run: Run) -> dict[str, object]:
        return {"prune_soft_waits": True, **_FORMS[self.form]}
