// The first layer of a mixture of experts: silu(X * gate) * (X * up), as a grouped GEMM.
// A block stays resident and takes one job after another; a job gathers its tokens' rows for one expert.
// LDS holds a single tile, so a trip has two barriers, and registers act as the second buffer.
// Each wave makes 16 * ROWS tokens by 16 * COLUMNS features, DEPTH matrix steps to a trip.
// With REORDER the prologue reads all the weights before the tokens, where the loop goes step by step.
#include "matrix.h"

constexpr int THREADS = 4 * WAVE, TOKENS = 32 * ROWS, FEATURES = 32 * COLUMNS, BK = DEPTH * MMA_K;
using TokenCopy = TileCopy<TOKENS, BK, THREADS>;

struct Job {
  uint expert, first_slot, first_feature;
};

KERNEL(THREADS) moe_gated(const half *__restrict x, const half *__restrict gate, const half *__restrict up,
                          const uint *__restrict token_of_slot, const Job *__restrict jobs,
                          half *__restrict out, uint job_count, uint blocks, uint hidden, uint features) {
  SHARED half token_tile[TOKENS][BK + 8], gate_tile[FEATURES][BK + 8], up_tile[FEATURES][BK + 8];
  const uint my_token = wave_id() % 2 * 16 * ROWS, my_feature = wave_id() / 2 * 16 * COLUMNS;

  for (uint index = block_x(); index < job_count; index += blocks) {
    const Job job = jobs[index];
    const uint weights = (job.expert * features + job.first_feature) * hidden;
    uint gathered[TokenCopy::PIECES];
    UNROLL for (int i = 0; i < TokenCopy::PIECES; ++i)
      gathered[i] = token_of_slot[job.first_slot + TokenCopy::row(i)] * hidden + TokenCopy::column(i);

    TokenCopy token_copy;
    TileCopy<FEATURES, BK, THREADS> gate_copy, up_copy;
    Fragment token[DEPTH][ROWS], gating[DEPTH][COLUMNS], lifting[DEPTH][COLUMNS];
    auto fetch = [&](uint at) {
      UNROLL for (int i = 0; i < TokenCopy::PIECES; ++i)
        token_copy.piece[i] = load<half8>(x + at + gathered[i]);
      gate_copy.fetch(gate + weights + at, hidden);
      up_copy.fetch(up + weights + at, hidden);
    };
    auto exchange = [&] {
      sync_lds();
      token_copy.commit(token_tile);
      gate_copy.commit(gate_tile);
      up_copy.commit(up_tile);
      sync_lds();
    };
    auto read_tokens = [&](int s) {
      UNROLL for (int r = 0; r < ROWS; ++r)
        token[s][r] = read_fragment(token_tile, my_token + 16 * r, s * MMA_K);
      if (REORDER) pin_schedule();
    };
    auto read_weights = [&](int s) {
      UNROLL for (int c = 0; c < COLUMNS; ++c) {
        gating[s][c] = read_fragment(gate_tile, my_feature + 16 * c, s * MMA_K);
        lifting[s][c] = read_fragment(up_tile, my_feature + 16 * c, s * MMA_K);
      }
      if (REORDER) pin_schedule();
    };
    auto read = [&] { UNROLL for (int s = 0; s < DEPTH; ++s) read_tokens(s), read_weights(s); };
    Accumulator gated[ROWS][COLUMNS] = {}, lifted[ROWS][COLUMNS] = {};
    auto multiply = [&] {
      UNROLL for (int s = 0; s < DEPTH; ++s)
        UNROLL for (int c = 0; c < COLUMNS; ++c)
          UNROLL for (int r = 0; r < ROWS; ++r) {
            gated[r][c] = mma(token[s][r], gating[s][c], gated[r][c]);
            lifted[r][c] = mma(token[s][r], lifting[s][c], lifted[r][c]);
          }
    };

    // hidden is at least two tiles deep.
    fetch(0);
    exchange();
    if (REORDER) {
      UNROLL for (int s = 0; s < DEPTH; ++s) read_weights(s);
      UNROLL for (int s = 0; s < DEPTH; ++s) read_tokens(s);
    } else {
      read();
    }
    uint at = BK;
    ROLLED do {
      fetch(at);
      pin_schedule();
      multiply();
      pin_schedule();
      exchange();
      read();
      pin_schedule();
    } while ((at += BK) < hidden);
    multiply();

    half *corner = out + (job.first_slot + my_token) * features + job.first_feature + my_feature;
    UNROLL for (int r = 0; r < ROWS; ++r)
      UNROLL for (int c = 0; c < COLUMNS; ++c) {
        Accumulator y = gated[r][c] * lifted[r][c];
        UNROLL for (int e = 0; e < RESULTS; ++e) y[e] *= __builtin_amdgcn_rcpf(1 + fast_exp(-gated[r][c][e]));
        write_result(corner + 16 * (r * features + c), features, y);
      }
  }
}
