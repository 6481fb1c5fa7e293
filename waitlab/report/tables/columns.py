"""What each column is called in words, whether it is modelled, and how many digits its numbers get."""

import math
import numbers
from collections.abc import Collection, Sequence
from statistics import median_low
from typing import Literal, NamedTuple

from waitlab.analysis.comparison import CHANGE_KINDS
from waitlab.policies import BUILTIN
from waitlab.timing import FIGURE_PREFIX

MISSING = "\N{EN DASH}"

# exact: as typed, like a threshold or a line number. change: a percentage with its sign.
Digits = Literal["amount", "exact", "ratio", "percent", "change", "address"]


class Heading(NamedTuple):
    group: str  # spans neighbouring columns
    header: str
    digits: Digits = "amount"
    alone: str = ""  # where the two do not read well as one phrase
    modelled: bool = False  # its figures come from the cycle model

    @property
    def words(self) -> str:
        """The heading on one line, for an axis of a figure or a table without spanning headers."""
        text = self.alone or f"{self.group} {self.header}".strip()
        return text[:1].upper() + text[1:]


def _modelled(group: str, header: str, digits: Digits = "amount", alone: str = "") -> Heading:
    return Heading(group, header, digits, alone, modelled=True)


# Each is headed "after" beside its `_base` column, and by these words where it stands alone.
_PAIRED = {
    "file": "File",
    "instructions": "Instructions",
    "occupancy": "Waves a SIMD",
    "waits": "Wait instructions",
    "loop_drains": "Waits of 0 in loops",
    "verdict": "Verdict",
}
_HEADINGS = {
    "kernels": Heading("Kernels", "in all"),
    "kernels_changed": Heading("Kernels", "changed"),
    "helped": _modelled("Kernels", "helped"),
    "hurt": _modelled("Kernels", "hurt"),
    "kernels_left_out": Heading("Kernels", "left out"),
    "kernels_incomplete": Heading("Kernels", "not fully checked"),
    "kernels_unsafe_base": Heading("With a hazard", "before", alone="Kernels with a hazard before"),
    "kernels_unsafe": Heading("With a hazard", "after", alone="Kernels with a hazard after"),
    "loops_changed": Heading("Loops", "changed"),
    "loop_drains_removed": Heading("Loops", "waits of 0 removed", alone="Waits of 0 removed from loops"),
    **{change: Heading("Waits", change) for change in CHANGE_KINDS},
    **{
        f"{change}_in_loops": Heading("Waits in loops", change, alone=f"Waits {change} in loops")
        for change in CHANGE_KINDS
    },
    "moved": Heading("", "Instructions moved"),
    "more_at_barriers": Heading("", "More in flight at barriers"),
    "as_shipped": Heading("", "Baseline as shipped"),
    "cycles_base": _modelled("Modelled cycles", "before"),
    "cycles": _modelled("Modelled cycles", "after"),
    "cycles_per_trip_base": _modelled("Modelled cycles a trip", "before"),
    "cycles_per_trip": _modelled("Modelled cycles a trip", "after"),
    "stall_per_trip_base": _modelled("Modelled stall a trip", "before"),
    "stall_per_trip": _modelled("Modelled stall a trip", "after"),
    "stall": _modelled("Modelled", "stall"),
    "modelled_stall": _modelled("", "Modelled stall"),
    "speedup": _modelled("Modelled", "speed-up", "ratio"),
    "speedup_changed": _modelled("Modelled", "speed-up where changed", "ratio"),
    "speedup_low": _modelled("95% interval", "from", "ratio"),
    "speedup_high": _modelled("95% interval", "to", "ratio"),
    "least_speedup": _modelled("Modelled speed-up", "least", "ratio", "Least modelled speed-up"),
    "greatest_speedup": _modelled("Modelled speed-up", "greatest", "ratio", "Greatest modelled speed-up"),
    "gain_blocked": _modelled("Modelled", "gain blocked", "percent"),
    "default_value": Heading("", "Default"),
    "time_base": Heading("Measured time", "before"),
    "time": Heading("Measured time", "after"),
    "worst_regression": _modelled("Modelled", "worst regression", "percent"),
    "speedup_typical": _modelled("Modelled speed-up", "typical", "ratio", "Modelled speed-up, typical"),
    "speedup_probe": _modelled("Modelled speed-up", "probes", "ratio", "Modelled speed-up, probes"),
    "changed_typical": Heading("Changed", "typical", alone="Typical kernels changed"),
    "changed_probe": Heading("Changed", "probes", alone="Probes changed"),
    "families": _modelled("", "Families that contribute"),
    "share": _modelled("Modelled", "share of best's gain", "percent"),
    "break_even_trips": _modelled("Modelled", "break-even trips"),
    "conclusion": _modelled("", "Conclusion"),
    "holds": _modelled("", "Holds"),
    "sign": _modelled("", "Under these profiles"),
    "keeps_sign": _modelled("", "Keeps its sign"),
    "modelled_change": _modelled("Modelled", "change", "change"),
    "measured_change": Heading("Measured", "change", "change"),
    "stall_measured": Heading("Stall", "measured"),
    "stall_modelled": _modelled("Stall", "modelled"),
    "share_measured": Heading("Share of the wave", "measured", "percent"),
    "share_modelled": _modelled("Share of the wave", "modelled", "percent"),
    "relative_change": Heading("", "Change", "change"),
    **{
        name + suffix: Heading(group, side)
        for name, group in _PAIRED.items()
        for suffix, side in (("_base", "before"), ("", "after"))
    },
    "before": Heading("Count", "before"),
    "after": Heading("Count", "after"),
    "line": Heading("", "Line", "exact"),
    "address": Heading("", "Address", "address"),
    "producer_line": Heading("", "Producer's line", "exact"),
    "consumer_line": Heading("", "Consumer's line", "exact"),
    "trips": Heading("", "Trips", "exact"),
    "waves": Heading("", "Waves", "exact"),
    "kernel_set": Heading("", "Families"),
    "ds_loads": Heading("", "DS loads"),
    "matrix_ops": Heading("", "Matrix operations"),
    "step": Heading("", "Test"),
    "refused": Heading("Loops", "refused"),
    "left": Heading("Loops", "left"),
}
_SECONDARY = {"families_changed", *(f"{change}_in_loops" for change in CHANGE_KINDS)}


def heading(name: str, among: Collection[str] = ()) -> Heading:
    """`among` are the names of the table's other columns."""
    if name in _PAIRED and f"{name}_base" not in among:
        return Heading("", _PAIRED[name])
    if name in _HEADINGS:
        return _HEADINGS[name]
    if name.startswith(FIGURE_PREFIX):
        return Heading("", f"Profile's {name.removeprefix(FIGURE_PREFIX).replace('_', ' ')}", "exact")
    policy, dot, parameter = name.partition(".")
    if dot and policy.isidentifier() and parameter.isidentifier():
        declared = BUILTIN[policy].parameters().get(parameter) if policy in BUILTIN else None
        words = declared.label if declared else parameter.replace("_", " ")
        return Heading("", words[:1].upper() + words[1:], "exact")
    words = name.replace("speedup", "speed-up").replace("_", " ")
    return Heading("", words[:1].upper() + words[1:], "ratio" if "speedup" in name else "amount")


def is_modelled(name: str) -> bool:
    """Whether a column's figures come from the cycle model."""
    return heading(name).modelled


def is_secondary(name: str) -> bool:
    """Whether a column only breaks down another."""
    return name in _SECONDARY


def is_number(value: object) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool)


def format_cells(
    values: Sequence[object], digits: Digits = "amount", missing: str = MISSING, decimals: int | None = None
) -> list[str]:
    """A column's values as text. Its numbers all get the same decimals, so flush right they line up."""
    scale, unit = (100, "%") if digits in ("percent", "change") else (1, "")
    shown = {scale * value for value in values if isinstance(value, int | float) and is_number(value)}
    decimals = decimals or _decimals({value for value in shown if math.isfinite(value)}, digits)
    style = f"{'+' if digits == 'change' else ''}z{'' if digits == 'exact' else ','}.{decimals}f"

    def cell(value: object) -> str:
        if value is None:
            return missing
        if isinstance(value, bool):
            return "yes" if value else "no"
        if isinstance(value, int) and digits == "address":
            return hex(value)
        if isinstance(value, int | float):
            return f"{scale * value:{style}}{unit}" if math.isfinite(value) else str(value)
        return str(value)

    return [cell(value) for value in values]


def _decimals(values: set[float], digits: Digits) -> int:
    if digits == "ratio":
        usual = median_low([abs(value - 1) for value in values if value != 1] or [1])
        return 3 if usual >= 0.005 else 4 if usual >= 0.0001 else 5
    sizes = [abs(value) for value in values if value]
    if digits in ("percent", "change"):
        largest = max(sizes, default=0)
        return 0 if largest >= 100 else 2 if largest < 10 and min(sizes, default=1) < 0.1 else 1
    needed = next((n for n in range(6) if all(math.isclose(v, round(v, n)) for v in sizes)), 6)
    if digits == "exact" or not sizes:
        return needed
    # Three digits of the largest, and enough that the smallest does not pass for zero.
    return min(needed, max(0, 2 - math.floor(math.log10(max(sizes))), -math.floor(math.log10(min(sizes)))))
