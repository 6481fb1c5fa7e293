"""What can be drawn: a function, a result, a comparison or a verifier's report, all reduced to one shape."""

from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from waitlab import __version__, analysis, verifier
from waitlab.analysis import Comparison, Result
from waitlab.analysis.result import PlacedWait
from waitlab.errors import WaitlabError
from waitlab.program import Function
from waitlab.report.spelling import waits_name

if TYPE_CHECKING:
    from waitlab.study.conclusions.inspection import Verification

Drawable: TypeAlias = "Function | Result | Comparison | verifier.Report | Verification"


class Subject(NamedTuple):
    function: Function  # with its waits
    original: Function | None = None  # whose fences must hold
    hazards: tuple[verifier.Finding, ...] = ()
    pipeline: str = ""
    comparison: Comparison | None = None
    result: Result | None = None

    @property
    def name(self) -> str:
        return f"{self.function.name} on {self.function.target.name}"

    @property
    def provenance(self) -> dict[str, str]:
        baseline = waits_name(self.comparison.base) if self.comparison else ""
        facts = {"kernel": self.name, "baseline": baseline, "policies": self.pipeline}
        return {"version": f"waitlab {__version__}", **facts}


def fenced_input(result: Result) -> Function | None:
    """The code whose fences a result must keep. Code as shipped has none to go by but itself."""
    return None if result.is_shipped else result.insertion.original


def flushes(result: Result) -> list[PlacedWait]:
    """The waits that a policy put before a loop. A fence's wait may stand there too, and is not one."""
    function = result.function
    preheaders = {
        function.blocks[loop.preheader].name for loop in function.cfg.loops if loop.preheader is not None
    }
    ending = (wait for wait in result.waits if wait.before is None or wait.before.opcode.terminator)
    return [wait for wait in ending if wait.policy and wait.block in preheaders]


def subject_of(thing: Drawable) -> Subject:
    """MIR that has not had its waits yet is given those of the default baseline."""
    if isinstance(thing, Comparison):
        return subject_of(thing.candidate)._replace(comparison=thing)
    if isinstance(thing, Result):
        return Subject(
            thing.function, fenced_input(thing), thing.report.hazards, waits_name(thing), result=thing
        )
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
