// C = alpha * A * B + beta * C on the vector unit, column-major, with B stored transposed.
// A block of 16 x 16 threads makes a square of 16 * TILE; REAL is the element type and BK the depth staged.
#include "device.h"

constexpr int SIDE = 16 * TILE, COPIES = SIDE * BK / 256;

KERNEL(256) gemm_vector(const REAL *__restrict a, const REAL *__restrict b, REAL *__restrict c, REAL alpha,
                        REAL beta, uint m, uint n, uint k) {
  SHARED REAL a_tile[BK][SIDE], b_tile[BK][SIDE];
  const uint row = thread_x() % 16 * TILE, column = thread_x() / 16 * TILE;
  REAL sum[TILE][TILE] = {};
  ROLLED for (uint start = 0; start < k; start += BK) {
    UNROLL for (int i = 0; i < COPIES; ++i) {
      const uint depth = (i * 256 + thread_x()) / SIDE, at = (i * 256 + thread_x()) % SIDE;
      a_tile[depth][at] = a[(start + depth) * m + block_x() * SIDE + at];
      b_tile[depth][at] = b[(start + depth) * n + block_y() * SIDE + at];
    }
    sync_threads();
    UNROLL for (int depth = 0; depth < BK; ++depth)
      UNROLL for (int j = 0; j < TILE; ++j)
        UNROLL for (int i = 0; i < TILE; ++i) sum[j][i] += a_tile[depth][row + i] * b_tile[depth][column + j];
    sync_threads();
  }
  c += (block_y() * SIDE + column) * m + block_x() * SIDE + row;
  UNROLL for (int j = 0; j < TILE; ++j, c += m)
    UNROLL for (int i = 0; i < TILE; ++i) c[i] = alpha * sum[j][i] + beta * c[i];
}
