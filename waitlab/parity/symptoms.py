"""What makes a function worth a bug report: a difference from llc, a crash of llc, or a hazard."""

from collections.abc import Iterable

from waitlab import engine, verifier
from waitlab.engine import Pipeline
from waitlab.engine.policy import unlimited
from waitlab.formats import Source
from waitlab.parity.comparison import compare
from waitlab.parity.reducer import Symptom
from waitlab.policies import BUILTIN, LLVM22, DsRelax, LlvmFixes, describe
from waitlab.policies.ds_relax.policy import PROPOSED_FORMS
from waitlab.program import Function

# The verifier's rules for races that a program must prevent itself. Wait insertion is not to blame for them.
PROGRAM_RACES = ("lds-across-barrier", "async-copy")
_GOES_WITH = {"multi_block": {"ds_relax.form": "flush"}}


def mismatch(crash: bool, program: str | None, time_limit: float, baseline: Pipeline = LLVM22) -> Symptom:
    """A difference from llc or, with `crash`, a crash of llc."""

    def shown(source: Source) -> str:
        comparison = compare(source, program, time_limit, baseline)[0]
        return str(comparison) if comparison.shows(crash) else ""

    return shown


def hazard(function: Function, pipeline: Pipeline) -> Symptom | None:
    """A hazard of the same rule and counter as the first that `pipeline` leaves in `function`, if any."""
    found = _report(function, pipeline).hazards

    def shown(source: Source) -> str:
        for each in _report(source.functions[0], pipeline).hazards:
            if (each.kind, each.rule, each.counter) == (found[0].kind, found[0].rule, found[0].counter):
                return f"{source.file}:{each.line}: a hazard under {describe(pipeline)}:\n    {each.message}"
        return ""

    return shown if found else None


def first_hazard(
    function: Function, pipelines: Iterable[Pipeline]
) -> tuple[Pipeline, verifier.Report] | None:
    """The first of `pipelines` that leaves a hazard in `function`, with the verifier's report."""
    if "naked" in function.attributes:  # a naked function must do its own waits on entry
        return None
    seen = set()
    for pipeline in pipelines:
        result = engine.insert(function, pipeline).function
        if result.content not in seen and (report := judge(result, function, pipeline)).hazards:
            return pipeline, report
        seen.add(result.content)
    return None


def _report(function: Function, pipeline: Pipeline) -> verifier.Report:
    return judge(engine.insert(function, pipeline).function, function, pipeline)


def judge(result: Function, function: Function, pipeline: Pipeline) -> verifier.Report:
    """The verifier's report on what `pipeline` made of `function`, without the program's own races."""
    # gfx1250 has no encoding for S_BARRIER, so the hardware does not say whether it needs a drain. Accept
    # what this version of LLVM assumes.
    backs_off = pipeline.counting.gfx1250_backs_off and function.target.split_counters
    return verifier.check(result, function, without=(*PROGRAM_RACES, *["barrier-drain"] * backs_off))


def safe_pipelines(baseline: Pipeline = LLVM22) -> list[Pipeline]:
    """A baseline with its fixes: alone, and with one thing changed that is not documented as unsafe.

    The changes are each policy taken out, each added, and each other choice of one of its parameters.
    """
    fixed = baseline + LlvmFixes
    pipelines = [fixed, *(fixed.without(policy) for policy in baseline)]
    for policy in BUILTIN.values():
        if policy is not LlvmFixes:
            # Thresholds are set so that they refuse nothing, or a policy would seldom act on random code.
            declared = policy.parameters().values()
            base = fixed + unlimited(policy())
            pipelines += [base] + [
                base.set({f"{policy.name}.{p.name}": choice, **_GOES_WITH.get(p.name, {})})
                for p in declared
                for choice in ((not p.default,) if p.kind is bool else p.choices)
                if not (policy is DsRelax and choice in PROPOSED_FORMS)
            ]
    return list(dict.fromkeys(pipelines))
