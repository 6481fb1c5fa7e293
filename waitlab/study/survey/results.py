"""A survey's tables, and the folder in which they are saved."""

import json
import lzma
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd

from waitlab import bundled, isa
from waitlab.errors import InputError, WaitlabError
from waitlab.formats import write_atomically
from waitlab.study.survey.kernel import HEURISTICS
from waitlab.words import counted, suggest

_FORMAT, _FORMAT_VERSION = "waitlab-survey", 1
_ABOUT, _REVIEW = "survey.json", "review.csv"


def _typed(**columns: str) -> dict[str, str]:
    return {name: kind for kind, names in columns.items() for name in names.split()}


# The columns of each table, with their types. `row` is a kernel's row in the first.
_TABLES = {
    "kernels": {
        **_typed(str="package file kernel target family digest verdict cause verdict_base broken_by"),
        **_typed(Int64="copies instructions occupancy waits waits_too_strict", boolean="as_shipped detailed"),
        **_typed(float64="cycles stall stall_too_strict stall_may_order speedup_base"),
        **{f"speedup_{name}": "float64" for name in HEURISTICS},
    },
    "loops": _typed(
        int64="row ds_loads matrix_ops instructions T",
        float64="density",
        str="loop refused_by refused_without_thresholds",
    ),
    "findings": _typed(
        int64="row times line", Int64="producer_line", str="severity rule kind counter producer consumer"
    ),
    "trials": _typed(
        int64="row trips min_ds_loads min_matrix_ops min_gain",
        str="profile",
        float64="conservative_fraction min_density speedup",
    ),
}
_REVIEW_COLUMNS = _typed(str="package family rule judgement note")


@dataclass(frozen=True, eq=False, repr=False)
class Survey:
    """What was measured on each distinct kernel; docs/survey.md has the columns. All cycles are modelled."""

    kernels: pd.DataFrame
    loops: pd.DataFrame
    findings: pd.DataFrame
    trials: pd.DataFrame  # of `ds_relax` at other thresholds; a speed-up of exactly 1 has no row
    provenance: Mapping[str, str]
    packages: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # versions, hashes and samples
    review: pd.DataFrame = field(default_factory=pd.DataFrame)  # what each kind of hazard turned out to be

    def __post_init__(self) -> None:
        for name, columns in (_TABLES | {"review": _REVIEW_COLUMNS}).items():
            table = getattr(self, name).reindex(columns=list(columns))
            texts = [column for column, kind in columns.items() if kind == "str"]
            table[texts] = table[texts].astype(object).where(table[texts].notna(), "")
            object.__setattr__(self, name, table.astype(columns))

    def filter(self, /, **wanted: Any) -> "Survey":
        """The kernels that match in each column: a value, any of several, or a function that tests."""
        keep = pd.Series(True, self.kernels.index)
        for name, accepted in wanted.items():
            if name not in self.kernels:
                raise WaitlabError(f"a survey has no column '{name}'{suggest(name, self.kernels.columns)}")
            several = isinstance(accepted, Iterable) and not isinstance(accepted, str)
            cells = self.kernels[name]
            keep &= (
                cells.map(accepted) if callable(accepted) else cells.isin(accepted if several else [accepted])
            )
        if not keep.any():
            raise WaitlabError("no kernel of the survey matches the filter")
        return self.at_rows(self.kernels.index[keep])

    def at_rows(self, rows: "pd.Index[int]") -> "Survey":
        return self._renumbered(rows, 0)

    def _renumbered(self, rows: "pd.Index[int]", start: int) -> "Survey":
        new = pd.Series(range(start, start + len(rows)), rows)
        others: dict[str, Any] = {
            name: table[table["row"].isin(rows)].assign(row=lambda kept: kept["row"].map(new))
            for name in ("loops", "findings", "trials")
            for table in [getattr(self, name)]
        }
        return replace(self, kernels=self.kernels.loc[rows].set_axis(new.to_numpy()), **others)

    def __add__(self, other: "Survey") -> "Survey":
        """Both, with each distinct kernel once."""
        if self.provenance != other.provenance:
            raise WaitlabError(
                "the surveys were made by different versions of waitlab, so they cannot be added"
            )
        fresh = other.kernels.index[~other.kernels["digest"].isin(self.kernels["digest"])]
        added = other._renumbered(fresh, len(self.kernels))
        tables = {
            name: pd.concat([getattr(self, name), getattr(added, name)], ignore_index=True)
            for name in (*_TABLES, "review")
        }
        tables["review"] = tables["review"].drop_duplicates()
        return Survey(**tables, provenance=self.provenance, packages={**self.packages, **other.packages})

    def save(self, folder: str | Path) -> Path:
        """Write a compressed CSV file for each table. The same survey gives the same bytes."""
        folder = Path(folder).expanduser()
        folder.mkdir(parents=True, exist_ok=True)
        (folder / _ABOUT).unlink(missing_ok=True)  # written last, so a half-saved survey does not open
        for name in _TABLES:
            text = getattr(self, name).to_csv(index=False, lineterminator="\n")
            write_atomically(folder / f"{name}.csv.xz", text)
        if len(self.review):
            write_atomically(folder / _REVIEW, self.review.to_csv(index=False, lineterminator="\n"))
        about = {"format": _FORMAT, "format_version": _FORMAT_VERSION}
        content = about | {"provenance": self.provenance, "packages": self.packages}
        write_atomically(folder / _ABOUT, json.dumps(content, indent=1) + "\n")
        return folder

    @property
    def size(self) -> str:
        """Such as "21,000 distinct kernels in 900 families from 9 packages"."""
        families, packages = (self.kernels[name].nunique() for name in ("family", "package"))
        return (
            f"{counted(len(self.kernels), 'distinct kernel')} in {families:,} "
            f"famil{'y' if families == 1 else 'ies'} from {counted(packages, 'package')}"
        )

    def __repr__(self) -> str:
        return f"<survey of {self.size}>"


@cache
def is_gfx12(target: str) -> bool:
    """Whether it is gfx12 or later, and so has a counter for LDS alone."""
    return isa.target(target.partition(":")[0]).split_counters


def open_survey(folder: str | Path | None = None) -> Survey:
    """A survey that was saved. With no folder, the one of public packages that ships with waitlab."""
    folder = bundled.SURVEY if folder is None else Path(folder).expanduser()
    try:
        about = json.loads((folder / _ABOUT).read_bytes())
        if (about["format"], about["format_version"]) != (_FORMAT, _FORMAT_VERSION):
            raise ValueError(f"its format is {about['format']} {about['format_version']}")
        tables = {name: _read(folder / f"{name}.csv.xz", columns) for name, columns in _TABLES.items()}
        if (folder / _REVIEW).exists():
            tables["review"] = _read(folder / _REVIEW, _REVIEW_COLUMNS)
        return Survey(**tables, provenance=about["provenance"], packages=about["packages"])
    except (OSError, EOFError, KeyError, TypeError, ValueError, lzma.LZMAError) as error:
        raise InputError(str(folder), 0, f"it is not a survey that this waitlab can open ({error})") from None


def _read(path: Path, columns: Mapping[str, str]) -> pd.DataFrame:
    return pd.read_csv(
        path, usecols=list(columns), dtype=dict(columns), keep_default_na=False, na_values=[""]
    )
