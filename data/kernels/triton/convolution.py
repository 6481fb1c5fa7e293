"""Convolutions in Triton, on NHWC images with zero padding."""

import triton
import triton.language as tl


@triton.jit
def conv2d(
    image_ptr,
    filter_ptr,
    out_ptr,
    height,
    width,
    channels,
    filters,
    SIZE: tl.constexpr,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
):
    """A SIZE x SIZE convolution as an implicit GEMM. The filter is [tap, channel, output]."""
    pixels = tl.program_id(0) * BM + tl.arange(0, BM)[:, None]
    outputs = tl.program_id(1) * BN + tl.arange(0, BN)[None, :]
    slices = channels // BK
    total = tl.zeros((BM, BN), tl.float32)
    for step in range(SIZE * SIZE * slices):
        tap = step // slices
        depth = step % slices * BK + tl.arange(0, BK)
        y = pixels // width + tap // SIZE - SIZE // 2
        x = pixels % width + tap % SIZE - SIZE // 2
        inside = (y >= 0) & (y < height) & (x >= 0) & (x < width)
        patch = tl.load(image_ptr + (y * width + x) * channels + depth[None, :], inside, 0.0)
        total = tl.dot(
            patch, tl.load(filter_ptr + (tap * channels + depth[:, None]) * filters + outputs), total
        )
    tl.store(
        out_ptr + pixels * filters + outputs, total.to(out_ptr.dtype.element_ty), pixels < height * width
    )


@triton.jit
def conv_depthwise(
    image_ptr,
    filter_ptr,
    out_ptr,
    height,
    width,
    channels,
    SIZE: tl.constexpr,
    BM: tl.constexpr,
    BN: tl.constexpr,
):
    """Each channel with a SIZE x SIZE filter of its own."""
    row = tl.program_id(2)
    columns = tl.program_id(0) * BM + tl.arange(0, BM)[:, None]
    lanes = tl.program_id(1) * BN + tl.arange(0, BN)[None, :]
    total = tl.zeros((BM, BN), tl.float32)
    for tap in tl.static_range(SIZE * SIZE):
        y = row + tap // SIZE - SIZE // 2
        x = columns + tap % SIZE - SIZE // 2
        inside = (y >= 0) & (y < height) & (x >= 0) & (x < width)
        pixel = tl.load(image_ptr + (y * width + x) * channels + lanes, inside, 0.0)
        total += pixel.to(tl.float32) * tl.load(filter_ptr + tap * channels + lanes).to(tl.float32)
    at = (row * width + columns) * channels + lanes
    tl.store(out_ptr + at, total.to(out_ptr.dtype.element_ty), columns < width)
