"""What the panel's controls say, as plain values and as code."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from waitlab.engine import Pipeline, Policy
from waitlab.engine.policy import changed_values
from waitlab.errors import WaitlabError
from waitlab.policies import LLVM22, DsFlush, DsRelax
from waitlab.study import Corpus
from waitlab.widgets.recipes import call, corpus_code


class Preset(NamedTuple):
    """A baseline and the form of a policy. It leaves the thresholds alone, so that they can be compared."""

    help: str
    baseline: Pipeline
    values: Mapping[str, Any]

    def holds(self, values: Mapping[str, Any], baseline: Pipeline) -> bool:
        return baseline == self.baseline and self.values.items() <= values.items()


_PRESETS: dict[type[Policy], dict[str, Preset]] = {
    DsRelax: {
        "as proposed": Preset(
            "The rule as it was proposed, which can race, against a compiler without the DS flush",
            LLVM22.without(DsFlush),
            {"form": "stage2"},
        ),
        "safe, on LLVM 22": Preset(
            "The same thresholds behind a flush before the loop, against LLVM 22 as released",
            LLVM22,
            {"form": "safe"},
        ),
    }
}


def presets_of(policy: type[Policy]) -> dict[str, Preset]:
    return next((_PRESETS[base] for base in policy.__mro__ if base in _PRESETS), {})


@dataclass(frozen=True)
class State:
    policy: Policy
    baseline: Pipeline
    profile: str
    trips: int
    filters: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # by column of the manifest
    added: tuple[Corpus, ...] = ()  # uploaded or pasted; no filter removes them

    def kernels(self, given: Corpus) -> Corpus:
        corpus = sum(self.added, given.filter(**self.filters)) if self.filters else sum(self.added, given)
        if not len(corpus) and self.filters:
            raise WaitlabError("no kernel passes all of the corpus filters; widen one")
        return corpus

    def code(self, corpus: str, more: Sequence[str] = ()) -> str:
        """Python that makes this state's `study` from the expression `corpus`, and goes on with `more`."""
        dropped, added = _against_llvm(self.baseline)
        classes = {type(each) for each in (self.policy, *dropped, *added)}
        imported = ["LLVM22", *sorted(each.__name__ for each in classes if each.is_builtin())]
        own = sorted(each.__name__ for each in classes if not each.is_builtin())
        without = f".without({', '.join(type(each).__name__ for each in dropped)})" if dropped else ""
        filters = call("corpus.filter", **{column: list(values) for column, values in self.filters.items()})
        drawing = [name for name in ("figures", "graphs") if any(f"= {name}." in line for line in more)]
        lines = [
            "import waitlab as wl",
            f"from waitlab.policies import {', '.join(imported)}",
            *(f"from waitlab.report import {name}" for name in drawing),
            *(["from waitlab.study import Corpus"] if "Corpus." in corpus else []),
            "",
            *(f"# {name} is your own policy: define or import it first." for name in own),
            f"corpus = {corpus}",
            *([f"corpus = {filters}"] if self.filters else []),
            *(f"corpus += {corpus_code(each)}" for each in self.added),
            f"baseline = {' + '.join(['LLVM22' + without, *map(_constructor, added)])}",
            f"policy = {_constructor(self.policy)}",
            f"study = {self.sweep_code()}",
        ]
        return "\n".join([*lines, *more])

    def sweep_code(self, *more: str) -> str:
        return call(
            "wl.sweep", "corpus", "policy", "baseline=baseline", *more, profile=self.profile, trips=self.trips
        )


def _constructor(policy: Policy) -> str:
    return call(type(policy).__name__, **changed_values(policy))


def _against_llvm(baseline: Pipeline) -> tuple[list[Policy], list[Policy]]:
    """The policies of LLVM 22 that `baseline` lacks, and those that it adds or sets otherwise."""
    dropped = [each for each in LLVM22 if each not in baseline]
    return dropped, [each for each in baseline if each not in LLVM22.policies]
