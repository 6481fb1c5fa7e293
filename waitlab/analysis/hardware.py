"""A thread trace beside the cycle model: what each wait is for, what it cost, and what the model says."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from waitlab import timing, verifier
from waitlab.analysis.explanation import Explanation
from waitlab.analysis.result import loop_headers
from waitlab.errors import InputError
from waitlab.formats import ReadOptions
from waitlab.formats.traces import ThreadTrace, read_traces
from waitlab.program import Instruction
from waitlab.timing.replay import Launch, Replay, Replayed
from waitlab.words import counted


class Agreement(NamedTuple):
    cycles_measured: float  # the mean over waves
    cycles_modelled: float
    overlap: float | None  # None if either side has no stall

    @property
    def error(self) -> float | None:
        """Of the modelled cycles, as a share of the measured ones."""
        return self.cycles_modelled / self.cycles_measured - 1 if self.cycles_measured else None

    def __str__(self) -> str:
        error = "" if self.error is None else f" ({self.error:+.1%})"
        overlap = "no stall to compare" if self.overlap is None else f"stalls overlap by {self.overlap:.2f}"
        cycles = f"{self.cycles_measured:,.0f} cycles measured, {self.cycles_modelled:,.0f} modelled"
        return f"{cycles}{error}; {overlap}"


def overlap(one: Mapping[Instruction, float], other: Mapping[Instruction, float]) -> float | None:
    """The sum, over waits, of the lesser of each wait's two shares of the total stall."""
    totals = sum(one.values()), sum(other.values())
    if not all(totals):
        return None
    return sum(min(stall / totals[0], other.get(wait, 0) / totals[1]) for wait, stall in one.items())


class Measurement:
    """What a trace measured, and its waves as the model gets them: a path, a place and a start each."""

    def __init__(self, trace: ThreadTrace) -> None:
        self.trace = trace
        self.waits = [each for code in trace.functions for each in code.instructions() if each.is_wait]
        self.cycles = statistics.fmean(wave.end - wave.begin for wave in trace.waves)
        self.stalls = {wait: sum(wave.stalls[wait] for wave in trace.waves) for wait in self.waits}
        launches = [
            Launch((wave.dispatch, wave.engine, wave.cu), wave.simd, wave.slot, wave.begin, wave.path)
            for wave in trace.waves
        ]
        self.replay = Replay(trace.functions, launches)

    def agreement(self, replayed: Replayed) -> Agreement:
        stalls = {wait: replayed.stalls.get(wait, 0.0) for wait in self.waits}
        return Agreement(self.cycles, statistics.fmean(replayed.cycles), overlap(self.stalls, stalls))


@dataclass(frozen=True)
class TracedWait:
    instruction: Instruction
    address: int
    hits: int  # this and the stalls are totals over the waves
    stall_measured: int
    stall_modelled: float
    share_measured: float | None  # of the waves' cycles
    share_modelled: float | None
    counters: tuple[Explanation, ...]  # empty if it could not be judged, or waits on no memory counter

    @property
    def advice(self) -> str:
        def advice(each: Explanation) -> str:
            slack = (each.use.loosest or 0) - each.use.count
            looser = f" ({slack} looser)" if slack > 0 and not each.use.removable else ""
            words = each.advice.replace(
                f"could be {each.use.loosest}", f"could be {each.use.loosest}{looser}"
            )
            return f"{each.counter}: {words}" if len(self.counters) > 1 else words

        return "; ".join(map(advice, self.counters)) or "not judged"

    @property
    def cost(self) -> str:
        if not self.hits:
            return "never reached"
        modelled = f"{self.share_modelled or 0:.1%}"
        if self.share_measured is None:
            return f"{modelled} of the wave, modelled"
        return f"cost {self.share_measured:.1%} of the wave (modelled {modelled})"


@dataclass(frozen=True, repr=False)
class TraceReport:
    """The waits of a traced kernel, the largest measured stall first."""

    trace: ThreadTrace
    profile: str
    agreement: Agreement
    waits: tuple[TracedWait, ...]

    @property
    def cycles_measured(self) -> float:
        return self.agreement.cycles_measured

    @property
    def cycles_modelled(self) -> float:
        return self.agreement.cycles_modelled

    @property
    def overlap(self) -> float | None:
        return self.agreement.overlap

    @property
    def title(self) -> str:
        kernel = self.trace.functions[0]
        return f"{kernel.name} on {kernel.target.name}, {counted(len(self.trace.waves), 'traced wave')}"

    def to_dict(self) -> dict[str, Any]:
        kernel = self.trace.functions[0]
        return {
            "folder": self.trace.folder,
            "kernel": kernel.name,
            "target": kernel.target.name,
            "profile": self.profile,
            "waves": len(self.trace.waves),
            **self.agreement._asdict(),
            "waits": [self._record(wait) for wait in self.waits],
        }

    def _record(self, wait: TracedWait) -> dict[str, Any]:
        address = self.trace.address
        return {
            "address": wait.address,
            "line": wait.instruction.line,
            "instruction": wait.instruction.text,
            "hits": wait.hits,
            "stall_measured": wait.stall_measured,
            "stall_modelled": round(wait.stall_modelled, 2),
            "share_measured": wait.share_measured,
            "share_modelled": wait.share_modelled,
            "advice": wait.advice,
            "counters": [
                {
                    "counter": each.counter,
                    "count": each.use.count,
                    "loosest": each.use.loosest,
                    "removable": each.use.removable,
                    "may_order_memory": each.use.may_order_memory,
                    "producers": sorted(map(address, each.use.producers)),
                    "consumer": each.use.consumer and address(each.use.consumer),
                }
                for each in wait.counters
            ],
        }

    def text(self, most: int | None = None) -> str:
        lines = [f"{self.title}; profile {self.profile}", f"A wave: {self.agreement}"]
        if not self.trace.is_whole:
            lines.append("The trace lacks part of the code, so no wait was judged.")
        for wait in self.waits[:most]:
            lines += [
                "",
                f"{wait.address:#x} {wait.instruction.text}: {wait.cost}; {wait.advice}",
                f"    stall      {wait.stall_measured:,} cycles measured, "
                f"{wait.stall_modelled:,.0f} modelled, over {counted(wait.hits, 'hit')}",
            ]
            for use in (each.use for each in wait.counters):
                if use.producers:
                    last = max(use.producers, key=lambda each: (each.line < use.wait.line, each.line))
                    more = f" and {len(use.producers) - 1} more" if len(use.producers) > 1 else ""
                    lines.append(f"    waits for  {self.trace.address(last):#x} {last.text}{more}")
                if use.consumer:
                    lines.append(f"    needed by  {self.trace.address(use.consumer):#x} {use.consumer.text}")
        if rest := self.waits[len(self.waits[:most]) :]:
            lines += ["", f"and {counted(len(rest), 'more wait')}"]
        return "\n".join(lines)

    def __repr__(self) -> str:
        return self.text()


def trace(
    folder: str | Path,
    mcpu: str | None = None,
    profile: timing.ModelChoice = None,
    *,
    mattr: str | None = None,
    engines: Collection[int] | None = None,
) -> TraceReport:
    loaded = timing.Model(profile).profile
    measured = Measurement(_only_one(read_traces(folder, ReadOptions(mcpu, mattr), engines), folder))
    found, replayed = measured.trace, measured.replay.run(loaded)
    hits = Counter(each for wave in found.waves for each in wave.path)
    explanations = _explanations(found, replayed, loaded)
    totals = measured.cycles * len(found.waves), sum(replayed.cycles)
    waits = []
    for wait in measured.waits:
        stall, modelled = measured.stalls[wait], replayed.stalls.get(wait, 0.0)
        shares = stall / totals[0] if totals[0] else None, modelled / totals[1] if totals[1] else None
        waits.append(
            TracedWait(
                wait, found.address(wait), hits[wait], stall, modelled, *shares, tuple(explanations[wait])
            )
        )
    waits.sort(key=lambda wait: (-wait.stall_measured, -wait.stall_modelled))
    return TraceReport(found, loaded.name, measured.agreement(replayed), tuple(waits))


def _only_one(traces: Sequence[ThreadTrace], folder: str | Path) -> ThreadTrace:
    if len(traces) > 1:
        listed = ", ".join(f"{each.waves[0].dispatch} ({each.functions[0].name})" for each in traces)
        raise InputError(str(folder), 0, f"it holds traces of {len(traces)} kernels; give one of {listed}")
    return traces[0]


def _explanations(
    found: ThreadTrace, replayed: Replayed, profile: timing.Profile
) -> defaultdict[Instruction, list[Explanation]]:
    explanations = defaultdict(list)
    for function in found.functions if found.is_whole else ():
        loops = loop_headers(function)
        for use in verifier.explain_waits(function):
            loop, stall = loops.get(function.blocks[use.block].name, ""), replayed.stalls.get(use.wait, 0.0)
            explanations[use.wait].append(Explanation(function, use, loop, stall, profile.name, trips=0))
    return explanations
