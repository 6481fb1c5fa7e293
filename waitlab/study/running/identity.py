"""What code a result depends on: waitlab's own, and that of a user's policy.

waitlab cannot know what a user's policy reads or calls, so it caches its results only if the policy sets
`cache_version`.
"""

import hashlib
import sys
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import cloudpickle

import waitlab
from waitlab.engine import Pipeline, Policy

_SHOWS_RESULTS_ONLY = ("cli", "report", "widgets", "_bundled")


@cache
def code_digest() -> str:
    """A hash of waitlab's source and data, so that no cached result outlives the code that gave it."""
    root = Path(waitlab.__file__).parent
    digest = hashlib.sha256(waitlab.__version__.encode())
    for part in sorted(root.iterdir()):
        if part.name not in _SHOWS_RESULTS_ONLY:
            for path in [part, *sorted(part.rglob("*"))]:
                if path.suffix in (".py", ".toml", ".gz"):
                    digest.update(path.relative_to(root).as_posix().encode() + path.read_bytes())
    return digest.hexdigest()[:16]


def users_policies(*pipelines: Pipeline) -> list[type[Policy]]:
    return list(
        dict.fromkeys(type(each) for pipeline in pipelines for each in pipeline if not each.is_builtin())
    )


def policy_files(*pipelines: Pipeline) -> dict[str, str]:
    """For a table's provenance: the file of each user's policy with its hash. Empty if none has a file."""
    described = [
        f"{policy.name} in {Path(file).name} (sha256 {digest[:12]})"
        for policy in users_policies(*pipelines)
        for file, digest in _files_of(policy).items()
    ]
    return {"policy_files": "; ".join(described)} if described else {}


def _files_of(policy: type[Policy]) -> dict[str, str]:
    """Its own file, and those of the policies that it derives from."""
    return dict(each.defined_in for each in policy.__mro__ if issubclass(each, Policy) and each.defined_in)


def family_of(baseline: Pipeline, candidate: Pipeline) -> str | None:
    """A key for the baseline and the candidate's policies; None if their results are not to be kept."""
    fingerprints = [fingerprint(type(policy)) for policy in (*baseline, *candidate)]
    if None in fingerprints:
        return None
    rules = [(each.llvm, each.counting) for each in (baseline, candidate)]
    parts = values_key(baseline.values().values()), len(baseline.policies), fingerprints, rules
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def fingerprint(policy: type[Policy]) -> str | None:
    """A policy's part of a cache key. None for a user's class that does not itself set `cache_version`."""
    if policy.is_builtin():
        return policy.name
    if not vars(policy).get("cache_version"):
        return None
    return repr((policy.name, policy.__qualname__, policy.cache_version, list(_files_of(policy).values())))


def values_key(values: Iterable[object]) -> str:
    """Parameters' values as a key. Text may name a file that the policy reads, such as a latency profile."""
    return repr([(value, _content_named_by(value)) if isinstance(value, str) else value for value in values])


def _content_named_by(text: str) -> str | None:
    try:
        path = Path(text).expanduser()
        return hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else None
    except (OSError, ValueError, RuntimeError):
        return None


def pickled(value: object, pipelines: Iterable[Pipeline]) -> bytes:
    """`value` with the user's code that it refers to, since a worker may not have those modules."""
    packages = {policy.__module__.partition(".")[0] for policy in users_policies(*pipelines)}
    registered = cloudpickle.list_registry_pickle_by_value()
    modules = [
        module
        for name, module in (list(sys.modules.items()) if packages else [])
        if name not in registered
        and getattr(module, "__name__", None) == name
        and _is_users(name, str(getattr(module, "__file__", "")), packages)
    ]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        return bytes(cloudpickle.dumps(value))
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)


def _is_users(module: str, file: str, packages_of_policies: set[str]) -> bool:
    package = module.partition(".")[0]
    if package in ("waitlab", "__main__", *sys.stdlib_module_names) or not file.endswith(".py"):
        return False
    return package in packages_of_policies or not {"site-packages", "dist-packages"} & set(Path(file).parts)
