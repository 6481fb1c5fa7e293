// Code whose path depends on its data.
#include "device.h"

// One level of a breadth-first search.
KERNEL(256) bfs_level(const uint *start, const uint *edges, const uint *frontier, uint *next, uint *next_size,
                      int *depth, uint size, int level) {
  if (global_x() >= size) return;
  const uint node = frontier[global_x()];
  for (uint e = start[node], end = start[node + 1]; e < end; ++e) {
    const uint other = edges[e];
    if (depth[other] < 0 &&
        __hip_atomic_exchange(&depth[other], level, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT) < 0)
      next[atomic_add(next_size, 1u)] = other;
  }
}

struct Split {
  int feature;
  float value;
  uint low, high;
};

// The mean of a forest of decision trees. A negative feature marks a leaf; a missing value goes low.
KERNEL(256) forest_predict(const Split *__restrict nodes, const uint *__restrict roots,
                           const float *__restrict samples, float *__restrict out, uint trees,
                           uint features) {
  float sum = 0;
  for (uint tree = 0; tree < trees; ++tree) {
    Split node = nodes[roots[tree]];
    while (node.feature >= 0)
      node = nodes[samples[global_x() * features + node.feature] > node.value ? node.high : node.low];
    sum += node.value;
  }
  out[global_x()] = sum / trees;
}

enum Operation : u8 { CONSTANT, COLUMN, ADD, MULTIPLY, GATHER, EMIT, SKIP_IF_NEGATIVE, STOP };

// A stack machine that evaluates a query's expression for each row. The stack is in scratch memory.
KERNEL(256) interpreter(const uint *program, const float *constants, const float *table, float *results,
                        uint rows) {
  float stack[80];
  uint top = 0;
  for (uint word = *program++; (word & 255) != STOP;) {
    const uint argument = word >> 8;
    uint next = *program++;
    switch (word & 255) {
    case CONSTANT: stack[top++] = constants[argument]; break;
    case COLUMN: stack[top++] = table[argument * rows + global_x()]; break;
    case ADD: --top, stack[top - 1] += stack[top]; break;
    case MULTIPLY: --top, stack[top - 1] *= stack[top]; break;
    case GATHER: stack[top - 1] = table[argument * rows + uint(stack[top - 1])]; break;
    case EMIT: results[argument * rows + global_x()] = stack[--top]; break;
    case SKIP_IF_NEGATIVE:
      if (stack[--top] < 0) program += argument, next = program[-1];
    }
    word = next;
  }
}

struct Box {
  float4 low, high;
  int left, right;
};

// The nearest box that a ray enters. A negative left child marks a leaf.
KERNEL(64) bvh_walk(const Box *__restrict boxes, const float4 *__restrict origins,
                    const float4 *__restrict directions, int *__restrict hits) {
  SHARED int pending[32][64];
  const float4 origin = origins[global_x()], inverse = 1 / directions[global_x()];
  float nearest = __builtin_inff();
  int hit = -1, waiting = 0;
  for (int at = 0;;) {
    const Box box = boxes[at];
    const float4 a = (box.low - origin) * inverse, b = (box.high - origin) * inverse;
    const float4 in = __builtin_elementwise_min(a, b), out = __builtin_elementwise_max(a, b);
    const float enters = max(max(in.x, in.y), max(in.z, 0.f)), leaves = min(min(out.x, out.y), out.z);
    if (enters <= leaves && enters < nearest) {
      if (box.left >= 0) {
        pending[waiting++][thread_x()] = box.right, at = box.left;
        continue;
      }
      nearest = enters, hit = box.right;
    }
    if (!waiting) break;
    at = pending[--waiting][thread_x()];
  }
  hits[global_x()] = hit;
}
