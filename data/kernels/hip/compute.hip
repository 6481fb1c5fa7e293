// Kernels that do much arithmetic for each load.
#include "device.h"

DEVICE void quarter_round(uint &a, uint &b, uint &c, uint &d) {
  a += b, d = __builtin_rotateleft32(d ^ a, 16);
  c += d, b = __builtin_rotateleft32(b ^ c, 12);
  a += b, d = __builtin_rotateleft32(d ^ a, 8);
  c += d, b = __builtin_rotateleft32(b ^ c, 7);
}

// Encrypt in place with ChaCha20, one 64-byte block to a thread. The state comes by scalar loads.
KERNEL(256) chacha20(const uint *__restrict state, uint *__restrict message) {
  uint x[16], start[16];
  UNROLL for (int i = 0; i < 16; ++i) x[i] = start[i] = state[i] + (i == 12 ? global_x() : 0);
  ROLLED for (int round = 0; round < 10; ++round) {
    UNROLL for (int i = 0; i < 4; ++i) quarter_round(x[i], x[4 + i], x[8 + i], x[12 + i]);
    UNROLL for (int i = 0; i < 4; ++i)
      quarter_round(x[i], x[4 + (i + 1) % 4], x[8 + (i + 2) % 4], x[12 + (i + 3) % 4]);
  }
  UNROLL for (int i = 0; i < 16; ++i) message[16ull * global_x() + i] ^= x[i] + start[i];
}

// The nearest centre to each 16-dimensional point. Points are in LDS and centres come by scalar loads,
// so before gfx12 both kinds of load share one counter.
KERNEL(256) kmeans_assign(const float4 *__restrict points, const float4 *__restrict centres,
                          uint *__restrict nearest, uint count) {
  SHARED float4 tile[1024];
  UNROLL for (int i = 0; i < 1024; i += 256) tile[i + thread_x()] = points[block_x() * 1024 + i + thread_x()];
  sync_threads();
  float best = __builtin_inff();
  uint winner = 0;
  for (uint c = 0; c < count; ++c) {
    float4 squares = 0;
    UNROLL for (int i = 0; i < 4; ++i) {
      const float4 d = tile[4 * thread_x() + i] - centres[4 * c + i];
      squares += d * d;
    }
    const float distance = squares.x + squares.y + squares.z + squares.w;
    if (distance < best) best = distance, winner = c;
  }
  nearest[global_x()] = winner;
}

// The best local alignment of a 16-letter query with each sequence. The scores are a table in LDS.
KERNEL(256) smith_waterman(const u8 *__restrict query, const u8 *__restrict sequences,
                           const int *__restrict scores, int *__restrict best, int gap, uint length) {
  SHARED int score[32 * 32];
  UNROLL for (int i = 0; i < 1024; i += 256) score[i + thread_x()] = scores[i + thread_x()];
  sync_threads();
  int column[16] = {}, top = 0;
  for (uint at = 0; at < length; ++at) {
    const uint letter = sequences[at * grid_threads() + global_x()];
    int diagonal = 0, above = 0;
    UNROLL for (int i = 0; i < 16; ++i) {
      above = max(max(diagonal + score[32 * query[i] + letter], 0), max(above, column[i]) - gap);
      diagonal = column[i], column[i] = above, top = max(top, above);
    }
  }
  best[global_x()] = top;
}

// A batch of tridiagonal systems by the Thomas algorithm, in double precision and in place.
KERNEL(256) tridiagonal(const double *__restrict lower, const double *__restrict diagonal,
                        double *__restrict upper, double *__restrict x, int n, int batch) {
  double ratio = 0, value = 0;
  _Pragma("unroll 2") for (int i = 0; i < n; ++i) {
    const int at = i * batch + global_x();
    const double pivot = 1 / (diagonal[at] - lower[at] * ratio);
    ratio = upper[at] *= pivot;
    value = x[at] = (x[at] - lower[at] * value) * pivot;
  }
  _Pragma("unroll 2") for (int i = n - 2; i >= 0; --i)
    value = x[i * batch + global_x()] -= upper[i * batch + global_x()] * value;
}

// A latency benchmark: time a chain of dependent loads. Inline assembly keeps each link apart.
KERNEL(WAVE) pointer_chase(const uint *links, u64 *ticks, uint *end, uint hops) {
  uint at = thread_x();
  const u64 start = __builtin_readsteadycounter();
  for (uint hop = 0; hop < hops; ++hop) {
    at = links[at];
    asm volatile("" : "+v"(at));
  }
  ticks[global_x()] = __builtin_readsteadycounter() - start;
  end[global_x()] = at;
}
