// Element-wise kernels with optional operands: a null pointer leaves the operand out.
#include "device.h"

// The tail of a linear layer: bias, a copy for the backward pass, ReLU, and a residual.
KERNEL(256) bias_relu_residual(const float4 *x, const float4 *bias, const float4 *residual, float4 *saved,
                               float4 *y, uint columns) {
  const uint i = global_x();
  float4 value = x[i];
  const float4 shift = bias ? bias[i % columns] : 0, skip = residual ? residual[i] : 0;
  value += shift;
  if (saved) saved[i] = value;
  y[i] = __builtin_elementwise_max(value, float4(0)) + skip;
}

// An Adam step, with an optional running maximum (AMSGrad) and an optional half copy of the weights.
KERNEL(256) adam(float *weight, const float *gradient, float *mean, float *square, float *peak, half *copy,
                 float rate, uint n) {
  for (uint i = global_x(); i < n; i += grid_threads()) {
    const float g = gradient[i], old_mean = mean[i], old_square = square[i], w = weight[i];
    const float m = mean[i] = 0.9f * old_mean + 0.1f * g;
    float v = square[i] = 0.999f * old_square + 0.001f * g * g;
    if (peak) v = peak[i] = max(peak[i], v);
    const float next = weight[i] = w - rate * m / (__builtin_amdgcn_sqrtf(v) + 1e-8f);
    if (copy) copy[i] = next;
  }
}

// A word's embedding plus those of its position and its segment.
KERNEL(256) embed_tokens(const uint *__restrict tokens, const uint *__restrict segments, const half8 *words,
                         const half8 *positions, const half8 *kinds, half8 *out) {
  const half8 word = words[tokens[block_x()] * 256 + thread_x()];
  half8 place = 0, kind = 0;
  if (positions) place = positions[global_x()];
  if (segments) kind = kinds[segments[block_x()] * 256 + thread_x()];
  out[global_x()] = word * half(45.25f) + place + kind;
}

// Rotate a query and a key by their position, and append the key and the value to a cache if there is one.
KERNEL(64) rope_cache(vec<float, 2> *q, vec<float, 2> *k, const vec<float, 2> *v, const vec<float, 2> *turns,
                      const int *__restrict slots, vec<float, 2> *k_cache, vec<float, 2> *v_cache) {
  const uint i = global_x();
  const int slot = slots[block_x()];
  const auto turn = turns[i], key = k[i], value = v[i], query = q[i];
  const auto turned = key * turn.x + vec<float, 2>{-key.y, key.x} * turn.y;
  if (slot >= 0) k_cache[slot * 64 + thread_x()] = turned, v_cache[slot * 64 + thread_x()] = value;
  k[i] = turned;
  q[i] = query * turn.x + vec<float, 2>{-query.y, query.x} * turn.y;
}
