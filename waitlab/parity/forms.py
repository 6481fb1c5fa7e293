"""The instructions that random functions are made of, by feature.

A form is a condition, an opcode, its leading operands and the memory that it touches. The condition lists the
processor's features, with `!` for one that it must lack, and `llvm24` for a form that only files from that
version on have. In the operands, `v`, `a` and `s` stand for a random VGPR, AGPR or SGPR, `v4` for a tuple of
four, `h` for a VGPR half, and `|` separates choices. Operands left out are 0, or the register that they are
tied to, and the implicit ones come from the descriptor.
"""

from typing import NamedTuple


class Template(NamedTuple):
    condition: str
    opcode: str
    operands: str = ""
    memory: str = ""  # "global", "flat", "lds", "scratch", "scalar", "dma", or "" for none
    weight: int = 1


_OCCUPANCY = (31, 47, 63, 95)  # the last VGPRs at which some target still has all its waves
_OFFSET = "0|0|4|64"

FORMS: dict[str, tuple[Template, ...]] = {
    "alu": (
        Template("", "V_MOV_B32_e32", "v v|s|0", weight=12),
        Template("", "V_ADD_F32_e32", "v v|s v", weight=14),
        Template("", "V_FMA_F64_e64", "v2 0 v2 0 v2 0 v2", weight=2),
        Template("", "V_EXP_F32_e32", "v v", weight=2),
        Template("", "V_CMP_EQ_U32_e32", "v|s v"),
        Template("", "V_CNDMASK_B32_e32", "v v v"),
        Template("", "V_READFIRSTLANE_B32", "s v"),
        Template("", "S_MOV_B32", "s|s|s|$m0|$vcc_lo|$vcc_hi|$exec_lo s|0", weight=4),
        Template("", "S_MOV_B64", "s2|$vcc|$exec s2|0", weight=2),
        Template("", "S_ADD_U32", "s s s", weight=2),
        Template("", "S_CSELECT_B32", "s s 0"),
        Template("", "S_CMP_EQ_U32", "s 0"),
        Template("", "S_NOP"),
        Template(
            "", "V_MOV_B32_e32", "|".join(f"$vgpr{last + more}" for last in _OCCUPANCY for more in (0, 1))
        ),
        Template("", "COPY", "v v"),
        Template("gfx10-insts", "V_CMPX_EQ_U32_nosdst_e32", "v v"),
        Template("dot10-insts", "V_DOT2_F32_F16", "v 8 v 8 v 8 v"),
        Template("real-true16", "V_MOV_B16_t16_e64", "h 0 h", weight=4),
        Template("mai-insts", "V_ACCVGPR_READ_B32_e64", "v a"),
        Template("mai-insts", "V_ACCVGPR_WRITE_B32_e64", "a v"),
        Template("mai-insts", "V_MFMA_F32_4X4X1F32_e64", "a4 v v a4"),
        Template("gfx12 !gfx1250-insts wave32", "V_WMMA_F32_16X16X16_F16_w32_twoaddr", "v8 8 v4 8 v4 8"),
        Template("gfx1250-insts !llvm24", "V_WMMA_F32_16X16X32_F16_w32_twoaddr", "v8 8 v8 8 v8 8"),
        Template("gfx1250-insts !llvm24", "V_WMMA_F32_16X16X4_F32_w32_twoaddr", "v8 8 v2 8 v2 8"),
        Template("gfx1250-insts llvm24", "V_WMMA_F32_16X16X32_F16_w32_twoaddr", "v8 v8 v8 8"),
        Template("gfx1250-insts llvm24", "V_WMMA_F32_16X16X4_F32_w32_twoaddr", "v8 v2 v2 8"),
        Template(
            "gfx1250-insts llvm24",
            "V_WMMA_SCALE_F32_16X16X128_F8F6F4_f4_f4_w32_twoaddr",
            "v8 v8 v8 8 tied v v 4 4",
        ),
        Template("gfx12 llvm24", "V_ADD_F64_pseudo_e32", "v2 v2 v2"),
        Template("real-true16 llvm24", "V_ADD_F16_t16_e64", "h 0 h 0 h"),
        Template("llvm24", "S_GETREG_B32", "s 1"),
        Template("llvm24", "S_SETREG_B32", "s 1"),
    ),
    "global": (
        Template("", "GLOBAL_LOAD_DWORD", "v v2", "global", 6),
        Template("", "GLOBAL_LOAD_DWORDX4_SADDR", "v4 s2 v", "global", 2),
        Template("", "GLOBAL_LOAD_SHORT_D16", "v v2", "global"),
        Template("real-true16", "GLOBAL_LOAD_SHORT_D16_t16", "h v2", "global", 2),
        Template("gfx90a-insts", "GLOBAL_LOAD_DWORD", "a v2", "global"),
        Template("", "GLOBAL_STORE_DWORD", "v2 v", "global", 3),
        Template("real-true16 llvm24", "GLOBAL_STORE_SHORT_t16", "v2 h", "global"),
        Template("", "GLOBAL_ATOMIC_ADD", "v2 v", "global"),
        Template("", "GLOBAL_ATOMIC_ADD_RTN", "v v2 v 0 1", "global"),
        Template("mcast-load-insts", "CLUSTER_LOAD_B32", "v v2", "global"),
    ),
    "flat": (
        Template("", "FLAT_LOAD_DWORD", "v v2", "flat", 4),
        Template("", "FLAT_STORE_DWORD", "v2 v", "flat", 2),
        Template("", "FLAT_ATOMIC_ADD", "v2 v", "flat"),
        Template("", "FLAT_ATOMIC_ADD_RTN", "v v2 v 0 1", "flat"),
    ),
    "scratch": (
        Template("", "SCRATCH_LOAD_DWORD_SADDR", "v s", "scratch", 2),
        Template("", "SCRATCH_STORE_DWORD", "v v", "scratch", 2),
        Template("", "BUFFER_STORE_DWORD_OFFSET", "v s4 s", "scratch"),
    ),
    "buffer": (
        Template("", "BUFFER_LOAD_DWORD_OFFEN", "v v s4 s", "global", 3),
        Template("", "BUFFER_LOAD_SHORT_D16_OFFEN", "v v s4 s", "global"),
        Template("", "BUFFER_STORE_DWORDX2_OFFEN", "v2 v s4 s", "global|flat", 2),
        Template("", "BUFFER_ATOMIC_ADD_OFFEN", "v v s4 s", "global"),
        Template("", "BUFFER_ATOMIC_ADD_OFFEN_RTN", "v tied v s4 s 0 1", "global"),
        Template("!gfx1250-insts", "TBUFFER_LOAD_FORMAT_X_OFFEN", "v v s4 s", "global"),
        Template("gfx12", "BUFFER_LOAD_DWORD_VBUFFER_OFFEN", "v v s4 s|$sgpr_null", "global"),
    ),
    "image": (
        Template("gfx9 image-insts !gfx90a-insts", "IMAGE_LOAD_V4_V2", "v4 v2 s8 15", "image", 2),
        Template("gfx9 image-insts !gfx90a-insts", "IMAGE_SAMPLE_V4_V2", "v4 v2 s8 s4 15", "image", 2),
        Template("gfx90a-insts image-insts", "IMAGE_LOAD_V4_V2_gfx90a", "v4 v2 s8 15", "image", 2),
        Template("gfx10", "IMAGE_LOAD_V4_V2_gfx10", "v4 v2 s8 15 1", "image", 2),
        Template("gfx10", "IMAGE_SAMPLE_V4_V2_gfx10", "v4 v2 s8 s4 15 1", "image", 2),
        Template("gfx10", "IMAGE_BVH_INTERSECT_RAY_sa_gfx10", "v4 v11 s4", "image"),
        Template("gfx11", "IMAGE_LOAD_V4_V2_gfx11", "v4 v2 s8 15 1", "image", 2),
        Template("gfx11", "IMAGE_SAMPLE_V4_V2_gfx11", "v4 v2 s8 s4 15 1", "image", 2),
        Template("gfx11", "IMAGE_GATHER4_V4_V2_gfx11", "v4 v2 s8 s4 1 1", "image"),
        Template("gfx11", "IMAGE_MSAA_LOAD_V4_V3_gfx11", "v4 v3 s8 1 6", "image"),
        Template("gfx11", "IMAGE_STORE_V4_V2_gfx11", "v4 v2 s8 15 1", "image"),
        Template("gfx11", "IMAGE_BVH_INTERSECT_RAY_sa_gfx11", "v4 v11 s4", "image"),
        Template("gfx12 image-insts", "IMAGE_LOAD_V4_V2_gfx12", "v4 v v s8 15 1", "image", 2),
        Template("gfx12 image-insts", "IMAGE_SAMPLE_V4_V2_gfx12", "v4 v v s8 s4 15 1", "image", 2),
        Template("gfx12 image-insts", "IMAGE_MSAA_LOAD_V4_V3_gfx12", "v4 v v v s8 1 6", "image"),
        Template("gfx12 image-insts", "IMAGE_STORE_V4_V2_gfx12", "v4 v v s8 15 1", "image"),
        Template("gfx12 image-insts", "IMAGE_ATOMIC_ADD_V1_V2_gfx12", "v tied v v s8 1 1 1", "image"),
        Template("gfx12 image-insts", "IMAGE_BVH_INTERSECT_RAY_gfx12", "v4 v v v3 v3 v3 s4", "image"),
    ),
    "lds": (
        Template("", "DS_READ_B32_gfx9", f"v v {_OFFSET}", "lds", 8),
        Template("", "DS_READ_B128_gfx9", f"v4 v {_OFFSET}", "lds", 3),
        Template("", "DS_READ2_B32_gfx9", "v2 v 0|1 1|2", "lds"),
        Template("", "DS_READ_U16_D16", "v v", "lds"),
        Template("real-true16", "DS_READ_U16_t16", "h v", "lds"),
        Template("", "DS_WRITE_B32_gfx9", f"v v {_OFFSET}", "lds", 3),
        Template("", "DS_WRITE2_B32_gfx9", "v v v 0|1 1|2", "lds"),
        Template("", "DS_ADD_RTN_U32_gfx9", "v v v", "lds"),
        Template("", "DS_BPERMUTE_B32", "v v v"),
        Template("", "DS_SWIZZLE_B32", "v v"),
    ),
    "gds": (
        Template("gds", "DS_READ_B32", "v v 0 1"),
        Template("gds", "DS_WRITE2_B32", "v v v 0 1 1"),
        Template("gds", "DS_ADD_RTN_U32", "v v v 0 1"),
        Template("gds", "DS_ORDERED_COUNT", "v v"),
        Template("gws !gfx90a-insts", "DS_GWS_INIT", "v"),
        Template("gws", "DS_GWS_SEMA_V"),
        Template("gfx11", "DS_ADD_GS_REG_RTN", "v2 v"),
    ),
    "dma": (
        Template("vmem-to-lds-load-insts", "GLOBAL_LOAD_LDS_DWORD", "v2", "dma", 4),
        Template("vmem-to-lds-load-insts", "BUFFER_LOAD_DWORD_LDS_OFFEN", "v s4 s", "dma", 4),
        Template("gfx940-insts", "SCRATCH_LOAD_LDS_DWORD", "v", "dma"),
        Template("gfx9 !gfx940-insts", "BUFFER_STORE_LDS_DWORD", "s4 s"),
        Template("gfx1250-insts", "GLOBAL_LOAD_ASYNC_TO_LDS_B32", "v v2", "dma", 2),
        Template("gfx1250-insts", "GLOBAL_STORE_ASYNC_FROM_LDS_B32", "v2 v"),
        Template("gfx1250-insts !llvm24", "TENSOR_LOAD_TO_LDS_D2", "s4 s8"),
        Template("gfx1250-insts", "DS_ATOMIC_ASYNC_BARRIER_ARRIVE_B64", "v"),
        Template("gfx1250-insts", "GLOBAL_PREFETCH_B8", "v2"),
        Template("gfx1250-insts", "FLAT_PREFETCH_B8", "v2"),
    ),
    "async_marks": (
        Template("llvm24 vmem-to-lds-load-insts", "GLOBAL_LOAD_LDS_DWORD", "v2 0 0 1", "dma", 4),
        Template("llvm24 vmem-to-lds-load-insts", "BUFFER_LOAD_DWORD_LDS_OFFEN", "v s4 s 0 0 0 1", "dma", 4),
        Template("llvm24 gfx1250-insts", "GLOBAL_LOAD_ASYNC_TO_LDS_B32", "v v2", "dma", 4),
        Template("llvm24 gfx1250-insts", "GLOBAL_STORE_ASYNC_FROM_LDS_B32", "v2 v"),
        Template("llvm24 gfx1250-insts", "TENSOR_LOAD_TO_LDS_d2", "s4 s8", weight=2),
        Template("llvm24 gfx1250-insts", "TENSOR_STORE_FROM_LDS_d2", "s4 s8"),
        Template("llvm24", "ASYNCMARK", weight=6),
        Template("llvm24", "WAIT_ASYNCMARK", "0|0|0|1|1|2|3|15|20", weight=4),
    ),
    "scalar": (
        Template("", "S_LOAD_DWORD_IMM", "s s2", "scalar", 5),
        Template("", "S_LOAD_DWORDX2_IMM", "s2|s2|s2|$vcc s2", "scalar", 2),
        Template("", "S_BUFFER_LOAD_DWORDX4_IMM", "s4 s4", "scalar"),
        Template("", "S_DCACHE_INV"),
        Template("s-memtime-inst", "S_MEMTIME", "s2"),
        Template("scalar-stores", "S_STORE_DWORD_IMM", "s s2", "scalar"),
        Template("scalar-stores", "S_DCACHE_WB"),
        Template("scalar-atomics", "S_ATOMIC_ADD_IMM_RTN", "s tied s2 0 1", "scalar"),
        Template("gfx12", "S_PREFETCH_DATA", "s2 0 s"),
    ),
    "cache": (
        Template("gfx9 !gfx940-insts", "BUFFER_WBINVL1_VOL"),
        Template("gfx9 !gfx940-insts", "BUFFER_WBINVL1"),
        Template("gfx90a-insts !gfx940-insts", "BUFFER_INVL2"),
        Template("gfx90a-insts", "BUFFER_WBL2", "0|16|17"),
        Template("gfx940-insts", "BUFFER_INV", "16|17"),
        Template("gfx10-insts !gfx12", "BUFFER_GL0_INV"),
        Template("gfx10-insts !gfx12", "BUFFER_GL1_INV"),
        Template("gfx12", "GLOBAL_INV", "8|16", weight=2),
        Template("gfx12", "GLOBAL_WB", "16|24"),
        Template("gfx12", "GLOBAL_WBINV", "16"),
    ),
    "graphics": (
        Template("!gfx90a-insts !gfx1250-insts", "EXP", "0|8|12|13|16|20|32|33 v v v v 0 0 15", weight=4),
        Template("!gfx90a-insts !gfx1250-insts", "EXP_DONE", "0|12 v v v v 0 0 15"),
        Template("!gfx90a-insts !gfx11-insts", "V_INTERP_P1_F32", "v v"),
        Template("gfx11", "LDS_PARAM_LOAD", "v", weight=3),
        Template("gfx11", "LDS_DIRECT_LOAD", "v"),
        Template("gfx12 !gfx1250-insts", "DS_PARAM_LOAD", "v", weight=3),
        Template("gfx12 !gfx1250-insts", "DS_DIRECT_LOAD", "v"),
        Template(
            "gfx11-insts !gfx1250-insts", "V_INTERP_P10_F32_inreg", "v 0 v 0 v 0 v 0 7|7|7|0|1|3", weight=4
        ),
    ),
    "messages": (
        Template("!gfx11-insts", "S_SENDMSG", "1|2|3|9"),
        Template(
            "gfx11-insts", "S_SENDMSG", "1|2|9"
        ),  # there 3 releases the VGPRs, which only the pass may do
        Template("", "S_SENDMSGHALT", "1|3"),
        Template("gfx11-insts", "S_SENDMSG_RTN_B32", "s 128"),
        Template("gfx11-insts", "S_SENDMSG_RTN_B64", "s2 131"),
    ),
    "barriers": (
        Template("", "S_BARRIER", weight=2),
        Template("gfx12", "S_BARRIER_SIGNAL_IMM", "-1"),
        Template("gfx12", "S_BARRIER_SIGNAL_ISFIRST_IMM", "-1|-1|1", weight=2),
        Template("gfx12", "S_BARRIER_SIGNAL_ISFIRST_M0"),
        Template("gfx12", "S_BARRIER_WAIT", "-1|-1|1", weight=2),
        Template("gfx12", "S_GET_BARRIER_STATE_IMM", "s -1"),
        Template("gfx1250-insts", "S_BARRIER_LEAVE"),
    ),
    "meta": (
        Template("", "IMPLICIT_DEF", "v|s|v2"),
        Template("", "KILL", "v"),
        Template("", "SCHED_BARRIER"),
        Template("", "WAVE_BARRIER"),
    ),
}
