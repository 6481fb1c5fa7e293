"""`Pipeline`, a set of policies on one version of LLVM, and `Baseline`, the set that LLVM itself has."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

from waitlab.baselines import DEFAULT_LLVM, Counting
from waitlab.engine.policy import Policy
from waitlab.errors import PolicyError
from waitlab.words import suggest


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Pipeline:
    """At most one policy of each name, in an order that does not depend on how they were listed."""

    policies: tuple[Policy, ...]
    llvm: int  # the version of the baseline that it was made from
    counting: Counting  # and that baseline's counting rules

    def __init__(
        self,
        policies: Iterable[Policy | type[Policy]] = (),
        llvm: int = DEFAULT_LLVM,
        counting: Counting | None = None,
    ) -> None:
        by_name = {}
        for given in policies:
            policy = given() if isinstance(given, type) and issubclass(given, Policy) else given
            if not isinstance(policy, Policy):
                raise PolicyError(f"{given!r} is not a policy")
            by_name[policy.name] = policy
        object.__setattr__(self, "policies", tuple(sorted(by_name.values(), key=lambda p: (p.order, p.name))))
        object.__setattr__(self, "llvm", llvm)
        object.__setattr__(self, "counting", counting or Counting())

    def with_policies(self, policies: Iterable[Policy | type[Policy]]) -> "Pipeline":
        """These policies alone, on the same version of LLVM."""
        return Pipeline(policies, self.llvm, self.counting)

    def __add__(self, other: "Policy | type[Policy] | Pipeline") -> "Pipeline":
        """With `other` added, in place of any policy of the same name. The version of LLVM stays."""
        return self.with_policies([*self, *(other if isinstance(other, Pipeline) else [other])])

    def without(self, *policies: str | Policy | type[Policy]) -> "Pipeline":
        names = {self[policy].name for policy in policies}
        return self.with_policies(policy for policy in self if policy.name not in names)

    def set(self, values: Mapping[str, object]) -> "Pipeline":
        """With parameters, each named "policy.parameter", changed."""
        changes: dict[str, dict[str, Any]] = {}
        for name, value in values.items():
            policy, _, parameter = name.partition(".")
            changes.setdefault(policy, {})[self[policy].parameter(parameter).name] = value
        return self.with_policies(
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

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Pipeline) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash((self.policies, self.llvm))

    def __str__(self) -> str:
        policies = " + ".join(map(str, self)) or "no policies"
        return policies if self.llvm == DEFAULT_LLVM else f"{policies} on LLVM {self.llvm}"

    __repr__ = __str__


class Baseline(Pipeline):
    """What one version of LLVM does: its counting rules and its policies. Changing it gives a `Pipeline`."""

    @property
    def name(self) -> str:
        return f"LLVM {self.llvm}"

    def differences(self, other: Pipeline) -> dict[str, tuple[Any, Any]]:
        """Each counting rule, policy and parameter that differs, with its value here and in `other`."""
        own, theirs = _settings(self), _settings(other)
        pairs = {name: (own.get(name), theirs.get(name)) for name in own | theirs}
        return {name: pair for name, pair in pairs.items() if pair[0] != pair[1]}

    def __repr__(self) -> str:
        rules = ", ".join(name for name, holds in asdict(self.counting).items() if holds)
        policies = " + ".join(map(str, self))
        return f"{self.name}\n  policies: {policies}\n  counting rules: {rules or 'none of the later ones'}"


def _settings(pipeline: Pipeline) -> dict[str, Any]:
    return asdict(pipeline.counting) | {policy.name: True for policy in pipeline} | pipeline.values()


def _name(policy: str | Policy | type[Policy]) -> str:
    return policy if isinstance(policy, str) else policy.name
