"""How kernels, results and studies show themselves. Each view is self-contained HTML with no script."""

from collections import Counter
from collections.abc import Iterable, Mapping
from html import escape
from typing import TYPE_CHECKING, Any

import pandas as pd

from waitlab.analysis import Comparison, Result, awaits_insertion, modelled
from waitlab.analysis.comparison import CHANGE_KINDS
from waitlab.engine import Decision
from waitlab.program import Function
from waitlab.report import listing
from waitlab.report.findings import findings_html
from waitlab.report.markup import Html, badge, fragment, note, paragraph
from waitlab.report.spelling import pipeline_name, runs, span, waits_name
from waitlab.report.tables.columns import format_cells, heading, is_secondary
from waitlab.report.tables.excerpts import first_rows
from waitlab.report.tables.frames import flat
from waitlab.report.tables.hypertext import to_html
from waitlab.report.tables.marks import UNSAFE, racing_first
from waitlab.report.tables.table import describe, model_note
from waitlab.study import captions
from waitlab.study.kernels.manifests import PROBE
from waitlab.timing import ModelChoice
from waitlab.verifier import Report, check
from waitlab.words import counted

if TYPE_CHECKING:
    from waitlab.study import Corpus, Study
    from waitlab.study.conclusions.inspection import Explanations, Verification
    from waitlab.study.conclusions.measured import Measured
    from waitlab.study.conclusions.tuning import Tuning

_UNFOLDED = 120  # instructions of a function that is listed whole
_CONTEXT = 4
_MOST_REPORTS = 20


def table_html(table: pd.DataFrame, *, max_rows: int | None = 60, caption: bool = True) -> Html:
    """With `caption=False`, the bare table with one line a row. A wait that races is never cut off."""
    shown, more = first_rows(flat(table), max_rows)
    return fragment(to_html(describe(shown), bare=not caption, more=more))


def function_html(function: Function, *, context: int | None = _CONTEXT) -> Html:
    """A long function with waits is folded to `context` lines around each."""
    size = function.size
    facts = (counted(size, "instruction"), counted(len(function.blocks), "block"))
    about = ", ".join([*facts, counted(len(function.cfg.loops), "loop")])
    if awaits_insertion(function):
        return fragment(
            _title(function, about), listing.annotated(listing.Side(function.file, function), {}, None)
        )
    # MIR with hard waits may yet be waiting for the pass, so only finished code is judged.
    report = check(function) if function.final else None
    side = listing.Side(function.file, function, hazards=report.hazards if report else ())
    cycles = modelled(function)
    return fragment(
        _title(function, about, report.verdict) + findings_html(report)
        if report
        else _title(function, about),
        listing.annotated(side, cycles.stalls, context if size > _UNFOLDED else None),
        note(f"Stalls are modelled cycles ({model_note(vars(cycles))})."),
    )


def result_html(result: Result, *, context: int | None = _CONTEXT, profile: ModelChoice = None) -> Html:
    cycles, function = result.timing(profile), result.function
    facts = f"{counted(len(result.waits), 'wait')}, {cycles.cycles:,.0f} modelled cycles"
    side = listing.Side.of(waits_name(result), result)
    for wait in result.waits:
        why = f"by {wait.policy}" if wait.policy else "" if wait.rule == "register" else wait.rule
        if why and why not in side.remarks[wait.wait]:
            side.remarks[wait.wait].append(why)
    is_long = function.size > _UNFOLDED
    return fragment(
        _title(function, facts, result.verdict),
        findings_html(result.report),
        _decisions(result.decisions),
        listing.annotated(side, cycles.stalls, context if is_long else None),
        note(f"Cycles and stalls are modelled, over the whole run ({model_note(vars(cycles))})."),
    )


def comparison_html(
    comparison: Comparison,
    *,
    context: int | None = _CONTEXT,
    focus_line: int | None = None,
    profile: ModelChoice = None,
    trips: int | None = None,
) -> Html:
    """Side by side, folded to the changes, or to the one at `focus_line`. `context=None` folds nothing."""
    base, candidate, counts = comparison.base, comparison.candidate, comparison.counts
    before, after = base.timing(profile, trips), candidate.timing(profile, trips)
    changes = ", ".join(f"{counts[kind]} {kind}" for kind in CHANGE_KINDS if counts[kind]) or "none changed"
    changes += f"; {counted(counts['pads'], 'pad')}" if counts["pads"] else ""
    changes += f"; {counted(counts['moved'], 'instruction')} moved" if counts["moved"] else ""
    loops = [
        f"Loop <code>{escape(loop.header)}</code>: "
        + (
            f"{counted(drains, 'wait')} of 0 removed; "
            if (drains := loop.counts["loop_drains_removed"])
            else ""
        )
        + f"modelled stall {before.loops[loop.header].stall_per_trip:,.0f} → "
        f"{after.loops[loop.header].stall_per_trip:,.0f} cycles a trip."
        for loop in comparison.loops
        if loop.changed and loop.header in before.loops and loop.header in after.loops
    ]
    total = f"Modelled cycles {before.cycles:,.0f} → {after.cycles:,.0f} ({model_note(vars(after))})."
    return fragment(
        _title(base.original, f"waits: {changes}", base.verdict, candidate.verdict),
        paragraph(*loops, escape(total)),
        findings_html(candidate.report),
        _decisions(candidate.decisions),
        listing.side_by_side(comparison, context, focus_line),
        note("Point at a marked wait to light up what it waits for, or follow its line numbers.")
        if comparison.changed
        else "",
    )


def report_html(report: Report) -> Html:
    return fragment(_report(report))


def verification_html(verification: "Verification") -> Html:
    reports = verification.reports
    errors = errors_html(verification.errors)
    if len(reports) == 1:
        return fragment(_report(reports[0]), errors)
    tally = Counter(report.verdict for report in reports)
    summary = " ".join(f"{badge(verdict)} {count:,}" for verdict, count in sorted(tally.items()))
    with_findings = [each for each in reports if each.verdict != "safe" or each.warnings]
    with_findings.sort(key=lambda report: report.verdict)  # hazard, incomplete, safe
    more = len(with_findings) - _MOST_REPORTS
    return fragment(
        f'<div class="wl-title"><b>{counted(len(reports), "function")} checked:</b> {summary}</div>',
        errors,
        *map(_report, with_findings[:_MOST_REPORTS]),
        note(f"{counted(more, 'more function')} with findings: see .table.") if more > 0 else "",
    )


def explanations_html(explanations: "Explanations", max_rows: int | None = 25) -> Html:
    """Waits that race come first, and are all shown."""
    table = explanations.table
    where = ["kernel", "target"] if len(table.drop_duplicates(["kernel", "target"])) > 1 else []
    about = ["line", "loop", "counter", "count", "loosest", "modelled_stall", "advice", "register"]
    lines = [
        ", ".join(span(*run) for run in runs(producer.line for producer in each.use.producers))
        for each in explanations.waits
    ]
    shown = table[[*where, *about]].assign(producer_lines=lines)
    if "address" in table and table["address"].notna().any():
        shown.insert(len(where) + 1, "address", table["address"])
    shown.attrs["provenance"] = captions.current(table).provenance
    return table_html(racing_first(shown), max_rows=max_rows)


def corpus_html(corpus: "Corpus") -> Html:
    # Not `corpus.manifest`, which disassembles a whole library to count its instructions.
    manifest = pd.DataFrame({name: corpus.column(name) for name in ("kernel", "target", "family", "kind")})
    manifest.attrs = {"provenance": corpus.provenance}
    counts = (counted(len(manifest), "kernel"), counted(manifest["target"].nunique(), "target"))
    by_family = pd.crosstab([manifest["kind"], manifest["family"]], manifest["target"])
    by_family.attrs = {"labels": {target: target for target in by_family.columns}}
    few = len(manifest) <= _MOST_REPORTS
    return fragment(
        f'<div class="wl-title"><b>{" on ".join(counts)}</b></div>',
        errors_html(corpus.errors),
        to_html(describe(manifest if few else by_family)),
    )


def study_html(study: "Study") -> Html:
    points = study.points
    size = f"{counted(len(points), 'point')} over {counted(len(study.corpus), 'kernel')}"
    title = (
        f'<div class="wl-title"><b>{size}:</b> <code>{escape(pipeline_name(study.candidate))}</code> '
        f"against <code>{escape(study.provenance['baseline'])}</code></div>"
    )
    kinds = set(study.corpus.column("kind"))
    apart = study.points_by("kind") if PROBE in kinds and len(kinds) > 1 else points
    body = headline_html(study) if len(points) == 1 else table_html(essentials(apart), max_rows=20)
    return fragment(title, errors_html(study.errors), body)


def headline_html(study: "Study") -> Html:
    """The figures of a study of one point. Kinds of kernel, such as typical and probe, are shown apart."""
    table = study.points_by("kind")
    rows: list[Any] = table.to_dict("records")
    rows.sort(key=lambda row: row["kind"] == PROBE)
    parts = [
        (
            f'<div class="wl-caption"><b>{escape(str(row["kind"]).capitalize())} kernels</b></div>'
            if len(rows) > 1
            else ""
        )
        + _tiles(row)
        for row in rows
    ]
    how = model_note(rows[0]) if rows else ""
    return fragment(*parts, note(f"Cycles are modelled, not measured ({how}), over kernels proved safe."))


def tuning_html(tuning: "Tuning") -> Html:
    tables = (table_html(each) for each in (tuning.thresholds, tuning.held_out) if len(each))
    return fragment(paragraph(*map(escape, tuning.notes)), *tables)


def measured_html(measured: "Measured") -> Html:
    from waitlab.report import figures  # the one view that needs matplotlib

    scatter = figures.measured(measured).html()
    return fragment(scatter, table_html(measured.table, max_rows=20), errors_html(measured.unmatched))


def essentials(table: pd.DataFrame) -> pd.DataFrame:
    """A table of points without the columns that a first look can spare."""
    spare = ("kernels_incomplete", "kernels_left_out", "cycles_base", "cycles")
    rare = ("tightened", "removed", "pads", "moved", "more_at_barriers")
    idle = [name for name in rare if name in table and not table[name].any()]
    return table[[name for name in table.columns if name not in (*spare, *idle) and not is_secondary(name)]]


def _tiles(row: Mapping[str, Any]) -> str:
    def figure(name: str) -> str:
        return format_cells([None if pd.isna(row[name]) else row[name]], heading(name).digits)[0]

    others = ", ".join(f"{figure(kind)} {kind}" for kind in (*CHANGE_KINDS[1:], "pads") if row[kind])
    unsafe = f"with a hazard; {figure('kernels_unsafe_base')} before"
    tiles = (
        (f"{figure('kernels_changed')} of {figure('kernels')}", "kernels changed", ""),
        (
            figure("loops_changed"),
            f"loops changed; {counted(row['loop_drains_removed'], 'wait')} of 0 removed",
            "",
        ),
        (figure("relaxed"), f"waits relaxed{f'; {others}' if others else ''}", ""),
        (figure("speedup"), "modelled speed-up, geometric mean", ""),
        (f"{figure('helped')} / {figure('hurt')}", f"helped / hurt; worst {figure('worst_regression')}", ""),
        (f"{'✗ ' * bool(row[UNSAFE])}{figure('kernels_unsafe')}", unsafe, " wl-unsafe" * bool(row[UNSAFE])),
    )
    shown = (f'<div class="wl-tile{kind}"><b>{value}</b> {words}</div>' for value, words, kind in tiles)
    return f'<div class="wl-tiles">{"".join(shown)}</div>'


def _title(function: Function, facts: str, *verdicts: str) -> str:
    badges = " → ".join(map(badge, dict.fromkeys(verdicts)))
    about = f"{function.target.name}{f'; {facts}' if facts else ''}"
    return f'<div class="wl-title"><b>{escape(function.name)}</b> on {escape(about)} {badges}</div>'


def _report(report: Report) -> str:
    return _title(report.function, "", report.verdict) + findings_html(report)


def _decisions(decisions: Iterable[Decision]) -> str:
    lines = [
        f"<code>{escape(each.policy)}</code> {'took' if each.taken else 'refused'} "
        f"<code>{escape(each.block)}</code>: {escape(each.reason)}"
        for each in decisions
    ]
    text = paragraph(*lines) if lines else ""
    if len(lines) <= _CONTEXT:
        return text
    return f"<details><summary>{len(lines)} loops and joins taken or refused</summary>{text}</details>"


def errors_html(errors: Iterable[object]) -> str:
    return "".join(
        f'<div class="wl-finding wl-p">{badge("warning")} Left out: {escape(str(error))}</div>'
        for error in errors
    )
