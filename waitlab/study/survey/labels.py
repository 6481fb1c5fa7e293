"""The captions and headings of a survey's tables."""

from typing import Any

import pandas as pd

from waitlab.study.survey.results import Survey

ONE_VOTE = (
    "Each family has one vote in a mean, and the 95% interval resamples families; it is left out where fewer "
    "than five contribute. Speed-ups are of the kernels proved safe before and after."
)


def _heading(group: str, header: str, digits: str = "amount", *, modelled: bool = False) -> dict[str, Any]:
    return {"group": group, "header": header, "digits": digits, "modelled": modelled}


_HEADINGS = {
    "on_gfx12": _heading("Kernels", "on gfx12"),
    "all_families": _heading("", "Families"),
    "safe": _heading("Verdict", "safe"),
    "hazard": _heading("Verdict", "hazard"),
    "incomplete": _heading("Verdict", "incomplete"),
    "no_verdict": _heading("Verdict", "none"),
    "same_waits": _heading("", "Waits as LLVM 22's", "percent"),
    "families_left": _heading("", "Families left"),
    "left_without_thresholds": _heading("Loops", "left with no thresholds"),
    "pass_alone": _heading("Loops", "on gfx12 that pass it alone"),
    "greatest_gain": _heading("Modelled", "greatest gain", "percent", modelled=True),
    "broken": _heading("Kernels", "no longer proved safe"),
    "stalled": _heading("Modelled", "cycles stalled at waits", "percent", modelled=True),
    "too_strict": _heading("Share of that stall", "at waits that could be looser", "percent", modelled=True),
    "too_strict_low": _heading("Share of that stall", "from", "percent", modelled=True),
    "too_strict_high": _heading("Share of that stall", "to", "percent", modelled=True),
    "may_order": _heading("Share of that stall", "looser unless a fence", "percent", modelled=True),
    "speedup_again": _heading("Modelled", "speed-up from inserting again", "ratio", modelled=True),
}


def labelled(table: pd.DataFrame, survey: Survey, subject: str, *remarks: str) -> pd.DataFrame:
    """`survey` holds just the kernels that the table is of."""
    headings = {name: heading for name, heading in _HEADINGS.items() if name in table}
    if "helped" in table:  # the caption also counts the kernels that have no speed-up
        headings["kernels"] = _heading("Kernels", "proved safe")
    table.attrs = {
        "caption": f"{subject}; {survey.size}.",
        "provenance": {**survey.provenance, "corpus": survey.size},
        "headings": headings,
        "remarks": list(remarks),
    }
    return table
