// Forces between particles, and their motion. A position's fourth component is the mass or the charge.
#include "device.h"

DEVICE float length_squared(float4 d) { return d.x * d.x + d.y * d.y + d.z * d.z; }

// All-pairs gravity, one tile of bodies in LDS at a time.
KERNEL(256) nbody(const float4 *__restrict bodies, float4 *__restrict acceleration, uint n) {
  SHARED float4 tile[256];
  const float4 me = bodies[global_x()];
  float4 pull = 0;
  for (uint first = 0; first < n; first += 256) {
    tile[thread_x()] = bodies[first + thread_x()];
    sync_threads();
    _Pragma("unroll 8") for (int j = 0; j < 256; ++j) {
      const float4 d = tile[j] - me;
      const float inverse = rsqrt(length_squared(d) + 1e-4f);
      pull += d * (tile[j].w * inverse * inverse * inverse);
    }
    sync_threads();
  }
  acceleration[global_x()] = pull;
}

// Lennard-Jones forces from a neighbour list. Only a pair inside the cutoff looks up its coefficients.
KERNEL(256) lennard_jones(const float4 *position, const uint *kind, const uint *neighbours, const uint *count,
                          const vec<float, 2> *coefficients, float4 *force, float cutoff, uint kinds) {
  const uint i = global_x();
  const float4 me = position[i];
  float4 sum = 0;
  uint j = neighbours[i];
  for (uint slot = 1; slot <= count[i]; ++slot) {
    const float4 d = me - position[j];
    const uint next = neighbours[slot * grid_threads() + i];
    if (length_squared(d) < cutoff) {
      const vec<float, 2> c = coefficients[kind[i] * kinds + kind[j]];
      const float r2 = 1 / length_squared(d), r6 = r2 * r2 * r2;
      sum += d * (r2 * r6 * (12 * c.x * r6 - 6 * c.y));
    }
    j = next;
  }
  force[i] = sum;
}

// A leapfrog step. A particle that has left the box is logged first; an outside field is optional.
KERNEL(256) particle_push(float4 *position, float4 *velocity, const float4 *force, const float4 *field,
                          float4 *escaped, float box, float dt) {
  const uint i = global_x();
  const float4 x = position[i], v = velocity[i];
  float4 f = force[i];
  if (length_squared(x) > box) escaped[i] = x;
  if (field) f += field[i];
  const float4 next = v + f * (dt / x.w);
  velocity[i] = next;
  position[i] = x + float4{next.x, next.y, next.z, 0} * dt;
}
