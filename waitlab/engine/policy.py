"""A policy: a frozen dataclass whose fields are its parameters and whose methods are hooks."""

import dataclasses
import hashlib
import inspect
import math
import numbers
import re
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

from waitlab.engine.hooks import Hooks
from waitlab.errors import PolicyError
from waitlab.words import suggest

if TYPE_CHECKING:
    from waitlab.engine.run import Run

T = TypeVar("T")

_TRUTH = {
    "true": True,
    "yes": True,
    "on": True,
    "1": True,
    "false": False,
    "no": False,
    "off": False,
    "0": False,
}
_UNLIMITED = ("unlimited", "none")


@dataclass(frozen=True)
class Parameter:
    """All that sliders, the command line, sweeps and captions know about a parameter."""

    name: str
    kind: type  # bool, int, float or str
    default: Any
    help: str = ""
    label: str = ""  # a few words for a slider or a table's header
    choices: tuple[str, ...] = ()
    span: tuple[float, float] | None = None  # a slider's limits, which are only a suggestion
    step: float | None = None
    bounds: tuple[float, float] = (0, math.inf)  # what is accepted
    is_threshold: bool = False
    no_limit: float | None = None  # of a threshold: the value at which it refuses nothing

    @property
    def optional(self) -> bool:
        """Whether None, for "unlimited", is accepted."""
        return self.default is None

    def check(self, value: object, policy: str) -> Any:
        """`value` as this parameter's type. Text is read as it would be typed on the command line."""
        try:
            return self._convert(value.strip() if isinstance(value, str) else value)
        except (ValueError, KeyError, OverflowError, ZeroDivisionError):
            raise PolicyError(f"{policy}.{self.name} must be {self.accepts}, not {value!r}") from None

    def _convert(self, value: Any) -> Any:
        if self.optional and (value is None or str(value).lower() in _UNLIMITED):
            return None
        if self.kind is bool:
            return _TRUTH[str(value).lower()]
        if self.kind is str:
            return self.choices[self.choices.index(value)] if self.choices else str(value)
        if isinstance(value, str):
            numerator, slash, denominator = value.partition("/")
            value = float(numerator) / float(denominator) if slash else float(value)
        if isinstance(value, bool) or not isinstance(value, numbers.Real):
            raise ValueError
        number = self.kind(value)
        if number != value or not self.bounds[0] <= number <= self.bounds[1]:
            raise ValueError
        return number

    @property
    def accepts(self) -> str:
        if self.kind is bool:
            return "true or false"
        if self.kind is str:
            return f"one of {', '.join(self.choices)}" if self.choices else "text"
        low, high = self.bounds
        limits = (f" from {low:g}" if low > -math.inf else "") + (f" to {high:g}" if high < math.inf else "")
        number = "an integer" if self.kind is int else "a number"
        return f"{number}{limits}{' or unlimited' if self.optional else ''}"


def parameter(
    default: T,
    help: str = "",
    *,
    label: str = "",
    choices: Sequence[str] = (),
    span: tuple[float, float] | None = None,
    step: float | None = None,
    bounds: tuple[float, float] = (0, math.inf),
) -> T:
    """Declare a field of a policy, of the type of its default. A default of None is an unlimited count."""
    declared = {
        "help": help,
        "label": label,
        "choices": tuple(choices),
        "span": span,
        "step": step,
        "bounds": bounds,
    }
    return dataclasses.field(default=default, metadata=declared)


def threshold(
    default: T,
    help: str = "",
    *,
    label: str = "",
    span: tuple[float, float] | None = None,
    step: float | None = None,
    bounds: tuple[float, float] = (0, math.inf),
    no_limit: float = 0,
) -> T:
    """Declare a number that the hooks only compare, with <, <=, > or >=.

    A run records its comparisons, and a sweep reuses that run for every setting that gives them the same
    outcomes. So declaring one also promises that the hooks read nothing but their parameters and their
    arguments.
    """
    declared = {
        "help": help,
        "label": label,
        "span": span,
        "step": step,
        "bounds": bounds,
        "no_limit": no_limit,
    }
    return dataclasses.field(default=default, metadata=declared | {"is_threshold": True})


@dataclass(frozen=True)
class Policy(Hooks):
    """Subclass this under `@dataclass(frozen=True)`, declare parameters, and override hooks."""

    name: ClassVar[str]  # the class's name in snake case, unless the class sets it
    order: ClassVar[int] = 0  # policies run by this, then by name, however they are listed
    # The tests that can refuse a loop, in order, each with its label in the table of refusals (the funnel).
    tests: ClassVar[Mapping[str, str]] = {}
    needs_mir: ClassVar[str] = ""  # why it can do nothing with assembly or a code object, if so
    # Set it to let sweeps keep this policy's results. Change it when anything outside its file changes.
    cache_version: ClassVar[str] = ""
    defined_in: ClassVar[tuple[str, str] | None] = None  # a user's file, and its SHA-256 when it was run

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls.defined_in = None if cls.is_builtin() else _file_of(cls.__module__)
        if "name" not in vars(cls):
            cls.name = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", cls.__name__).lower()

    def __post_init__(self) -> None:
        for declared in self.parameters().values():
            object.__setattr__(self, declared.name, declared.check(getattr(self, declared.name), self.name))

    def start(self, run: "Run") -> Hooks | None:
        """The hooks for one kernel: this policy, an object with state for the run, or None to sit out."""
        return self

    @classmethod
    def parameters(cls) -> dict[str, Parameter]:
        return _parameters(cls)  # type: ignore[arg-type]  # mypy takes the instances' hash for the class's

    @classmethod
    def parameter(cls, name: str) -> Parameter:
        if name not in cls.parameters():
            raise PolicyError(f"{cls.name} has no parameter '{name}'{suggest(name, cls.parameters())}")
        return cls.parameters()[name]

    @classmethod
    def is_builtin(cls) -> bool:
        return cls.__module__.startswith("waitlab.")

    def __str__(self) -> str:
        """The name, with the parameters that are not at their defaults."""
        settings = ", ".join(f"{name}={value}" for name, value in changed_values(self).items())
        return f"{self.name}({settings})" if settings else self.name


def _file_of(module: str) -> tuple[str, str] | None:
    """A module's file and its SHA-256, taken now since the file may be edited later. None for a cell."""
    file = getattr(sys.modules.get(module), "__file__", None)
    if file and module not in sys.stdlib_module_names:
        with suppress(OSError):
            return file, hashlib.sha256(Path(file).read_bytes()).hexdigest()
    return None


def changed_values(policy: Policy) -> dict[str, Any]:
    """The parameters that are not at their defaults."""
    values = {name: getattr(policy, name) for name in policy.parameters()}
    return {name: value for name, value in values.items() if value != policy.parameter(name).default}


def summary_of(policy: type[Policy]) -> str:
    """The first paragraph of its docstring, on one line."""
    summary = " ".join(inspect.cleandoc(policy.__doc__ or "").partition("\n\n")[0].split())
    # A dataclass with no docstring is given its signature for one.
    return "" if summary.startswith(f"{policy.__name__}(") else summary


def unlimited(policy: Policy) -> Policy:
    """`policy` with each threshold at the value that refuses nothing."""
    lifted: dict[str, Any] = {p.name: p.no_limit for p in policy.parameters().values() if p.is_threshold}
    return dataclasses.replace(policy, **lifted)


@cache
def _parameters(policy: type[Policy]) -> dict[str, Parameter]:
    own = [
        name for name, kind in vars(policy).get("__annotations__", {}).items() if "ClassVar" not in str(kind)
    ]
    stray = any(isinstance(value, dataclasses.Field) for value in vars(policy).values())
    if stray or (own and "__dataclass_fields__" not in vars(policy)):
        raise PolicyError(f"{policy.__name__} needs @dataclass(frozen=True) and a type on each parameter")
    found = {}
    for field in dataclasses.fields(policy):
        if not isinstance(field.default, bool | int | float | str | None):
            raise PolicyError(f"{policy.name}.{field.name} needs a default: a number, a truth value or text")
        kind = (
            float if field.type in (float, "float") else int if field.default is None else type(field.default)
        )
        declared = {"bounds": (-math.inf, math.inf), **field.metadata}
        declared["label"] = declared.get("label") or field.name.replace("_", " ")
        found[field.name] = Parameter(field.name, kind, field.default, **declared)
    return found
