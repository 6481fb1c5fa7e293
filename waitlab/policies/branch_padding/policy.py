"""The parameters, and which functions and joins they accept."""

from dataclasses import dataclass
from typing import ClassVar

from waitlab.engine import Policy, Run, parameter
from waitlab.isa import Counter
from waitlab.policies.branch_padding.planner import Refusal, plan
from waitlab.policies.branch_padding.rewrite import Join, pad
from waitlab.program import Function
from waitlab.program.sites import Site, waits_by_site
from waitlab.words import counted

ATTRIBUTE = "amdgpu-waitcnt-branch-padding"


def why_not(function: Function) -> str:
    """Why this function cannot be padded at all; empty if it can."""
    target = function.target
    if "gfx940-insts" not in target.features or "wavefrontsize32" in target.features:
        return f"BUFFER_INV 0 is not known to be a counted no-op on {target.name}"
    if "precise-memory" in target.features:
        return "precise-memory mode waits after every access"
    if not function.is_entry:
        return "not an entry point"
    return "" if function.optimised else "not optimised"


@dataclass(frozen=True)
class BranchPadding(Policy):
    """Even out the VMEM operations on the arms of a branch with no-ops, on gfx942 and gfx950."""

    order: ClassVar[int] = -100  # the others should see the final control flow

    max_events: int = parameter(
        62, "Stop comparing arms after this many VMEM operations", label="Max. events", span=(0, 62)
    )
    max_pads: int | None = parameter(
        None, "Refuse a join that needs more pads than this", label="Max. pads", span=(0, 32)
    )
    ignore_idle_waits: bool = parameter(False, "Compare arms across an S_WAITCNT that leaves vmcnt alone")
    only_if_gain: bool = parameter(False, "Keep only the pads that relax a wait")
    by_attribute: bool = parameter(False, f"Pad only functions marked {ATTRIBUTE}")

    def prepare(self, run: Run, function: Function) -> Function | None:
        unmarked = self.by_attribute and function.attributes.get(ATTRIBUTE, "false") == "false"
        if reason := why_not(function) or (f"not marked {ATTRIBUTE}" if unmarked else ""):
            run.decide(
                function.blocks[0].name, False, reason, "by_attribute" if not why_not(function) else ""
            )
            return None
        joins = []
        for step in plan(function, self.max_events, self.max_pads, self.ignore_idle_waits):
            if isinstance(step, Refusal):
                run.decide(step.block, False, step.reason, step.parameter)
            else:
                joins.append(step)
        kept = _gainful(run, function, joins) if self.only_if_gain else joins
        for join in joins:
            if join in kept:
                run.decide(join.block, True, counted(join.pads, "pad"), pads=join.pads)
            else:
                run.decide(join.block, False, "its pads relax no wait", "only_if_gain", pads=join.pads)
        return pad(function, kept) if kept else None


def _gainful(run: Run, function: Function, joins: list[Join]) -> list[Join]:
    """Drop joins, last first, for as long as every wait that the full plan relaxes stays as loose."""
    limit = function.target.limits[Counter.LOAD]

    def load_waits(chosen: list[Join]) -> dict[Site, int]:
        waits = waits_by_site(run.trial(pad(function, chosen)).function)
        return {site: wait.value for site, wait in waits.items() if site.counter is Counter.LOAD}

    padded = load_waits(joins)
    gains = {
        site: loose for site, count in load_waits([]).items() if (loose := padded.get(site, limit)) > count
    }
    kept = joins if gains else []
    for join in reversed(kept):
        others = [each for each in kept if each is not join]
        waits = load_waits(others)
        if all(waits.get(site, limit) >= count for site, count in gains.items()):
            kept = others
    return kept
