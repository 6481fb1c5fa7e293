// Finite differences on regular grids.
#include "device.h"

// One Jacobi step of the Poisson equation. A neighbour outside the grid counts as 0.
KERNEL(256) stencil_jacobi(const float *u, const float *source, float *out, uint width, uint height) {
  const uint x = global_x(), y = global_y(), at = y * width + x;
  if (x >= width || y >= height) return;
  const float centre = u[at], force = source[at];
  const float west = x > 0 ? u[at - 1] : 0, east = x + 1 < width ? u[at + 1] : 0;
  const float north = y > 0 ? u[at - width] : 0, south = y + 1 < height ? u[at + width] : 0;
  out[at] = 0.2f * centre + 0.2f * (force + west + east + north + south);
}

// The heat equation in three dimensions: a plane in LDS, and the column in registers.
KERNEL(256) stencil_heat3d(const float *__restrict u, float *__restrict out, float rate, uint width,
                           uint plane, uint depth) {
  SHARED float tile[18][18];
  const uint x = thread_x() + 1, y = thread_y() + 1;
  uint at = plane + (global_y() + 1) * width + global_x() + 1;
  float below = u[at - plane], here = u[at];
  for (uint z = 1; z + 1 < depth; ++z, at += plane) {
    const float above = u[at + plane];
    tile[y][x] = here;
    if (x == 1) tile[y][0] = u[at - 1], tile[y][17] = u[at + 16];
    if (y == 1) tile[0][x] = u[at - width], tile[17][x] = u[at + 16 * width];
    sync_threads();
    const float ring = tile[y][x - 1] + tile[y][x + 1] + tile[y - 1][x] + tile[y + 1][x];
    out[at] = here + rate * (ring + above + below - 6 * here);
    sync_threads();
    below = here, here = above;
  }
}

// The acoustic wave equation, eighth order in space, on a grid with a halo.
KERNEL(256) stencil_wave(const float *__restrict now, float *__restrict other, const float *__restrict speed,
                         int width) {
  constexpr float weight[] = {-205.f / 72, 8.f / 5, -1.f / 5, 8.f / 315, -1.f / 560};
  const int at = (global_y() + 4) * width + global_x() + 4;
  float laplacian = 2 * weight[0] * now[at];
  UNROLL for (int r = 1; r <= 4; ++r)
    laplacian += weight[r] * (now[at - r] + now[at + r] + now[at - r * width] + now[at + r * width]);
  other[at] = 2 * now[at] - other[at] + speed[at] * laplacian;
}

// Upwind advection: the sign of the velocity picks the two cells behind the flow, and an outflow is free.
KERNEL(256) stencil_upwind(const float *density, const float *velocity, const float *source, float *out,
                           float dt, int n) {
  const int i = global_x();
  if (i >= n) return;
  const float v = velocity[i], here = density[i], gain = source[i];
  float near = here, far = here;
  if (v > 0 && i >= 2) near = density[i - 1], far = density[i - 2];
  else if (v < 0 && i + 2 < n) near = density[i + 1], far = density[i + 2];
  out[i] = here + dt * gain - dt * __builtin_fabsf(v) * (1.5f * here - 2 * near + 0.5f * far);
}
