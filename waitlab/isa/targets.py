"""A processor with its features: the target that a function is compiled for."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from waitlab.baselines import DEFAULT_LLVM, TABLES, tables_of
from waitlab.errors import WaitlabError
from waitlab.isa.counters import Counter
from waitlab.isa.families import Family, family_of
from waitlab.isa.opcodes import table

_LEGACY_NAMES = {Counter.LOAD: "vmcnt", Counter.DS: "lgkmcnt", Counter.STORE: "vscnt"}


@dataclass(frozen=True)
class Target:
    """A processor with its features, after any `-mattr`."""

    name: str
    mattr: str
    generation: int = field(compare=False)  # 9 for gfx942, 12 for gfx1250
    features: frozenset[str] = field(compare=False, repr=False)  # as `llc -mattr=help` spells them
    limits: Mapping[Counter, int] = field(compare=False, repr=False)  # the largest value of each counter
    family: Family = field(compare=False, repr=False)

    @property
    def full_name(self) -> str:
        """The target ID, such as gfx90a:sramecc+:xnack-. A feature that was left open is left out."""
        signs = {part.strip(" +-"): "-" if part.strip()[:1] == "-" else "+" for part in self.mattr.split(",")}
        return self.name + "".join(f":{name}{signs[name]}" for name in ("sramecc", "xnack") if name in signs)

    @property
    def latest_features(self) -> list[str]:
        """The processor's own features in the newest LLVM. `features` are from the oldest that has it."""
        return next(_features(each)[self.name] for each in reversed(TABLES) if self.name in _features(each))

    @property
    def wave32(self) -> bool:
        return self.generation >= 10 and "wavefrontsize64" not in self.features

    @property
    def split_counters(self) -> bool:
        """Whether LDS, scalar loads, samples and BVH each have a counter of their own."""
        return self.generation >= 12

    @property
    def scalar_counter(self) -> Counter:
        return Counter.KM if self.split_counters else Counter.DS

    @property
    def drains_at_barrier(self) -> bool:
        """Whether code must wait for everything before the one-piece S_BARRIER."""
        if self.split_counters and "back-off-barrier" in self.latest_features:
            return False  # LLVM 22 does not yet give gfx1250 that feature
        return self.features.isdisjoint({"back-off-barrier", "auto-waitcnt-before-barrier"})

    @property
    def vgprs_at_full_occupancy(self) -> int:
        """From gfx10.3: how many VGPRs a wave can use while all 16 waves still fit."""
        return (96 if "allocate1_5xvgprs" in self.features else 64) // (1 if self.wave32 else 2)

    def counter_name(self, counter: Counter) -> str:
        """The counter as this target's assembly spells it."""
        if counter in (Counter.VA_VDST, Counter.VM_VSRC):
            return counter.name.lower()
        if not self.split_counters and counter in _LEGACY_NAMES:
            return _LEGACY_NAMES[counter]
        return f"{counter.name.lower()}cnt"

    def __reduce__(self) -> tuple[Any, ...]:
        return target, (self.name, self.mattr)


@cache
def _features(llvm: int) -> dict[str, list[str]]:
    known = table(f"llvm{llvm}")["processors"]
    return {name: features for name, features in known.items() if family_of(features)}


@cache
def processors(llvm: int = DEFAULT_LLVM) -> tuple[str, ...]:
    """The processors of a version of LLVM that waitlab models."""
    return tuple(_features(tables_of(llvm)[-1]))


def all_processors() -> tuple[str, ...]:
    """Those of every version."""
    return tuple(sorted({name for llvm in TABLES for name in processors(llvm)}))


@cache
def target(name: str, mattr: str = "") -> Target:
    """The processor `name`, with `mattr` (such as "+wavefrontsize64,-xnack") applied."""
    own = next((_features(llvm)[name] for llvm in TABLES if name in processors(llvm)), ())
    family, features = family_of(own), set(own)
    if family is None:
        raise WaitlabError(f"unsupported target '{name}'; waitlab knows {', '.join(all_processors())}")
    for change in filter(None, (part.strip() for part in mattr.split(","))):
        if change.startswith("-"):
            features.discard(change[1:])
        else:
            features.add(change.removeprefix("+"))
    changed = family_of(features)
    if changed and changed.generation == family.generation:
        family = changed
    return Target(name, mattr, family.generation, frozenset(features), family.limits, family)
