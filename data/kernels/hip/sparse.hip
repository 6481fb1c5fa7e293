// Sparse matrix products. Each load's address comes from an earlier load.
#include "device.h"

// Compressed rows, one thread to a row.
KERNEL(256) spmv_csr(const uint *__restrict start, const uint *__restrict column,
                     const float *__restrict value, const float *__restrict x, float *__restrict y,
                     uint rows) {
  const uint row = global_x();
  if (row >= rows) return;
  float sum = 0;
  for (uint i = start[row]; i < start[row + 1]; ++i) sum += value[i] * x[column[i]];
  y[row] = sum;
}

// ELLPACK with eight slots to a row. A negative column marks an empty slot.
KERNEL(256) spmv_ell(const int *column, const float *value, const float *x, float *y, uint rows) {
  const uint row = global_x();
  if (row >= rows) return;
  int at[8];
  float entry[8], sum = 0;
  UNROLL for (int s = 0; s < 8; ++s) at[s] = column[s * rows + row], entry[s] = value[s * rows + row];
  UNROLL for (int s = 0; s < 8; ++s) sum += entry[s] * (at[s] >= 0 ? x[at[s]] : 0);
  y[row] = sum;
}

// Compressed rows times a dense matrix. A wave loads a run of entries and passes them round its lanes.
KERNEL(WAVE) spmm_csr(const uint *__restrict start, const uint *__restrict column,
                      const float *__restrict value, const float4 *__restrict dense, float4 *__restrict out) {
  const uint end = start[block_x() + 1];
  float4 sum = 0;
  for (uint run = start[block_x()]; run < end; run += WAVE) {
    const bool live = run + lane_id() < end;
    const uint my_column = live ? column[run + lane_id()] : 0;
    const float my_value = live ? value[run + lane_id()] : 0;
    for (uint j = 0; j < min<uint>(WAVE, end - run); j += 4)
      UNROLL for (int u = 0; u < 4; ++u)
        sum += shuffle(my_value, j + u) * dense[shuffle(my_column, j + u) * WAVE + lane_id()];
  }
  out[block_x() * WAVE + lane_id()] = sum;
}
