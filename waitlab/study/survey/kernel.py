"""All that a survey records of one kernel. It is read once, since reading costs as much as all the rest."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from waitlab import analysis, gc_pause, policies, timing, verifier
from waitlab.engine import Pipeline
from waitlab.engine.policy import unlimited
from waitlab.errors import InputError
from waitlab.policies import LLVM22, DsFlush, DsRelax
from waitlab.program import Function, Instruction
from waitlab.program.sites import waits_by_site
from waitlab.study.running.work import Reading

Cells = dict[str, Any]  # of a row, by column

UNREAD, FAILED = "unread", "failed"  # in place of a verdict: the input is at fault, or waitlab is
BEST = "best"
LARGEST_FOR_BEST = 4_000  # instructions; its search grows faster than the kernel
_DIGITS = 7  # of a speed-up


def _has_loop(function: Function) -> bool:
    return bool(function.cfg.loops)


def _has_loop_and_ds_counter(function: Function) -> bool:
    return (
        function.target.split_counters
        and _has_loop(function)
        and any(each.opcode.ds for each in function.instructions())
    )


class Heuristic(NamedTuple):
    title: str
    pipeline: Pipeline
    can_act: Callable[[Function], bool] = lambda _: True  # elsewhere it gives the baseline, and is not run
    costly: bool = False  # if so, it is run on the detailed sample only


HEURISTICS: Mapping[str, Heuristic] = {
    "relax": Heuristic("ds_relax", LLVM22 + DsRelax),
    "relax_unlimited": Heuristic("ds_relax, no thresholds", LLVM22 + unlimited(DsRelax())),
    "relax_flush": Heuristic("ds_relax, flush", LLVM22 + DsRelax(form="flush"), _has_loop),
    "relax_stage4": Heuristic("ds_relax, stage 4", LLVM22 + DsRelax(form="stage4"), _has_loop),
    "no_ds_flush": Heuristic("without ds_flush", LLVM22.without(DsFlush), _has_loop_and_ds_counter),
    "flush_points": Heuristic(
        "ds_flush, flush points", LLVM22 + DsFlush(form="flush_points"), _has_loop_and_ds_counter
    ),
    "always_flush": Heuristic("always_flush", LLVM22 + policies.AlwaysFlush, _has_loop),
    "padding": Heuristic("branch_padding, only if gain", LLVM22 + policies.BranchPadding(only_if_gain=True)),
    "flush_any_target": Heuristic(
        "ds_flush, any target", LLVM22 + DsFlush(any_target=True), _has_loop, costly=True
    ),
    "no_vmem_flush": Heuristic(
        "without vmem_flush", LLVM22.without(policies.VmemFlush), _has_loop, costly=True
    ),
    "timelines": Heuristic("timelines", LLVM22 + policies.Timelines, costly=True),
    BEST: Heuristic("best", LLVM22 + policies.Best, costly=True),
}


class KernelRecord(NamedTuple):
    """One kernel's rows in the survey's tables of these names."""

    kernel: Cells
    loops: Sequence[Cells] = ()
    findings: Sequence[Cells] = ()


def measure_all(read: Reading, detailed: Mapping[int, bool]) -> list[KernelRecord]:
    """Of the kernels that `read` gives, those at the positions in `detailed`, which says how fully."""
    found: list[KernelRecord] = []
    with gc_pause.paused():
        try:
            for position, function in enumerate(read()):
                if position in detailed:
                    found.append(_guarded(function, detailed[position]))
        except InputError as error:
            found += [_without_verdict(UNREAD, error.cause)] * (len(detailed) - len(found))
    return found


def _guarded(function: Function | InputError, detailed: bool) -> KernelRecord:
    if isinstance(function, InputError):
        return _without_verdict(UNREAD, function.cause)
    try:
        with function.forgetful() as kernel:
            return measure(kernel, detailed)
    except InputError as error:
        return _without_verdict(UNREAD, error.cause)
    except Exception as error:  # a fault on one kernel is counted and shown, and must not lose the others
        return _without_verdict(FAILED, f"{type(error).__name__}: {error}")


def _without_verdict(verdict: str, cause: str) -> KernelRecord:
    return KernelRecord({"verdict": verdict, "cause": cause})


def measure(function: Function, detailed: bool = True) -> KernelRecord:
    shipped, base = analysis.as_shipped(function), analysis.insert(function, LLVM22)
    cycles = shipped.timing()
    row: Cells = {
        "instructions": function.size,
        "occupancy": cycles.waves,
        "verdict": shipped.verdict,
        "waits": len({wait.instruction for wait in waits_by_site(function).values()}),
        "cycles": round(cycles.cycles, 1),
        "stall": round(sum(cycles.stalls.values()), 1),
        **(_strictness(function, cycles) if detailed and shipped.verdict == "safe" else {}),
        "as_shipped": base.as_shipped,
        "verdict_base": base.verdict,
        "speedup_base": _speedup(shipped, base),
        "detailed": detailed,
    }
    results = {
        name: analysis.insert(function, each.pipeline) if each.can_act(function) else base
        for name, each in HEURISTICS.items()
        if (detailed or not each.costly) and (name != BEST or function.size <= LARGEST_FOR_BEST)
    }
    row |= {f"speedup_{name}": _speedup(base, result) for name, result in results.items()}
    broken = (name for name, result in results.items() if base.verdict == "safe" != result.verdict)
    row["broken_by"] = " ".join(broken)
    return KernelRecord(row, _loops(results["relax"], results["relax_unlimited"]), _findings(shipped.report))


def _speedup(base: analysis.Result, other: analysis.Result) -> float | None:
    if base.verdict != "safe" or other.verdict != "safe":
        return None
    before, after = base.timing().cycles, other.timing().cycles
    return round(before / after, _DIGITS) if before and after else 1.0


def _strictness(function: Function, cycles: timing.Timing) -> Cells:
    """The stall at waits that could be looser, and at those that could unless they order memory.

    A wait counts whole if any of its counters could be looser, though another counter may be what stalls.
    """
    loose = [
        use
        for use in verifier.explain_waits(function)
        if use.loosest is None or use.loosest > use.count
        if use.producers  # otherwise the counter has nothing to wait for
    ]
    certain = {use.wait for use in loose if not use.may_order_memory}
    doubtful = {use.wait for use in loose} - certain
    return {
        "waits_too_strict": len(certain),
        "stall_too_strict": round(sum(cycles.stalls.get(wait, 0.0) for wait in certain), 1),
        "stall_may_order": round(sum(cycles.stalls.get(wait, 0.0) for wait in doubtful), 1),
    }


def _loops(at_defaults: analysis.Result, lifted: analysis.Result) -> list[Cells]:
    defaults, without = (
        {each.block: each for each in result.decisions if each.policy == DsRelax.name}
        for result in (at_defaults, lifted)
    )
    return [
        {
            "loop": header,
            **{
                name: round(value, 3)
                for name, value in decision.facts.items()
                if isinstance(value, int | float)
            },
            "refused_by": decision.refused_by,
            "refused_without_thresholds": without[header].refused_by,
        }
        for header, decision in defaults.items()
    ]


def _findings(report: verifier.Report) -> list[Cells]:
    """Alike findings share a row, which has the lines of the first."""
    first: dict[tuple[str, ...], verifier.Finding] = {}
    times: Counter[tuple[str, ...]] = Counter()
    for severity, findings in (("hazard", report.hazards), ("unchecked", report.unchecked)):
        for each in findings:
            key = severity, each.rule, each.kind, each.counter, _opcode(each.producer), _opcode(each.consumer)
            first.setdefault(key, each)
            times[key] += 1
    names = ("severity", "rule", "kind", "counter", "producer", "consumer")
    return [
        dict(zip(names, key, strict=True))
        | {"producer_line": each.producer_line, "line": each.line, "times": times[key]}
        for key, each in first.items()
    ]


def _opcode(instruction: Instruction | None) -> str:
    return instruction.opcode.name if instruction else ""
