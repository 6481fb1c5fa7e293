"""Two builds side by side: what a compiler patch did to each kernel's waits, verdict and modelled cycles."""

from collections.abc import Iterator
from dataclasses import dataclass
from html import escape
from itertools import zip_longest
from pathlib import Path
from typing import Any, overload

import numpy as np
import pandas as pd

from waitlab import __version__, analysis
from waitlab.analysis.result import AsBuilt
from waitlab.engine import Pipeline
from waitlab.errors import InputError, WaitlabError
from waitlab.formats.storage import plain_name
from waitlab.policies import LLVM22
from waitlab.program import Function
from waitlab.study import captions
from waitlab.study.kernels.corpus import Corpus, Kernels, load
from waitlab.study.running.grid import MODEL_AXES
from waitlab.study.running.results import Study, sweep
from waitlab.study.running.tables import speedups

_NOTES_SHOWN = 20
_ONLY_OLD, _ONLY_NEW = "only in old", "only in new"
_UNNAMED = {"baseline": "the old build", "candidate": "the new build"}
_FIGURES = ("instructions", "occupancy", "waits", "loop_drains", "verdict", "cycles")
_TOTALS = {
    "instructions": "instructions",
    "waits": "waits",
    "loop_drains": "drains in loops",
    "cycles": "modelled cycles",
}


@dataclass(frozen=True, repr=False)
class Builds:
    """Columns that end in `_base` are the old build's."""

    table: pd.DataFrame  # a row for each kernel of either build
    errors: tuple[InputError, ...]  # what could not be read

    @property
    def only_old(self) -> list[str]:
        return list(self.table["kernel"][self.table["status"] == _ONLY_OLD])

    @property
    def only_new(self) -> list[str]:
        return list(self.table["kernel"][self.table["status"] == _ONLY_NEW])

    @property
    def totals(self) -> pd.DataFrame:
        """A row for each figure, summed over the kernels that both builds have. Less is better."""
        paired = self.table.dropna(subset=["verdict_base", "verdict"])
        rows = []
        for name, words in _TOTALS.items():
            # Code that may race proves nothing by being faster.
            counted_in = paired[paired["speedup"].notna()] if name == "cycles" else paired
            old, new = (counted_in[column].astype(float) for column in (f"{name}_base", name))
            gain = counted_in["speedup"] - 1 if name == "cycles" else old - new
            change = new.sum() / old.sum() - 1 if old.sum() else np.nan
            helped, hurt = (gain > 0).sum(), (gain < 0).sum()
            rows.append((words, len(old), round(old.sum()), round(new.sum()), change, helped, hurt))
        totals = pd.DataFrame(
            rows, columns=["figure", "kernels", "old", "new", "relative_change", "helped", "hurt"]
        )
        _label(totals, "Totals over the kernels in both builds", self.table.attrs["provenance"], paired)
        totals.attrs["remarks"] = ["Cycles are summed over the kernels that are safe in both."]
        return totals

    @property
    def notes(self) -> list[str]:
        """What the totals do not show: verdicts that differ, and the kernels on one side only."""
        table = self.table
        changed = table.dropna(subset=["verdict_base", "verdict"]).query("verdict != verdict_base")
        lines = [
            f"{r.kernel} on {r.target}: was {r.verdict_base}, is {r.verdict}" for r in changed.itertuples()
        ]
        lone = table[table["status"].isin([_ONLY_OLD, _ONLY_NEW])]
        lines += [f"{r.kernel} on {r.target}: {r.status}" for r in lone.itertuples()]
        return lines + [f"not read: {error}" for error in self.errors]

    def __repr__(self) -> str:
        totals = self.totals
        text = totals.to_string(index=False, formatters={"relative_change": "{:+.2%}".format})
        return "\n".join([totals.attrs["caption"], text, *self.notes])

    def _repr_html_(self) -> str:
        from waitlab.report.views import table_html

        notes = "".join(f"<li>{escape(line)}</li>" for line in self.notes[:_NOTES_SHOWN])
        moved = self.table.iloc[
            np.argsort(-np.log(self.table["speedup"]).abs().fillna(np.inf), kind="stable")
        ]
        return f"{table_html(self.totals)}<ul>{notes}</ul>{table_html(moved, max_rows=_NOTES_SHOWN)}"


@overload
def compare(base: analysis.Result, candidate: analysis.Result) -> analysis.Comparison: ...
@overload
def compare(base: Kernels, candidate: Kernels, **options: Any) -> Builds: ...
def compare(base: Any, candidate: Any, **options: Any) -> analysis.Comparison | Builds:
    """Two results of `insert` wait by wait, or two builds kernel by kernel: see `compare_builds`."""
    if any(isinstance(each, analysis.Result | Function) for each in (base, candidate)):
        return analysis.compare(base, candidate, **options)
    return compare_builds(base, candidate, **options)


def compare_builds(
    old: Kernels,
    new: Kernels,
    *,
    mcpu: str | None = None,
    mattr: str | None = None,
    baseline: Pipeline = LLVM22,
    **options: Any,
) -> Builds:
    """Each kernel of two files, folders, libraries or corpora, with the waits that it has.

    Kernels are paired by name and target, and the code may differ in more than waits. MIR from before the
    pass and LLVM IR are given the waits of `baseline`. `options` are `sweep`'s, for the model and running.
    """
    sides = [
        load(each, mcpu=mcpu, mattr=mattr) if isinstance(each, str | Path) else Corpus.of(each)
        for each in (old, new)
    ]
    before, after = (sweep(side, baseline=baseline + AsBuilt, **options) for side in sides)
    if before.axes:
        raise WaitlabError(
            f"two builds are compared under one model, so {', '.join(before.axes)} cannot vary"
        )
    rows, others = _rows(before), _rows(after)
    old_at, new_at = zip(*_pairs(rows, others), strict=True)
    rows, others = (
        each.reindex(at).reset_index(drop=True) for each, at in ((rows, old_at), (others, new_at))
    )
    table = others[["kernel", "target"]].fillna(rows[["kernel", "target"]])
    for name in ("file", *_FIGURES):
        table[f"{name}_base"], table[name] = rows[name], others[name]
    is_safe = (rows["verdict"] == "safe") & (others["verdict"] == "safe")
    table["speedup"] = speedups(
        rows["cycles"].to_numpy(), others["cycles"].to_numpy(), ~is_safe.to_numpy(bool)
    )
    table.insert(2, "status", _status(table))
    about = {
        "version": f"waitlab {__version__}",
        "baseline": _named(old, _UNNAMED["baseline"]),
        "candidate": _named(new, _UNNAMED["candidate"]),
        **{name: before.provenance[name] for name in MODEL_AXES},
    }
    for name in MODEL_AXES:
        table[name] = before.kernels[name].iloc[0]
    _label(table, "Each kernel of two builds", about, table)
    return Builds(table, (*before.errors, *after.errors))


def _label(table: pd.DataFrame, subject: str, about: dict[str, str], kernels: pd.DataFrame) -> None:
    """The builds are named by their paths, so there is a second caption for an anonymous export."""
    unnamed = {name: value for name, value in about.items() if name != "version"} | _UNNAMED
    census = captions.Census(kernels)
    anonymous = census.label(table, subject, unnamed).attrs
    census.label(table, subject, about)
    table.attrs["anonymous"] = {name: anonymous[name] for name in ("caption", "provenance")}


def _rows(study: Study) -> pd.DataFrame:
    rows = study.kernels.assign(instructions=study.corpus.column("instructions").to_numpy())
    whole = dict.fromkeys(("instructions", "occupancy", "waits", "loop_drains"), "Int64")
    return rows[["file", "kernel", "target", *_FIGURES]].astype(whole)


def _pairs(old: pd.DataFrame, new: pd.DataFrame) -> Iterator[tuple[int | None, int | None]]:
    """The rows that go together. Where a name repeats, files of one name go together first, then the rest."""
    if (
        len(old) == len(new) == 1
        and old["target"][0] == new["target"][0]
        and all(map(_is_unnamed, (old, new)))
    ):
        yield 0, 0
        return
    keys = [list(zip(side["kernel"], side["target"], strict=True)) for side in (old, new)]
    groups: dict[tuple[str, str], tuple[list[int], list[int]]] = {}
    for side, named in enumerate(keys):
        for at, key in enumerate(named):
            groups.setdefault(key, ([], []))[side].append(at)
    files = [[Path(file).parts[::-1] for file in side["file"]] for side in (old, new)]
    for ours, theirs in groups.values():
        for depth in (3, 2, 1) if max(len(ours), len(theirs)) > 1 else ():
            for at in list(ours):
                twin = next((each for each in theirs if files[1][each][:depth] == files[0][at][:depth]), None)
                if twin is not None:
                    ours.remove(at)
                    theirs.remove(twin)
                    yield at, twin
        yield from zip_longest(ours, theirs)


def _is_unnamed(rows: pd.DataFrame) -> bool:
    """A snippet with no label is named after its file."""
    return bool(rows["kernel"][0] == Path(plain_name(rows["file"][0])).stem)


def _status(table: pd.DataFrame) -> Any:
    cases = {
        _ONLY_OLD: table["verdict"].isna(),
        _ONLY_NEW: table["verdict_base"].isna(),
        "not safe in both": table["speedup"].isna(),
        "helped": table["speedup"] > 1,
        "hurt": table["speedup"] < 1,
    }
    return np.select([each.to_numpy(bool) for each in cases.values()], list(cases), "same")


def _named(build: Kernels, otherwise: str) -> str:
    return str(build) if isinstance(build, str | Path) else otherwise
