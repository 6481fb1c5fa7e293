"""The top of the panel: the policy's name, its presets and a control for each parameter."""

import hashlib
from collections.abc import Callable, Mapping
from functools import partial
from html import escape
from pathlib import Path
from typing import Any, NamedTuple

import ipywidgets
from IPython import get_ipython

from waitlab.engine import Pipeline, Policy
from waitlab.engine.hooks import misspelt_hooks
from waitlab.engine.policy import summary_of
from waitlab.errors import WaitlabError
from waitlab.policies import LLVM22, DsFlush, DsRelax
from waitlab.widgets.controls import Control
from waitlab.widgets.parts import Host, Widget, button, on_change, reveal, row
from waitlab.words import suggest


class Preset(NamedTuple):
    """A baseline and the form of a policy. It leaves the thresholds alone, so that they can be compared."""

    help: str
    baseline: Pipeline
    values: Mapping[str, Any]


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


class PolicyForm:
    def __init__(self, policy: type[Policy], host: Host, use_preset: Callable[[str], None]) -> None:
        self.type = policy
        self._presets = next((_PRESETS[base] for base in policy.__mro__ if base in _PRESETS), {})
        self._controls = {
            name: Control(each, host.refresh, partial(_choose_one, host, name))
            for name, each in policy.parameters().items()
        }
        helps = [each.help for each in self._presets.values()]
        self._preset = ipywidgets.ToggleButtons(options=list(self._presets), value=None, tooltips=helps)
        on_change(lambda: use_preset(self._preset.value), self._preset)
        self.title = f"<b>{escape(policy.name)}</b> {escape(summary_of(policy))}"
        reset = button("Reset", lambda: host.choose(self.defaults), "Put every parameter at its default")
        reveal(reset, bool(self._controls))
        heading = row(
            ipywidgets.HTML(self.title).add_class("wb-title"), self._preset.add_class("wb-presets"), reset
        )
        controls = ipywidgets.Box([each.widget for each in self._controls.values()]).add_class("wb-controls")
        self.widget = ipywidgets.VBox([heading, controls])

    @property
    def inputs(self) -> dict[str, Widget]:
        return {f"{self.type.name}.{name}": control for name, control in self._controls.items()}

    @property
    def values(self) -> dict[str, Any]:
        return {name: control.value for name, control in self._controls.items()}

    @property
    def defaults(self) -> dict[str, Any]:
        """Within the preset that holds, if one does."""
        preset = self._presets.get(self._preset.value)
        return {name: each.default for name, each in self.type.parameters().items()} | dict(
            preset.values if preset else {}
        )

    def set(self, values: Mapping[str, object]) -> None:
        """All of them or, if one is refused, none."""
        checked = {
            name: self.type.parameter(name).check(value, self.type.name) for name, value in values.items()
        }
        for name, value in checked.items():
            self._controls[name].value = value

    def preset(self, name: str) -> Preset:
        if name not in self._presets:
            raise WaitlabError(f"{self.type.name} has no preset '{name}'{suggest(name, self._presets)}")
        return self._presets[name]

    def mark_preset(self, baseline: Pipeline) -> None:
        holding = (
            name
            for name, each in self._presets.items()
            if each.baseline == baseline and each.values.items() <= self.values.items()
        )
        self._preset.value = next(holding, None)

    def warnings(self) -> list[str]:
        """What may make the results differ from those that the policy's author expects."""
        stale = (
            f"{self.type.__name__} has been defined again, and these results are of the old one. "
            "Run the panel's cell again: its settings and added kernels are kept."
        )
        return [*[stale] * _is_superseded(self.type), *misspelt_hooks(self.type)]


def _choose_one(host: Host, name: str, value: object) -> None:
    host.choose({name: value})


def _is_superseded(policy: type[Policy]) -> bool:
    """Whether its file has been edited, or its cell run again."""
    if policy.defined_in:
        file, digest = Path(policy.defined_in[0]), policy.defined_in[1]
        return file.is_file() and hashlib.sha256(file.read_bytes()).hexdigest() != digest
    latest = getattr(get_ipython(), "user_ns", {}).get(policy.__qualname__, policy)
    return policy.__module__ == "__main__" and isinstance(latest, type) and latest is not policy
