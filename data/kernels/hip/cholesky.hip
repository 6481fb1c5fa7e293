// Solve one small symmetric system to a thread, wholly in registers, by Cholesky factorisation.
// ORDER is its size. WAVES is the occupancy asked for: a high one leaves too few registers and spills.
#include "device.h"

KERNEL(256) __attribute__((amdgpu_waves_per_eu(WAVES)))
cholesky(const float *__restrict matrices, float *__restrict vectors, uint batch) {
  float l[ORDER][ORDER], x[ORDER];
  UNROLL for (int i = 0; i < ORDER; ++i) {
    x[i] = vectors[i * batch + global_x()];
    UNROLL for (int j = 0; j < ORDER; ++j)
      if (j <= i) l[i][j] = matrices[(i * (i + 1) / 2 + j) * batch + global_x()];
  }
  // The diagonal is kept inverted.
  UNROLL for (int j = 0; j < ORDER; ++j) {
    l[j][j] = rsqrt(l[j][j]);
    x[j] *= l[j][j];
    UNROLL for (int i = 0; i < ORDER; ++i) {
      if (i <= j) continue;
      l[i][j] *= l[j][j];
      x[i] -= l[i][j] * x[j];
      UNROLL for (int k = 0; k < ORDER; ++k)
        if (j < k && k <= i) l[i][k] -= l[i][j] * l[k][j];
    }
  }
  UNROLL for (int i = ORDER - 1; i >= 0; --i) {
    UNROLL for (int j = 0; j < ORDER; ++j)
      if (j > i) x[i] -= l[j][i] * x[j];
    vectors[i * batch + global_x()] = x[i] *= l[i][i];
  }
}
