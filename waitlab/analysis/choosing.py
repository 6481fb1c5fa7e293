"""Policies by name, as the command line and saved studies give them."""

import importlib.util
import sys
from collections.abc import Iterable
from pathlib import Path

from waitlab.engine import Pipeline, Policy
from waitlab.errors import InputError, PolicyError
from waitlab.policies import BUILTIN, LLVM22, baseline_for
from waitlab.words import suggest


def resolve_policy(name: str) -> type[Policy]:
    """A built-in policy, or with "path.py:Name" one that a file defines."""
    file, colon, attribute = name.rpartition(":")
    if not colon and not name.endswith(".py"):
        if name not in BUILTIN:
            raise PolicyError(f"there is no policy '{name}'{suggest(name, BUILTIN)}")
        return BUILTIN[name]
    defined = _policies_in(Path(file if colon else name))
    for policy in defined:
        if attribute in (policy.__name__, policy.name):
            return policy
    names = [policy.__name__ for policy in defined]
    if not colon:
        raise PolicyError(f"name the policy in the file, as in {name}:{names[0] if names else 'MyPolicy'}")
    raise PolicyError(f"{file} defines no policy '{attribute}'{suggest(attribute, names)}")


def _policies_in(path: Path) -> list[type[Policy]]:
    # The module is named by its path and is not importable, so cloudpickle sends its classes by value.
    spec = importlib.util.spec_from_file_location(str(path.resolve()), path)
    if spec is None or not path.is_file():
        raise InputError(str(path), 0, "there is no such Python file")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    try:
        # Not through the loader, whose bytecode cache misses an edit of the same size within a second.
        exec(compile(path.read_bytes(), spec.origin or spec.name, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        raise InputError(
            str(path), _line_of(error, spec.origin), f"{type(error).__name__}: {error}"
        ) from error
    finally:
        del sys.modules[spec.name]
    classes = (
        value for value in vars(module).values() if isinstance(value, type) and issubclass(value, Policy)
    )
    return [policy for policy in classes if policy.__module__ == spec.name]


def _line_of(error: BaseException, file: str | None) -> int:
    line, frame = getattr(error, "lineno", 0) or 0, error.__traceback__
    while frame:
        line = frame.tb_lineno if frame.tb_frame.f_code.co_filename == file else line
        frame = frame.tb_next
    return line


def choose_pipelines(
    without: Iterable[str] = (),
    base: Iterable[str] = (),
    candidate: Iterable[str] = (),
    llvm: int | str = LLVM22.llvm,
) -> tuple[Pipeline, Pipeline]:
    """The baseline and the candidate.

    The baseline is version `llvm` less `without`, plus `base`; the candidate is that plus `candidate`.
    Each addition is a policy, or "policy.parameter=value", which also turns the policy on.
    """
    names = [resolve_policy(name).name for name in without]
    released = baseline_for(llvm)
    baseline = _extended(released.without(*(name for name in names if name in released)), list(base))
    return baseline, _extended(baseline, list(candidate))


def _extended(pipeline: Pipeline, additions: list[str]) -> Pipeline:
    values = {}
    for addition in additions:
        if "=" not in addition and (policy := resolve_policy(addition.strip())).name not in pipeline:
            pipeline = _with(pipeline, policy)
    for addition in additions:
        name, equals, value = (part.strip() for part in addition.partition("="))
        if equals:
            pipeline = with_policy_of(pipeline, name)
            values[name] = value
    return pipeline.set(values)


def with_policy_of(pipeline: Pipeline, parameter: str) -> Pipeline:
    """`pipeline` with the policy that "policy.parameter" belongs to, added if it is not there."""
    policy, dot, _ = parameter.partition(".")
    if not dot:
        raise PolicyError(f"'{parameter}' should be a policy and its parameter, such as ds_relax.min_gain")
    return pipeline if policy in pipeline else _with(pipeline, resolve_policy(policy))


def _with(pipeline: Pipeline, policy: type[Policy]) -> Pipeline:
    """A policy of the baseline comes back in the form that it has there."""
    return pipeline + next((each for each in baseline_for(pipeline) if type(each) is policy), policy)
