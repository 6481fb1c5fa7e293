"""Expand the catalogue, data/kernels/*.toml, into one recipe per kernel and target."""

import tomllib
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

KERNELS = Path(__file__).resolve().parent.parent / "kernels"


class BuildError(Exception):
    """The corpus cannot be built; the message says why."""


@dataclass(frozen=True)
class Recipe:
    """How to compile one file of the corpus."""

    kernel: str
    target: str
    family: str
    kind: str
    source: str
    entry: str
    parameters: Mapping[str, int | str]
    types: Mapping[str, str]

    @property
    def frontend(self) -> str:
        return self.source.partition("/")[0]

    @property
    def file(self) -> str:
        return f"{self.family}/{self.kernel}.{self.target}.mir.xz"


def read_catalogue() -> list[Recipe]:
    recipes = [
        recipe
        for path in sorted(KERNELS.glob("*.toml"))
        for series in tomllib.loads(path.read_text(encoding="utf-8"))["series"]
        for recipe in expand(series)
    ]
    for (kernel, target), count in Counter((r.kernel, r.target) for r in recipes).items():
        if count > 1:
            raise BuildError(f"the catalogue lists {kernel} on {target} {count} times")
    return recipes


def expand(series: Mapping[str, Any]) -> Iterator[Recipe]:
    for variant in series["variants"]:
        parameters = {**series.get("defaults", {}), **variant}
        targets = parameters.pop("on").split()
        kind = parameters.pop("kind", series["kind"])
        entry = parameters.pop("entry", Path(series["source"]).stem)
        name = parameters.pop("name", "{entry}").format(entry=entry, **parameters)
        for target in targets:
            yield Recipe(
                kernel=name,
                target=f"gfx{target}",
                family=series["family"],
                kind=kind,
                source=series["source"],
                entry=entry,
                parameters=parameters,
                types=series.get("types", {}),
            )
