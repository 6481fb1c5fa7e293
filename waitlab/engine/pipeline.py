"""A set of policies."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from waitlab.engine.policy import Policy
from waitlab.errors import PolicyError
from waitlab.words import suggest


@dataclass(frozen=True, init=False)
class Pipeline:
    """At most one policy of each name, in an order that does not depend on how they were listed."""

    policies: tuple[Policy, ...]

    def __init__(self, policies: Iterable[Policy | type[Policy]] = ()) -> None:
        by_name = {}
        for given in policies:
            policy = given() if isinstance(given, type) and issubclass(given, Policy) else given
            if not isinstance(policy, Policy):
                raise PolicyError(f"{given!r} is not a policy")
            by_name[policy.name] = policy
        object.__setattr__(self, "policies", tuple(sorted(by_name.values(), key=lambda p: (p.order, p.name))))

    def __add__(self, other: "Policy | type[Policy] | Pipeline") -> "Pipeline":
        """With `other` added, in place of any policy of the same name."""
        return Pipeline([*self, *(other if isinstance(other, Pipeline) else [other])])

    def without(self, *policies: str | Policy | type[Policy]) -> "Pipeline":
        names = {self[policy].name for policy in policies}
        return Pipeline(policy for policy in self if policy.name not in names)

    def set(self, values: Mapping[str, object]) -> "Pipeline":
        """With parameters, each named "policy.parameter", changed."""
        changes: dict[str, dict[str, Any]] = {}
        for name, value in values.items():
            policy, _, parameter = name.partition(".")
            changes.setdefault(policy, {})[self[policy].parameter(parameter).name] = value
        return Pipeline(
            replace(policy, **changes[policy.name]) if policy.name in changes else policy for policy in self
        )

    def values(self) -> dict[str, Any]:
        """Every parameter, named "policy.parameter"."""
        return {
            f"{policy.name}.{name}": getattr(policy, name) for policy in self for name in policy.parameters()
        }

    def described(self, reference: "Pipeline", name: str) -> str:
        """This pipeline by how it differs from `reference`, which is called `name`."""
        gone = [policy.name for policy in reference if policy not in self]
        own = [str(policy) for policy in self if policy not in reference.policies]
        return " + ".join([f"{name} without {' and '.join(gone)}" if gone else name, *own])

    def __iter__(self) -> Iterator[Policy]:
        return iter(self.policies)

    def __contains__(self, policy: str | Policy | type[Policy]) -> bool:
        return any(each.name == _name(policy) for each in self)

    def __getitem__(self, policy: str | Policy | type[Policy]) -> Policy:
        for each in self:
            if each.name == _name(policy):
                return each
        raise PolicyError(
            f"the pipeline has no policy '{_name(policy)}'{suggest(_name(policy), (p.name for p in self))}"
        )

    def __repr__(self) -> str:
        return " + ".join(map(str, self)) or "no policies"


def _name(policy: str | Policy | type[Policy]) -> str:
    return policy if isinstance(policy, str) else policy.name
