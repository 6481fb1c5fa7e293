"""Processors and their counters. Traits follow from LLVM's feature lists, never from a processor's name."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cache
from typing import Any

from waitlab.errors import WaitlabError
from waitlab.isa.opcodes import VERSIONS, table


class Counter(IntEnum):
    """Wait counters by their gfx12 names, in the order LLVM emits their waits."""

    LOAD = 0  # vmcnt before gfx12
    DS = 1  # lgkmcnt before gfx12
    EXP = 2
    STORE = 3  # vscnt on gfx10 and gfx11
    SAMPLE = 4
    BVH = 5
    KM = 6
    X = 7
    VA_VDST = 8
    VM_VSRC = 9
    ASYNC = 10
    TENSOR = 11


_GFX9 = {Counter.LOAD: 63, Counter.DS: 15, Counter.EXP: 7}
_GFX10 = _GFX9 | {Counter.DS: 63, Counter.STORE: 63}
_GFX12 = _GFX10 | {
    Counter.SAMPLE: 63,
    Counter.BVH: 7,
    Counter.KM: 31,
    Counter.VA_VDST: 15,
    Counter.VM_VSRC: 7,
}
_GFX1250 = {Counter.X: 63, Counter.ASYNC: 63, Counter.TENSOR: 63}
_LIMITS = {9: _GFX9, 10: _GFX10, 11: _GFX10, 12: _GFX12}
_LEGACY_NAMES = {Counter.LOAD: "vmcnt", Counter.DS: "lgkmcnt", Counter.STORE: "vscnt"}


@dataclass(frozen=True)
class Target:
    """A processor with its features, after any `-mattr`."""

    name: str
    mattr: str
    generation: int = field(compare=False)  # 9, 10, 11 or 12
    features: frozenset[str] = field(compare=False, repr=False)  # as `llc -mattr=help` spells them
    limits: Mapping[Counter, int] = field(compare=False, repr=False)  # the largest value of each counter

    @property
    def full_name(self) -> str:
        """The target ID, such as gfx90a:sramecc+:xnack-. A feature that was left open is left out."""
        signs = {part.strip(" +-"): "-" if part.strip()[:1] == "-" else "+" for part in self.mattr.split(",")}
        return self.name + "".join(f":{name}{signs[name]}" for name in ("sramecc", "xnack") if name in signs)

    @property
    def latest_features(self) -> list[str]:
        """The processor's own features in the newest LLVM. `features` are from the oldest that has it."""
        return _features(VERSIONS[-1])[self.name]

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
        return self.generation < 12 and not self.features & {
            "back-off-barrier",
            "auto-waitcnt-before-barrier",
        }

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
    return {
        name: features
        for name, features in table(f"llvm{llvm}")["processors"].items()
        if {"gfx9", "gfx10-3-insts"} & set(features) and any(f"gfx{number}" in features for number in _LIMITS)
    }


@cache
def processors(llvm: int = VERSIONS[0]) -> tuple[str, ...]:
    """The processors of a version of LLVM that waitlab models: gfx9, and gfx10.3 to gfx12."""
    return tuple(_features(llvm))


@cache
def target(name: str, mattr: str = "") -> Target:
    """The processor `name`, with `mattr` (such as "+wavefrontsize64,-xnack") applied."""
    llvm = next((version for version in VERSIONS if name in processors(version)), None)
    if llvm is None:
        known = ", ".join(processors(VERSIONS[-1]))
        raise WaitlabError(f"unsupported target '{name}'; waitlab knows {known}")
    features = set(_features(llvm)[name])
    generation = next(number for number in _LIMITS if f"gfx{number}" in features)
    for change in filter(None, (part.strip() for part in mattr.split(","))):
        if change.startswith("-"):
            features.discard(change[1:])
        else:
            features.add(change.removeprefix("+"))
    limits = _LIMITS[generation] | (_GFX1250 if "gfx1250-insts" in features else {})
    return Target(name, mattr, generation, frozenset(features), limits)
