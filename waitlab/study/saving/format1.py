"""Studies that release 0.1.0 saved.

They hold no loop or wait rows, so those are worked out again: with the figures in the file, one wave, and
each policy choosing and speaking as it did then.
"""

import copy
import re
from collections.abc import Mapping, Sequence
from typing import Any

from waitlab.policies import Best, DsRelax, LlvmFixes
from waitlab.study.running.outcomes import NUMBERS, Outcome

COLUMNS = tuple(name for name in NUMBERS[: NUMBERS.index("as_shipped")] if name != "moved")


def upgraded(document: Mapping[str, Any]) -> dict[str, Any]:
    """Format 1 as format 2. Its release had one LLVM, one wave, and fewer choices in two policies."""
    upgraded = copy.deepcopy(dict(document))
    for side in ("baseline", "candidate"):
        for name, record in upgraded[side].items():
            if record["builtin"] and name == Best.name:
                record["as_released"] = True
            elif record["builtin"] and name == LlvmFixes.name:
                record["parameters"] = dict.fromkeys(LlvmFixes.parameters(), False) | record["parameters"]
    upgraded["provenance"]["waves"] = "1"
    return upgraded | {
        "llvm": {"baseline": 22, "candidate": 22},
        "shipped": False,
        "waves": [1],
        "detail_columns": {},
    }


def as_worded_then(outcome: Outcome) -> Outcome:
    """`outcome` with the reasons for its loops in the release's words."""
    if outcome.loops is None:
        return outcome
    return outcome._replace(loops=[(*row[:-1], list(map(_reworded, row[-1]))) for row in outcome.loops])


def _reworded(decision: Sequence[Any]) -> tuple[Any, ...]:
    policy, taken, reason, test, facts = decision
    if policy == DsRelax.name and test == "min_density":
        reason = re.sub(r"[\d.]+", f"{facts['density']:.3f}", reason, count=1)
    elif policy == DsRelax.name and taken:
        reason = re.sub(r"less to wait for at (\S+) instruction(s?)", r"\1 wait\2 raised", reason)
    return policy, taken, reason, test, facts
