"""The standard study: what a reader will ask of any change to wait insertion, in the order asked."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from html import escape
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from waitlab.analysis.comparison import CHANGE_KINDS
from waitlab.report import figures, graphs, views
from waitlab.report.markup import paragraph
from waitlab.report.picture import Picture
from waitlab.study import Study
from waitlab.study.conclusions import alternatives
from waitlab.study.conclusions.heuristics import compare_heuristics
from waitlab.study.conclusions.measured import join_measured
from waitlab.study.conclusions.sensitivity import sensitivity, spans
from waitlab.study.conclusions.statistics import across_profiles, funnel, kernels_across_profiles, summary
from waitlab.study.conclusions.tuning import tune
from waitlab.study.kernels.manifests import PROBE, probes_last
from waitlab.words import counted

_TRIPS = (1, 2, 4, 8, 16, 32, 64)
_TUNING_POINTS = 10_000
_SIDE = 9  # the most values on an axis of a grid, beside the default
_MOST_HAZARDS = 5


class Item(NamedTuple):
    name: str  # of its files; empty for HTML that is only on the page
    content: pd.DataFrame | Picture | str
    fold: str = ""  # if given, the page shows these words in its place until they are clicked


class Section(NamedTuple):
    title: str
    lead: str
    items: Sequence[Item]


def sections(
    study: Study, means: object = None, measured: Path | None = None, measured_base: Path | None = None
) -> Iterator[Section]:
    """Each part of the report on a study of one point, worked out when it is asked for.

    `means` is not used: every part is run as the study was.
    """
    # First, since a faulty CSV should not cost the whole run.
    timed = [_measured(study, measured, measured_base)] if measured else []
    kinds = _by_kind(study)
    yield _result(study, kinds)
    yield _safety(study)
    yield from timed
    yield _robustness(study, kinds)
    yield _loops(study, kinds)
    if axes := spans(study):
        yield _thresholds(study, kinds, axes)
        yield _tuning(study.without_probes(), axes)
    yield _heuristics(kinds)
    yield _kernels(study, kinds)
    yield from _examples(study)


def _by_kind(study: Study) -> dict[str, Study]:
    """A study for each kind of kernel, probes last. If there is only one kind, it goes unnamed."""
    kinds = probes_last(study.corpus.column("kind"))
    if len(kinds) == 1:
        return {"": study}
    return {kind: study.filter(kind=kind) for kind in kinds}


def _apart(kinds: Mapping[str, Study]) -> str | None:
    return "kind" if len(kinds) > 1 else None


def _result(study: Study, kinds: Mapping[str, Study]) -> Section:
    lead = "What the candidate changes, and what that is worth in the cycle model."
    if PROBE in kinds:
        lead += " Probe kernels were written to sit near a threshold, so they are reported apart."
    changes = study.points_by("kind")
    counts = ["kind", "kernels", "kernels_changed", "loops_changed", "loop_drains_removed"]
    rare = [name for name in ("pads", "moved", "more_at_barriers") if name in changes and changes[name].any()]
    waits = [*CHANGE_KINDS, *rare, "unsafe"]
    items = [
        Item("", views.headline_html(study)),
        Item("changes", changes[[*counts, *waits]]),
        Item("summary", summary(study)),
        Item("targets", _by_kind_and_target(study, kinds)),
    ]
    return Section("Result", lead, items)


def _by_kind_and_target(study: Study, kinds: Mapping[str, Study]) -> pd.DataFrame:
    shown = ["kernels", "kernels_changed", "helped", "hurt", "speedup", "worst_regression", "unsafe"]
    parts = [
        part.points_by("target")
        .sort_values("target")
        .assign(kind=part.corpus.column("kind").iloc[0])[["kind", "target", *shown]]
        for part in kinds.values()
    ]
    return study.labelled(pd.concat(parts, ignore_index=True), "Wait changes by target")


def _safety(study: Study) -> Section:
    kernels = study.kernels
    doubtful = kernels[(kernels["verdict_base"] != "safe") | (kernels["verdict"] != "safe")]
    if doubtful.empty:
        return Section("Safety", "The verifier proved every kernel safe, before and after.", [])
    doubtful = doubtful.sort_values("unsafe", ascending=False, kind="stable")
    added, inherited = int(kernels["unsafe"].sum()), int((kernels["verdict_base"] == "hazard").sum())
    unchecked = int((kernels["verdict"] == "incomplete").sum())
    sentences = (
        f"The candidate adds a hazard to {counted(added, 'kernel')}."
        if added
        else "The candidate adds no hazard.",
        f"The baseline already has one in {counted(inherited, 'kernel')}." if inherited else "",
        f"Parts of {counted(unchecked, 'kernel')} could not be checked." if unchecked else "",
        "The kernels below are left out of every speed-up.",
    )
    table = doubtful[["file", "kernel", "target", "kind", "verdict_base", "verdict", "unsafe"]]
    items = [Item("unsafe", study.labelled(table.copy(), "Kernels that are not proved safe on both sides"))]
    for index in doubtful.index[:_MOST_HAZARDS]:
        comparison = study.comparison(index)
        side = comparison.base if comparison.candidate.verdict == "safe" else comparison.candidate
        heading = f"The findings in {side.function.name} on {side.function.target.name}"
        items.append(Item("", views.report_html(side.report), "" if kernels["unsafe"][index] else heading))
    return Section("Safety", " ".join(filter(None, sentences)), items)


def _measured(study: Study, path: Path, base: Path | None) -> Section:
    joined = join_measured(study, path, base=base)
    items = [Item("measured", joined.table)]
    items += [Item("measured", figures.measured(joined))] if joined.has_baseline else []
    return Section("Measured times", "The model's figures beside those timed on a GPU.", items)


def _robustness(study: Study, kinds: Mapping[str, Study]) -> Section:
    assert isinstance(study.trips, int)
    profiles = across_profiles(study, by="kind")
    shown = [
        "kind",
        "profile",
        "helped",
        "hurt",
        "speedup",
        "speedup_low",
        "speedup_high",
        "conclusion",
        "holds",
        "unsafe",
    ]
    signs = kernels_across_profiles(study)
    by_trips = study.instead(study.candidate, trips=sorted({*_TRIPS, study.trips}))
    items = [
        Item("profiles", profiles.sort_values("kind", ascending=False, kind="stable")[shown]),
        Item("signs", signs),
        Item("trips", figures.curve(by_trips, by=_apart(kinds), current={"trips": study.trips})),
    ]
    judged = signs["keeps_sign"].dropna()
    lead = (
        f"Latencies and trip counts are assumptions. Of the {counted(len(judged), 'safe kernel')} that "
        f"change, the gain or loss of {int(judged.sum()):,} keeps its sign under every profile."
    )
    return Section("Assumptions", lead, items)


def _loops(study: Study, kinds: Mapping[str, Study]) -> Section:
    if study.loops.empty:
        return Section("Loops", "These kernels have no loop.", [])
    items = []
    for kind, part in ((kind, part) for kind, part in kinds.items() if len(part.loops)):
        name, steps = _name("funnel", kind), funnel(part)
        table = Item(name, steps.drop(columns="refused_by"), f"{name} as a table")
        items += [Item(name, figures.funnel(steps)), table]
    shown = [
        "file",
        "kernel",
        "target",
        "kind",
        "loop",
        "stall_per_trip_base",
        "stall_per_trip",
        "break_even_trips",
        "verdict",
    ]
    changed = study.loops[study.loops["changed"]][[*shown, "unsafe"]]
    subject = "The loops that changed, with no break-even point where the change never pays"
    items.append(Item("loops", study.labelled(changed.copy(), subject)))
    items.sort(key=lambda item: not isinstance(item.content, Picture))
    return Section("Loops", "How many loops each test refuses, and what the others gain.", items)


def _thresholds(study: Study, kinds: Mapping[str, Study], axes: dict[str, tuple[Any, ...]]) -> Section:
    few = {name: _around_default(study, name, values) for name, values in axes.items()}
    brief = sensitivity(
        study.instead(study.candidate, few) if math.prod(map(len, few.values())) <= _TUNING_POINTS else study
    )
    items = [
        Item("sensitivity", brief.drop(columns=["loop_drains_removed", "relaxed", "added"])),
        Item("sensitivity-full", sensitivity(study), "Every value of each threshold"),
    ]
    for name, values in axes.items():
        along = study.instead(study.candidate, {name: values})
        items.append(Item(_name("curve", name), figures.curve(along, by=_apart(kinds))))
    if len(axes) > 1:
        pair = {name: _coarse(study, name, axes[name], _SIDE) for name in list(axes)[:2]}
        for kind, part in kinds.items():
            grid = part.instead(study.candidate, pair)
            items.append(Item(_name("heat-map", kind), figures.heat_map(grid)))
    return Section("Thresholds", "One threshold at a time, with the others as the candidate has them.", items)


def _tuning(study: Study, axes: dict[str, tuple[Any, ...]]) -> Section:
    side = min(_SIDE, max(2, int(_TUNING_POINTS ** (1 / len(axes))) - 1))
    grid = study.instead(study.candidate, {name: _coarse(study, name, axes[name], side) for name in axes})
    tuning = tune(grid)
    items = [
        Item("", paragraph(*map(escape, tuning.notes))),
        *([Item("tuning", tuning.thresholds)] if tuning.best else []),
        Item("held-out", tuning.held_out),
    ]
    return Section("Tuning", f"The best safe setting on a grid of {counted(len(grid.grid), 'point')}.", items)


def _around_default(study: Study, name: str, values: tuple[Any, ...]) -> list[Any]:
    """The ends of the span, the default, and the values nearest to half and to one and a half times it."""
    default = alternatives.declared(study, name).default
    middle = default or values[len(values) // 2]
    near = (min(values, key=lambda value: abs(value - aim)) for aim in (middle / 2, 1.5 * middle))
    return alternatives.in_order([values[0], *near, default, values[-1]])


def _coarse(study: Study, name: str, values: tuple[Any, ...], count: int) -> list[Any]:
    """`count` of `values`, evenly spread from end to end, and the default."""
    parameter = alternatives.declared(study, name)
    places = np.linspace(0, len(values) - 1, count).round().astype(int)
    return alternatives.in_order([*(values[place] for place in places), parameter.default])


def _heuristics(kinds: Mapping[str, Study]) -> Section:
    items = []
    for kind, part in kinds.items():
        name, table = _name("heuristics", kind), compare_heuristics(part)
        items += [Item(name, figures.heuristics(table)), Item(name, table)]
    lead = (
        "Each built-in heuristic on the same baseline, held against best, which chooses by modelled cycles."
    )
    return Section("Heuristics", lead, items)


def _kernels(study: Study, kinds: Mapping[str, Study]) -> Section:
    kernels = study.kernels
    changed = kernels[kernels["changed"]].sort_values("speedup", ascending=False, kind="stable")
    shown = ["file", "kernel", "target", "kind", "relaxed", "added", "speedup"]
    table = changed[[*shown, "verdict", "unsafe"]]
    items = [Item(_name("speed-ups", kind), figures.speedups(part)) for kind, part in kinds.items()]
    items += [Item("kernels", study.labelled(table.copy(), "The kernels that changed, largest gain first"))]
    return Section("Kernels", f"{len(changed):,} of {counted(len(kernels), 'kernel')} changed.", items)


def _examples(study: Study) -> Iterator[Section]:
    """The kernel that gains most, that which loses most and one that breaks, or failing all three, any."""
    kernels = study.kernels
    ranked = kernels.dropna(subset="speedup").sort_values("speedup", ascending=False, kind="stable")
    choices = {
        "The largest gain": ranked[ranked["speedup"] > 1].index,
        "The worst regression": ranked[ranked["speedup"] < 1].index[::-1],
        "A new hazard": kernels[kernels["unsafe"]].index,
    }
    chosen = {title: found[0] for title, found in choices.items() if len(found)}
    for title, index in (chosen or {"One kernel": int(kernels["changed"].argmax())}).items():
        comparison = study.comparison(index)
        name, function = title.split()[-1], comparison.candidate.function
        items = [
            Item("", views.comparison_html(comparison, profile=study.model)),
            Item(f"{name}-timeline", figures.timeline(comparison, profile=study.model)),
        ]
        if len(function.blocks) <= graphs.MOST_BLOCKS:
            items.append(Item(f"{name}-cfg", graphs.cfg(comparison)))
        if function.cfg.loops:
            items.append(Item(f"{name}-loads", graphs.loop_dependences(comparison)))
        yield Section(title, "", items)


def _name(*words: str) -> str:
    """Of a file. A kind comes from a user's manifest, and may hold anything."""
    spelt = "-".join(filter(None, words)).encode("ascii", "backslashreplace").decode()
    return re.sub(r"[^\w-]", "-", spelt)
