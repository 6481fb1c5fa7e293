"""The controls that belong to no policy under study: the baseline, the cycle model and the corpus filters."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

import ipywidgets

from waitlab import timing
from waitlab.engine import Pipeline, Policy
from waitlab.engine.policy import summary_of
from waitlab.errors import WaitlabError
from waitlab.policies import BUILTIN
from waitlab.study import Corpus
from waitlab.widgets.parts import Widget, hint, on_change, row

FILTERS = ("target", "kind", "family")
_OFF, _ALL = "off", "(all)"
_MOST_TRIPS = 10**9


class _Switch:
    """Whether one policy is in the baseline, and in which form."""

    def __init__(self, policy: type[Policy]) -> None:
        forms = policy.parameter("form").choices if "form" in policy.parameters() else ()
        self._choices: dict[str, Policy | None] = {_OFF: None}
        self._choices |= {form: replace(policy(), **{"form": form}) for form in forms} or {"on": policy()}
        summary = summary_of(policy)
        self.menu = ipywidgets.Dropdown(options=list(self._choices), description=policy.name, tooltip=summary)

    @property
    def value(self) -> Policy | None:
        return self._choices[self.menu.value]

    @value.setter
    def value(self, policy: Policy | None) -> None:
        if policy not in self._choices.values():
            self._choices[str(policy)] = policy
            self.menu.options = list(self._choices)
        self.menu.value = next(label for label, each in self._choices.items() if each == policy)


class Context:
    def __init__(self, corpus: Corpus, changed: Callable[[], None]) -> None:
        self._changed, self._corpus = changed, corpus
        self.switches: dict[str, _Switch] = {}
        self._baseline = ipywidgets.Box().add_class("wb-switches")
        for policy in BUILTIN.values():
            self._add_switch(policy)
        self._profile = ipywidgets.Dropdown(
            options=timing.PROFILES, value=timing.DEFAULT_PROFILE, description="Latencies"
        )
        self._trips = ipywidgets.BoundedIntText(
            timing.DEFAULT_TRIPS, min=1, max=_MOST_TRIPS, description="Trips a loop"
        )
        self.lists = {column: _list_of(corpus, column) for column in FILTERS}
        on_change(changed, self._profile, self._trips, *self.lists.values())
        parts = [
            ipywidgets.HTML(hint("Baseline. The candidate is this, with the policy above added.")),
            self._baseline,
            ipywidgets.HTML(hint("Cycle model. No cycle here was measured on a GPU.")),
            row(self._profile, self._trips),
            ipywidgets.HTML(hint("Corpus. Hold Ctrl, or Command on a Mac, to pick several.")),
            row(*self.lists.values()),
        ]
        self.widget = ipywidgets.Accordion([ipywidgets.VBox(parts)], titles=("",))

    @property
    def baseline(self) -> Pipeline:
        return Pipeline(each.value for each in self.switches.values() if each.value is not None)

    @baseline.setter
    def baseline(self, baseline: Pipeline) -> None:
        for policy in baseline:
            if policy.name not in self.switches:
                self._add_switch(type(policy))
        present = {policy.name: policy for policy in baseline}
        for name, switch in self.switches.items():
            switch.value = present.get(name)

    @property
    def profile(self) -> str:
        return str(self._profile.value)

    @profile.setter
    def profile(self, origin: str) -> None:
        self._profile.options = tuple(dict.fromkeys((*self._profile.options, origin)))
        self._profile.value = origin

    @property
    def trips(self) -> int:
        return int(self._trips.value)

    @trips.setter
    def trips(self, trips: int) -> None:
        self._trips.max = max(self._trips.max, trips)
        self._trips.value = trips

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

    def _add_switch(self, policy: type[Policy]) -> None:
        switch = self.switches[policy.name] = _Switch(policy)
        on_change(self._changed, switch.menu)
        self._baseline.children += (switch.menu,)


def _list_of(corpus: Corpus, column: str) -> Widget:
    counts = corpus.column(column).value_counts().sort_index()
    options = [(f"all ({len(corpus):,})", _ALL), *((f"{name} ({n:,})", name) for name, n in counts.items())]
    return ipywidgets.SelectMultiple(options=options, value=(_ALL,), description=column.capitalize(), rows=8)
