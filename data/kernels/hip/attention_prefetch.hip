// Flash attention, forward. Each wave keeps 16 queries in registers and walks the keys in tiles of KEYS.
// The key operands of the next tile are read at the bottom of the loop; the values are read as they are used.
// Scores are computed transposed, so that they are already laid out as an operand of the second product.
// V is stored transposed. HEAD is the head size.
// With REORDER the prologue reads the keys group by group, where the loop reads them step by step.
#include "matrix.h"

constexpr int WAVES = 8, THREADS = WAVES * WAVE;
constexpr int STEPS = HEAD / MMA_K, GROUPS = KEYS / 16, JOINED = MMA_K / 16;
using Quarter = vec<half, RESULTS>;

// Reduce over the lanes that hold the same query.
template <class F> DEVICE float across_keys(float value, F combine) {
  UNROLL for (int step = 16; step < WAVE; step *= 2) value = combine(value, shuffle(value, lane_id() ^ step));
  return value;
}

KERNEL(THREADS) attention_prefetch(const half *__restrict q, const half *__restrict k,
                                   const half *__restrict v, half *__restrict out, uint length) {
  SHARED half keys[2][KEYS][HEAD + 8], values[2][HEAD][KEYS + 8];
  const uint head = block_y() * length * HEAD, query = (block_x() * WAVES + wave_id()) * 16 + lane_id() % 16;
  q += head + query * HEAD, out += head + query * HEAD, k += head, v += head;

  Fragment asked[STEPS], key[GROUPS][STEPS];
  UNROLL for (int s = 0; s < STEPS; ++s) asked[s] = load<Fragment>(q + s * MMA_K + fragment_k());

  TileCopy<KEYS, HEAD, THREADS> key_copy;
  TileCopy<HEAD, KEYS, THREADS> value_copy;
  auto fetch = [&](uint first) {
    key_copy.fetch(k + first * HEAD, HEAD);
    value_copy.fetch(v + first, length);
  };
  auto publish = [&](uint side) {
    key_copy.commit(keys[side]);
    value_copy.commit(values[side]);
    sync_lds();
  };
  auto read_keys = [&](uint side, bool by_group) {
    UNROLL for (int i = 0; i < STEPS * GROUPS; ++i) {
      const int g = by_group ? i / STEPS : i % GROUPS, s = by_group ? i % STEPS : i / GROUPS;
      key[g][s] = read_fragment(keys[side], 16 * g, s * MMA_K);
      if (REORDER) pin_schedule();
    }
  };

  Accumulator output[HEAD / 16] = {};
  float top = -1e30f, mass = 0;
  uint side = 0, first = 0;
  fetch(0);
  publish(0);
  read_keys(0, REORDER);
  ROLLED do {
    first += KEYS;
    fetch(min(first, length - KEYS));
    pin_schedule();
    Accumulator score[GROUPS] = {};
    UNROLL for (int s = 0; s < STEPS; ++s)
      UNROLL for (int g = 0; g < GROUPS; ++g) score[g] = mma(key[g][s], asked[s], score[g]);

    // The queries come scaled by log2(e) / sqrt(HEAD).
    float next = top;
    UNROLL for (int i = 0; i < GROUPS * RESULTS; ++i)
      next = __builtin_fmaxf(next, score[i / RESULTS][i % RESULTS]);
    next = across_keys(next, [](float a, float b) { return __builtin_fmaxf(a, b); });
    const float decay = __builtin_amdgcn_exp2f(top - next);
    top = next, mass *= decay;
    Fragment weight[KEYS / MMA_K];
    UNROLL for (int i = 0; i < GROUPS * RESULTS; ++i) {
      const float p = __builtin_amdgcn_exp2f(score[i / RESULTS][i % RESULTS] - top);
      mass += p;
      weight[i / FRAGMENT][i % FRAGMENT] = half(p);
    }

    UNROLL for (int d = 0; d < HEAD / 16; ++d) {
      output[d] *= decay;
      UNROLL for (int s = 0; s < KEYS / MMA_K; ++s) {
        // The keys are taken in the order in which the scores hold them.
        Fragment value;
        UNROLL for (int part = 0; part < JOINED; ++part) {
          const half *from = &values[side][16 * d + lane_id() % 16][s * MMA_K + 16 * part + result_row(0)];
          const Quarter piece = load<Quarter>(from);
          UNROLL for (int e = 0; e < RESULTS; ++e) value[part * RESULTS + e] = piece[e];
        }
        output[d] = mma(value, weight[s], output[d]);
      }
    }
    pin_schedule();
    publish(side ^= 1);
    read_keys(side, false);
    pin_schedule();
  } while (first < length);

  const float scale = 1 / across_keys(mass, [](float a, float b) { return a + b; });
  UNROLL for (int d = 0; d < HEAD / 16; ++d)
    store(out + 16 * d + result_row(0), __builtin_convertvector(output[d] * scale, Quarter));
}
