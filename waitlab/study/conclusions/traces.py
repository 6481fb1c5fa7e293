"""A thread trace beside the cycle model, as a table."""

from collections.abc import Collection
from pathlib import Path

import pandas as pd

from waitlab import __version__, timing
from waitlab.analysis import hardware

_COLUMNS = (
    *("address", "line", "instruction", "hits", "stall_measured", "stall_modelled"),
    *("share_measured", "share_modelled", "loosest", "advice", "waits_for", "needed_by"),
)


class TracedKernel(hardware.TraceReport):
    @property
    def table(self) -> pd.DataFrame:
        """A row for each wait. Stalls are totals over the waves, and shares are of their cycles."""
        records = self.to_dict()["waits"]
        for record in records:
            counters = record["counters"]
            record["address"] = f"{record['address']:#x}"
            record["loosest"] = " ".join(
                f"{each['counter']}({each['loosest']})" for each in counters if each["loosest"] is not None
            )
            record["waits_for"] = " ".join(f"{at:#x}" for each in counters for at in each["producers"])
            record["needed_by"] = " ".join(
                f"{each['consumer']:#x}" for each in counters if each["consumer"] is not None
            )
        table = pd.DataFrame(records, columns=list(_COLUMNS))
        table.attrs = {
            "caption": f"Measured and modelled stall at each wait of {self.title} (profile {self.profile})",
            "provenance": {"version": __version__, "profile": self.profile, "trace": self.trace.folder},
        }
        return table.astype({"share_measured": float, "share_modelled": float})

    def _repr_html_(self) -> str:
        from waitlab.report.traces import trace_html

        return trace_html(self)


def trace(
    folder: str | Path,
    mcpu: str | None = None,
    profile: timing.ModelChoice = None,
    *,
    mattr: str | None = None,
    engines: Collection[int] | None = None,
) -> TracedKernel:
    """Each wait of a thread trace, with its loosest safe count and its measured and modelled stall.

    `folder` is a `ui_output_*` folder of rocprofv3, or its parent. `engines` picks shader engines.
    """
    return TracedKernel(**vars(hardware.trace(folder, mcpu, profile, mattr=mattr, engines=engines)))
