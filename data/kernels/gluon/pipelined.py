"""C = A * transpose(B) in Gluon, where the author chooses the layouts and writes the pipeline. Four waves."""

from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.amd import cdna3, gfx1250, rdna4
from triton.experimental.gluon.language.amd.hint import sched_barrier


@gluon.constexpr_function
def result_layout(unit):
    if unit == "mfma":
        return gl.amd.AMDMFMALayout(3, [16, 16, 16], True, [2, 2])
    version, depth = {"wmma16": (2, 16), "wmma32": (3, 32)}[unit]
    return gl.amd.AMDWMMALayout(version, True, [[0, 1], [1, 0]], instr_shape=[16, 16, depth])


@gluon.constexpr_function
def copy_layout(unit, depth):
    across = depth // 8
    return gl.BlockedLayout([1, 8], [(64 if unit == "mfma" else 32) // across, across], [4, 1], [1, 0])


@gluon.jit
def multiply(a, b, total, UNIT: gl.constexpr):
    if UNIT == "mfma":
        return cdna3.mfma(a, b, total)
    elif UNIT == "wmma16":
        return rdna4.wmma(a, b, total)
    else:
        return gfx1250.wmma(a, b, total)


@gluon.jit
def offsets(pitch, ROWS: gl.constexpr, COLUMNS: gl.constexpr, LAYOUT: gl.constexpr):
    rows = gl.arange(0, ROWS, gl.SliceLayout(1, LAYOUT))
    return rows[:, None] * pitch + gl.arange(0, COLUMNS, gl.SliceLayout(0, LAYOUT))[None, :]


@gluon.jit
def allocate(COPIES: gl.constexpr, ROWS: gl.constexpr, BK: gl.constexpr):
    layout: gl.constexpr = gl.PaddedSharedLayout.with_identity_for([[BK, 8]], [ROWS, BK], [1, 0])
    return gl.allocate_shared_memory(gl.float16, [COPIES, ROWS, BK], layout)


@gluon.jit
def read_a(tile, UNIT: gl.constexpr):
    return tile.load(gl.DotOperandLayout(0, result_layout(UNIT), 8))


@gluon.jit
def read_b(tile, UNIT: gl.constexpr):
    return tile.permute([1, 0]).load(gl.DotOperandLayout(1, result_layout(UNIT), 8))


@gluon.jit
def write_tile(c_ptr, total, n, BM: gl.constexpr, BN: gl.constexpr):
    corner = c_ptr + gl.program_id(0) * BM * n + gl.program_id(1) * BN
    cdna3.buffer_store(total.to(gl.float16), corner, offsets(n, BM, BN, total.type.layout))


@gluon.jit
def gluon_staged(
    a_ptr, b_ptr, c_ptr, n, k, UNIT: gl.constexpr, BM: gl.constexpr, BN: gl.constexpr, BK: gl.constexpr
):
    """Global loads run one tile ahead; operands are read from LDS in the trip that uses them."""
    a_ptr += gl.program_id(0) * BM * k
    b_ptr += gl.program_id(1) * BN * k
    a_at, b_at = offsets(k, BM, BK, copy_layout(UNIT, BK)), offsets(k, BN, BK, copy_layout(UNIT, BK))
    a_tile, b_tile = allocate(1, BM, BK).index(0), allocate(1, BN, BK).index(0)
    a_next, b_next = cdna3.buffer_load(a_ptr, a_at), cdna3.buffer_load(b_ptr, b_at)
    total = gl.zeros((BM, BN), gl.float32, result_layout(UNIT))
    for tile in range(k // BK):
        a_tile.store(a_next)
        b_tile.store(b_next)
        ahead = gl.minimum(tile + 1, k // BK - 1) * BK
        a_next, b_next = cdna3.buffer_load(a_ptr + ahead, a_at), cdna3.buffer_load(b_ptr + ahead, b_at)
        total = multiply(read_a(a_tile, UNIT), read_b(b_tile, UNIT), total, UNIT)
    write_tile(c_ptr, total, n, BM, BN)


@gluon.jit
def gluon_prefetch(
    a_ptr,
    b_ptr,
    c_ptr,
    n,
    k,
    UNIT: gl.constexpr,
    BM: gl.constexpr,
    BN: gl.constexpr,
    BK: gl.constexpr,
    PINNED: gl.constexpr,
):
    """Operands are read one trip ahead. PINNED stops the scheduler from mixing the phases."""
    a_ptr += gl.program_id(0) * BM * k
    b_ptr += gl.program_id(1) * BN * k
    a_at, b_at = offsets(k, BM, BK, copy_layout(UNIT, BK)), offsets(k, BN, BK, copy_layout(UNIT, BK))
    a_tiles, b_tiles = allocate(2, BM, BK), allocate(2, BN, BK)
    a_tiles.index(0).store(cdna3.buffer_load(a_ptr, a_at))
    b_tiles.index(0).store(cdna3.buffer_load(b_ptr, b_at))
    a, b = read_a(a_tiles.index(0), UNIT), read_b(b_tiles.index(0), UNIT)
    total = gl.zeros((BM, BN), gl.float32, result_layout(UNIT))
    gl.assume(k // BK > 1)
    for tile in range(1, k // BK):
        a_next, b_next = (
            cdna3.buffer_load(a_ptr + tile * BK, a_at),
            cdna3.buffer_load(b_ptr + tile * BK, b_at),
        )
        if PINNED:
            sched_barrier()
        total = multiply(a, b, total, UNIT)
        if PINNED:
            sched_barrier()
        a_tiles.index(tile % 2).store(a_next)
        b_tiles.index(tile % 2).store(b_next)
        a, b = read_a(a_tiles.index(tile % 2), UNIT), read_b(b_tiles.index(tile % 2), UNIT)
    write_tile(c_ptr, multiply(a, b, total, UNIT), n, BM, BN)


@gluon.jit
def gluon_async(
    a_ptr, b_ptr, c_ptr, n, k, BM: gl.constexpr, BN: gl.constexpr, BK: gl.constexpr, RING: gl.constexpr
):
    """For gfx1250: asynchronous copies fill a ring of tiles, so the loop has no LDS store."""
    UNIT: gl.constexpr = "wmma32"
    a_at = a_ptr + gl.program_id(0) * BM * k + offsets(k, BM, BK, copy_layout(UNIT, BK))
    b_at = b_ptr + gl.program_id(1) * BN * k + offsets(k, BN, BK, copy_layout(UNIT, BK))
    a_tiles, b_tiles = allocate(RING, BM, BK), allocate(RING, BN, BK)
    for first in gl.static_range(RING - 1):
        gfx1250.async_copy.global_to_shared(a_tiles.index(first), a_at + first * BK)
        gfx1250.async_copy.global_to_shared(b_tiles.index(first), b_at + first * BK)
        gfx1250.async_copy.commit_group()
    gfx1250.async_copy.wait_group(RING - 2)
    a, b = read_a(a_tiles.index(0), UNIT), read_b(b_tiles.index(0), UNIT)
    total = gl.zeros((BM, BN), gl.float32, result_layout(UNIT))
    gl.assume(k // BK > 1)
    for tile in range(1, k // BK):
        ahead = tile + RING - 2
        start = gl.minimum(ahead, k // BK - 1) * BK
        gfx1250.async_copy.global_to_shared(a_tiles.index(ahead % RING), a_at + start)
        gfx1250.async_copy.global_to_shared(b_tiles.index(ahead % RING), b_at + start)
        gfx1250.async_copy.commit_group()
        total = multiply(a, b, total, UNIT)
        gfx1250.async_copy.wait_group(RING - 2)
        a, b = read_a(a_tiles.index(tile % RING), UNIT), read_b(b_tiles.index(tile % RING), UNIT)
    gfx1250.async_copy.wait_group(0)
    write_tile(c_ptr, multiply(a, b, total, UNIT), n, BM, BN)
