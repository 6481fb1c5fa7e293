"""Triton kernels that give a program one row, or a few, of a matrix."""

import triton
import triton.language as tl


@triton.jit
def softmax(x_ptr, y_ptr, n, BLOCK: tl.constexpr):
    columns = tl.arange(0, BLOCK)
    at = tl.program_id(0) * n + columns
    x = tl.load(x_ptr + at, columns < n, float("-inf")).to(tl.float32)
    weights = tl.exp(x - tl.max(x))
    tl.store(y_ptr + at, (weights / tl.sum(weights)).to(y_ptr.dtype.element_ty), columns < n)


@triton.jit
def layer_norm_backward(x_ptr, dy_ptr, gain_ptr, moments_ptr, dx_ptr, dgain_ptr, m, n, BLOCK: tl.constexpr):
    """The input's gradient for each of this program's rows, and its share of the gain's."""
    columns = tl.arange(0, BLOCK)
    live = columns < n
    gain = tl.load(gain_ptr + columns, live, 0.0).to(tl.float32)
    dgain = tl.zeros((BLOCK,), tl.float32)
    for row in range(tl.program_id(0), m, tl.num_programs(0)):
        x = tl.load(x_ptr + row * n + columns, live, 0.0).to(tl.float32)
        dy = tl.load(dy_ptr + row * n + columns, live, 0.0).to(tl.float32)
        inverse = tl.load(moments_ptr + 2 * row + 1)
        normal = (x - tl.load(moments_ptr + 2 * row)) * inverse
        scaled = dy * gain
        dx = (scaled - (tl.sum(scaled) + normal * tl.sum(scaled * normal)) / n) * inverse
        tl.store(dx_ptr + row * n + columns, dx.to(dx_ptr.dtype.element_ty), live)
        dgain += dy * normal
    tl.store(dgain_ptr + tl.program_id(0) * n + columns, dgain, live)


@triton.jit
def cross_entropy(logit_ptr, label_ptr, loss_ptr, n, BLOCK: tl.constexpr):
    """The loss of one row of logits that is too long to hold at once."""
    logit_ptr += tl.program_id(0) * n
    top = -1e30
    mass = 0.0
    for start in range(0, n, BLOCK):
        columns = start + tl.arange(0, BLOCK)
        logits = tl.load(logit_ptr + columns, columns < n, float("-inf")).to(tl.float32)
        new_top = tl.maximum(top, tl.max(logits))
        mass = mass * tl.exp(top - new_top) + tl.sum(tl.exp(logits - new_top))
        top = new_top
    label = tl.load(label_ptr + tl.program_id(0))
    chosen = tl.load(logit_ptr + label, label >= 0, 0.0).to(tl.float32)
    tl.store(loss_ptr + tl.program_id(0), tl.where(label >= 0, top + tl.log(mass) - chosen, 0.0))


@triton.jit
def chain(decay_a, value_a, decay_b, value_b):
    return decay_a * decay_b, value_a * decay_b + value_b


@triton.jit
def scan_recurrence(decay_ptr, x_ptr, y_ptr, n, BLOCK: tl.constexpr):
    """y[t] = decay[t] * y[t - 1] + x[t], as in a state-space model."""
    steps = tl.arange(0, BLOCK)
    carry = 0.0
    for start in range(0, n, BLOCK):
        at = tl.program_id(0) * n + start + steps
        decay, y = tl.associative_scan((tl.load(decay_ptr + at), tl.load(x_ptr + at)), 0, chain)
        y += decay * carry
        tl.store(y_ptr + at, y)
        carry = tl.sum(tl.where(steps == BLOCK - 1, y, 0.0))


@triton.jit
def swiglu_dropout(gate_ptr, up_ptr, y_ptr, seed, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    gate = tl.load(gate_ptr + at, at < n).to(tl.float32)
    y = gate * tl.sigmoid(gate) * tl.load(up_ptr + at, at < n).to(tl.float32)
    tl.store(y_ptr + at, tl.where(tl.rand(seed, at) < 0.9, y / 0.9, 0.0).to(y_ptr.dtype.element_ty), at < n)


@triton.jit
def embedding_bag(table_ptr, index_ptr, start_ptr, out_ptr, n, BLOCK: tl.constexpr):
    """The sum of the table's rows that a bag names, eight at a time."""
    columns = tl.arange(0, BLOCK)
    end = tl.load(start_ptr + tl.program_id(0) + 1)
    total = tl.zeros((8, BLOCK), tl.float32)
    for first in range(tl.load(start_ptr + tl.program_id(0)), end, 8):
        slots = first + tl.arange(0, 8)[:, None]
        rows = tl.load(index_ptr + slots, slots < end, 0)
        total += tl.load(table_ptr + rows * n + columns[None, :], (slots < end) & (columns[None, :] < n), 0.0)
    at = tl.program_id(0) * n + columns
    tl.store(out_ptr + at, tl.sum(total, 0).to(out_ptr.dtype.element_ty), columns < n)
