"""A control for each parameter of a policy, made from its declaration."""

import math
import re
from collections.abc import Callable
from decimal import Decimal
from html import escape
from typing import Any

import ipywidgets

from waitlab.engine import Parameter

# Steps of a float are not exact: 0.1 + 0.2 must reach the policy as 0.3.
_DIGITS = 12
# A decimal comma, as in 0,7. One that could also separate thousands, as in 1,000, is refused.
_DECIMAL_COMMA = re.compile(r"(?!-?[1-9]\d{0,2},\d{3}$)-?\d*,\d+")


def is_number(parameter: Parameter) -> bool:
    return parameter.kind in (int, float)


def limits(parameter: Parameter) -> tuple[float, float, float]:
    """A slider's least value, greatest value and step: as declared, or else a range around the default."""
    default = parameter.default or 0
    low, high = parameter.bounds
    if parameter.span:
        low, high = parameter.span
    elif not math.isfinite(high - low):
        reach = 4 * abs(default)
        if parameter.kind is int:
            reach = max(reach, 16)
        elif default == 0 or 0.1 <= abs(default) <= 1:
            reach = 1
        low, high = max(low, -reach if default < 0 else 0), min(high, reach)
    if parameter.step or parameter.kind is int:
        return parameter.kind(low), parameter.kind(high), parameter.step or 1
    return low, high, 10.0 ** -max(_decimals(default), 1 - math.floor(math.log10(high - low or 1) - 0.5))


def axis_values(parameter: Parameter, current: float | None, most: int) -> list[float]:
    """About `most` evenly spaced stops of the slider, with its default and `current` among them."""
    low, high, step = limits(parameter)
    steps = round((high - low) / step)
    stride = max(1, math.ceil(steps / (most - 1)))
    # Counting from the default keeps the spacing even around it.
    first = round(((parameter.default or low) - low) / step) % stride
    stops = {round(low + at * step, _DIGITS) for at in range(first, steps + 1, stride)}
    return sorted(
        parameter.kind(value) for value in stops | {parameter.default, current} if value is not None
    )


def spell(value: object) -> str:
    """A parameter's value as the panel shows it."""
    if isinstance(value, bool):
        return "on" if value else "off"
    return "unlimited" if value is None else str(value)


def _decimals(number: float) -> int:
    return max(0, -int(Decimal(str(number)).normalize().as_tuple().exponent))


class Control:
    """One parameter's input, with its default beside it. `changed` is called whenever the value changes.

    A slider's own readout reads "0,7" as 0 and clamps without a word, so a number is typed in a box beside
    it, and passed to `typed`.
    """

    def __init__(
        self, parameter: Parameter, changed: Callable[[], None], typed: Callable[[str], None] | None = None
    ) -> None:
        self.parameter, self._typed = parameter, typed
        self.input = _input(parameter)
        self.input.add_class(f"wb-{parameter.name}")
        self._unlimited = ipywidgets.Checkbox(parameter.optional, description="unlimited", indent=False)
        self._unlimited.add_class("wb-unlimited")
        self._default = ipywidgets.HTML().add_class("wb-default")
        self._box = ipywidgets.Text(continuous_update=False).add_class("wb-number")
        parts = [
            self.input,
            *([self._box] if is_number(parameter) else []),
            *([self._unlimited] if parameter.optional else []),
            self._default,
        ]
        self.widget = ipywidgets.HBox(parts).add_class("wb-control")

        def on_change(_: object) -> None:
            self._mark_default()
            changed()

        self.input.observe(on_change, "value")
        self._unlimited.observe(on_change, "value")
        self._box.observe(lambda _: self._on_typed(), "value")
        self._mark_default()

    @property
    def value(self) -> Any:
        if self._unlimited.value:
            return None
        return round(self.input.value, _DIGITS) if self.parameter.kind is float else self.input.value

    @value.setter
    def value(self, value: Any) -> None:
        value = self.parameter.check(value, "policy")
        self._unlimited.value = value is None
        if value is None:
            return
        if is_number(self.parameter):
            # A slider's limits are only a suggestion, so it stretches where it would otherwise clamp.
            self.input.min, self.input.max = min(self.input.min, value), max(self.input.max, value)
        if self.parameter.kind is float:
            self.input.readout_format = f".{max(_decimals(self.input.step), min(_decimals(value), 6))}f"
        self.input.value = value

    @property
    def _readout(self) -> str:
        return f"{round(self.input.value, _DIGITS):.{_DIGITS}g}" if is_number(self.parameter) else ""

    def _on_typed(self) -> None:
        if self._typed and (text := self._box.value.strip()) != self._readout:
            self._typed(text.replace(",", ".") if _DECIMAL_COMMA.fullmatch(text) else text)
            self._box.value = self._readout

    def _mark_default(self) -> None:
        default = self.parameter.default
        self.input.disabled = self._box.disabled = self._unlimited.value
        self._box.value = self._readout
        (self.widget.remove_class if self.value == default else self.widget.add_class)("wb-moved")
        text = "" if self.parameter.optional else escape(f"default {spell(default)}")
        if is_number(self.parameter) and default is not None and self.input.max > self.input.min:
            at = (default - self.input.min) / (self.input.max - self.input.min)
            tick = f"wb-tick-{self.input.model_id}"
            self.input.add_class(tick)
            text += f"<style>.{tick} .noUi-base::before {{ content: ''; left: {at:.2%} }}</style>"
        self._default.value = text


def _input(parameter: Parameter) -> Any:
    shared: dict[str, Any] = {"description": parameter.label, "tooltip": parameter.help or parameter.name}
    if parameter.kind is bool:
        return ipywidgets.Checkbox(parameter.default, **shared)
    if parameter.choices:
        return ipywidgets.Dropdown(options=parameter.choices, value=parameter.default, **shared)
    if parameter.kind is str:
        return ipywidgets.Text(parameter.default, continuous_update=False, **shared)
    low, high, step = limits(parameter)
    value = high if parameter.optional else parameter.default
    shared |= {"min": min(low, value), "max": max(high, value), "step": step, "continuous_update": False}
    if parameter.kind is int:
        return ipywidgets.IntSlider(value, **shared)
    return ipywidgets.FloatSlider(value, readout_format=f".{_decimals(step)}f", **shared)
