// The symmetric rank-2k update C += A * transpose(B) + B * transpose(A), on the lower triangle of blocks.
// The barrier is in the middle of a trip. The first product's operands are replaced as soon as it ends, and
// the second product runs while those reads are in flight.
// A wave makes 16 * SIDE squared results, DEPTH matrix steps to a trip.
#include "matrix.h"

constexpr int THREADS = 4 * WAVE, BLOCK = 32 * SIDE, BK = DEPTH * MMA_K;
using Panel = half[BLOCK][BK + 8];

// The operands of one of the two products.
struct Product {
  Fragment down[DEPTH][SIDE], across[DEPTH][SIDE];

  METHOD void read(const Panel &rows, const Panel &columns) {
    UNROLL for (int s = 0; s < DEPTH; ++s)
      UNROLL for (int i = 0; i < SIDE; ++i) {
        down[s][i] = read_fragment(rows, 16 * (wave_id() / 2 * SIDE + i), s * MMA_K);
        across[s][i] = read_fragment(columns, 16 * (wave_id() % 2 * SIDE + i), s * MMA_K);
      }
  }
  METHOD void add_to(Accumulator (&sum)[SIDE][SIDE]) const {
    UNROLL for (int s = 0; s < DEPTH; ++s)
      UNROLL for (int i = 0; i < SIDE; ++i)
        UNROLL for (int j = 0; j < SIDE; ++j) sum[i][j] = mma(down[s][i], across[s][j], sum[i][j]);
  }
};

KERNEL(THREADS) syr2k(const half *__restrict a, const half *__restrict b, float *__restrict c, uint n,
                      uint k) {
  SHARED Panel panels[2][4];
  const uint block_row = (__builtin_sqrtf(8.f * block_x() + 1) - 1) / 2;
  const uint top = block_row * BLOCK, left = (block_x() - block_row * (block_row + 1) / 2) * BLOCK;
  const half *sources[4] = {a + top * k, b + left * k, b + top * k, a + left * k};

  TileCopy<BLOCK, BK, THREADS> copies[4];
  UNROLL for (int p = 0; p < 4; ++p) copies[p].fetch(sources[p], k);
  UNROLL for (int p = 0; p < 4; ++p) copies[p].commit(panels[0][p]);
  sync_lds();
  Product first, second;
  first.read(panels[0][0], panels[0][1]);
  second.read(panels[0][2], panels[0][3]);

  Accumulator sum[SIDE][SIDE] = {};
  uint at = 0;
  ROLLED do {
    at += BK;
    Panel *next = panels[at / BK % 2];
    UNROLL for (int p = 0; p < 4; ++p) copies[p].fetch(sources[p] + min(at, k - BK), k);
    pin_schedule();
    first.add_to(sum);
    pin_schedule();
    UNROLL for (int p = 0; p < 4; ++p) copies[p].commit(next[p]);
    sync_lds();
    first.read(next[0], next[1]);
    pin_schedule();
    second.add_to(sum);
    pin_schedule();
    second.read(next[2], next[3]);
    pin_schedule();
  } while (at < k);

  c += (top + wave_id() / 2 * 16 * SIDE) * n + left + wave_id() % 2 * 16 * SIDE + result_column();
  UNROLL for (int i = 0; i < SIDE; ++i)
    UNROLL for (int j = 0; j < SIDE; ++j)
      UNROLL for (int e = 0; e < RESULTS; ++e) c[(16 * i + result_row(e)) * n + 16 * j] += sum[i][j][e];
}
