"""One timeline for each type of event on lgkmcnt.

If an LDS result has k later LDS operations, a count of k proves it done whatever else shares the counter,
since otherwise k + 1 would be outstanding.
"""

from dataclasses import dataclass

from waitlab.engine import Policy, Run


@dataclass(frozen=True)
class Timelines(Policy):
    """Let LDS results have partial waits while a scalar load is pending on the same counter."""

    def rules(self, run: Run) -> dict[str, object]:
        return {"timelines": True}
