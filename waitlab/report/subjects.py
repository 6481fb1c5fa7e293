"""What can be drawn: a function, a result, a comparison or a verifier's report, all reduced to one shape."""

from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from waitlab import __version__, analysis, verifier
from waitlab.analysis import Comparison, Result
from waitlab.errors import WaitlabError
from waitlab.program import Function
from waitlab.report.spelling import pipeline_name

if TYPE_CHECKING:
    from waitlab.study.inspection import Verification

Drawable: TypeAlias = "Function | Result | Comparison | verifier.Report | Verification"


class Subject(NamedTuple):
    function: Function  # with its waits
    original: Function | None = None
    hazards: tuple[verifier.Finding, ...] = ()
    pipeline: str = ""
    comparison: Comparison | None = None

    @property
    def name(self) -> str:
        return f"{self.function.name} on {self.function.target.name}"

    @property
    def provenance(self) -> dict[str, str]:
        baseline = pipeline_name(self.comparison.base.pipeline) if self.comparison else ""
        facts = {"kernel": self.name, "baseline": baseline, "policies": self.pipeline}
        return {"version": f"waitlab {__version__}", **facts}


def subject_of(thing: Drawable) -> Subject:
    """MIR that has not had its waits yet is given those of LLVM 22."""
    if isinstance(thing, Comparison):
        return subject_of(thing.candidate)._replace(comparison=thing)
    if isinstance(thing, Result):
        return Subject(thing.function, thing.original, thing.report.hazards, pipeline_name(thing.pipeline))
    if isinstance(thing, verifier.Report):
        return Subject(thing.function, hazards=thing.hazards)
    if isinstance(thing, Function):
        return subject_of(
            analysis.insert(thing) if analysis.awaits_insertion(thing) else verifier.check(thing)
        )
    reports = list(getattr(thing, "reports", ()))
    if len(reports) != 1:
        given = (
            f"{len(reports)} functions; choose one of .reports" if reports else f"a {type(thing).__name__}"
        )
        raise WaitlabError(f"a picture is of one function, result or comparison, not of {given}")
    return subject_of(reports[0])
