// Filters and transforms of sampled signals.
#include "device.h"

using Complex = vec<float, 2>;
DEVICE Complex times(Complex a, Complex b) { return {a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x}; }

// A bank of 16-tap filters. A thread reads its taps from LDS once and keeps them for the whole signal.
KERNEL(256) fir_bank(const float *__restrict bank, const float *__restrict signal, float *__restrict out,
                     uint n) {
  SHARED float taps[16][16], samples[4096 + 16];
  taps[thread_x() / 16][thread_x() % 16] = bank[thread_x()];
  ROLLED for (uint i = thread_x(); i < n + 15; i += 256) samples[i] = signal[block_x() * n + i];
  sync_threads();
  float tap[16];
  UNROLL for (int t = 0; t < 16; ++t) tap[t] = taps[t][thread_x() % 16];
  ROLLED for (uint i = thread_x() / 16; i < n; i += 16) {
    float sum = 0;
    UNROLL for (int t = 0; t < 16; ++t) sum += tap[t] * samples[i + t];
    out[(block_x() * n + i) * 16 + thread_x() % 16] = sum;
  }
}

// A bank of damped oscillators: the loop stores, and uses only values loaded before it.
KERNEL(256) oscillator_bank(const Complex *__restrict start, const Complex *__restrict turn,
                            float *__restrict out, uint steps) {
  Complex state = start[global_x()];
  const Complex step = turn[global_x()];
  ROLLED for (uint t = 0; t < steps; ++t) {
    state = times(state, step);
    out[t * grid_threads() + global_x()] = state.x;
  }
}

// A 1,024-point radix-4 Stockham transform in LDS.
KERNEL(256) fft_1024(Complex *data, const Complex *__restrict roots) {
  SHARED Complex work[1024];
  const uint t = thread_x();
  data += block_x() * 1024;
  Complex v[4];
  UNROLL for (int r = 0; r < 4; ++r) v[r] = data[t + 256 * r];
  UNROLL for (uint span = 1; span < 1024; span *= 4) {
    UNROLL for (int r = 1; r < 4; ++r) v[r] = times(v[r], roots[t % span * r * (256 / span)]);
    const Complex even = v[0] + v[2], odd = v[0] - v[2], both = v[1] + v[3], gap = v[1] - v[3];
    const Complex turned = {gap.y, -gap.x};
    Complex *to = work + t / span * 4 * span + t % span;
    to[0] = even + both, to[span] = odd + turned, to[2 * span] = even - both, to[3 * span] = odd - turned;
    sync_threads();
    UNROLL for (int r = 0; r < 4; ++r) v[r] = work[t + 256 * r];
    sync_threads();
  }
  UNROLL for (int r = 0; r < 4; ++r) data[t + 256 * r] = v[r];
}
