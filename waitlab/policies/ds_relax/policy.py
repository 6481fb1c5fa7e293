"""The parameters, and which loops they accept."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import count
from typing import ClassVar

from waitlab.engine import Hooks, Policy, Run, parameter, threshold
from waitlab.policies.ds_relax.safe import AllOrNothing, WaitByWait
from waitlab.policies.ds_relax.shape import Shape, shape_of
from waitlab.policies.ds_relax.stages import AsProposed
from waitlab.program import Function

PROPOSED_FORMS = ("stage2", "stage3", "stage4")  # the proposal as written, which can race


@dataclass(frozen=True)
class DsRelax(Policy):
    """Loosen the LDS waits of pipelined matrix loops, on gfx12 and later."""

    tests: ClassVar[Mapping[str, str]] = {
        "target": "gfx12 or later",
        "nesting": "innermost",
        "multi_block": "one block",
        "min_ds_loads": "enough DS loads",
        "min_matrix_ops": "enough WMMAs",
        "min_density": "dense enough",
        "tail": "loads but no store after the barrier",
        "preheader": "has a preheader",
        "headroom": "some wait could be looser",
        "conservative_fraction": "wait below the fraction",
        "min_gain": "enough gain",
    }

    min_ds_loads: int = threshold(16, "Fewest DS loads in the loop", label="Min. DS loads", span=(0, 64))
    min_matrix_ops: int = threshold(
        8, "Fewest WMMA or MFMA instructions in the loop", label="Min. WMMAs", span=(0, 32)
    )
    min_gain: int = threshold(4, "Relax a wait only by this much or more", label="Min. gain", span=(0, 32))
    conservative_fraction: float = threshold(
        0.5,
        "Relax only waits below this fraction of the loads after the last barrier",
        label="Fraction of loads",
        span=(0, 1),
        step=0.05,
        bounds=(0, 1),
        no_limit=1,
    )
    min_density: float = threshold(
        0.25,
        "Least share of the loop that DS loads and matrix operations make up",
        label="Min. density",
        span=(0, 1),
        step=0.01,
        bounds=(0, 1),
    )
    form: str = parameter(
        "safe",
        "safe: wait by wait, behind a flush; flush: all or nothing; stage2, stage3, stage4: the proposal as "
        "written, which can race",
        label="Form",
        choices=("safe", "flush", *PROPOSED_FORMS),
    )
    density_unit: str = parameter(
        "instructions",
        "Measure density in instructions, or in modelled issue cycles",
        label="Density in",
        choices=("instructions", "cycles"),
    )
    multi_block: bool = parameter(
        False, "Take innermost loops of any number of blocks (flush form only)", label="Multi-block"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.multi_block and self.form != "flush":
            warnings.warn("ds_relax.multi_block changes nothing unless ds_relax.form is flush", stacklevel=1)

    def start(self, run: Run) -> Hooks | None:
        function = run.function
        accepted = []
        for loop in function.cfg.loops:
            shape = shape_of(function, loop, self.density_unit, self.form == "stage4")
            if refusal := self._refusal(function, shape):
                reason, test = refusal
                run.decide(shape.header, False, reason, test, **shape.facts)
            else:
                accepted.append(shape)
        if not accepted:
            return None
        return {"safe": WaitByWait, "flush": AllOrNothing}.get(self.form, AsProposed)(self, accepted)

    def _refusal(self, function: Function, shape: Shape) -> tuple[str, str] | None:
        """Why a loop is refused, and by which of `tests`, in the proposal's order."""
        loop = shape.loop
        if not function.target.split_counters:
            return f"{function.target.name} has no separate DS counter", "target"
        if not loop.innermost:
            return "not an innermost loop", "nesting"
        any_shape = self.multi_block and self.form == "flush"
        if len(loop.blocks) > 1 and not any_shape:
            hint = " (multi_block applies to the flush form only)" if self.multi_block else ""
            return f"{len(loop.blocks)} blocks, needs 1{hint}", "multi_block"
        if shape.ds_loads < self.min_ds_loads:
            return f"{shape.ds_loads} DS loads, needs {self.min_ds_loads}", "min_ds_loads"
        if shape.matrix_ops < self.min_matrix_ops:
            return f"{shape.matrix_ops} matrix operations, needs {self.min_matrix_ops}", "min_matrix_ops"
        if shape.density < self.min_density:
            # With as many digits as it takes not to read as if it met the threshold.
            digits = next(each for each in count(3) if round(shape.density, each) < self.min_density)
            return f"density {shape.density:.{digits}f}, needs {self.min_density}", "min_density"
        if shape.tail_fault and not any_shape:
            return shape.tail_fault, "tail"
        if loop.preheader is None and self.form in ("safe", "flush"):
            return "no preheader to flush in", "preheader"
        return None
