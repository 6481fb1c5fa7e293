"""Latency profiles: the three that ship, and a user's TOML file laid over one of them."""

import difflib
import fnmatch
import hashlib
import json
import numbers
import re
import tomllib
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from waitlab import baselines, isa
from waitlab.errors import InputError, WaitlabError
from waitlab.isa import Counter, Target, opcodes

PROFILES = ("low", "typical", "high")
DEFAULT_PROFILE = "typical"
RELEASED = "@0.1.0"  # after a profile's name or path: with the bundled figures as release 0.1.0 had them

# What each figure is, in clocks unless it says otherwise.
FIGURES = {
    "issue": "Issuing a scalar or memory instruction",
    "valu": "Issuing a vector instruction",
    "trans": "Issuing a transcendental instruction",
    "wait": "A wait, apart from its stall",
    "branch": "A branch",
    "barrier": "A barrier, apart from waiting for other waves",
    "call": "A call",
    "lds_read_latency": "An LDS read",
    "lds_write_latency": "An LDS write",
    "lds_interval": "Between the starts of two LDS accesses of one wave",
    "lds_busy": "How long an LDS access keeps the CU's other waves from the LDS",
    "vmem_load_latency": "A vector load",
    "vmem_store_latency": "A vector store",
    "sample_latency": "An image sample",
    "vmem_interval": "Between the starts of two vector memory accesses of one wave",
    "vmem_busy": "How long a vector memory access keeps the CU's other waves from the memory pipe",
    "vmem_first_touch": "Added to a vector load the first time that a wave runs it",
    "pad_latency": "A pad or another cache invalidate",
    "smem_latency": "A scalar load",
    "smem_first_touch": "Added to a scalar load that is the first to touch its cache line",
    "argument_first_touch": "Added to the first load of the kernel's arguments",
    "smem_interval": "Between the starts of two scalar loads",
    "message_latency": "A message",
    "export_latency": "An export",
    "tensor_latency": "A tensor copy",
    "tensor_interval": "Between the starts of two tensor copies",
    "vector_translation": "Until a vector access leaves XCNT",
    "scalar_translation": "Until a scalar load leaves XCNT",
}
# The profiles of release 0.1.0 lack these. With them at 0 and one wave, the model gives that release's
# numbers.
ZERO_IF_ABSENT = ("lds_busy", "vmem_busy", "vmem_first_touch", "smem_first_touch", "argument_first_touch")
BASES = ("measured", "documented", "guessed")

_SHIPPED = Path(__file__).with_name("profiles")
_MOST_CLOCKS = 1_000_000
_BY_WIDTH = (
    "lds_read_latency",
    "lds_write_latency",
    "lds_interval",
    "lds_busy",
    "vmem_interval",
    "vmem_busy",
)
_KEYS = (*FIGURES, "matrix_overlap", "matrix", "capacity")
_CHANGED = re.compile(r"(.+)\+([^+=/]+)=([^+=/]+)")  # typical+smem_latency=60
_QUEUES = tuple(c.name.lower() for c in Counter if c not in (Counter.VA_VDST, Counter.VM_VSRC))


class Figure(NamedTuple):
    value: Any  # clocks; three of them by access width; a count; or a switch
    source: str  # may begin with one of BASES and a colon, as every bundled one does

    @property
    def basis(self) -> str:
        """Whether it is `measured`, `documented` or `guessed`; empty if its source does not say."""
        mark = self.source.partition(":")[0]
        return mark if mark in BASES else ""


_Sections = Mapping[str, Mapping[str, Figure]]


@dataclass(frozen=True)
class Profile:
    """Latencies and issue costs for every target."""

    name: str
    digest: str  # changes when a figure does
    origin: str = field(compare=False, repr=False)  # the name or path that `load_profile` takes for it
    layers: tuple[_Sections, ...] = field(compare=False, repr=False)  # each laid over the one before

    def figures(self, target: Target | str) -> dict[str, Figure]:
        """Every figure that applies to `target`, with its source, the most specific last."""
        found: dict[str, Figure] = {}
        for sections in self.layers:
            for section in _sections_of(isa.target(target if isinstance(target, str) else target.name)):
                for key, figure in sections.get(section, {}).items():
                    found.pop(key, None)
                    found[key] = figure
        return found

    def with_figure(self, name: str, value: object) -> "Profile":
        """With one figure changed on every target: one of `FIGURES`, `matrix.KEY` or `capacity.COUNTER`."""
        key, _, part = name.partition(".")
        value = _plain(value)
        try:
            layer = {"all": dict(_section("all", {key: {part: value} if part else value}, "as given"))}
            _check_patterns(layer)
        except ValueError as error:
            raise WaitlabError(str(error).removeprefix("[all]").lstrip(": ")) from None
        change, layers = f"+{name}={json.dumps(value)}", (*self.layers, layer)
        return Profile(self.name + change, _digest(layers), self.origin + change, layers)

    def __str__(self) -> str:
        return self.name


def load_profile(profile: str | Path | Profile = DEFAULT_PROFILE) -> Profile:
    """A profile that ships, by name, or the one in a TOML file, which is named after the file.

    `typical+smem_latency=60` is `typical` with that figure changed.
    """
    if isinstance(profile, Profile):
        return profile
    text = str(profile)
    plain = text.removesuffix(RELEASED)
    release = text.removeprefix(plain)
    if plain in PROFILES and not isinstance(profile, Path):
        return _shipped(plain, release)
    if not plain.lower().endswith(".toml") and (changed := _CHANGED.fullmatch(text)):
        return load_profile(changed[1]).with_figure(changed[2], changed[3])
    if isinstance(profile, Path) or plain.lower().endswith(".toml") or Path(plain).is_file():
        path = Path(plain).expanduser()
        layers = _read(path, DEFAULT_PROFILE, release)
        name = f"{path.name} (file)" if path.name in PROFILES else path.name
        return Profile(name, _digest(layers), f"{path.absolute()}{release}", layers)
    raise WaitlabError(f"{_unknown('latency profile', text, PROFILES)}, or the path of a TOML file")


def matches(pattern: str, opcode_name: str) -> bool:
    """Whether a key of a `matrix` table, which may hold wildcards, occurs in an opcode's name."""
    return fnmatch.fnmatchcase(opcode_name.upper(), f"*{pattern.upper()}*")


def _sections_of(target: Target) -> tuple[str, ...]:
    return "all", f"gfx{target.generation}", target.family.name, target.name


@cache
def _shipped(name: str, release: str) -> Profile:
    layers = _read(_SHIPPED / release.removeprefix("@") / f"{name}.toml", None, release)
    return Profile(name + release, _digest(layers), name + release, layers)


def _read(path: Path, default_base: str | None, release: str) -> tuple[_Sections, ...]:
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        if not document:
            raise ValueError(
                "the file is empty; a profile needs a section such as [all], with a figure in it"
            )
        base = document.pop("extends", default_base)
        if str(base).endswith(RELEASED):
            base, release = base.removesuffix(RELEASED), RELEASED
        if base is not None and base not in PROFILES:
            raise ValueError(f"extends: {_unknown('profile', str(base), PROFILES)}")
        sections = {section: dict(_section(section, table, path.name)) for section, table in document.items()}
        if not path.is_relative_to(_SHIPPED):
            _check_patterns(sections)
    except (OSError, ValueError) as error:
        raise InputError(str(path), 0, getattr(error, "strerror", None) or str(error)) from None
    return *(_shipped(base, release).layers if base else ()), sections


def _digest(layers: tuple[_Sections, ...]) -> str:
    values = [
        (section, [(key, figure.value) for key, figure in layer[section].items()])
        for layer in layers
        for section in sorted(layer)
    ]
    return hashlib.sha256(repr(values).encode()).hexdigest()[:16]


def _plain(value: object) -> object:
    """A typed or computed value as a TOML file would give it."""
    if isinstance(value, str):
        with suppress(ValueError):
            value = json.loads(value.lower())
    if isinstance(value, tuple | list):
        return [_plain(each) for each in value]
    if isinstance(value, numbers.Real) and not isinstance(value, bool):
        return int(float(value)) if float(value).is_integer() else float(value)
    return value


def _section(section: str, table: object, file: str) -> Iterator[tuple[str, Figure]]:
    if section in _KEYS:
        raise ValueError(f"'{section}' belongs in a section for some targets, such as [all] or [gfx942]")
    if not isinstance(table, dict):
        raise ValueError(_unknown("key outside a section", section, ["extends"]))
    known = dict.fromkeys(name for each in isa.all_processors() for name in _sections_of(isa.target(each)))
    if section not in known:
        raise ValueError(_unknown("section", section, sorted(known)))
    for key, entry in table.items():
        if key == "extends":
            raise ValueError("'extends' belongs at the top of the file, above every section")
        if key not in _KEYS:
            raise ValueError(f"[{section}]: {_unknown('key', key, _KEYS)}")
        if key not in ("matrix", "capacity"):
            yield key, _figure(f"[{section}] {key}", key, entry, file)
            continue
        if not isinstance(entry, dict):
            raise ValueError(f"[{section}] {key} must be a table: write [{section}.{key}] above its entries")
        for part, inner in entry.items():
            if key == "capacity" and part not in _QUEUES:
                raise ValueError(f"[{section}.{key}]: {_unknown('counter', part, _QUEUES)}")
            yield f"{key}.{part}", _figure(f"[{section}.{key}] {part}", key, inner, file)


def _figure(place: str, key: str, entry: object, file: str) -> Figure:
    value, source = entry, file
    if isinstance(entry, dict):
        if "value" not in entry or not entry.keys() <= {"value", "source"}:
            raise ValueError(f"{place} must hold 'value' and may hold 'source', but holds {list(entry)}")
        value, source = entry["value"], str(entry.get("source", file))
    if key == "matrix_overlap":
        if not isinstance(value, bool):
            raise ValueError(f"{place} must be true or false, not {value!r}")
        return Figure(value, source)
    if key == "capacity":
        if type(value) is not int or value < 1:
            raise ValueError(f"{place} must be a whole number from 1, not {value!r}")
        return Figure(value, source)
    if key not in _BY_WIDTH:
        return Figure(_clocks(place, value), source)
    widths = value if isinstance(value, list) else [value] * 3
    if len(widths) != 3:
        raise ValueError(f"{place} must be one number, or three for 32, 64 and 128 bits, not {value!r}")
    return Figure(tuple(_clocks(place, each) for each in widths), source)


def _clocks(place: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= _MOST_CLOCKS:
        raise ValueError(f"{place} must be a number of clocks from 0 to {_MOST_CLOCKS}, not {value!r}")
    return float(value)


def _check_patterns(sections: _Sections) -> None:
    for section, figures in sections.items():
        for pattern in (key.removeprefix("matrix.") for key in figures if key.startswith("matrix.")):
            names = (
                name
                for llvm in baselines.TABLES
                for name in opcodes.descriptors(llvm)
                if "MFMA" in name or "WMMA" in name
            )
            if not any(matches(pattern, name) for name in names):
                raise ValueError(f"[{section}.matrix]: no matrix opcode has '{pattern}' in its name")


def _unknown(what: str, name: str, known: Collection[str]) -> str:
    close = difflib.get_close_matches(name.lower(), known, n=1)
    hint = f" (did you mean '{close[0]}'?)" if close else ""
    return f"unknown {what} '{name}'{hint}; use one of {', '.join(known)}"
