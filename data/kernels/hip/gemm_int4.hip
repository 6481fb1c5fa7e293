// Half activations times 4-bit weights with one scale to a row of each tile.
// The weights are widened on their way into LDS. Global loads run two tiles ahead and LDS reads one, so a
// trip stores first and multiplies afterwards. All four waves share the activations (16 * ROWS of them)
// and own 16 * COLUMNS weight rows each. With REORDER the prologue reads the steps last to first.
#include "matrix.h"

constexpr int THREADS = 4 * WAVE, BM = 16 * ROWS, BN = 64 * COLUMNS, BK = 64, STEPS = BK / MMA_K;
constexpr int WORDS = BN * BK / 8 / THREADS, OWNERS = BK / 8 / WORDS;

// A nibble placed in the fraction of 1024.0 reads as 1024 plus the nibble. The packer interleaves to suit.
DEVICE half8 widen(uint nibbles, half scale) {
  vec<uint, 4> pairs;
  UNROLL for (int i = 0; i < 4; ++i) pairs[i] = (nibbles >> 4 * i & 0x000F000F) | 0x64006400;
  return (__builtin_bit_cast(half8, pairs) - half(1032)) * scale;
}

KERNEL(THREADS) gemm_int4(const half *__restrict x, const uint *__restrict packed,
                          const half *__restrict scales, half *__restrict y, uint n, uint k) {
  SHARED half inputs[2][BM][BK + 8], weights[2][BN][BK + 8];
  const uint tiles = k / BK, row = thread_x() / OWNERS, word = thread_x() % OWNERS * WORDS;
  x += block_y() * BM * k;
  packed += (block_x() * BN + row) * (k / 8) + word;
  scales += (block_x() * BN + row) * tiles;

  TileCopy<BM, BK, THREADS> input_copy;
  vec<uint, WORDS> nibbles;
  half scale;
  auto request = [&](uint tile) {
    tile = min(tile, tiles - 1);
    input_copy.fetch(x + tile * BK, k);
    nibbles = load<vec<uint, WORDS>>(packed + tile * BK / 8);
    scale = scales[tile];
  };
  auto deposit = [&](uint tile) {
    input_copy.commit(inputs[tile % 2]);
    UNROLL for (int w = 0; w < WORDS; ++w)
      store(&weights[tile % 2][row][8 * (word + w)], widen(nibbles[w], scale));
  };
  Fragment input[STEPS][ROWS], weight[STEPS][COLUMNS];
  auto read = [&](uint tile, bool backwards) {
    UNROLL for (int i = 0; i < STEPS; ++i) {
      const int s = backwards ? STEPS - 1 - i : i;
      UNROLL for (int c = 0; c < COLUMNS; ++c)
        weight[s][c] = read_fragment(weights[tile % 2], 16 * (wave_id() * COLUMNS + c), s * MMA_K);
      UNROLL for (int r = 0; r < ROWS; ++r) input[s][r] = read_fragment(inputs[tile % 2], 16 * r, s * MMA_K);
      if (REORDER) pin_schedule();
    }
  };

  request(0);
  deposit(0);
  request(1);
  sync_lds();
  read(0, REORDER);
  Accumulator sum[COLUMNS][ROWS] = {};
  uint tile = 0;
  ROLLED do {
    deposit(++tile);
    request(tile + 1);
    pin_schedule();
    UNROLL for (int s = 0; s < STEPS; ++s)
      UNROLL for (int c = 0; c < COLUMNS; ++c)
        UNROLL for (int r = 0; r < ROWS; ++r) sum[c][r] = mma(input[s][r], weight[s][c], sum[c][r]);
    pin_schedule();
    sync_lds();
    read(tile, false);
    pin_schedule();
  } while (tile < tiles);

  y += block_y() * BM * n + block_x() * BN + wave_id() * 16 * COLUMNS;
  UNROLL for (int c = 0; c < COLUMNS; ++c)
    UNROLL for (int r = 0; r < ROWS; ++r) write_result(y + 16 * (r * n + c), n, sum[c][r]);
}
