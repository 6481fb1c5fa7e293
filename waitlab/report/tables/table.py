"""One description of a table, from which every format for reading is made."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any, Self

import numpy as np
import pandas as pd

from waitlab.report.tables.columns import (
    MISSING,
    Heading,
    format_cells,
    heading,
    is_modelled,
    is_number,
    is_secondary,
)

UNSAFE, INCOMPLETE, DEFAULT = "unsafe", "incomplete", "default"
_MEANINGS = {
    UNSAFE: "the code has a hazard",
    INCOMPLETE: "the verifier could not check everything",
    DEFAULT: "the policy's own setting",
}
# Columns that say which row this is, beside the axes.
_KEYS = (
    "threshold",
    "values",
    "kernel_set",
    "setting",
    "heuristic",
    "step",
    "kind",
    "family",
    "kernel",
    "target",
    "loop",
    "line",
)
_HEADLINE = (
    "kernel",
    "kernels_changed",
    "relaxed",
    "helped",
    "hurt",
    "speedup",
    "speedup_typical",
    "verdict",
)
_MODEL_SETTINGS = ("profile", "trips")
# How a caption gives these facts, after which the note need not.
_CAPTIONED = {
    "corpus": " {}",
    "baseline": " {}",
    "candidate": ": {},",
    "profile": "profile {}",
    "trips": " {} trips",
}
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]+")


@dataclass(frozen=True)
class Column:
    name: str
    heading: Heading
    cells: tuple[str, ...]
    numeric: bool
    is_key: bool  # repeated in each part of a table that is split
    is_axis: bool = False


@dataclass(frozen=True)
class Table:
    columns: tuple[Column, ...]
    marks: tuple[tuple[str, ...], ...]  # of each row: UNSAFE, INCOMPLETE, DEFAULT
    caption: str  # says "modelled", with the profile and trips, if any column is
    provenance: Mapping[str, str]
    constants: tuple[Column, ...] = ()  # folded out of the body
    sections: tuple[str, ...] = ()  # of each row

    def __len__(self) -> int:
        return len(self.marks)

    def folded(self) -> Self:
        """Narrower: a column that says the same in every row moves to a note.

        The file goes if kernel and target tell the files apart.
        """
        cells = {each.name: each.cells for each in self.columns}
        # A column for "before" stays with its "after".
        kept = {name.removesuffix("_base") for name, own in cells.items() if len(set(own)) != 1}
        kept.update(_HEADLINE)
        same = tuple(c for c in self.columns if c.name.removesuffix("_base") not in kept and not c.is_axis)
        names = list(zip(*(cells.get(name, ()) for name in ("kernel", "target", "file")), strict=False))
        told_apart = names and len({each[:2] for each in names}) == len(set(names))
        rest = tuple(c for c in self.columns if c not in same and not (c.name == "file" and told_apart))
        return replace(self, columns=rest, constants=same) if rest else self

    def upright(self) -> Self:
        """A table of a few rows, turned so that each of its columns is a row."""
        keys = [each for each in self.columns if each.is_key and len(self) > 1]
        rest = [each for each in self.columns if each not in keys]
        columns = [
            Column("quantity", Heading("", "Quantity"), tuple(c.heading.words for c in rest), False, True)
        ]
        for row, marks in enumerate(self.marks):
            names = (f"{c.heading.header} {c.cells[row]}" if c.numeric else c.cells[row] for c in keys)
            header = (", ".join(names) or "Value") + "".join(f" ({mark})" for mark in marks)
            columns.append(
                Column("value", Heading("", header), tuple(c.cells[row] for c in rest), True, False)
            )
        warning = "".join(f" {mark.capitalize()}: {meaning}." for mark, meaning in self.legend().items())
        return replace(self, columns=tuple(columns), marks=((),) * len(rest), caption=self.caption + warning)

    def sectioned(self) -> Self:
        """Narrower: where several rows share a threshold, its name is a line above them."""
        if [each.name for each in self.columns[:2]] != ["threshold", "values"]:
            return self
        names, values, *rest = self.columns
        pairs = list(zip(names.cells, values.cells, strict=True))
        merged = replace(values, cells=tuple(value or name for name, value in pairs))
        return replace(
            self, columns=(merged, *rest), sections=tuple(name if value else "" for name, value in pairs)
        )

    def starts_section(self, row: int) -> bool:
        return bool(self.sections) and (row == 0 or self.sections[row] != self.sections[row - 1])

    def legend(self) -> dict[str, str]:
        """The marks in use, with what they mean."""
        used = {mark for row in self.marks for mark in row}
        return {mark: meaning for mark, meaning in _MEANINGS.items() if mark in used}

    def notes(self) -> list[str]:
        """The folded columns and the provenance, as sentences."""
        same = [f"{each.heading.words}: {each.cells[0]}" for each in self.constants if each.cells[0]]
        notes = [f"In every row. {'; '.join(same)}."] if same else []
        unsaid = {
            key: value
            for key, value in self.provenance.items()
            if not (key in _CAPTIONED and _CAPTIONED[key].format(value) in self.caption)
        }
        return notes + ([provenance_note(unsaid)] if self.provenance else [])


def describe(frame: pd.DataFrame, caption: str | None = None, rows: int | None = None) -> Table:
    """`rows` is how many to keep, from the top."""
    frame = flat(frame.iloc[:rows])
    data = columns_of(frame)
    by_name = dict(data)
    provenance = provenance_of(frame)
    labels = frame.attrs.get("labels", {})
    axes = {*frame.attrs.get("axes", ()), *(name for name in by_name if re.fullmatch(r"\w+\.\w+", name))}
    columns = []
    for name, values in data:
        settled = name in (*_MODEL_SETTINGS, *provenance) and name not in axes and len(set(values)) == 1
        if settled and (name in _MODEL_SETTINGS or str(values[0]) == provenance[name]) and len(data) > 1:
            provenance[name] = str(values[0])
        elif name not in (UNSAFE, DEFAULT) or not _is_flag(values) or len(data) == 1:
            named = heading(name)
            if name in labels and labels[name] != named.words:
                named = named._replace(group="", header=labels[name], alone="")
            if name == "verdict" and "verdict_base" not in by_name:
                named = Heading("", "Verdict")
            columns.append(_column(name, named, values, name in axes))
    text = frame.attrs.get("caption", "") if caption is None else caption
    if any(is_modelled(name) for name in by_name):
        varied = {
            name: ", ".join(map(str, dict.fromkeys(by_name[name])))
            for name in by_name.keys() & _MODEL_SETTINGS
        }
        text = with_model_note(text, provenance | {name: value for name, value in varied.items() if value})
    return Table(_grouped(columns), marks_of(frame), one_line(text), provenance)


def _column(name: str, named: Heading, values: list[Any], is_axis: bool) -> Column:
    cells = format_cells(values, "exact" if is_axis else named.digits, "unlimited" if is_axis else MISSING)
    numeric = any(map(is_number, values)) or all(value is None for value in values)
    is_key = is_axis or name in (*_KEYS, *_MODEL_SETTINGS)
    return Column(name, named, tuple(map(one_line, cells)), numeric, is_key, is_axis)


def _grouped(columns: list[Column]) -> tuple[Column, ...]:
    """The columns in their order, but with those of one group side by side, and the secondary ones last."""
    first: dict[object, int] = {}
    places = [first.setdefault(each.heading.group or place, place) for place, each in enumerate(columns)]
    ranks = [(is_secondary(each.name), place) for each, place in zip(columns, places, strict=True)]
    return tuple(each for _, each in sorted(zip(ranks, columns, strict=True), key=lambda pair: pair[0]))


def spans(columns: Iterable[Column]) -> list[tuple[str, int]]:
    """Each group's name, and how many columns it covers."""
    return [(group, len(list(members))) for group, members in groupby(c.heading.group for c in columns)]


def flat(frame: pd.DataFrame) -> pd.DataFrame:
    """With one level of text headers, and an index that means something as columns."""
    result = frame.set_axis([_flat_name(name) for name in frame.columns], axis="columns")
    counts_rows = frame.index.names == [None] and pd.api.types.is_integer_dtype(frame.index)
    if not (counts_rows or (frame.empty and frame.index.names == [None])):
        repeated = set(frame.index.names) <= set(result.columns)
        result = result.reset_index(drop=repeated, allow_duplicates=True)
    result.attrs = frame.attrs
    return result


def _flat_name(name: object) -> str:
    return " ".join(map(str, name)).strip() if isinstance(name, tuple) else str(name)


def columns_of(frame: pd.DataFrame) -> list[tuple[str, list[Any]]]:
    """Each column as numbers, truth values and text, with None for whatever is missing."""
    return [(str(name), _values(column)) for name, column in frame.items()]


def _values(column: "pd.Series[Any]") -> list[Any]:
    values: list[Any] = column.tolist()
    if column.hasnans:
        values = [None if gone else value for value, gone in zip(values, column.isna().tolist(), strict=True)]
    if column.dtype.kind in "biuf" or isinstance(column.dtype, pd.StringDtype):
        return values
    return [None if value is None else _plain(value) for value in values]


def _plain(value: object) -> object:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, list | tuple):
        return ", ".join(map(str, value))
    return value if isinstance(value, bool | int | float | str) else str(value)


def _is_flag(values: list[Any]) -> bool:
    return all(isinstance(value, bool | None) for value in values)


def marks_of(frame: pd.DataFrame) -> tuple[tuple[str, ...], ...]:
    telling = frame.columns.isin([UNSAFE, DEFAULT, "verdict", "kernels_unsafe", "kernels_unsafe_base"])
    data = dict(columns_of(frame.loc[:, telling]))

    def marks(row: Mapping[str, Any]) -> tuple[str, ...]:
        # The counts stand in for the flag where a user's choice of columns has dropped it.
        gained = (row.get("kernels_unsafe") or 0) > (row.get("kernels_unsafe_base") or 0)
        found = {
            UNSAFE: row.get(UNSAFE, gained) or row.get("verdict") == "hazard",
            INCOMPLETE: row.get("verdict") == INCOMPLETE,
            DEFAULT: row.get(DEFAULT) is True,
        }
        return tuple(mark for mark, present in found.items() if present)

    return tuple(marks({name: values[row] for name, values in data.items()}) for row in range(len(frame)))


def provenance_of(frame: pd.DataFrame) -> dict[str, str]:
    return {str(key): str(value) for key, value in frame.attrs.get("provenance", {}).items()}


def provenance_note(provenance: Mapping[str, str]) -> str:
    version = provenance.get("version", "").removeprefix("waitlab ")
    facts = [
        f"{key.replace('_', ' ')}: {value}" for key, value in provenance.items() if value and key != "version"
    ]
    return one_line("; ".join([f"Made by waitlab {version}".strip(), *facts]) + ".")


def model_note(settings: Mapping[str, object]) -> str:
    """Such as "profile typical, 16 trips a loop"."""
    wording = {"profile": "profile {}", "trips": "{} trips a loop"}
    return ", ".join(form.format(settings[key]) for key, form in wording.items() if settings.get(key))


def with_model_note(caption: str, settings: Mapping[str, object]) -> str:
    """`caption`, saying that cycles are modelled and how, unless it does already."""
    needed = ("modelled", "profile", "trip", *(str(settings.get(key, "")) for key in _MODEL_SETTINGS))
    if all(word.lower() in caption.lower() for word in needed):
        return caption
    how = model_note(settings)
    lead = caption.strip() + ("" if caption.strip().endswith((".", "?", "!")) or not caption.strip() else ".")
    return f"{lead} Cycles are modelled, not measured{f' ({how})' if how else ''}.".strip()


def one_line(text: str) -> str:
    return _CONTROL.sub(" ", text).strip()
