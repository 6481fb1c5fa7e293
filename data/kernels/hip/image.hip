// The texture unit: loads, samples, stores and ray tests, which gfx12 counts apart.
#include "device.h"

using Texture = __amdgpu_texture_t;
using Sampler = vec<int, 4>;
constexpr int RGBA = 15;

DEVICE Texture texture(const vec<int, 8> *descriptor) {
  return *reinterpret_cast<const Texture *>(descriptor);
}
DEVICE float4 texel(Texture image, int x, int y) {
  return __builtin_amdgcn_image_load_2d_v4f32_i32(RGBA, x, y, image, 0, 0);
}
DEVICE void put_texel(Texture image, float4 colour) {
  __builtin_amdgcn_image_store_2d_v4f32_i32(colour, RGBA, global_x(), global_y(), image, 0, 0);
}

// The strength of edges, by the Sobel operator.
KERNEL(256) image_sobel(const vec<int, 8> *__restrict images) {
  float4 p[3][3];
  UNROLL for (int y = 0; y < 3; ++y)
    UNROLL for (int x = 0; x < 3; ++x)
      p[y][x] = texel(texture(images), global_x() + x - 1, global_y() + y - 1);
  const float4 across = p[0][2] + 2 * p[1][2] + p[2][2] - p[0][0] - 2 * p[1][0] - p[2][0];
  const float4 down = p[2][0] + 2 * p[2][1] + p[2][2] - p[0][0] - 2 * p[0][1] - p[0][2];
  put_texel(texture(images + 1), __builtin_elementwise_abs(across) + __builtin_elementwise_abs(down));
}

#if !defined(__GFX9__) && !defined(__gfx1250__)
// clang offers the sampling built-ins only to a function that asks for them.
#define SAMPLES __attribute__((target("extended-image-insts")))

// Blur along each pixel's motion: samples, image loads and buffer loads are in flight together.
KERNEL(256) SAMPLES
image_motion_blur(const vec<int, 8> *__restrict images, const Sampler *__restrict sampler,
                              const float *__restrict weights, uint width, uint taps) {
  const float4 motion = texel(texture(images + 1), global_x(), global_y());
  float4 sum = 0;
  _Pragma("unroll 4") for (uint t = 0; t < taps; ++t) {
    const float x = global_x() + t * motion.x, y = global_y() + t * motion.y;
    const float weight = weights[t * width + global_x()];
    sum += weight *
           __builtin_amdgcn_image_sample_lz_2d_v4f32_f32(RGBA, x, y, texture(images), *sampler, true, 0, 0);
  }
  put_texel(texture(images + 2), sum);
}

// March through a volume front to back, colouring by a transfer function, until the ray is opaque.
KERNEL(256) SAMPLES
image_volume(const vec<int, 8> *__restrict images, const Sampler *__restrict sampler,
                         const float4 *__restrict rays, uint width, uint steps) {
  const float4 *ray = rays + 2 * (global_y() * width + global_x());
  float4 at = ray[0], colour = 0;
  for (uint step = 0; step < steps && colour.w < 0.99f; ++step, at += ray[1]) {
    const float4 density =
        __builtin_amdgcn_image_sample_lz_3d_v4f32_f32(RGBA, at.x, at.y, at.z, texture(images),
                                                      *sampler, false, 0, 0);
    colour += (1 - colour.w) * texel(texture(images + 1), 255 * density.x, 0);
  }
  put_texel(texture(images + 2), colour);
}

// Follow a ray to its nearest leaf with the hardware's box test, adding up a cost for each node.
KERNEL(64) image_ray_descent(const vec<uint, 4> *__restrict tree, const float4 *__restrict rays,
                             const float *__restrict cost, float *__restrict out, uint root) {
  const float4 origin = rays[2 * global_x()], direction = rays[2 * global_x() + 1];
  float total = 0;
  // The low three bits of a pointer give the node's type; boxes are 4 and 5.
  for (uint node = root; node != ~0u && (node & 6) == 4;) {
    const auto children =
        __builtin_amdgcn_image_bvh_intersect_ray(node, origin.w, origin, direction, 1 / direction, *tree);
    total += cost[node >> 3];
    node = children[0];
  }
  out[global_x()] = total;
}
#endif
