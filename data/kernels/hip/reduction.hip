// Reductions of a long vector.
#include "device.h"

// A grid-stride sum, a tree in LDS, and one atomic per block.
KERNEL(256) reduce_tree(const float *__restrict x, float *total, uint n) {
  SHARED float partial[256];
  float sum = 0;
  for (uint i = global_x(); i < n; i += grid_threads()) sum += x[i];
  partial[thread_x()] = sum;
  for (uint width = 128; width; width /= 2) {
    sync_threads();
    if (thread_x() < width) partial[thread_x()] += partial[thread_x() + width];
  }
  if (thread_x() == 0) atomic_add(total, partial[0]);
}

// A dot product with eight wide loads in flight. n counts vectors and is a multiple of the grid's reach.
KERNEL(256) reduce_dot(const float4 *__restrict x, const float4 *__restrict y, float *out, uint n) {
  SHARED float partial[256 / WAVE];
  float4 sum = 0;
  for (uint i = global_x(); i < n; i += 4 * grid_threads())
    UNROLL for (int j = 0; j < 4; ++j) sum += x[i + j * grid_threads()] * y[i + j * grid_threads()];
  const float total = block_sum<256>(sum.x + sum.y + sum.z + sum.w, partial);
  if (thread_x() == 0) out[block_x()] = total;
}

// The index of each row's largest element, one wave to a row.
KERNEL(WAVE) reduce_argmax(const float *__restrict x, uint *__restrict out, uint columns) {
  float best = -__builtin_inff();
  uint where = 0;
  for (uint i = thread_x(); i < columns; i += WAVE) {
    const float value = x[block_x() * columns + i];
    if (value > best) best = value, where = i;
  }
  UNROLL for (int step = WAVE / 2; step; step /= 2) {
    const float other = shuffle(best, lane_id() ^ step);
    const uint other_where = shuffle(where, lane_id() ^ step);
    if (other > best || (other == best && other_where < where)) best = other, where = other_where;
  }
  if (thread_x() == 0) out[block_x()] = where;
}
