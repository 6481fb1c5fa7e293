"""What each column is called in words, and how many digits its numbers get."""

import math
import numbers
from collections.abc import Sequence
from statistics import median_low
from typing import Literal, NamedTuple

from waitlab.analysis.comparison import CHANGE_KINDS
from waitlab.policies import BUILTIN

MISSING = "\N{EN DASH}"

# exact: as typed, like a threshold or a line number. change: a percentage with its sign.
Digits = Literal["amount", "exact", "ratio", "percent", "change"]


class Heading(NamedTuple):
    group: str  # spans neighbouring columns
    header: str
    digits: Digits = "amount"
    alone: str = ""  # where the two do not read well as one phrase

    @property
    def words(self) -> str:
        """The heading on one line, for an axis of a figure or a table without spanning headers."""
        text = self.alone or f"{self.group} {self.header}".strip()
        return text[:1].upper() + text[1:]


_HEADINGS = {
    "kernels": Heading("Kernels", "in all"),
    "kernels_changed": Heading("Kernels", "changed"),
    "helped": Heading("Kernels", "helped"),
    "hurt": Heading("Kernels", "hurt"),
    "kernels_left_out": Heading("Kernels", "left out"),
    "kernels_incomplete": Heading("Kernels", "not fully checked"),
    "kernels_unsafe_base": Heading("Unsafe kernels", "before"),
    "kernels_unsafe": Heading("Unsafe kernels", "after"),
    "loops_changed": Heading("Loops", "changed"),
    "loop_drains_removed": Heading("Loops", "waits of 0 removed", alone="Waits of 0 removed from loops"),
    **{change: Heading("Waits", change) for change in CHANGE_KINDS},
    **{
        f"{change}_in_loops": Heading("Waits in loops", change, alone=f"Waits {change} in loops")
        for change in CHANGE_KINDS
    },
    "cycles_base": Heading("Modelled cycles", "before"),
    "cycles": Heading("Modelled cycles", "after"),
    "cycles_per_trip_base": Heading("Modelled cycles a trip", "before"),
    "cycles_per_trip": Heading("Modelled cycles a trip", "after"),
    "stall_per_trip_base": Heading("Modelled stall a trip", "before"),
    "stall_per_trip": Heading("Modelled stall a trip", "after"),
    "stall": Heading("Modelled", "stall"),
    "speedup": Heading("Modelled", "speed-up", "ratio"),
    "speedup_changed": Heading("Modelled", "speed-up where changed", "ratio"),
    "speedup_low": Heading("95% interval", "from", "ratio"),
    "speedup_high": Heading("95% interval", "to", "ratio"),
    "least_speedup": Heading("Modelled speed-up", "least", "ratio", "Least modelled speed-up"),
    "greatest_speedup": Heading("Modelled speed-up", "greatest", "ratio", "Greatest modelled speed-up"),
    "gain_blocked": Heading("Modelled", "gain blocked", "percent"),
    "default_value": Heading("", "Default"),
    "time_base": Heading("Measured time", "before"),
    "time": Heading("Measured time", "after"),
    "worst_regression": Heading("Modelled", "worst regression", "percent"),
    "speedup_typical": Heading("Modelled speed-up", "typical", "ratio", "Modelled speed-up, typical"),
    "speedup_probe": Heading("Modelled speed-up", "probes", "ratio", "Modelled speed-up, probes"),
    "changed_typical": Heading("Changed", "typical", alone="Typical kernels changed"),
    "changed_probe": Heading("Changed", "probes", alone="Probes changed"),
    "families": Heading("", "Families that contribute"),
    "share": Heading("Modelled", "share of best's gain", "percent"),
    "break_even_trips": Heading("Modelled", "break-even trips"),
    "modelled_change": Heading("Modelled", "change", "change"),
    "measured_change": Heading("Measured", "change", "change"),
    "verdict_base": Heading("Verdict", "before"),
    "verdict": Heading("Verdict", "after"),
    "before": Heading("Count", "before"),
    "after": Heading("Count", "after"),
    "line": Heading("", "Line", "exact"),
    "producer_line": Heading("", "Producer's line", "exact"),
    "consumer_line": Heading("", "Consumer's line", "exact"),
    "trips": Heading("", "Trips", "exact"),
    "ds_loads": Heading("", "DS loads"),
    "matrix_ops": Heading("", "Matrix operations"),
    "step": Heading("", "Test"),
    "refused": Heading("Loops", "refused"),
    "left": Heading("Loops", "left"),
}
_FROM_THE_MODEL = ("cycles", "stall", "speedup", "regression", "break_even", "modelled", "helped", "hurt")


def heading(name: str) -> Heading:
    if name in _HEADINGS:
        return _HEADINGS[name]
    policy, dot, parameter = name.partition(".")
    if dot and policy.isidentifier() and parameter.isidentifier():
        declared = BUILTIN[policy].parameters().get(parameter) if policy in BUILTIN else None
        words = declared.label if declared else parameter.replace("_", " ")
        return Heading("", words[:1].upper() + words[1:], "exact")
    words = name.replace("speedup", "speed-up").replace("_", " ")
    return Heading("", words[:1].upper() + words[1:], "ratio" if "speedup" in name else "amount")


def is_modelled(name: str) -> bool:
    """Whether a column's figures come from the cycle model."""
    return name in ("share", "gain_blocked") or any(word in name for word in _FROM_THE_MODEL)


def is_secondary(name: str) -> bool:
    """Whether a column only breaks down another."""
    return name == "families_changed" or name.endswith("_in_loops")


def is_number(value: object) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool)


def format_cells(values: Sequence[object], digits: Digits = "amount", missing: str = MISSING) -> list[str]:
    """A column's values as text. Its numbers all get the same decimals, so flush right they line up."""
    scale, unit = (100, "%") if digits in ("percent", "change") else (1, "")
    shown = {scale * value for value in values if isinstance(value, int | float) and is_number(value)}
    decimals = _decimals({value for value in shown if math.isfinite(value)}, digits)
    style = f"{'+' if digits == 'change' else ''}z{'' if digits == 'exact' else ','}.{decimals}f"

    def cell(value: object) -> str:
        if value is None:
            return missing
        if isinstance(value, bool):
            return "yes" if value else "no"
        if isinstance(value, int | float):
            return f"{scale * value:{style}}{unit}" if math.isfinite(value) else str(value)
        return str(value)

    return [cell(value) for value in values]


def _decimals(values: set[float], digits: Digits) -> int:
    if digits == "ratio":
        return 4 if median_low([abs(value - 1) for value in values if value != 1] or [1]) < 0.005 else 3
    sizes = [abs(value) for value in values if value]
    if digits in ("percent", "change"):
        largest = max(sizes, default=0)
        return 0 if largest >= 100 else 2 if largest < 10 and min(sizes, default=1) < 0.1 else 1
    needed = next((n for n in range(6) if all(math.isclose(v, round(v, n)) for v in sizes)), 6)
    if digits == "exact" or not sizes:
        return needed
    # Three digits of the largest, and enough that the smallest does not pass for zero.
    return min(needed, max(0, 2 - math.floor(math.log10(max(sizes))), -math.floor(math.log10(min(sizes)))))
