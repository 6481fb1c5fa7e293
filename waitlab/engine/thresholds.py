"""Thresholds that remember how they were compared, so that one run can stand for many settings."""

import math
from collections.abc import Mapping
from typing import NoReturn

# For each threshold, named "policy.parameter", the closed range of values that give the same result.
Region = Mapping[str, tuple[float, float]]


class Threshold:
    """Stands in for a number while its policy runs. It can be compared and printed, and nothing else."""

    __slots__ = ("_prints_blank", "_value", "high", "low", "name")

    def __init__(self, name: str, value: float, prints_blank: bool = False) -> None:
        self.name, self._value, self._prints_blank = name, value, prints_blank
        self.low, self.high = -math.inf, math.inf

    def _exactly(self) -> float:
        """The value. Reading it narrows the run's region to this value alone."""
        self.low = self.high = self._value
        return self._value

    def __ge__(self, other: "float | Threshold") -> bool:
        other = _number(other)
        if self._value >= other:
            self.low = max(self.low, other)
            return True
        self.high = min(self.high, math.nextafter(other, -math.inf))
        return False

    def __gt__(self, other: "float | Threshold") -> bool:
        return self >= math.nextafter(_number(other), math.inf)

    def __le__(self, other: "float | Threshold") -> bool:
        return not self > other

    def __lt__(self, other: "float | Threshold") -> bool:
        return not self >= other

    def __format__(self, spec: str) -> str:
        """A built-in policy prints "{name}", for `fill` to replace, so that its reasons suit the whole
        region.
        """
        return f"{{{self.name}}}" if self._prints_blank else format(self._exactly(), spec or "g")

    def __repr__(self) -> str:
        return format(self)

    def _refuse(self, *_: object) -> NoReturn:
        raise TypeError(
            f"{self.name} is a threshold: compare it with <, <=, > or >=, or declare it a parameter"
        )

    __bool__ = __eq__ = __index__ = __float__ = __add__ = __radd__ = __sub__ = __rsub__ = _refuse
    __mul__ = __rmul__ = __truediv__ = __rtruediv__ = _refuse
    __hash__ = object.__hash__


def _number(value: float | Threshold) -> float:
    return value._exactly() if isinstance(value, Threshold) else value


def fill(text: str, values: Mapping[str, object]) -> str:
    """`text` with the blanks that thresholds left in it filled from `values`."""
    if "{" in text:
        for name, value in values.items():
            text = text.replace(f"{{{name}}}", f"{value:g}" if isinstance(value, float) else str(value))
    return text
