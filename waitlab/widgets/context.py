"""The controls that belong to no policy under study: the baseline, the cycle model and the corpus filters."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path

import ipywidgets

from waitlab import timing
from waitlab.engine import Pipeline, Policy
from waitlab.engine.policy import summary_of
from waitlab.errors import WaitlabError
from waitlab.policies import BASELINES, BUILTIN, baseline_for, describe
from waitlab.study import Corpus
from waitlab.timing.settings import MOST_WAVES
from waitlab.widgets.parts import OpenMenu, Widget, hint, on_change, row
from waitlab.widgets.state import State
from waitlab.words import counted

FILTERS = ("target", "kind", "family")
_OFF, _ALL = "off", "(all)"
_MOST_TRIPS = 10**9

Together = Callable[[], AbstractContextManager[None]]


class _Switch:
    """Whether one policy is in the baseline, and in which form."""

    def __init__(self, policy: type[Policy]) -> None:
        forms = policy.parameter("form").choices if "form" in policy.parameters() else ()
        self._choices: dict[str, Policy | None] = {_OFF: None}
        self._choices |= {form: replace(policy(), **{"form": form}) for form in forms} or {"on": policy()}
        for released in (each[policy] for each in BASELINES.values() if policy in each):
            self._label(released)
        summary = summary_of(policy)
        self.menu = ipywidgets.Dropdown(options=list(self._choices), description=policy.name, tooltip=summary)

    @property
    def value(self) -> Policy | None:
        return self._choices[self.menu.value]

    @value.setter
    def value(self, policy: Policy | None) -> None:
        label = self._label(policy)
        if label not in self.menu.options:
            self.menu.options = list(self._choices)
        self.menu.value = label

    def _label(self, policy: Policy | None) -> str:
        """Its entry in the menu, which is made if there is none."""
        if policy not in self._choices.values():
            self._choices[str(policy)] = policy
        return next(label for label, each in self._choices.items() if each == policy)


class Context:
    def __init__(self, corpus: Corpus, changed: Callable[[], None], together: Together) -> None:
        """Controls that move within `together` are followed by one refresh."""
        self._changed, self._together, self._corpus = changed, together, corpus
        self._versions: dict[int, Pipeline] = dict(BASELINES)  # each with the counting rules to use
        self.switches: dict[str, _Switch] = {}
        self._baseline = ipywidgets.Box().add_class("wb-switches")
        for policy in BUILTIN.values():
            self._add_switch(policy)
        self.llvm = ipywidgets.Dropdown(
            options=[(each.name, version) for version, each in BASELINES.items()],
            description="Compiler",
            tooltip="The version of LLVM that inserts the waits, and that the policy is added to",
        ).add_class("wb-llvm")
        self.shipped = ipywidgets.Dropdown(
            options=[("its own waits", False), ("the shipped waits", True)],
            description="Compare with",
            tooltip="Shipped waits are those that assembly and code objects have in their files",
        ).add_class("wb-shipped")
        self._profile = OpenMenu(
            options=[(name, name) for name in timing.PROFILES],
            value=timing.DEFAULT_PROFILE,
            description="Latencies",
        )
        self._trips = ipywidgets.BoundedIntText(
            timing.DEFAULT_TRIPS, min=1, max=_MOST_TRIPS, description="Trips a loop"
        )
        counts = [(str(count), count) for count in range(1, MOST_WAVES + 1)]
        self._waves = ipywidgets.Dropdown(
            options=[("each kernel's occupancy", timing.OWN_OCCUPANCY), *counts], description="Waves a SIMD"
        ).add_class("wb-waves")
        self.lists = {column: _list_of(corpus, column) for column in FILTERS}
        on_change(changed, self.shipped, self._profile, self._trips, self._waves, *self.lists.values())
        self.llvm.observe(lambda change: self._on_version(change.old, change.new), "value")
        parts = [
            ipywidgets.HTML(hint("Baseline. The candidate is this, with the policy above added.")),
            row(self.llvm, self.shipped),
            self._baseline,
            ipywidgets.HTML(hint("Cycle model. Its cycles are modelled, not measured.")),
            row(self._profile, self._trips, self._waves),
            ipywidgets.HTML(hint("Corpus. Hold Ctrl, or Command on a Mac, to pick several.")),
            row(*self.lists.values()),
        ]
        self.widget = ipywidgets.Accordion([ipywidgets.VBox(parts)], titles=("",))

    @property
    def inputs(self) -> dict[str, Widget]:
        """In the order in which to set them: a change of version moves the switches."""
        return {
            "llvm": self.llvm,
            **{f"baseline.{name}": each.menu for name, each in self.switches.items()},
            "shipped": self.shipped,
            "profile": self._profile,
            "trips": self._trips,
            "waves": self._waves,
            **self.lists,
        }

    @property
    def baseline(self) -> Pipeline:
        chosen = (each.value for each in self.switches.values() if each.value is not None)
        return self._versions[self.llvm.value].with_policies(chosen)

    @baseline.setter
    def baseline(self, baseline: Pipeline) -> None:
        self.llvm.value = baseline_for(baseline).llvm
        self._versions[baseline.llvm] = baseline
        for policy in baseline:
            if policy.name not in self.switches:
                self._add_switch(type(policy))
        for name, switch in self.switches.items():
            switch.value = _policy_in(baseline, name)

    @property
    def model(self) -> tuple[str, int, int | str]:
        """The profile's name or file, the trips and the waves."""
        return self._profile.value, self._trips.value, self._waves.value

    def use_model(self, model: timing.Model) -> None:
        self._profile.choose(model.profile.origin)
        self._trips.max = max(self._trips.max, model.trips)
        self._trips.value, self._waves.value = model.trips, model.waves or timing.OWN_OCCUPANCY

    def describe(self, state: State) -> None:
        """Put what is chosen on the bar, which shows while the controls are folded away."""
        baseline = describe(state.baseline)
        if state.shipped:
            baseline = f"the shipped waits; the candidate is on {baseline}"
        waves = "own occupancy" if state.waves == timing.OWN_OCCUPANCY else counted(int(state.waves), "wave")
        model = f"{Path(state.profile).name} latencies, {counted(state.trips, 'trip')}, {waves}"
        given = "; ".join(", ".join(each) for each in state.filters.values()) or f"all {len(self._corpus):,}"
        added = f"{sum(len(each.corpus) for each in state.added):,} added"
        kernels = (
            f"only the {added}" if state.only_added else f"{given}, and {added}" if state.added else given
        )
        kernels += " (final code only)" * state.shipped
        self.widget.titles = (f"Baseline: {baseline}.  Model: {model}.  Corpus: {kernels}.",)

    @property
    def filters(self) -> dict[str, tuple[str, ...]]:
        chosen = {column: each.value for column, each in self.lists.items()}
        return {column: values for column, values in chosen.items() if values and _ALL not in values}

    def checked(self, filters: Mapping[str, str | Iterable[str] | None]) -> dict[str, tuple[str, ...]]:
        """Filters as a user gives them, as the lists take them. None stands for all."""
        found = {}
        for column, given in filters.items():
            if column not in FILTERS:
                raise WaitlabError(f"the panel filters by {', '.join(FILTERS)}, not by '{column}'")
            values = (given,) if isinstance(given, str) else tuple(given or ())
            for value in values:
                self._corpus.filter(**{column: value})  # it names a value that no kernel has
            found[column] = values or (_ALL,)
        return found

    def _on_version(self, old: int, new: int) -> None:
        """Policies that were as the old version has them follow the new one. The user's own choices stay."""
        with self._together():
            for name, switch in self.switches.items():
                if switch.value == _policy_in(BASELINES[old], name):
                    switch.value = _policy_in(BASELINES[new], name)

    def _add_switch(self, policy: type[Policy]) -> None:
        switch = self.switches[policy.name] = _Switch(policy)
        on_change(self._changed, switch.menu)
        self._baseline.children += (switch.menu,)


def _policy_in(pipeline: Pipeline, name: str) -> Policy | None:
    return next((policy for policy in pipeline if policy.name == name), None)


def _list_of(corpus: Corpus, column: str) -> Widget:
    counts = corpus.column(column).value_counts().sort_index()
    options = [(f"all ({len(corpus):,})", _ALL), *((f"{name} ({n:,})", name) for name, n in counts.items())]
    return ipywidgets.SelectMultiple(options=options, value=(_ALL,), description=column.capitalize(), rows=8)
