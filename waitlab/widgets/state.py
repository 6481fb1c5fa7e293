"""What the panel's controls say, as plain values and as code."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from waitlab import policies, timing
from waitlab.engine import Pipeline, Policy
from waitlab.engine.policy import changed_values
from waitlab.errors import WaitlabError
from waitlab.policies import baseline_for
from waitlab.study import Corpus, Study, sweep
from waitlab.study.conclusions.shipped import final_code
from waitlab.study.running.grid import SHIPPED
from waitlab.widgets.added import Added
from waitlab.widgets.recipes import call

# What shown code may use, and the import that each needs.
_IMPORTS = {
    "display(": "from IPython.display import display",
    "figures.": "from waitlab.report import figures",
    "graphs.": "from waitlab.report import graphs",
    "views.": "from waitlab.report import views",
    "rows_with(": "from waitlab.report.search import rows_with",
    "racing_first(": "from waitlab.report.tables.marks import racing_first",
    "Corpus.": "from waitlab.study import Corpus",
    "final_code(": "from waitlab.study.conclusions.shipped import final_code",
    "waits_with_addresses(": "from waitlab.study.conclusions.shipped import waits_with_addresses",
    "loops_with_nearest(": "from waitlab.study.conclusions.nearest import loops_with_nearest",
    "Model(": "from waitlab.timing import Model",
}


@dataclass(frozen=True)
class State:
    policy: Policy
    baseline: Pipeline  # what the policy is added to
    shipped: bool  # whether the candidate is compared with each file's own waits, and not with the baseline's
    profile: str
    trips: int
    waves: int | str
    filters: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # by column of the manifest
    added: tuple[Added, ...] = ()  # no filter removes them
    only_added: bool = False

    @property
    def model(self) -> timing.Model:
        return timing.Model(self.profile, self.trips, self.waves)

    @property
    def model_code(self) -> str:
        return call("Model", repr(self.profile), trips=self.trips, waves=self.waves)

    def kernels(self, given: Corpus) -> Corpus:
        start = Corpus([]) if self.only_added else given.filter(**self.filters) if self.filters else given
        corpus = sum((each.corpus for each in self.added), start)
        if not len(corpus) and self.filters:
            raise WaitlabError("no kernel passes all of the corpus filters; widen one")
        if self.shipped and not corpus.has_final_code:
            raise WaitlabError(
                "only assembly and code objects have shipped waits, and there are none here; "
                "add some under Add kernels, or compare with LLVM's waits"
            )
        return final_code(corpus) if self.shipped else corpus

    def sweep(self, kernels: Corpus, **options: Any) -> Study:
        baseline = SHIPPED if self.shipped else self.baseline
        return sweep(kernels, self.baseline + self.policy, baseline=baseline, profile=self.model, **options)

    def code(self, corpus: str | None, more: Sequence[str] = ()) -> str:
        """Python that makes this state's `study` from the expression `corpus`, and goes on with `more`.

        With no corpus it makes only the `baseline`.
        """
        if corpus is None:
            return self._program(f"baseline = {self._baseline_code}", *more)
        filters = call("corpus.filter", **self._filter_arguments)
        given = [f"corpus = {corpus}", *([f"corpus = {filters}"] if self.filters else [])]
        added = [each.code for each in self.added]
        return self._program(
            *([f"corpus = {' + '.join(added)}"] if self.only_added else given),
            *(f"corpus += {each}" for each in added if not self.only_added),
            *(["corpus = final_code(corpus)"] if self.shipped else []),
            f"baseline = {self._baseline_code}",
            f"policy = {_constructor(self.policy)}",
            f"study = {self.sweep_code()}",
            *more,
        )

    def sweep_code(self, *more: str) -> str:
        sides = (
            ("baseline + policy", f"baseline={SHIPPED!r}")
            if self.shipped
            else ("policy", "baseline=baseline")
        )
        return call("wl.sweep", "corpus", *sides, *more, f"profile={self.model_code}")

    def panel_code(self, corpus: str, more: Sequence[str] = ()) -> str:
        """Python that makes a `panel` in this state, goes on with `more`, and shows it."""
        options: dict[str, Any] = {"shipped": True} if self.shipped else {}
        options |= {
            "profile": self.profile,
            "trips": self.trips,
            "waves": self.waves,
            **self._filter_arguments,
        }
        arguments = (_constructor(self.policy), corpus, self._baseline_code)
        return self._program(
            f"panel = {call('wl.Workbench', *arguments, **options)}",
            *(call("panel.add", repr(each.path), **each.options) for each in self.added),
            *more,
            "panel",
        )

    @property
    def _filter_arguments(self) -> dict[str, Any]:
        return {column: list(values) for column, values in self.filters.items()}

    @property
    def _baseline_code(self) -> str:
        dropped, added = _against_llvm(self.baseline)
        without = f".without({', '.join(type(each).__name__ for each in dropped)})" if dropped else ""
        return " + ".join([_release_code(self.baseline) + without, *map(_constructor, added)])

    def _program(self, *lines: str) -> str:
        dropped, added = _against_llvm(self.baseline)
        classes = {type(each) for each in (self.policy, *dropped, *added)}
        imported = [
            _release_code(self.baseline).partition("(")[0],
            *sorted(each.__name__ for each in classes if each.is_builtin()),
        ]
        own = sorted(each.__name__ for each in classes if not each.is_builtin())
        heading = [
            "import waitlab as wl",
            f"from waitlab.policies import {', '.join(imported)}",
            *_imports_for(lines),
            "",
            *(f"# {name} is your own policy: define or import it first." for name in own),
        ]
        return "\n".join([*heading, *lines])


def _imports_for(lines: Iterable[str]) -> list[str]:
    text = "\n".join(lines)
    return [statement for name, statement in _IMPORTS.items() if name in text]


def _release_code(baseline: Pipeline) -> str:
    """Its version of LLVM, by name if it has one."""
    name = f"LLVM{baseline.llvm}"
    return name if hasattr(policies, name) else f"baseline_for({baseline.llvm})"


def _constructor(policy: Policy) -> str:
    return call(type(policy).__name__, **changed_values(policy))


def _against_llvm(baseline: Pipeline) -> tuple[list[Policy], list[Policy]]:
    """The policies of its version of LLVM that `baseline` lacks, and those that it adds or sets otherwise."""
    released = baseline_for(baseline)
    dropped = [each for each in released if each not in baseline]
    return dropped, [each for each in baseline if each not in released.policies]
