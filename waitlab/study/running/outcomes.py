"""What one run of one kernel gave, in the few numbers that tables need."""

import math
import numbers
import zlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from waitlab import timing
from waitlab.analysis import COUNTS, Comparison
from waitlab.analysis.comparison import CHANGE_KINDS
from waitlab.engine import Decision
from waitlab.program.sites import loop_drains, waits_by_site
from waitlab.study.running.grid import Plan, Region, Setting
from waitlab.verifier import Finding

VERDICTS = ("safe", "hazard", "incomplete")
CYCLE_COLUMNS, VERDICT_COLUMNS = ("cycles_base", "cycles"), ("verdict_base", "verdict")
NUMBERS = (
    *(*COUNTS, "changed", *CYCLE_COLUMNS, *VERDICT_COLUMNS, "unsafe", "changes_crc32", "as_shipped"),
    *("occupancy", "waits_base", "waits", "loop_drains_base", "loop_drains", "more_at_barriers"),
)
LOOP_COUNTS = (*CHANGE_KINDS, "pads", "loop_drains_removed")
LOOP_TIMES = ("cycles_per_trip_base", "cycles_per_trip", "stall_per_trip_base", "stall_per_trip")
LOOP_FIELDS = ("loop", "line", "depth", "changed", *LOOP_COUNTS, *LOOP_TIMES, "break_even_trips")

Detail = Literal["loops", "waits"]
Rows = Sequence[Sequence[Any]]


class Outcome(NamedTuple):
    region: Region
    numbers: Sequence[float]  # as in NUMBERS; a verdict is its position in VERDICTS
    # These two are None until a table asks for them, except where no wait changed and they cost nothing.
    loops: Rows | None  # LOOP_FIELDS, then the decisions on the loop with blanks for thresholds
    waits: Rows | None  # the fields of `analysis.Change`


Known = dict[int, dict[Region, Outcome]]  # of one file in one setting, by the kernel's position


def learn(known: dict[Region, Outcome], outcomes: Iterable[Outcome]) -> None:
    """Add `outcomes` to `known`. Loop and wait rows that only the old outcome of a region has are kept."""
    for new in outcomes:
        old = known.get(new.region, new)
        loops = old.loops if new.loops is None else new.loops
        waits = old.waits if new.waits is None else new.waits
        known[new.region] = Outcome(new.region, new.numbers, loops, waits)


class Cover:
    """The outcomes of one kernel over a plan, and which of them holds at each point."""

    def __init__(self, plan: Plan, known: Iterable[Mapping[Region, Outcome]], detail: Detail | None) -> None:
        self._plan = plan
        self.outcomes: list[Outcome] = []
        # By setting and point, -1 where none holds yet. It stays None if the first outcome holds everywhere.
        self.places: NDArray[np.int32] | None = None
        for setting, outcomes in enumerate(known):
            for outcome in outcomes.values():
                if (detail is None or getattr(outcome, detail) is not None) and self.add(setting, outcome):
                    break

    def add(self, setting: int, outcome: Outcome) -> bool:
        """Give `outcome` to the points in its region. True if those are all of the setting's."""
        plan = self._plan
        box = plan.box(outcome.region)
        if box is None:
            return False
        if self.places is None and (box is not plan.whole or len(plan.settings) > 1):
            self.places = np.full((len(plan.settings), *plan.shape), -1, np.int32)
        if self.places is not None:
            self.places[(slice(setting, setting + 1), *box)] = len(self.outcomes)
        self.outcomes.append(outcome)
        return box is plan.whole

    def gap(self, setting: int) -> int | None:
        """The position of a point of the setting that has no outcome."""
        if self.places is None:
            return None if self.outcomes else 0
        points = self.places[setting : setting + 1].reshape(-1)
        first = int(points.argmin())
        return first if points[first] < 0 else None

    @property
    def complete(self) -> bool:
        return bool(self.outcomes) if self.places is None else bool(self.places.min() >= 0)


def numbers_of(comparison: Comparison, setting: Setting) -> tuple[float, ...]:
    sides = comparison.base, comparison.candidate
    inherited = set(map(_cause, comparison.base.report.hazards))
    return (
        *(comparison.counts[name] for name in COUNTS),
        int(comparison.changed),
        *(side.timing(setting.model).cycles for side in sides),
        *(VERDICTS.index(side.verdict) for side in sides),
        int(any(_cause(hazard) not in inherited for hazard in comparison.candidate.report.hazards)),
        # A checksum of the changes, so that a later run with the same totals but other waits is noticed.
        zlib.crc32(repr([(c.line, c.counter, c.before, c.after) for c in comparison.changes]).encode()),
        int(comparison.base.as_shipped),
        timing.occupancy(comparison.base.original),
        *(len({wait.instruction for wait in waits_by_site(side.function).values()}) for side in sides),
        *(loop_drains(side.function) for side in sides),
        comparison.candidate.report.more_at_barriers(comparison.base.report),
    )


def loop_rows(comparison: Comparison, setting: Setting) -> Rows:
    """LOOP_FIELDS of each loop."""
    base, candidate = comparison.base, comparison.candidate
    timings = [side.timing(setting.model).loops for side in (base, candidate)]
    rows = []
    for loop in comparison.loops:
        sides = [loops.get(loop.header) for loops in timings]
        pays_from = None
        if loop.changed and all(sides):
            pays_from = timing.break_even(base.function, candidate.function, loop.header, setting.model)
        times = (
            getattr(side, name, math.nan) for name in ("cycles_per_trip", "stall_per_trip") for side in sides
        )
        counts = (loop.counts[name] for name in LOOP_COUNTS)
        rows.append((loop.header, loop.line, loop.depth, loop.changed, *counts, *times, pays_from))
    return rows


def with_decisions(rows: Rows, decisions: Sequence[Decision]) -> Rows:
    return [(*row, [_plain(each) for each in decisions if each.block == row[0]]) for row in rows]


def _plain(decision: Decision) -> tuple[Any, ...]:
    facts = {name: _fact(value) for name, value in decision.facts.items()}
    return decision.policy, bool(decision.taken), str(decision.reason), str(decision.refused_by), facts


def _fact(value: object) -> float | str:
    if isinstance(value, numbers.Real):
        return int(value) if isinstance(value, numbers.Integral) else float(value)
    return str(value)


def _cause(hazard: Finding) -> tuple[Any, ...]:
    """What makes a hazard the same one in the baseline's code and in the candidate's."""
    return hazard.kind, hazard.line, hazard.producer_line, hazard.counter, hazard.register
