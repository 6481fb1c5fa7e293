"""One kernel in depth: its costliest wait, what that is for, and whether any heuristic does better."""

from functools import cached_property
from html import escape
from typing import Any

import numpy as np
import pandas as pd

from waitlab import analysis, timing
from waitlab.analysis import Comparison, Explanation, Result
from waitlab.analysis.comparison import CHANGE_KINDS
from waitlab.engine import Pipeline, Policy
from waitlab.policies import LLVM22, LlvmFixes
from waitlab.program import Function
from waitlab.report import figures, graphs, views
from waitlab.report.answers.prose import Answer, bold, code, sentences
from waitlab.report.markup import Html
from waitlab.report.picture import Picture
from waitlab.report.spelling import brief, place_of, waits_name
from waitlab.report.subjects import flushes
from waitlab.study import Study, captions, sweep
from waitlab.study.conclusions.alternatives import ratios
from waitlab.study.conclusions.heuristics import STANDARD
from waitlab.study.conclusions.inspection import Explanations, explain
from waitlab.study.running.grid import SHIPPED
from waitlab.study.running.tables import speedups
from waitlab.verifier.operations import is_copy
from waitlab.words import counted

_TRIPS = (1, 2, 4, 16, 64)
_FIXES = "llvm_fixes"


class Investigation:
    """The questions of one kernel, each with its answer. Final code is taken with the waits that it has.

    Without a `policy`, the change that is looked at is the fastest safe one that a built-in heuristic makes.
    """

    def __init__(
        self,
        kernel: Function,
        policy: Policy | type[Policy] | None = None,
        baseline: Pipeline = LLVM22,
        model: timing.ModelChoice = None,
    ) -> None:
        self.kernel, self.baseline, self.model = kernel, baseline, timing.Model(model)
        self.before: Result = (analysis.as_shipped if kernel.final else analysis.insert)(kernel, baseline)
        self._policy = policy

    def listing(self) -> Html:
        return views.result_html(self.before, profile=self.model)

    @cached_property
    def explained(self) -> Explanations:
        return explain(self.before, profile=self.model)

    @property
    def costliest(self) -> Explanation | None:
        return max(self.explained.waits, key=lambda each: each.stall, default=None)

    def costliest_wait(self) -> Answer:
        top, cycles = self.costliest, self.before.timing(self.model).cycles
        if top is None:
            return Answer("This kernel has no wait.", self._hazards())
        where = f"in the loop at {code(top.loop)}" if top.loop else "outside any loop"
        wait = (
            f"{code(f'{top.counter} {top.use.count}')} at {place_of(top.use.wait.line, self.kernel)}, {where}"
        )
        cost = (
            f"The costliest wait is {wait}. It stalls for {bold(f'{top.stall:,.0f} of {cycles:,.0f}')} "
            "modelled cycles."
            if top.stall >= 0.5
            else f"No wait stalls in the model. The first is {wait}."
        )
        verdict = f"The verifier says: {bold(top.advice)}."
        table = views.explanations_html(self.explained, max_rows=8)
        return Answer(sentences(cost, self._purpose(top), verdict), self._hazards(), shows=[table])

    def _purpose(self, top: Explanation) -> str:
        use = top.use
        rules = {
            each.rule for each in self.before.waits if (each.wait, each.counter) == (use.wait, top.counter)
        }
        if use.register:
            what = f"It protects {code(use.register)}"
        elif "fence" in rules:
            what = "It stands for a fence"
        elif use.consumer and any(is_copy(each.opcode) for each in use.producers):
            what = "It waits for a copy between memory and LDS"
        elif "flush" in rules:
            return "It is a flush before a loop."
        elif use.consumer:
            what = "It orders memory"
        else:
            return "No register needs it."
        if use.consumer is None:
            return f"{what}."
        needed_by = f"{code(brief(use.consumer, top.function))} at {place_of(use.consumer.line, self.kernel)}"
        return f"{what}, ahead of {needed_by}."

    def _hazards(self) -> str:
        report = self.before.report
        if report.hazards:
            found = bold(counted(len(report.hazards), "hazard"))
            return f"These waits leave {found}; the listing above shows where."
        return "The verifier could not check all of this kernel." * (report.verdict != "safe")

    @property
    def loop(self) -> str | None:
        """The header of the loop that holds the costliest wait of all those in loops."""
        in_loops = (each for each in self.explained.waits if each.loop)
        top = max(in_loops, key=lambda each: each.stall, default=None)
        return top.loop if top else None

    def what_the_loop_needs(self) -> Answer:
        if not self.kernel.cfg.loops:
            return Answer("This kernel has no loop.")
        if self.loop is None or self.costliest is None:
            return Answer("No loop of this kernel holds a wait.")
        which = "the costliest wait" + ("" if self.costliest.loop == self.loop else " that is in a loop")
        stall = sum(each.stall for each in self.explained.waits if each.loop == self.loop)
        return Answer(
            f"The loop at {code(self.loop)} holds {which}. "
            f"Its own waits stall for {stall:,.0f} modelled cycles.",
            shows=[graphs.loop_dependences(self.before, self.loop)],
        )

    @cached_property
    def _changes(self) -> dict[str, Comparison]:
        """Of each heuristic that changes something."""
        policies: dict[str, Policy] = {
            **STANDARD,
            **({_FIXES: LlvmFixes()} if self.before.report.hazards else {}),
        }
        usable = {
            name: self.baseline + each
            for name, each in policies.items()
            if not (self.kernel.final and each.needs_mir)
        }
        candidates = ({"waits inserted again": self.baseline} if self.kernel.final else {}) | usable
        found = {name: self._against(each) for name, each in candidates.items()}
        return {name: each for name, each in found.items() if each.changed}

    def _against(self, pipeline: Pipeline) -> Comparison:
        return analysis.compare(self.before, analysis.insert(self.kernel, pipeline))

    def _cycles(self, result: Result) -> float:
        return result.timing(self.model).cycles

    @cached_property
    def heuristics(self) -> pd.DataFrame:
        """A row for each built-in heuristic that changes this kernel, the fastest safe one first."""
        changes = self._changes.values()
        table = pd.DataFrame(
            {
                "heuristic": pd.Series(list(self._changes), dtype=object),
                **{name: [each.counts[name] for each in changes] for name in (*CHANGE_KINDS, "pads")},
                "cycles_base": [self._cycles(each.base) for each in changes],
                "cycles": [self._cycles(each.candidate) for each in changes],
                "speedup": [self._speedup(each) for each in changes],
                "verdict_base": pd.Series([each.base.verdict for each in changes], dtype=object),
                "verdict": pd.Series([each.candidate.verdict for each in changes], dtype=object),
            }
        )
        table = table.iloc[np.lexsort((table["cycles"], table["verdict"] != "safe"))].reset_index(drop=True)
        study = self._study(self.baseline)
        about = study.provenance | {"candidate": "baseline + each heuristic"}
        return study.corpus.census.label(table, "The heuristics that change the kernel", about)

    def _speedup(self, change: Comparison) -> float:
        before, after = (np.array(self._cycles(side)) for side in (change.base, change.candidate))
        unproved = np.array({change.base.verdict, change.candidate.verdict} != {"safe"})
        return float(speedups(before, after, unproved))

    @cached_property
    def change(self) -> Comparison:
        """Before and after the chosen policy. The two sides are the same if there is none to choose."""
        if self._policy is not None:
            return self._against(self.baseline + self._policy)
        safe = self.heuristics.query("verdict == 'safe'")["heuristic"]
        return self._changes[safe.iloc[0]] if len(safe) else analysis.compare(self.before, self.before)

    def what_heuristics_do(self) -> Answer:
        table = self.heuristics
        if table.empty:
            return Answer("No built-in heuristic changes this kernel.")
        first = table.iloc[0]
        if first["verdict"] != "safe":
            outcome = "None of them leaves it proved safe."
        elif first["verdict_base"] != "safe":
            outcome = f"{bold(first['heuristic'])} leaves it safe, at {first['cycles']:,.0f} modelled cycles."
        elif first["speedup"] > 1:
            name, (speedup,) = bold(first["heuristic"]), ratios(first["speedup"])
            outcome = f"The fastest safe one is {name}, with a modelled speed-up of {speedup}."
        else:
            outcome = f"{bold('None makes it both safe and faster')} in the model."
        changing = f"This kernel is changed by {counted(len(table), 'heuristic')}."
        return Answer(sentences(changing, outcome), shows=[views.table_html(table)])

    def what_changes(self) -> Answer:
        change = self.change
        name = code(waits_name(change.candidate))
        if not change.changed:
            if self._policy is None:
                return Answer("There is no safe change to show.")
            reasons = (
                f"{code(each.block)}: {escape(each.reason)}."
                for each in change.candidate.decisions
                if each.policy == self._policy.name
            )
            return Answer(f"{name} changes nothing here.", *reasons)
        counts = captions.listed(
            f"{change.counts[kind]} {kind}" for kind in CHANGE_KINDS if change.counts[kind]
        )
        had = {(each.block, each.counter) for each in flushes(change.base)}
        edited = {(each.block, each.counter) for each in change.changes}
        new = [each for each in flushes(change.candidate) if (each.block, each.counter) in edited - had]
        where = captions.listed(
            f"{code(f'{each.counter} {each.value}')} in {code(each.block)}" for each in new
        )
        said = sentences(
            f"Under {name} the waits differ: {counts}." if counts else f"Under {name} no count differs.",
            f"It adds {counted(change.counts['pads'], 'pad')}." * (change.counts["pads"] > 0),
            f"It moves {counted(change.counts['moved'], 'instruction')}." * (change.counts["moved"] > 0),
            f"It flushes before a loop, with {where}." if new else "",
            f"The verifier's verdict is {bold(change.candidate.verdict)}.",
        )
        drawable = len(change.candidate.function.blocks) in range(2, graphs.MOST_BLOCKS + 1)
        listing = views.comparison_html(change, profile=self.model)
        return Answer(said, shows=[listing, *([graphs.cfg(change)] if drawable else [])])

    def timeline(self) -> Picture:
        return figures.timeline(self.change if self.change.changed else self.before, profile=self.model)

    @cached_property
    def payback(self) -> pd.DataFrame:
        """The cycles before and after, by trip count."""
        trips = sorted({*_TRIPS, self.model.trips}) if self.kernel.cfg.loops else [self.model.trips]
        study = self._study(self.change.candidate.pipeline, trips=trips)
        columns = ["trips", "cycles_base", "cycles", "speedup", "verdict_base", "verdict", "unsafe"]
        return study.labelled(study.kernels[columns].copy(), "Whether the change pays, by trip count")

    def does_it_pay(self) -> Answer:
        if not self.change.changed:
            return Answer("Nothing changed, so there is nothing to pay for.")
        table = self.payback
        shows = [views.table_html(table)]
        if table["speedup"].isna().any():
            own = table[table["trips"] == self.model.trips].iloc[0]
            return Answer(
                f"Modelled cycles change by {own['cycles'] / own['cycles_base'] - 1:+.2%}. That is no "
                "speed-up or loss to quote, since one side is not proved safe.",
                shows=shows,
            )
        cases = {"gains": table["speedup"] > 1, "ties": table["speedup"] == 1, "loses": table["speedup"] < 1}
        found = {word: table["trips"][rows].tolist() for word, rows in cases.items() if rows.any()}
        if not self.kernel.cfg.loops:
            return Answer(
                f"With no loop, the trip count does not matter: it {bold(*found)} in the model.", shows=shows
            )
        parts = (f"{bold(word)} at {captions.listed(trips)}" for word, trips in found.items())
        return Answer(f"By the trips that each loop makes, in the model it {'; '.join(parts)}.", shows=shows)

    def _study(self, candidate: Pipeline, **axes: Any) -> Study:
        baseline = SHIPPED if self.kernel.final else self.baseline
        return sweep(
            self.kernel, candidate, baseline=baseline, profile=self.model, jobs=1, cache=False, **axes
        )
