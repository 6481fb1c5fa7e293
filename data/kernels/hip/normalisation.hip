// Row-wise normalisation, one block to a row.
#include "device.h"

using float8 = vec<float, 8>;
DEVICE float8 widen(half8 x) { return __builtin_convertvector(x, float8); }
DEVICE half8 narrow(float8 x) { return __builtin_convertvector(x, half8); }
DEVICE float add_up(float8 x) { return x[0] + x[1] + x[2] + x[3] + x[4] + x[5] + x[6] + x[7]; }

// Layer normalisation of 2,048 columns. The gain and the bias may each be null.
KERNEL(256) layer_norm(const half8 *x, const half8 *gain, const half8 *bias, half8 *y) {
  SHARED float partial[256 / WAVE];
  const half8 row = x[global_x()];
  const half8 scale = gain ? gain[thread_x()] : half8(1), shift = bias ? bias[thread_x()] : half8(0);
  const float8 centred = widen(row) - block_sum<256>(add_up(widen(row)), partial) / 2048;
  const float variance = block_sum<256>(add_up(centred * centred), partial) / 2048;
  y[global_x()] = narrow(centred * rsqrt(variance + 1e-5f)) * scale + shift;
}

// Add the residual in place, then normalise by the root mean square.
KERNEL(256) rms_norm_residual(const half8 *__restrict x, half8 *__restrict residual,
                              const half8 *__restrict gain, half8 *__restrict y, uint vectors) {
  SHARED float partial[256 / WAVE];
  const uint row = block_x() * vectors;
  float squares = 0;
  for (uint i = thread_x(); i < vectors; i += 256) {
    const float8 sum = widen(residual[row + i] += x[row + i]);
    squares += add_up(sum * sum);
  }
  const float scale = rsqrt(block_sum<256>(squares, partial) / (8 * vectors) + 1e-6f);
  for (uint i = thread_x(); i < vectors; i += 256)
    y[row + i] = narrow(widen(residual[row + i]) * scale) * gain[i];
}

// Softmax with a running maximum, one wave to a row.
KERNEL(WAVE) softmax_online(const float *__restrict x, float *__restrict y, uint columns) {
  x += block_x() * columns, y += block_x() * columns;
  float top = -1e30f, sum = 0;
  for (uint i = thread_x(); i < columns; i += WAVE) {
    const float next = max(top, x[i]);
    sum = sum * fast_exp(top - next) + fast_exp(x[i] - next);
    top = next;
  }
  const float row_top = wave_max(top), scale = 1 / wave_sum(sum * fast_exp(top - row_top));
  for (uint i = thread_x(); i < columns; i += WAVE) y[i] = fast_exp(x[i] - row_top) * scale;
}
