"""The families of processors that waitlab models, as a table. A new target is a row here.

A processor of any baseline's LLVM is modelled if it has the generation and the feature of a row, and it
belongs to the first such row. Its other traits follow from its LLVM features, and never from its name.

For a new row, list its generic target in `GENERIC` too, and run `waitlab parity --random 1000 --mcpu NAME`.
Its assembly and code objects can be read only if LLVM 22 has it, since the mnemonics are that version's.
"""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from waitlab.isa.counters import Counter

_GFX9 = {Counter.LOAD: 63, Counter.DS: 15, Counter.EXP: 7}
_GFX10 = _GFX9 | {Counter.DS: 63, Counter.STORE: 63}
_GFX12 = _GFX10 | {
    Counter.SAMPLE: 63,
    Counter.BVH: 7,
    Counter.KM: 31,
    Counter.VA_VDST: 15,
    Counter.VM_VSRC: 7,
}
_GFX1250 = _GFX12 | {Counter.X: 63, Counter.ASYNC: 63, Counter.TENSOR: 63}


class Family(NamedTuple):
    name: str  # the section of a latency profile that is for this family
    generation: int
    feature: str  # the LLVM feature that tells it from the later rows of its generation
    limits: Mapping[Counter, int]  # the largest value of each counter
    wave_slots: int  # how many waves a SIMD holds
    vgprs: int  # of a SIMD, for each lane of a wave of the default size
    vgpr_granule: int  # a wave is given VGPRs in multiples of this
    lds_pools: int  # how many times the LDS that one workgroup can address lies behind four SIMDs


FAMILIES = (
    Family("cdna5", 12, "gfx1250-insts", _GFX1250, wave_slots=16, vgprs=1024, vgpr_granule=16, lds_pools=1),
    Family("rdna4", 12, "gfx12", _GFX12, wave_slots=16, vgprs=1024, vgpr_granule=16, lds_pools=2),
    Family("rdna3", 11, "gfx11", _GFX10, wave_slots=16, vgprs=1024, vgpr_granule=16, lds_pools=2),
    Family("rdna2", 10, "gfx10-3-insts", _GFX10, wave_slots=16, vgprs=1024, vgpr_granule=16, lds_pools=2),
    Family("cdna4", 9, "gfx950-insts", _GFX9, wave_slots=8, vgprs=512, vgpr_granule=8, lds_pools=1),
    Family("cdna3", 9, "gfx940-insts", _GFX9, wave_slots=8, vgprs=512, vgpr_granule=8, lds_pools=1),
    Family("cdna2", 9, "gfx90a-insts", _GFX9, wave_slots=8, vgprs=512, vgpr_granule=8, lds_pools=1),
    Family("cdna1", 9, "mai-insts", _GFX9, wave_slots=10, vgprs=256, vgpr_granule=4, lds_pools=1),
    Family("gcn5", 9, "gfx9", _GFX9, wave_slots=10, vgprs=256, vgpr_granule=4, lds_pools=1),
)

# The processors that run each generic target's code, from the table in LLVM's AMDGPU user guide.
GENERIC = {
    "gfx9-generic": ("gfx900", "gfx902", "gfx904", "gfx906", "gfx909", "gfx90c"),
    "gfx9-4-generic": ("gfx942", "gfx950"),
    "gfx10-3-generic": ("gfx1030", "gfx1031", "gfx1032", "gfx1033", "gfx1034", "gfx1035", "gfx1036"),
    "gfx11-generic": ("gfx1100", "gfx1101", "gfx1102", "gfx1103", "gfx1150", "gfx1151", "gfx1152", "gfx1153"),
    "gfx12-generic": ("gfx1200", "gfx1201"),
}


def family_of(features: Collection[str]) -> Family | None:
    fitting = (each for each in FAMILIES if f"gfx{each.generation}" in features and each.feature in features)
    return next(fitting, None)
