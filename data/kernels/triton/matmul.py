"""Matrix products in Triton, pipelined by its compiler."""

import triton
import triton.language as tl


@triton.jit
def tile_of(program, m, n, BM: tl.constexpr, BN: tl.constexpr):
    """Walk the output in bands of eight tile rows, so that neighbours share operands in cache."""
    per_band = 8 * tl.cdiv(n, BN)
    top = program // per_band * 8
    height = tl.minimum(tl.cdiv(m, BM) - top, 8)
    return top + program % per_band % height, program % per_band // height


@triton.jit
def matmul(a_ptr, b_ptr, c_ptr, m, n, k, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    """C = A * transpose(B), for sizes that are multiples of the tile."""
    tile_m, tile_n = tile_of(tl.program_id(0), m, n, BM, BN)
    rows = tile_m * BM + tl.arange(0, BM)
    columns = tile_n * BN + tl.arange(0, BN)
    depth = tl.arange(0, BK)
    a_at = a_ptr + rows[:, None] * k + depth[None, :]
    b_at = b_ptr + columns[None, :] * k + depth[:, None]
    total = tl.zeros((BM, BN), tl.int32 if a_ptr.dtype.element_ty == tl.int8 else tl.float32)
    for _ in range(k // BK):
        total = tl.dot(tl.load(a_at), tl.load(b_at), total, out_dtype=total.dtype)
        a_at += BK
        b_at += BK
    tl.store(c_ptr + rows[:, None] * n + columns[None, :], total.to(c_ptr.dtype.element_ty))


@triton.jit
def matmul_masked(a_ptr, b_ptr, c_ptr, m, n, k, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    """C = A * B, for any sizes."""
    rows = tl.program_id(0) * BM + tl.arange(0, BM)[:, None]
    columns = tl.program_id(1) * BN + tl.arange(0, BN)[None, :]
    total = tl.zeros((BM, BN), tl.float32)
    for start in range(0, k, BK):
        depth = start + tl.arange(0, BK)
        a = tl.load(a_ptr + rows * k + depth[None, :], (rows < m) & (depth[None, :] < k), 0.0)
        b = tl.load(b_ptr + depth[:, None] * n + columns, (depth[:, None] < k) & (columns < n), 0.0)
        total = tl.dot(a, b, total)
    tl.store(c_ptr + rows * n + columns, total.to(c_ptr.dtype.element_ty), (rows < m) & (columns < n))


@triton.jit
def matmul_split_k(a_ptr, b_ptr, c_ptr, n, k, share, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    """C += A * B, where each program takes `share` of the depth and adds its part atomically."""
    rows = tl.program_id(0) * BM + tl.arange(0, BM)[:, None]
    columns = tl.program_id(1) * BN + tl.arange(0, BN)[None, :]
    total = tl.zeros((BM, BN), tl.float32)
    for start in range(0, share, BK):
        depth = tl.program_id(2) * share + start + tl.arange(0, BK)
        a = tl.load(a_ptr + rows * k + depth[None, :])
        total = tl.dot(a, tl.load(b_ptr + depth[:, None] * n + columns), total)
    tl.atomic_add(c_ptr + rows * n + columns, total, sem="relaxed")


@triton.jit
def linear_gelu(x_ptr, w_ptr, bias_ptr, y_ptr, m, n, k, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    """A linear layer with its bias and GELU, for any number of rows."""
    tile_m, tile_n = tile_of(tl.program_id(0), m, n, BM, BN)
    rows = tile_m * BM + tl.arange(0, BM)[:, None]
    columns = tile_n * BN + tl.arange(0, BN)[None, :]
    total = tl.zeros((BM, BN), tl.float32)
    for start in range(0, k, BK):
        depth = start + tl.arange(0, BK)
        x = tl.load(x_ptr + rows * k + depth[None, :], rows < m, 0.0)
        total = tl.dot(x, tl.load(w_ptr + columns * k + depth[:, None]), total)
    total += tl.load(bias_ptr + columns).to(tl.float32)
    total *= tl.sigmoid(1.5957691 * (total + 0.044715 * total * total * total))
    tl.store(y_ptr + rows * n + columns, total.to(y_ptr.dtype.element_ty), rows < m)


@triton.jit
def matmul_grouped(
    a_ptr, b_ptr, c_ptr, start_ptr, groups, n, k, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr
):
    """Runs of A's rows, each times a matrix of its own. A resident program takes every so many tiles."""
    columns = tl.program_id(1) * BN + tl.arange(0, BN)[None, :]
    for group in range(groups):
        end = tl.load(start_ptr + group + 1)
        for top in range(tl.load(start_ptr + group) + tl.program_id(0) * BM, end, tl.num_programs(0) * BM):
            rows = top + tl.arange(0, BM)[:, None]
            total = tl.zeros((BM, BN), tl.float32)
            for start in range(0, k, BK):
                depth = start + tl.arange(0, BK)
                a = tl.load(a_ptr + rows * k + depth[None, :], rows < end, 0.0)
                total = tl.dot(a, tl.load(b_ptr + (group * n + columns) * k + depth[:, None]), total)
            tl.store(c_ptr + rows * n + columns, total.to(c_ptr.dtype.element_ty), rows < end)


@triton.jit
def matmul_int8_weights(
    x_ptr, q_ptr, scale_ptr, y_ptr, n, k, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr
):
    """Activations times 8-bit weights that have a scale for each column and tile of depth."""
    rows = tl.program_id(0) * BM + tl.arange(0, BM)[:, None]
    columns = tl.program_id(1) * BN + tl.arange(0, BN)[None, :]
    total = tl.zeros((BM, BN), tl.float32)
    for tile in range(k // BK):
        depth = tile * BK + tl.arange(0, BK)
        scale = tl.load(scale_ptr + tile * n + columns)
        weights = tl.load(q_ptr + columns * k + depth[:, None]).to(scale.dtype) * scale
        total = tl.dot(tl.load(x_ptr + rows * k + depth[None, :]), weights, total)
    tl.store(y_ptr + rows * n + columns, total.to(y_ptr.dtype.element_ty))
