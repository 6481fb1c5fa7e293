"""One description of a table, from which every format for reading is made."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any, Self

import pandas as pd

from waitlab.report.tables.columns import (
    MISSING,
    Heading,
    format_cells,
    heading,
    is_number,
    is_secondary,
)
from waitlab.report.tables.frames import chosen, columns_of, flat
from waitlab.report.tables.frames import provenance_of as provenance_of  # release 0.1.0 had it here
from waitlab.report.tables.marks import DEFAULT, HAZARD, MEANINGS, UNSAFE, marks_of
from waitlab.report.tables.marks import INCOMPLETE as INCOMPLETE  # release 0.1.0 had it here
from waitlab.study import captions
from waitlab.study.running.grid import MODEL_AXES

FILES = ("file_base", "file")
# Columns that say which row this is, beside the axes.
_KEYS = (
    "threshold",
    "values",
    "kernel_set",
    "figure",
    "setting",
    "heuristic",
    "step",
    "kind",
    "kernel",
    "target",
    "loop",
    "line",
)
# Columns that are the point of their table, even where they say the same in every row.
_HEADLINE = (
    "kernel",
    "kernels_changed",
    "relaxed",
    "helped",
    "hurt",
    "speedup",
    "speedup_typical",
    "verdict",
    "conclusion",
    "holds",
    "status",
    *("counter", "count", "loosest", "before", "after", "change"),
)
# How a caption words these facts of the provenance. The note under the table omits those that it has.
_CAPTIONED = {"corpus": " {}", "baseline": " {}", "candidate": ": {},", "policies": "those of {}."}
_MEANS = ("speedup", "speedup_typical", "speedup_changed")  # in a table without a row for each kernel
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
    marks: tuple[tuple[str, ...], ...]  # of each row: UNSAFE, HAZARD, INCOMPLETE, DEFAULT
    caption: str  # says "modelled", with the whole model, if any column is
    provenance: Mapping[str, str]
    constants: tuple[Column, ...] = ()  # folded out of the body
    sections: tuple[str, ...] = ()  # of each row
    remarks: tuple[str, ...] = ()  # on how to read it

    def __len__(self) -> int:
        return len(self.marks)

    def folded(self) -> Self:
        """Narrower: a column that says the same in every row moves to a note."""
        # A column for "before" stays with its "after".
        kept = {each.name.removesuffix("_base") for each in self.columns if len(set(each.cells)) != 1}
        kept.update(_HEADLINE)
        same = tuple(c for c in self.columns if c.name.removesuffix("_base") not in kept and not c.is_axis)
        rest = tuple(c for c in self.without_files().columns if c not in same)
        return replace(self, columns=rest, constants=(*self.constants, *same)) if rest else self

    def without_files(self) -> Self:
        """Narrower: the files go if kernel and target tell them apart."""
        cells = {each.name: each.cells for each in self.columns}
        names = list(zip(*(cells.get(name, ()) for name in ("kernel", "target", "file")), strict=False))
        if not names or len({each[:2] for each in names}) < len(set(names)):
            return self
        return replace(self, columns=tuple(each for each in self.columns if each.name not in FILES))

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
        meanings = dict(MEANINGS)
        if self.provenance.get("baseline"):
            meanings[UNSAFE] += " that its baseline lacks"
            if any(each.name == "verdict_base" for each in (*self.columns, *self.constants)):
                meanings[HAZARD] += ", and so has its baseline"
        return {mark: meaning for mark, meaning in meanings.items() if mark in used}

    def notes(self) -> list[str]:
        """The folded columns and the provenance, as sentences."""
        same = [
            f"{each.heading.words}: {each.cells[0]}"
            for each in self.constants
            if each.cells[0] not in ("", MISSING)
        ]
        notes = [f"In every row. {'; '.join(same)}."] if same else []
        said = {
            key for key, form in _CAPTIONED.items() if form.format(self.provenance.get(key)) in self.caption
        }
        if _names_the_model(self.caption, self.provenance):
            said.update(MODEL_AXES)
        unsaid = {key: value for key, value in self.provenance.items() if key not in said}
        return [*self.remarks, *notes, *filter(None, [provenance_note(unsaid)])]


def describe(
    frame: pd.DataFrame,
    caption: str | None = None,
    rows: int | None = None,
    columns: Sequence[str] | None = None,
) -> Table:
    """`rows` is how many to keep, from the top. The caption and the marks still see the other `columns`."""
    frame = flat(frame.iloc[:rows])
    own, provenance = captions.current(frame)
    data = columns_of(frame if columns is None else chosen(frame, columns))
    names = {name for name, _ in data}
    axes = {*frame.attrs.get("axes", ()), *(name for name in frame if re.fullmatch(r"\w+\.\w+", str(name)))}
    shown = []
    for name, values in data:
        settled = name not in axes and len(set(values)) == 1 and len(data) > 1
        if settled and (name in MODEL_AXES or str(values[0]) == provenance.get(name)):
            provenance.setdefault(name, str(values[0]))
        elif name not in (UNSAFE, DEFAULT) or not _is_flag(values) or len(data) == 1:
            shown.append(_column(name, _heading_in(frame, name, names), values, name in axes))
    held = columns_of(frame.loc[:, [name in axes - names for name in frame]])
    constants = (_column(name, heading(name), values, True) for name, values in held if len(set(values)) == 1)
    text = own if caption is None else caption
    # A trace's table holds measured cycles too, and its headers say which are which.
    if any(each.heading.modelled for each in shown) and "stall_measured" not in names:
        settings = (each for each in shown if each.name in MODEL_AXES)
        varied = {each.name: ", ".join(dict.fromkeys(each.cells)) for each in settings}
        text = with_model_note(text, varied | provenance)
    shown = _with_equal_decimals(shown, dict(data))
    return Table(
        tuple(shown) if columns else _grouped(shown),
        marks_of(frame),
        one_line(text),
        provenance,
        tuple(constants),
        remarks=(*_on_speedups(frame, names), *frame.attrs.get("remarks", ())),
    )


def _with_equal_decimals(columns: list[Column], values: Mapping[str, list[Any]]) -> list[Column]:
    """Speed-ups are compared across a row, so all get the decimals of the one that needs most."""
    ratios = [each for each in columns if each.heading.digits == "ratio" and not each.is_axis]
    most = max(
        (len(cell.partition(".")[2]) for each in ratios for cell in each.cells if each.numeric), default=0
    )
    return [
        replace(each, cells=tuple(map(one_line, format_cells(values[each.name], "ratio", decimals=most))))
        if each in ratios
        else each
        for each in columns
    ]


def _on_speedups(frame: pd.DataFrame, shown: set[str]) -> list[str]:
    source = frame.attrs.get("source")
    if not source or source["per_kernel"] or source["name"] or shown.isdisjoint(_MEANS):
        return []
    pooled = ["Columns that name no kind count probes too."] * ("speedup_typical" in frame)
    return ["A speed-up is a geometric mean over the kernels proved safe before and after.", *pooled]


def _heading_in(frame: pd.DataFrame, name: str, among: set[str]) -> Heading:
    """A table may bring headings of its own: whole ones in attrs["headings"], or words in attrs["labels"]."""
    if name in frame.attrs.get("headings", {}):
        return Heading(**frame.attrs["headings"][name])
    named = heading(name, among)
    words = frame.attrs.get("labels", {}).get(name, named.words)
    return named if words == named.words else named._replace(group="", header=words, alone="")


def _column(name: str, named: Heading, values: list[Any], is_axis: bool) -> Column:
    cells = format_cells(values, "exact" if is_axis else named.digits, "unlimited" if is_axis else MISSING)
    numeric = any(map(is_number, values)) or all(value is None for value in values)
    is_key = is_axis or name in (*_KEYS, *MODEL_AXES)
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


def _is_flag(values: list[Any]) -> bool:
    return all(isinstance(value, bool | None) for value in values)


def provenance_note(provenance: Mapping[str, str]) -> str:
    version = provenance.get("version", "").removeprefix("waitlab ")
    facts = [
        f"{key.replace('_', ' ')}: {value}" for key, value in provenance.items() if value and key != "version"
    ]
    note = one_line("; ".join([f"Made by waitlab {version}"] * bool(version) + facts))
    return note and f"{note[0].upper()}{note[1:]}."


def anonymised(provenance: Mapping[str, str]) -> dict[str, str]:
    """Without what would lead a referee to the authors: the tool, its version, hashes and paths."""
    kept = ("corpus", "kernel", "baseline", "candidate", "policies", *MODEL_AXES)
    about = {key: value for key, value in provenance.items() if key in kept}
    return about | ({"not_read": "some of the input"} if provenance.get("not_read") else {})


def model_note(settings: Mapping[str, object]) -> str:
    """Such as "profile typical, 16 trips a loop, 2 waves a SIMD"."""
    return captions.model_words(settings, ", ")


def _names_the_model(caption: str, settings: Mapping[str, object]) -> bool:
    ways = (captions.model_words(settings), model_note(settings))
    return "modelled" in caption.lower() and any(way in caption for way in ways)


def with_model_note(caption: str, settings: Mapping[str, object]) -> str:
    """`caption`, saying that cycles are modelled and how, unless it does already."""
    if _names_the_model(caption, settings):
        return caption
    how = model_note(settings)
    return followed_by(caption, f"Cycles are modelled, not measured{f' ({how})' if how else ''}.")


def followed_by(caption: str, sentence: str) -> str:
    caption = caption.strip()
    stop = "." if caption and sentence and not caption.endswith((".", "?", "!")) else ""
    return f"{caption}{stop} {sentence}".strip()


def one_line(text: str) -> str:
    return _CONTROL.sub(" ", text).strip()
