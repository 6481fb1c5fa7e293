"""What code a result depends on: waitlab's own, and that of a user's policy."""

import dataclasses
import hashlib
import sys
from collections.abc import Iterable
from functools import cache, cached_property
from pathlib import Path
from types import CodeType, FunctionType, ModuleType

import cloudpickle

import waitlab
from waitlab.engine import Pipeline, Policy

_SHOWS_RESULTS_ONLY = ("cli", "report", "widgets", "_bundled")


@cache
def code_digest() -> str:
    """Of waitlab's source and data, so that no result outlives the code that gave it."""
    root = Path(waitlab.__file__).parent
    digest = hashlib.sha256(waitlab.__version__.encode())
    for package in sorted(root.iterdir()):
        if package.name not in _SHOWS_RESULTS_ONLY:
            for path in sorted(package.rglob("*")):
                if path.suffix in (".py", ".toml", ".gz"):
                    digest.update(path.relative_to(root).as_posix().encode() + path.read_bytes())
    return digest.hexdigest()[:16]


def family_of(baseline: Pipeline, candidate: Pipeline) -> str | None:
    """A key for the baseline and the candidate's policies; None if one was defined in a cell."""
    fingerprints = [fingerprint(type(policy)) for policy in (*baseline, *candidate)]
    if None in fingerprints:
        return None
    return hashlib.sha256(
        repr((values_key(baseline.values().values()), len(baseline.policies), fingerprints)).encode()
    ).hexdigest()


def values_key(values: Iterable[object]) -> str:
    """Parameters' values as a key. Text may name a file that the policy reads, such as a latency profile."""
    return repr([(value, _content_named_by(value)) if isinstance(value, str) else value for value in values])


def _content_named_by(text: str) -> str | None:
    try:
        path = Path(text).expanduser()
        return hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else None
    except (OSError, ValueError, RuntimeError):
        return None


def fingerprint(policy: type[Policy]) -> str | None:
    """None for a policy with no file of its own, which can read anything that the session holds."""
    if policy.is_builtin():
        return policy.name
    if any("<locals>" in each.__qualname__ or _source_of(each.__module__) is None for each in _own(policy)):
        return None
    return hashlib.sha256(repr(_Reach([policy]).parts).encode(errors="replace")).hexdigest()


def pickled(value: object, pipelines: Iterable[Pipeline]) -> bytes:
    """`value` with the code of the user's policies in it, since a worker may not have their modules."""
    policies = [type(policy) for pipeline in pipelines for policy in pipeline if not policy.is_builtin()]
    registered = cloudpickle.list_registry_pickle_by_value()
    modules = [sys.modules[name] for name in _Reach(policies).modules - registered if name in sys.modules]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        return bytes(cloudpickle.dumps(value))
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)


def _own(policy: type[Policy]) -> list[type]:
    return [each for each in policy.__mro__ if not _is_fixed(each.__module__)]


def _is_fixed(module: str) -> bool:
    return module.partition(".")[0] in {"waitlab", *sys.stdlib_module_names} - {"__main__"}


def _source_of(module: str) -> Path | None:
    """A policy file is loaded under its path as its name."""
    file = getattr(sys.modules[module], "__file__", None) if module in sys.modules else module
    return Path(file) if module != "__main__" and file and Path(file).is_file() else None


class _Reach:
    """The user's code and values that some policies can reach.

    Both the files and what is in memory count: a file may have been edited since it was imported, and a
    constant may have been changed since, or taken from the environment.
    """

    def __init__(self, policies: list[type[Policy]]) -> None:
        self.parts: list[object] = []
        self.modules: set[str] = set()
        self._packages = {each.__module__.partition(".")[0] for policy in policies for each in _own(policy)}
        self._seen: dict[int, object] = {}
        self._visit(policies)

    def _visit(self, value: object) -> None:
        if isinstance(value, int | float | str | bytes | None):
            self.parts.append(value)
        elif id(value) not in self._seen:
            self._seen[id(value)] = value
            for inner in self._inside(value):
                self._visit(inner)

    def _inside(self, value: object) -> Iterable[object]:
        if isinstance(value, ModuleType):
            return _named(value) if self._enter(value.__name__) else ()
        if isinstance(value, type | FunctionType) and not self._enter(value.__module__ or ""):
            return [value.__qualname__]
        match value:
            case type():
                fields = dataclasses.fields(value) if dataclasses.is_dataclass(value) else ()
                return [
                    value.__qualname__,
                    value.__bases__,
                    [(f.name, f.metadata.get("is_threshold")) for f in fields],
                    *_named(value),
                ]
            case FunctionType():
                used = [(name, value.__globals__.get(name)) for name in _names_in(value.__code__)]
                cells = [cell.cell_contents for cell in value.__closure__ or ()]
                return [value.__code__, value.__defaults__, value.__kwdefaults__, used, cells]
            case CodeType():
                return [value.co_code, value.co_consts, value.co_names]
            case dict():
                return list(value.items())
            case list() | tuple():
                return [len(value), *value]
            case set() | frozenset():
                return sorted(value, key=repr)
            case property():
                return [value.fget]
            case cached_property():
                return [value.func]
        if hasattr(value, "__wrapped__"):
            return [value.__wrapped__]
        try:
            return [type(value), hashlib.sha256(cloudpickle.dumps(value)).digest()]
        except Exception:
            # Anything may refuse to be pickled. Its address then keeps results from being reused.
            return [type(value), object.__repr__(value)]

    def _enter(self, module: str) -> bool:
        """Note a module, and say whether it is the user's own."""
        self.parts.append(module)
        if _is_fixed(module):
            return False
        source, package = _source_of(module), module.partition(".")[0]
        if (
            source
            and {"site-packages", "dist-packages"} & set(source.parts)
            and package not in self._packages
        ):
            self.parts.append(str(getattr(sys.modules.get(package), "__version__", "")))
            return False
        if source and module not in self.modules:
            self.modules.add(module)
            self.parts.append(source.read_bytes())
        return True


def _named(owner: object) -> list[tuple[str, object]]:
    return [(name, value) for name, value in vars(owner).items() if not name.startswith(("__", "_abc_"))]


def _names_in(code: CodeType) -> list[str]:
    inner = (name for each in code.co_consts if isinstance(each, CodeType) for name in _names_in(each))
    return [*code.co_names, *inner]
