"""How wait instructions hold their counts."""

from collections.abc import Mapping
from functools import cache

from waitlab.isa.counters import Counter
from waitlab.isa.targets import Target

# Where a count lies in an immediate: (shift, width) for each piece, low bits first.
Layout = Mapping[Counter, tuple[tuple[int, int], ...]]

_PACKED: dict[int, Layout] = {
    9: {Counter.LOAD: ((0, 4), (14, 2)), Counter.DS: ((8, 4),), Counter.EXP: ((4, 3),)},
    10: {Counter.LOAD: ((0, 4), (14, 2)), Counter.DS: ((8, 6),), Counter.EXP: ((4, 3),)},
    11: {Counter.LOAD: ((10, 6),), Counter.DS: ((4, 6),), Counter.EXP: ((0, 3),)},
}
_COMBINED: dict[str, Layout] = {
    "S_WAIT_LOADCNT_DSCNT": {Counter.LOAD: ((8, 6),), Counter.DS: ((0, 6),)},
    "S_WAIT_STORECNT_DSCNT": {Counter.STORE: ((8, 6),), Counter.DS: ((0, 6),)},
    "S_WAITCNT_DEPCTR": {Counter.VA_VDST: ((12, 4),), Counter.VM_VSRC: ((2, 3),)},
}
DEPCTR_IDLE = 0xFF9F
# Every field of S_WAITCNT_DEPCTR, as (shift, width). Waits are inserted for only two of them.
_DEPCTR_FIELDS = {
    "hold_cnt": (7, 1),
    "sa_sdst": (0, 1),
    "va_vdst": (12, 4),
    "va_sdst": (9, 3),
    "va_ssrc": (8, 1),
    "va_vcc": (1, 1),
    "vm_vsrc": (2, 3),
}

# From gfx12, one instruction for each counter.
SINGLE = {
    counter: f"S_WAIT_{counter.name}CNT"
    for counter in Counter
    if counter not in _COMBINED["S_WAITCNT_DEPCTR"]
}
# gfx10 and gfx11: the count is the immediate plus an SGPR, which compilers leave null.
WITH_REGISTER = {
    "S_WAITCNT_VSCNT": Counter.STORE,
    "S_WAITCNT_VMCNT": Counter.LOAD,
    "S_WAITCNT_LGKMCNT": Counter.DS,
    "S_WAITCNT_EXPCNT": Counter.EXP,
}
ONE_COUNTER = {name: counter for counter, name in SINGLE.items()} | WITH_REGISTER

HARD = frozenset({"S_WAITCNT", *_COMBINED, *ONE_COUNTER})
# What the memory legaliser writes for a fence, with the hard form of each.
SOFT = {f"{name}_soft": name for name in ("S_WAITCNT", "S_WAITCNT_VSCNT", *SINGLE.values())}
LDS_DIRECT = "S_WAITCNT_lds_direct"  # a fence's request to wait for loads into LDS; it holds no count
ALL = frozenset({*HARD, *SOFT, LDS_DIRECT})

# Two pseudo-instructions that LLVM 22 lacks. Neither holds a count or emits code. `WAIT_ASYNCMARK N` asks
# that the async copies before all but the last N marks be complete. Real waits are inserted after it.
MARK, MARK_WAIT = "ASYNCMARK", "WAIT_ASYNCMARK"


def exists(name: str, target: Target) -> bool:
    """Whether `target` has the wait instruction `name`, which is one of `ALL` or S_WAIT_IDLE."""
    name = SOFT.get(name, name)
    if name in WITH_REGISTER:
        return target.generation in (10, 11)
    if name in ("S_WAITCNT_DEPCTR", "S_WAIT_IDLE"):
        return target.generation >= 10
    if name == "S_WAITCNT":
        return "gfx1250-insts" not in target.features
    return name == LDS_DIRECT or (
        target.split_counters and ONE_COUNTER.get(name, Counter.DS) in target.limits
    )


@cache
def _layout(name: str, generation: int) -> Layout:
    if name in ONE_COUNTER:
        return {ONE_COUNTER[name]: ((0, 16),)}
    return _PACKED[min(generation, 11)] if name == "S_WAITCNT" else _COMBINED[name]


def decode(name: str, immediate: int, target: Target) -> dict[Counter, int]:
    """Every field of a hard or soft wait, including those that are all ones and so wait for nothing."""
    counts = {}
    for counter, pieces in _layout(SOFT.get(name, name), target.generation).items():
        count = 0
        for shift, width in reversed(pieces):
            count = count << width | immediate >> shift & (1 << width) - 1
        counts[counter] = count
    return counts


def encode(name: str, counts: Mapping[Counter, int], target: Target, others: int = 0) -> int:
    """The immediate that holds `counts`. Fields not given are all ones; other bits come from `others`."""
    immediate = others
    for counter, pieces in _layout(name, target.generation).items():
        count = counts.get(counter, -1)
        for shift, width in pieces:
            ones = (1 << width) - 1
            immediate = immediate & ~(ones << shift) | (count & ones) << shift
            count >>= width
    return immediate


def decode_depctr(immediate: int) -> dict[str, int]:
    return {field: immediate >> shift & (1 << width) - 1 for field, (shift, width) in _DEPCTR_FIELDS.items()}


def encode_depctr(fields: Mapping[str, int]) -> int:
    """The immediate of an S_WAITCNT_DEPCTR that waits for `fields` and nothing else."""
    counts = decode_depctr(DEPCTR_IDLE) | dict(fields)
    return sum(counts[field] << shift for field, (shift, _) in _DEPCTR_FIELDS.items())
