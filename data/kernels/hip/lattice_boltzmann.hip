// One step of a D3Q27 lattice Boltzmann fluid: pull from the neighbours, bounce off walls, relax.
// A cell's bit q is set if the neighbour in direction q is solid. The grid has a halo.
#include "device.h"

DEVICE int component(int q, int axis) { return (axis == 0 ? q : axis == 1 ? q / 3 : q / 9) % 3 - 1; }

KERNEL(256) lattice_boltzmann(const float *__restrict before, float *__restrict after,
                              const uint *__restrict walls, float omega, int width, int plane, int cells) {
  const int at = plane + width + 1 + global_x();
  const uint solid = walls[at];
  float f[27], density = 0, velocity[3] = {};
  UNROLL for (int q = 0; q < 27; ++q) {
    const int from = at - component(q, 0) - component(q, 1) * width - component(q, 2) * plane;
    f[q] = solid >> (26 - q) & 1 ? before[(26 - q) * cells + at] : before[q * cells + from];
    density += f[q];
    UNROLL for (int axis = 0; axis < 3; ++axis)
      if (component(q, axis)) velocity[axis] += component(q, axis) * f[q];
  }
  float speed = 0;
  UNROLL for (int axis = 0; axis < 3; ++axis)
    velocity[axis] /= density, speed += velocity[axis] * velocity[axis];
  UNROLL for (int q = 0; q < 27; ++q) {
    float weight = 8.f / 27, along = 0;
    UNROLL for (int axis = 0; axis < 3; ++axis)
      if (component(q, axis)) weight /= 4, along += component(q, axis) * velocity[axis];
    const float balance = weight * density * (1 + 3 * along + 4.5f * along * along - 1.5f * speed);
    after[q * cells + at] = f[q] + omega * (balance - f[q]);
  }
}
