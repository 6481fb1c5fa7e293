"""Attention in Triton. Tensors are [head, position, HEAD], and queries come scaled for base 2."""

import triton
import triton.language as tl


@triton.jit
def rows_of(base, positions, HEAD: tl.constexpr):
    return base + positions[:, None] * HEAD + tl.arange(0, HEAD)[None, :]


@triton.jit
def absorb(scores, values, top, mass, output):
    """Fold one tile of keys into a running softmax."""
    new_top = tl.maximum(top, tl.max(scores, 1))
    weights = tl.exp2(scores - new_top[:, None])
    decay = tl.exp2(top - new_top)
    output = tl.dot(weights.to(values.dtype), values, output * decay[:, None])
    return new_top, mass * decay + tl.sum(weights, 1), output


@triton.jit
def attention(
    q_ptr,
    k_ptr,
    v_ptr,
    out_ptr,
    length,
    HEAD: tl.constexpr,
    BM: tl.constexpr,
    BN: tl.constexpr,
    CAUSAL: tl.constexpr,
):
    """The forward pass. A causal run takes the tiles on the diagonal in a second, masked loop."""
    head = tl.program_id(1) * length
    first = tl.program_id(0) * BM
    queries = first + tl.arange(0, BM)
    q = tl.load(rows_of(q_ptr, head + queries, HEAD))
    top = tl.full((BM,), float("-inf"), tl.float32)
    mass = tl.zeros((BM,), tl.float32)
    output = tl.zeros((BM, HEAD), tl.float32)
    for start in range(0, first if CAUSAL else length, BN):
        keys = head + start + tl.arange(0, BN)
        scores = tl.dot(q, tl.load(rows_of(k_ptr, keys, HEAD)).T)
        top, mass, output = absorb(scores, tl.load(rows_of(v_ptr, keys, HEAD)), top, mass, output)
    if CAUSAL:
        for start in range(first, first + BM, BN):
            keys = start + tl.arange(0, BN)
            scores = tl.dot(q, tl.load(rows_of(k_ptr, head + keys, HEAD)).T)
            scores = tl.where(keys[None, :] <= queries[:, None], scores, -1e30)
            top, mass, output = absorb(scores, tl.load(rows_of(v_ptr, head + keys, HEAD)), top, mass, output)
    tl.store(rows_of(out_ptr, head + queries, HEAD), (output / mass[:, None]).to(q.dtype))


@triton.jit
def attention_paged(
    q_ptr, k_ptr, v_ptr, out_ptr, page_ptr, length_ptr, pages, HEAD: tl.constexpr, BN: tl.constexpr
):
    """Decoding: 16 query heads share a cache that is scattered over pages of BN positions."""
    sequence = tl.program_id(0)
    heads = sequence * 16 + tl.arange(0, 16)
    length = tl.load(length_ptr + sequence)
    q = tl.load(rows_of(q_ptr, heads, HEAD))
    top = tl.full((16,), float("-inf"), tl.float32)
    mass = tl.zeros((16,), tl.float32)
    output = tl.zeros((16, HEAD), tl.float32)
    for page in range(tl.cdiv(length, BN)):
        slots = tl.load(page_ptr + sequence * pages + page) * BN + tl.arange(0, BN)
        live = page * BN + tl.arange(0, BN) < length
        scores = tl.where(live[None, :], tl.dot(q, tl.load(rows_of(k_ptr, slots, HEAD)).T), -1e30)
        values = tl.load(rows_of(v_ptr, slots, HEAD), live[:, None], 0.0)
        top, mass, output = absorb(scores, values, top, mass, output)
    tl.store(rows_of(out_ptr, heads, HEAD), (output / mass[:, None]).to(q.dtype))


@triton.jit
def attention_backward(
    q_ptr,
    k_ptr,
    v_ptr,
    dout_ptr,
    lse_ptr,
    delta_ptr,
    dk_ptr,
    dv_ptr,
    length,
    HEAD: tl.constexpr,
    BM: tl.constexpr,
    BN: tl.constexpr,
):
    """The gradients of one tile of keys and values, up to a constant factor in dK."""
    head = tl.program_id(1) * length
    keys = head + tl.program_id(0) * BN + tl.arange(0, BN)
    k = tl.load(rows_of(k_ptr, keys, HEAD))
    v = tl.load(rows_of(v_ptr, keys, HEAD))
    dk = tl.zeros((BN, HEAD), tl.float32)
    dv = tl.zeros((BN, HEAD), tl.float32)
    for start in range(0, length, BM):
        queries = head + start + tl.arange(0, BM)
        q = tl.load(rows_of(q_ptr, queries, HEAD))
        dout = tl.load(rows_of(dout_ptr, queries, HEAD))
        weights = tl.exp2(tl.dot(k, q.T) - tl.load(lse_ptr + queries)[None, :])
        dv = tl.dot(weights.to(q.dtype), dout, dv)
        dscores = weights * (tl.dot(v, dout.T) - tl.load(delta_ptr + queries)[None, :])
        dk = tl.dot(dscores.to(q.dtype), q, dk)
    tl.store(rows_of(dk_ptr, keys, HEAD), dk.to(k.dtype))
    tl.store(rows_of(dv_ptr, keys, HEAD), dv.to(v.dtype))
