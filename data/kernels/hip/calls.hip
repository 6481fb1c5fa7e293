// Real calls, and pointers whose address space is known only at run time (FLAT).
#include "device.h"

#define CALLEE extern "C" __attribute__((device, noinline))

CALLEE float lookup_curve(const float *knots, const float *values, uint count, float x) {
  uint low = 0, high = count - 1;
  while (high - low > 1) (knots[(low + high) / 2] <= x ? low : high) = (low + high) / 2;
  return values[low] + (values[high] - values[low]) * (x - knots[low]) / (knots[high] - knots[low]);
}

// Discount a cash flow by two interpolated curves. A load stays live across the calls.
KERNEL(256) discount_flows(const float *knots, const float *rates, const float *spreads, const float *times,
                           float *flows, uint count) {
  const float time = times[global_x()], flow = flows[global_x()];
  const float rate = lookup_curve(knots, rates, count, time) + lookup_curve(knots, spreads, count, time);
  flows[global_x()] = flow * fast_exp(-rate * time);
}

struct Node {
  const Node *left, *right;
  float weight;
};

CALLEE float weigh_subtree(const Node *node) {
  return node ? node->weight + 0.5f * (weigh_subtree(node->left) + weigh_subtree(node->right)) : 0;
}

// Recursion, with a stack and saved registers.
KERNEL(256) weigh_trees(const Node *const *roots, float *out) {
  out[global_x()] = weigh_subtree(roots[global_x()]);
}

using Shader = float4 (*)(const float4 *surface, float4 light);

// An indirect call through a table that the host fills; lanes may disagree on the callee.
KERNEL(256) shade_materials(const Shader *shaders, const uint *material, const float4 *surfaces,
                            const float4 *lights, float4 *colours, uint light_count) {
  const Shader shade = shaders[material[global_x()]];
  float4 colour = colours[global_x()];
  for (uint i = 0; i < light_count; ++i) colour += shade(surfaces + 3 * global_x(), lights[i]);
  colours[global_x()] = colour;
}

// Binary search in a table that is cached in LDS if it fits.
KERNEL(256) flat_search(const uint *table, const uint *wanted, uint *places, uint size) {
  SHARED uint cache[2048];
  if (size <= 2048) {
    for (uint i = thread_x(); i < size; i += 256) cache[i] = table[i];
    sync_threads();
    table = cache;
  }
  const uint key = wanted[global_x()];
  uint low = 0;
  for (uint high = size; low < high;) {
    const uint middle = (low + high) / 2;
    if (table[middle] < key) low = middle + 1;
    else high = middle;
  }
  places[global_x()] = low;
}

struct Strip {
  const Strip *next;
  float4 *cells;
  float gain;
};

// Walk a linked list of strips, scaling each in place and summing into LDS.
KERNEL(256) flat_strips(const Strip *const *lists, float4 *totals) {
  SHARED float4 sums[256];
  sums[thread_x()] = 0;
  for (const Strip *strip = lists[global_x() / 16]; strip; strip = strip->next) {
    const float4 cell = strip->cells[thread_x() % 16] * strip->gain;
    strip->cells[thread_x() % 16] = cell;
    sums[thread_x()] += cell;
  }
  sync_threads();
  totals[global_x()] = sums[thread_x()] + sums[thread_x() ^ 1];
}
