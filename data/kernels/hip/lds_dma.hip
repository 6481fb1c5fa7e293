// Loads that go straight to LDS. The buffers are separate variables, so the compiler gives them alias
// scopes, and a read of one need not wait for a copy into another.
#include "matrix.h"

#if defined(__gfx950__) || defined(__gfx1250__)
#define DMA_BYTES 16
#else
#define DMA_BYTES 4
#endif
#define GLOBAL __attribute__((address_space(1)))
#define LOCAL __attribute__((address_space(3)))

// Each lane copies DMA_BYTES from its own source to its own place after the wave's destination.
DEVICE void dma(void *wave_to, const void *from) {
#ifdef __gfx1250__
  using Piece = int __attribute__((vector_size(16)));
  LOCAL Piece *to = (LOCAL Piece *)wave_to + lane_id();
  __builtin_amdgcn_global_load_async_to_lds_b128((GLOBAL Piece *)from, to, 0, 0);
#else
  __builtin_amdgcn_global_load_lds((GLOBAL void *)from, (LOCAL void *)wave_to, DMA_BYTES, 0, 0);
#endif
}

// On gfx1250 the author waits for copies; elsewhere the compiler does.
template <int LATER> DEVICE void await_dma() {
#ifdef __gfx1250__
  __builtin_amdgcn_s_wait_asynccnt(LATER);
#endif
}

// A matrix times a vector, one wave to a row, through two buffers of each.
KERNEL(WAVE) gemv_dma(const float *__restrict matrix, const float *__restrict x, float *__restrict y,
                      uint n) {
  constexpr int PER_LANE = DMA_BYTES / 4, CHUNK = 4 * WAVE * PER_LANE;
  SHARED float row_even[CHUNK], row_odd[CHUNK], x_even[CHUNK], x_odd[CHUNK];
  matrix += block_x() * n;
  auto request = [&](float *row_to, float *x_to, uint at) {
    UNROLL for (int i = 0; i < CHUNK; i += CHUNK / 4) {
      dma(row_to + i, matrix + at + i + lane_id() * PER_LANE);
      dma(x_to + i, x + at + i + lane_id() * PER_LANE);
    }
  };
  float sum = 0;
  auto consume = [&](const float *row, const float *part) {
    await_dma<8>();
    UNROLL for (int i = 0; i < CHUNK; i += WAVE) sum += row[i + lane_id()] * part[i + lane_id()];
  };
  request(row_even, x_even, 0);
  ROLLED for (uint at = 0; at < n; at += 2 * CHUNK) {
    request(row_odd, x_odd, at + CHUNK);
    consume(row_even, x_even);
    request(row_even, x_even, min(at + 2 * CHUNK, n - CHUNK));
    consume(row_odd, x_odd);
  }
  sum = wave_sum(sum);
  if (lane_id() == 0) y[block_x()] = sum;
}

// C = A * transpose(B) with two pairs of tiles, unrolled by two so that each access names its buffer.
KERNEL(4 * WAVE) gemm_dma(const half *__restrict a, const half *__restrict b, float *__restrict c, uint n,
                          uint k) {
  constexpr int BK = 2 * MMA_K, PER_LANE = DMA_BYTES / 2, PER_PASS = 4 * WAVE * PER_LANE;
  using Tile = half[64][BK];
  SHARED Tile a_even, a_odd, b_even, b_odd;
  const uint row = wave_id() / 2 * 32, column = wave_id() % 2 * 32;
  a += block_y() * 64 * k, b += block_x() * 64 * k;

  auto request = [&](Tile &to, const half *from) {
    UNROLL for (int pass = 0; pass < 64 * BK; pass += PER_PASS) {
      const uint at = pass + thread_x() * PER_LANE;
      dma(&to[0][0] + pass + wave_id() * WAVE * PER_LANE, from + at / BK * k + at % BK);
    }
  };
  Accumulator sum[2][2] = {};
  auto multiply = [&](const Tile &left, const Tile &right) {
    UNROLL for (int s = 0; s < BK; s += MMA_K)
      UNROLL for (int i = 0; i < 2; ++i)
        UNROLL for (int j = 0; j < 2; ++j)
          sum[i][j] =
              mma(read_fragment(left, row + 16 * i, s), read_fragment(right, column + 16 * j, s), sum[i][j]);
  };
  request(a_even, a), request(b_even, b);
  ROLLED for (uint at = 0; at < k; at += 2 * BK) {
    await_dma<0>(), sync_threads();
    request(a_odd, a + at + BK), request(b_odd, b + at + BK);
    multiply(a_even, b_even);
    await_dma<0>(), sync_threads();
    const uint next = min(at + 2 * BK, k - BK);
    request(a_even, a + next), request(b_even, b + next);
    multiply(a_odd, b_odd);
  }
  c += (block_y() * 64 + row) * n + block_x() * 64 + column;
  UNROLL for (int i = 0; i < 2; ++i)
    UNROLL for (int j = 0; j < 2; ++j) write_result(c + 16 * (i * n + j), n, sum[i][j]);
}

// Map values through a table that is copied to LDS. The table is reached by a computed index.
KERNEL(256) lookup_dma(const float *__restrict table, const u8 *__restrict codes, float *__restrict out,
                       uint n) {
  constexpr int PER_LANE = DMA_BYTES / 4;
  SHARED float local[1024];
  UNROLL for (int i = 0; i < 1024; i += 256 * PER_LANE)
    dma(local + i + wave_id() * WAVE * PER_LANE, table + i + thread_x() * PER_LANE);
  await_dma<0>(), sync_threads();
  for (uint i =
      global_x(); i < n; i += grid_threads()) store(out + 4 * i, load<float4>(local + 4 * codes[i]));
}
