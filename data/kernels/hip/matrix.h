// One 16 x 16 matrix instruction on half operands, for each target that has one.
// Both operands are stored with K contiguous, so mma(a, b, c) is c + a * transpose(b).
#pragma once
#include "device.h"

#if defined(__gfx1250__)
constexpr int MMA_K = 32, FRAGMENT = 16;
#elif defined(__GFX12__)
constexpr int MMA_K = 16, FRAGMENT = 8;
#elif defined(__GFX11__)
constexpr int MMA_K = 16, FRAGMENT = 16;
#elif defined(__gfx950__)
constexpr int MMA_K = 32, FRAGMENT = 8;
#else
constexpr int MMA_K = 16, FRAGMENT = 4;
#endif

constexpr int RESULTS = 16 * 16 / WAVE;
using Fragment = vec<half, FRAGMENT> __attribute__((aligned(FRAGMENT < 8 ? 8 : 16)));
using Accumulator = vec<float, RESULTS>;

DEVICE Accumulator mma(Fragment a, Fragment b, Accumulator c) {
#if defined(__gfx1250__)
  return __builtin_amdgcn_wmma_f32_16x16x32_f16(false, a, false, b, 0, c, false, false);
#elif defined(__GFX12__)
  return __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12(a, b, c);
#elif defined(__GFX11__)
  return __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(a, b, c);
#elif defined(__gfx950__)
  return __builtin_amdgcn_mfma_f32_16x16x32_f16(a, b, c, 0, 0, 0);
#else
  return __builtin_amdgcn_mfma_f32_16x16x16f16(a, b, c, 0, 0, 0);
#endif
}

// Where this lane's part of an operand starts along K.
DEVICE uint fragment_k() { return lane_id() / 16 * FRAGMENT % MMA_K; }

// This lane's part of the operand whose corner is at (row, k) of a tile.
template <int PITCH> DEVICE Fragment read_fragment(const half (*tile)[PITCH], uint row, uint k) {
  return *reinterpret_cast<const Fragment *>(&tile[row + lane_id() % 16][k + fragment_k()]);
}

DEVICE uint result_column() { return lane_id() % 16; }
DEVICE uint result_row(int element) {
#ifdef __GFX11__
  return 2 * element + lane_id() / 16;
#else
  return lane_id() / 16 * RESULTS + element;
#endif
}

template <class T> DEVICE void write_result(T *corner, uint pitch, Accumulator value) {
  UNROLL for (int e = 0; e < RESULTS; ++e) corner[result_row(e) * pitch + result_column()] = T(value[e]);
}

// A buffer descriptor spares the loop 64-bit address arithmetic. Its last word selects raw 32-bit data.
DEVICE half8 buffer_load(const half *base, uint offset) {
  constexpr int FORMAT = WAVE == 64 ? 0x20000 : 0x31004000;
  const auto buffer = __builtin_amdgcn_make_buffer_rsrc(const_cast<half *>(base), 0, 0x7FFFFFFF, FORMAT);
  return __builtin_bit_cast(half8, __builtin_amdgcn_raw_buffer_load_b128(buffer, 2 * offset, 0, 0));
}

// A thread's share of a HEIGHT x WIDTH tile on its way from global memory to LDS.
// Where the tile does not divide evenly, the spare threads copy its first pieces again.
template <int HEIGHT, int WIDTH, int THREADS> struct TileCopy {
  static constexpr int PER_ROW = WIDTH / 8, ALL = HEIGHT * PER_ROW, PIECES = (ALL + THREADS - 1) / THREADS;
  half8 piece[PIECES];

  METHOD static uint row(int i) {
    if (THREADS % PER_ROW == 0 && (i + 1) * THREADS <= ALL)
      return thread_x() / PER_ROW + i * THREADS / PER_ROW;
    return (thread_x() + i * THREADS) % ALL / PER_ROW;
  }
  METHOD static uint column(int i) { return (thread_x() + i * THREADS % PER_ROW) % PER_ROW * 8; }
  METHOD void fetch(const half *corner, uint pitch) {
    UNROLL for (int i = 0; i < PIECES; ++i) piece[i] = buffer_load(corner, row(i) * pitch + column(i));
  }
  template <int PITCH> METHOD void commit(half (*tile)[PITCH]) const {
    UNROLL for (int i = 0; i < PIECES; ++i) store(&tile[row(i)][column(i)], piece[i]);
  }
};
