"""Captions that say which kernels and which model a table's rows are of.

Users filter a table after it is made, and pandas carries its `attrs` along unchanged. So `Census.label`
records what the rows were drawn from, as plain data, and `current` words the caption for those that remain.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import pandas as pd

from waitlab.study.kernels.manifests import PROBE, TYPICAL, probes_last
from waitlab.study.running.grid import MODEL_AXES
from waitlab.timing import OWN_OCCUPANCY
from waitlab.words import counted

_NAMED_KINDS = (TYPICAL, PROBE)
_IDENTITIES = (["kernel"], ["kernel", "target"], ["kernel", "target", "file"])
_DESCRIBING = ("kind", "target", "kernel")
_LONGEST_NAME = 60  # characters of a lone kernel's name that a caption can take

Cells = tuple[str, ...]
Tally = Counter[tuple[str, str]]  # kernels by kind and target; "" where that is not known


class Caption(NamedTuple):
    text: str
    provenance: dict[str, str]


class Census:
    """The kernels of a manifest, counted once for all the tables that are drawn from them."""

    def __init__(self, manifest: pd.DataFrame) -> None:
        self._manifest = manifest
        self._kernels = list(_cells(manifest, _DESCRIBING))
        self._sizes = Counter((kind, target) for kind, target, _ in self._kernels)

    @cached_property
    def _keys(self) -> list[str]:
        """The fewest columns that tell the kernels apart. None do if a library holds a name twice."""
        return next((names for names in _IDENTITIES if not self._manifest.duplicated(names).any()), [])

    def label(
        self,
        table: pd.DataFrame,
        subject: str,
        about: Mapping[str, str],
        axes: Iterable[str] = (),
        positions: Iterable[int] | None = None,
    ) -> pd.DataFrame:
        """`table`, whose rows are of these kernels, with a caption that starts with `subject`.

        `positions` say which of the kernels have a row, which saves reading millions of rows to find out.
        """
        per_kernel = "kernel" in table
        groups = [] if per_kernel else [name for name in self._manifest if self._groups_by(table, name)]
        sizes = Counter(_cells(self._manifest, ["kind", "target", *groups])) if groups else self._sizes
        source: dict[str, Any] = {
            "keys": list(self._keys) if per_kernel else groups,
            "per_kernel": per_kernel,
            "columns": len(table.columns),
            "sizes": [[*cells, size] for cells, size in sizes.items()],
            "name": self._kernels[0][-1] if len(self._kernels) == 1 else "",
        }
        if positions is not None and self._keys:
            kernels = _part_of([self._kernels[at] for at in positions], source)
        else:
            kernels = _covered(table, source)
        table.attrs = {
            "provenance": {**about, "corpus": _size(self._sizes)},
            "caption": (
                f"{subject}: {about['candidate']}, where the baseline is {about['baseline']}; {kernels}. "
                f"Cycles are modelled ({model_words(about)})."
            ),
            "axes": [name for name in axes if name in table],
            "source": source | {"said": kernels},
        }
        return table

    def _groups_by(self, table: pd.DataFrame, name: Any) -> bool:
        return name in table and bool(table[name].isin(self._manifest[name]).all())


def current(table: pd.DataFrame) -> Caption:
    """The caption and provenance of the rows that `table` has now."""
    text = str(table.attrs.get("caption", ""))
    about = {str(key): str(value) for key, value in table.attrs.get("provenance", {}).items()}
    if table.columns.has_duplicates:
        table = table.loc[:, ~table.columns.duplicated()]
    if source := table.attrs.get("source"):
        about["corpus"] = _covered(table, source)
        text = text.replace(f"; {source['said']}.", f"; {about['corpus']}.")
    elif about and "corpus" not in about and len(table) and {"kernel", "target"} <= set(table):
        about["corpus"] = kernels_words(table)
    model = model_words(about)
    for name in MODEL_AXES:
        if name in table and name in about and len(table):
            _, varying, figures = about[name].partition(", varying ")
            about[name] = ", ".join(map(str, table[name].unique())) + varying + figures
    return Caption(text.replace(f"({model})", f"({model_words(about)})") if model else text, about)


def kernels_words(rows: pd.DataFrame) -> str:
    """Such as "160 kernels (138 typical, 22 probe) on gfx1201 and gfx1250", for rows that name kernels."""
    distinct = rows.drop_duplicates([name for name in _IDENTITIES[-1] if name in rows])
    return _kernels_words(list(_cells(distinct, _DESCRIBING)))


def targets_of(table: pd.DataFrame) -> list[str]:
    """The targets of the kernels that a labelled table was made from."""
    return _targets(_tally(table.attrs.get("source", {}).get("sizes", ())))


def model_words(about: Mapping[str, Any], separator: str = "; ") -> str:
    """The model of a provenance, such as "profile typical; 16 trips a loop; 2 waves a SIMD"."""
    profile, trips, waves = (str(about.get(name) or "") for name in MODEL_AXES)
    counts = ", ".join(each for each in waves.split(", ") if each != OWN_OCCUPANCY)
    residents = [f"{counts} wave{'s' * (counts != '1')} a SIMD"] * bool(counts)
    residents += ["each kernel's own occupancy"] * (counts != waves)
    parts = (
        profile and f"profile {profile}",
        trips and f"{trips} trip{'s' * (trips != '1')} a loop",
        " and ".join(residents),
    )
    return separator.join(filter(None, parts))


def listed(words: Iterable[object]) -> str:
    """Such as "a, b and c"."""
    *most, last = [str(word) for word in words] or [""]
    return f"{', '.join(most)} and {last}" if most else last


def _covered(table: pd.DataFrame, source: Mapping[str, Any]) -> str:
    """The kernels that the table's present rows cover, in words."""
    keys, everything = source["keys"], _tally(source["sizes"])
    whole = _words(everything, source["name"])
    if source["name"] and (len(table) or not source["per_kernel"]):
        return whole
    if not set(keys) <= set(table) or (source["per_kernel"] and not keys):
        return f"{counted(len(table), 'row')} drawn from {whole}"
    if source["per_kernel"]:
        rows = table.drop_duplicates(keys)
        # A column that was dropped is still known if all the kernels agree in it.
        for place, column in enumerate(("kind", "target")):
            if len(values := {cells[place] for cells in everything}) == 1:
                rows = rows.assign(**{column: values.pop()})
        return _part_of(list(_cells(rows, _DESCRIBING)), source)
    present = set(_cells(table, keys))
    tally = _tally([each for each in source["sizes"] if not keys or tuple(each[2:-1]) in present])
    kinds = {kind for kind, _ in tally}
    pooled = PROBE in kinds and len(kinds) > 1 and "kind" not in keys and "speedup" in table
    return _words(tally) + ", pooled" * pooled


def _part_of(kernels: Sequence[Cells], source: Mapping[str, Any]) -> str:
    """Such as "3 kernels on gfx1201, out of 415 kernels", unless they are all of the source's."""
    everything = _tally(source["sizes"])
    whole = _words(everything, source["name"])
    if len(kernels) == everything.total():
        return whole
    same_targets = {target for _, target, _ in kernels} == set(_targets(everything))
    return f"{_kernels_words(kernels)}, out of {_size(everything) if same_targets else whole}"


def _kernels_words(kernels: Sequence[Cells]) -> str:
    """Of kernels that are each given by their kind, target and name."""
    tally = Counter((kind, target) for kind, target, _ in kernels)
    return _words(tally, kernels[0][-1] if len(kernels) == 1 else "")


def _cells(table: pd.DataFrame, names: Sequence[Any]) -> Iterable[Cells]:
    """Each row's cells in these columns, as text. A column that the table lacks is blank."""
    columns = (map(str, table[name].tolist()) if name in table else [""] * len(table) for name in names)
    return zip(*columns, strict=True)


def _tally(sizes: Any) -> Tally:
    tally: Tally = Counter()
    for kind, target, *_, size in sizes:
        tally[kind, target] += size
    return tally


def _size(tally: Tally) -> str:
    kinds = {kind for kind, _ in tally}
    kind = f"{kinds.pop()} " if len(kinds) == 1 and kinds <= set(_NAMED_KINDS) else ""
    return counted(tally.total(), f"{kind}kernel")


def _targets(tally: Tally) -> list[str]:
    return sorted({target for _, target in tally if target}, key=lambda target: (len(target), target))


def _words(tally: Tally, name: Any = "") -> str:
    kinds: Counter[str] = Counter()
    for (kind, _), size in tally.items():
        kinds[kind] += size
    detail = ", ".join(f"{kinds[kind]:,} {kind}" for kind in probes_last(kinds)) if len(kinds) > 1 else ""
    detail = name if 0 < len(name) <= _LONGEST_NAME else detail
    targets = _targets(tally)
    return _size(tally) + (f" ({detail})" if detail else "") + (f" on {listed(targets)}" if targets else "")
