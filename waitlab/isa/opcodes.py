"""LLVM's instruction descriptors. data/build_opcodes.py regenerates the tables.

An opcode has the flags of the oldest version that has it. A later one may give it other operands.
"""

import gzip
import json
from dataclasses import dataclass, field
from functools import cache, lru_cache
from typing import Any

from waitlab.baselines import DEFAULT_LLVM, FOLDER, TABLES, tables_of


@dataclass(frozen=True, eq=False, repr=False, slots=True)
class Opcode:
    """One opcode with LLVM's raw flags. What they mean for a wait is for the engine and verifier to say."""

    name: str
    known: bool = True
    llvm: int = TABLES[0]  # the first version that has it with these operands
    def_count: int = 0
    operand_names: tuple[str, ...] = ()  # by position; "" where waitlab has no use for the name
    tied: tuple[int, ...] = ()  # positions of the uses that are tied to a def
    implicit_uses: tuple[str, ...] = ()
    implicit_defs: tuple[str, ...] = ()

    may_load: bool = False
    may_store: bool = False
    meta: bool = False
    call: bool = False
    returns: bool = False
    terminator: bool = False
    branch: bool = False
    indirect_branch: bool = False
    no_fallthrough: bool = False
    side_effects: bool = False
    variadic: bool = False

    salu: bool = False
    valu: bool = False
    trans: bool = False
    mubuf: bool = False
    mtbuf: bool = False
    smem: bool = False
    mimg: bool = False
    vimage: bool = False
    vsample: bool = False
    export: bool = False
    flat: bool = False  # the encoding: flat, global and scratch
    flat_global: bool = False
    flat_scratch: bool = False
    ds: bool = False
    ldsdir: bool = False
    vinterp: bool = False

    vm_cnt: bool = False
    lgkm_cnt: bool = False
    tensor_cnt: bool = False
    async_cnt: bool = False
    scalar_store: bool = False
    buffer_inv: bool = False
    atomic_no_return: bool = False
    atomic_return: bool = False
    tied_source_not_read: bool = False
    gws: bool = False

    mai: bool = False
    dot: bool = False
    wmma: bool = False
    wmma_xdl: bool = False
    swmmac: bool = False
    dpmacc: bool = False

    sampler: bool = False
    msaa: bool = False
    bvh: bool = False
    point_sample: bool = False

    image: bool = field(init=False)
    vmem: bool = field(init=False)  # buffer, image or FLAT encoding
    lds_dma: bool = field(init=False)  # a copy between memory and LDS that passes through no register
    matrix: bool = field(init=False)  # MFMA, WMMA or SWMMAC
    operand_count: int = field(init=False)  # with the implicit ones

    def __post_init__(self) -> None:
        image = self.mimg or self.vimage or self.vsample
        # Moves to and from AGPRs carry the MAI flag too, but take a single source.
        mfma = self.mai and len(self.operand_names) > 2
        object.__setattr__(self, "image", image)
        object.__setattr__(self, "vmem", image or self.mubuf or self.mtbuf or self.flat)
        object.__setattr__(self, "lds_dma", self.valu and (self.mubuf or self.flat))
        object.__setattr__(self, "matrix", mfma or self.wmma or self.swmmac)
        implicit = len(self.implicit_uses) + len(self.implicit_defs)
        object.__setattr__(self, "operand_count", len(self.operand_names) + implicit)

    @property
    def is_modal(self) -> bool:
        """Whether it changes what other instructions do, or uses registers that its operands do not name."""
        return "mode" in self.implicit_defs or self.name == "S_SETVSKIP" or "MOVREL" in self.name

    def __repr__(self) -> str:
        return f"opcode({self.name!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        return opcode, (self.name, self.llvm)


@cache
def table(name: str = "llvm22") -> dict[str, Any]:
    """One of the generated tables in `waitlab.baselines`."""
    packed = (FOLDER / f"{name}.json.gz").read_bytes()
    loaded: dict[str, Any] = json.loads(gzip.decompress(packed))
    return loaded


@cache
def descriptors(llvm: int = DEFAULT_LLVM) -> dict[str, dict[str, Any]]:
    groups = table(f"llvm{llvm}")["descriptors"]
    return {name: descriptor for descriptor, names in groups for name in names.split()}


@lru_cache(maxsize=1 << 16)
def opcode(name: str, llvm: int = DEFAULT_LLVM) -> Opcode:
    """The opcode that MIR calls `name`, with its operands in version `llvm`, or in the first that has it.

    One that no version has comes back with `known` false and no flags.
    """
    for version in (*reversed(tables_of(llvm)), *TABLES):
        if name in descriptors(version):
            return _described(name, version)
    return Opcode(name, known=False)


@cache
def _described(name: str, llvm: int) -> Opcode:
    descriptor = descriptors(llvm)[name]
    first = next(descriptors(version)[name] for version in TABLES if name in descriptors(version))
    flags: dict[str, Any] = {"returns" if flag == "return" else flag: True for flag in first["flags"]}
    return Opcode(
        name,
        llvm=llvm,
        def_count=descriptor["def_count"],
        operand_names=tuple(descriptor["operand_names"]),
        tied=tuple(descriptor["tied"]),
        implicit_uses=tuple(descriptor["implicit_uses"]),
        implicit_defs=tuple(descriptor["implicit_defs"]),
        **flags,
    )
