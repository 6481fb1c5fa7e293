"""The places where a policy can act, and what it is shown there."""

import difflib
import traceback
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from waitlab.engine.scoreboard import Counts, Scoreboard
from waitlab.errors import InputError, PolicyError
from waitlab.program import Function, Instruction, Loop

if TYPE_CHECKING:
    from waitlab.engine.run import Run

_HOOKS = ("start", "rules", "prepare", "flush", "adjust", "finish")
_PACKAGE = Path(__file__).parents[1]


class Preheader(NamedTuple):
    """A loop's preheader on the solver's first visit."""

    function: Function
    loop: Loop
    state: Scoreboard  # at its first terminator, or its end; a copy


class StateView:
    """The solver's own scoreboard, which may be asked but not changed. `copy` gives one that may be."""

    __slots__ = ("_board",)
    _QUESTIONS = frozenset(
        (
            *("target", "rules", "issued", "outstanding", "pending", "kinds", "idle", "pending_copies"),
            *("unordered", "on_other_paths", "demand", "prune", "prune_soft", "partial", "copy"),
        )
    )

    def __init__(self, board: Scoreboard) -> None:
        self._board = board

    def __getattr__(self, name: str) -> Any:
        if name not in self._QUESTIONS:
            raise AttributeError(f"request.state is read-only and has no '{name}'; try request.state.copy()")
        return getattr(self._board, name)

    def __repr__(self) -> str:
        return repr(self._board)


class Request(NamedTuple):
    """What the solver wants before an instruction, on one visit."""

    function: Function
    block: int
    instruction: Instruction
    counts: Counts
    state: StateView


class Hooks:
    """Override any of these. Each may return None to leave things as they are."""

    adjusts_idle: ClassVar[bool] = False  # whether `adjust` also sees instructions that want no wait

    def __init_subclass__(cls) -> None:
        for warning in misspelt_hooks(cls):
            warnings.warn(warning, stacklevel=3 if hasattr(cls, "start") else 2)

    def rules(self, run: "Run") -> Mapping[str, object] | None:
        """Fields of `Rules` to set. It is an error for two policies to set one differently."""
        return None

    def prepare(self, run: "Run", function: Function) -> Function | None:
        """Rewrite the function before the solver. `run.trial` tries a rewrite out."""
        return None

    def flush(self, preheader: Preheader) -> Counts | None:
        """A wait for the end of a preheader. It is asked once, and the answer is kept for later visits."""
        return None

    def adjust(self, request: Request) -> Counts | None:
        """Counts to use in place of `request.counts`. Waits already in the code are merged in afterwards."""
        return None

    def finish(self, run: "Run", function: Function) -> Function | None:
        """Rewrite the function after the fixed point."""
        return None


def misspelt_hooks(cls: type[Hooks]) -> list[str]:
    """A warning for each method that is nearly named like a hook. Its policy would seem to change nothing."""
    unused = [hook for hook in _HOOKS if hook not in vars(cls)]
    return [
        f"{cls.__name__}.{name} is no hook, so waitlab never calls it; did you mean {meant}?"
        for name, member in vars(cls).items()
        if callable(member) and not name.startswith("_") and name not in _HOOKS
        for meant in difflib.get_close_matches(name.lower(), unused, 1, cutoff=0.75)
    ]


class Active(NamedTuple):
    """A policy's name, and the hooks that its `start` gave for one kernel."""

    name: str
    hooks: Hooks

    def has(self, hook: str) -> bool:
        return getattr(type(self.hooks), hook) is not getattr(Hooks, hook)


@contextmanager
def blaming(policy: str, function: Function) -> Iterator[None]:
    """Name the policy and the kernel in anything that a hook raises."""
    try:
        yield
    except (PolicyError, InputError):
        raise
    except (Exception, SystemExit) as error:
        raise failure(policy, function, error) from error


def failure(policy: str, function: Function, error: BaseException) -> PolicyError:
    """What a hook raised, with the last line that ran in the hook's own file."""
    frames = traceback.extract_tb(error.__traceback__)
    users = [f for f in frames if f.name != "__exit__" and not Path(f.filename).is_relative_to(_PACKAGE)]
    last = next((frame for frame in reversed(users) if frame.filename == users[0].filename), None)
    line = (
        f"\n  {last.filename}:{last.lineno}: in {last.name}: {last.line or ''}".rstrip(": ") if last else ""
    )
    cause = "it called sys.exit" if isinstance(error, SystemExit) else f"{type(error).__name__}: {error}"
    return PolicyError(f"the policy {policy} failed on {function.name} ({function.file}): {cause}{line}")
