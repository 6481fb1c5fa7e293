"""Targets as code objects and assembly name them, such as `gfx90a:sramecc+:xnack-`."""

import re
import warnings
from collections.abc import Iterable
from typing import NamedTuple, Self

from waitlab import isa
from waitlab.errors import WaitlabError
from waitlab.isa.families import GENERIC

_TARGET_ID = re.compile(r"(gfx(?:\d+(?:-\d)?-generic|\w+))((?::\w+[+-])*)", re.IGNORECASE)
NO_CODE = "it holds no AMDGPU code"
WAVE64 = "+wavefrontsize64"


class TargetId(NamedTuple):
    processor: str
    features: tuple[str, ...] = ()  # as -mattr spells them

    @classmethod
    def within(cls, text: str) -> Self | None:
        """The target in a triple or in the name of a bundle's entry."""
        found = _TARGET_ID.search(text)
        return cls.parse(found[0].lower()) if found else None

    @classmethod
    def parse(cls, text: str) -> Self:
        processor, *features = text.split(":")
        return cls(processor, tuple(feature[-1:] + feature[:-1] for feature in features))

    @classmethod
    def among(cls, offered: Iterable["TargetId"], mcpu: str | None) -> set["TargetId"]:
        """Those of a bundle's targets that `mcpu` asks for; with none given, all that waitlab models.

        As when a GPU loads the bundle, generic code is taken only if there is none for the processor itself.
        """
        if not mcpu:
            return {each for each in offered if each.processor in isa.processors()}
        wanted = cls.parse(mcpu)
        suitable = set(filter(wanted.selects, offered))
        return {each for each in suitable if each.processor == wanted.processor} or suitable

    @classmethod
    def select(cls, offered: Iterable["TargetId"], mcpu: str | None) -> set["TargetId"]:
        """As `among`, with an error if nothing is left and a warning for targets that are not modelled."""
        distinct = sorted(set(offered))
        chosen = cls.among(distinct, mcpu)
        if not chosen:
            wanted, listed = mcpu or "a target that waitlab models", ", ".join(map(str, distinct))
            raise WaitlabError(f"it has no code for {wanted}, only for {listed}" if listed else NO_CODE)
        if not mcpu and (others := [str(each) for each in distinct if each not in chosen]):
            warnings.warn(
                f"left out the code for {', '.join(others)}, which waitlab does not model", stacklevel=2
            )
        return chosen

    def selects(self, other: "TargetId") -> bool:
        """Whether code built for `other` runs on this. A feature left open suits either way."""
        settled = {feature[1:] for feature in other.features}
        fits = (feature in other.features or feature[1:] not in settled for feature in self.features)
        return self.processor in (other.processor, *GENERIC.get(other.processor, ())) and all(fits)

    def target(self, mattr: str | None, wave64: bool = False) -> isa.Target:
        has_choice = isa.target(self.processor).wave32
        return isa.target(
            self.processor, ",".join(filter(None, (*self.features, WAVE64 * (wave64 and has_choice), mattr)))
        )

    def __str__(self) -> str:
        return ":".join([self.processor, *(feature[1:] + feature[0] for feature in self.features)])
