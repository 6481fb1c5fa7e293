// C = f(A) * transpose(B), with tiles double-buffered in LDS and every operand read into registers
// one trip ahead. The parameters place the loop on either side of each DS relaxation threshold.
//
//   TM, TN, KS  fragments per wave along M, N and K: (TM + TN) * KS reads and TM * TN * KS products
//   ORDER       how the prologue orders its reads, against the loop's order
//   SHIFT       for `rotated`, how many reads move from the front to the back
//   DEGREE      f is a polynomial of this degree, whose arithmetic dilutes the loop; 0 for none
//   GUARDED     skip the last, unused copy, which splits the loop into several blocks
#include "matrix.h"

enum Order { same, reversed, a_first, rotated };

constexpr int THREADS = 4 * WAVE, BM = 32 * TM, BN = 32 * TN, BK = MMA_K * KS;
constexpr int PER_STEP = TM + TN, READS = PER_STEP * KS;

// The loop reads step by step, A before B. This gives the loop's index of the prologue's n-th read.
DEVICE int prologue_read(int n) {
  switch (ORDER) {
  case reversed: return READS - 1 - n;
  case rotated: return (n + SHIFT) % READS;
  case a_first:
    if (n < TM * KS) return n / TM * PER_STEP + n % TM;
    return (n - TM * KS) / TN * PER_STEP + TM + (n - TM * KS) % TN;
  default: return n;
  }
}

KERNEL(THREADS) gemm_prefetch(const half *__restrict a, const half *__restrict b, float *__restrict c,
                              const half *__restrict coefficients, uint n, uint k) {
  SHARED half a_tile[2][BM][BK + 8], b_tile[2][BN][BK + 8];
  const uint wave_m = wave_id() / 2 * 16 * TM, wave_n = wave_id() % 2 * 16 * TN;
  a += block_y() * BM * k;
  b += block_x() * BN * k;

  TileCopy<BM, BK, THREADS> a_copy;
  TileCopy<BN, BK, THREADS> b_copy;
  Fragment operand[KS][PER_STEP];
  Accumulator sum[TM][TN] = {};
  half coefficient[DEGREE + 1];
  UNROLL for (int d = 0; d <= DEGREE; ++d) coefficient[d] = coefficients[d];

  auto read = [&](uint buffer, int index) {
    const int step = index / PER_STEP, i = index % PER_STEP;
    operand[step][i] = i < TM ? read_fragment(a_tile[buffer], wave_m + 16 * i, step * MMA_K)
                              : read_fragment(b_tile[buffer], wave_n + 16 * (i - TM), step * MMA_K);
    pin_schedule();
  };
  auto activate = [&](Fragment x) {
    Fragment y = coefficient[DEGREE];
    UNROLL for (int d = DEGREE - 1; d >= 0; --d) y = y * x + coefficient[d];
    return DEGREE ? y : x;
  };

  a_copy.fetch(a, k);
  b_copy.fetch(b, k);
  a_copy.commit(a_tile[0]);
  b_copy.commit(b_tile[0]);
  sync_lds();
  UNROLL for (int i = 0; i < READS; ++i) read(0, prologue_read(i));

  uint done = 0, buffer = 0;
  ROLLED do {
    done += BK;
    buffer ^= 1;
    const bool copies = !GUARDED || done < k;
    if (copies) {
      a_copy.fetch(a + min(done, k - BK), k);
      b_copy.fetch(b + min(done, k - BK), k);
    }
    pin_schedule();
    UNROLL for (int step = 0; step < KS; ++step) {
      UNROLL for (int i = 0; i < TM; ++i) {
        const Fragment left = activate(operand[step][i]);
        UNROLL for (int j = 0; j < TN; ++j) sum[i][j] = mma(left, operand[step][TM + j], sum[i][j]);
      }
    }
    pin_schedule();
    if (copies) {
      a_copy.commit(a_tile[buffer]);
      b_copy.commit(b_tile[buffer]);
    }
    sync_lds();
    UNROLL for (int i = 0; i < READS; ++i) read(buffer, i);
  } while (done < k);

  c += (block_y() * BM + wave_m) * n + block_x() * BN + wave_n;
  UNROLL for (int i = 0; i < TM; ++i)
    UNROLL for (int j = 0; j < TN; ++j) write_result(c + 16 * (i * n + j), n, sum[i][j]);
}
