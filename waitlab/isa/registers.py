"""Registers as sets of 16-bit units, held as the bits of an int so that overlap is one `&`."""

import re
from functools import lru_cache

_SPECIAL_PAIRS = ("vcc", "exec", "flat_scr", "xnack_mask", "tba", "tma", "src_flat_scratch_base")
_SPECIAL_SINGLES = ("m0", "sgpr_null", "src_vccz", "src_execz", "src_scc", "src_pops_exiting_wave_id")
_APERTURES = ("src_shared_base", "src_shared_limit", "src_private_base", "src_private_limit")
_UNTRACKED = frozenset(
    ("noreg", "mode", "asynccnt", "tensorcnt", "lds_direct", "pc_reg", "fp_reg", "sp_reg", "private_rsrc_reg")
)

# Every 32-bit register in the order of its units. SCC is given a whole one.
_NAMES = (
    "scc",
    *(f"{name}_{half}" for name in _SPECIAL_PAIRS for half in ("lo", "hi")),
    *_SPECIAL_SINGLES,
    *(f"{name}_lo" for name in _APERTURES),
    *(f"ttmp{i}" for i in range(16)),
    *(f"sgpr{i}" for i in range(106)),
    *(f"vgpr{i}" for i in range(256)),
    *(f"agpr{i}" for i in range(256)),  # before the high VGPRs, so that masks with AGPRs stay short
    *(f"vgpr{i}" for i in range(256, 1024)),
)
_INDEX = {name: index for index, name in enumerate(_NAMES)}
_ALIASES = {
    **{name: (f"{name}_lo", f"{name}_hi") for name in _SPECIAL_PAIRS},
    **{name: (f"{name}_lo",) for name in _APERTURES},
    "sgpr_null64": ("sgpr_null",),
}
_NUMBERED = re.compile(r"(sgpr|vgpr|agpr|ttmp)(\d+)")


def _span(first: str, count: int) -> int:
    return ((1 << 2 * count) - 1) << 2 * _INDEX[first]


UNIT_COUNT = 2 * len(_NAMES)
SCC = _span("scc", 1)
VCC = _span("vcc_lo", 2)
VCC_LO = _span("vcc_lo", 1)
EXEC = _span("exec_lo", 2)
NULL = _span("sgpr_null", 1)
VECTOR = _span("vgpr0", 1024 + 256)
AGPRS = _span("agpr0", 256)
VGPRS = VECTOR - AGPRS
SCALAR = (1 << UNIT_COUNT) - 1 - VECTOR - SCC
_WHOLE = {name: _span(name, 1) for name in _NAMES}
_LOW_HALVES = ((1 << UNIT_COUNT) - 1) // 3


@lru_cache(maxsize=1 << 14)
def units(name: str) -> int:
    """The units of the register that MIR calls `$name`. Raises KeyError if there is none."""
    if name in _UNTRACKED:
        return 0
    if name.endswith(("_lo16", "_hi16")):
        return (1 if name.endswith("_lo16") else 2) << 2 * _INDEX[name[:-5]]
    parts = (name,) if name in _INDEX else _ALIASES.get(name) or name.split("_")
    return sum(map(_WHOLE.__getitem__, set(parts)))


def whole(mask: int) -> int:
    """`mask` with every 16-bit half widened to its 32-bit register."""
    return ((mask | mask >> 1) & _LOW_HALVES) * 3


def vgprs_from(first: int) -> int:
    """All VGPRs from `first` up. The negative of one bit has all the bits from there."""
    return VGPRS & -units(f"vgpr{first}_lo16")


def names(mask: int) -> list[str]:
    """The 32-bit registers that `mask` touches, as MIR names without the `$`."""
    found = []
    for left in (whole(mask & ~AGPRS), whole(mask & AGPRS)):
        while left:
            index = (left & -left).bit_length() // 2
            found.append(_NAMES[index])
            left &= ~(3 << 2 * index)
    return found


@lru_cache(maxsize=1 << 10)
def describe(mask: int) -> str:
    """`mask` as assembly would spell it, such as "v[4:7], s2"."""
    runs: list[tuple[str, int, int]] = []
    for name in names(mask):
        numbered = _NUMBERED.fullmatch(name)
        if not numbered:
            runs.append((name, -1, -1))
            continue
        bank, index = numbered[1].removesuffix("gpr"), int(numbered[2])
        first = runs.pop()[1] if runs and runs[-1][0] == bank and runs[-1][2] == index - 1 else index
        runs.append((bank, first, index))
    return ", ".join(
        bank if first < 0 else f"{bank}{first}" if first == last else f"{bank}[{first}:{last}]"
        for bank, first, last in runs
    )
