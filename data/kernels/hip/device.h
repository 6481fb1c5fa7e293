// The little of HIP that these kernels need, on compiler built-ins, so that they build without ROCm.
#pragma once

#define KERNEL(threads) extern "C" __attribute__((global, amdgpu_flat_work_group_size(1, threads))) void
#define DEVICE static inline __attribute__((device, always_inline))
#define METHOD __attribute__((device, always_inline))
#define SHARED __attribute__((shared, aligned(16)))
#define UNROLL _Pragma("unroll")
#define ROLLED _Pragma("nounroll")

#ifdef __GFX9__
constexpr int WAVE = 64;
#else
constexpr int WAVE = 32;
#endif

template <class T, int N> using vec = T __attribute__((ext_vector_type(N)));
using half = _Float16;
using uint = unsigned;
using u8 = unsigned char;
using u64 = unsigned long long;
using half8 = vec<half, 8>;
using float4 = vec<float, 4>;

DEVICE uint thread_x() { return __builtin_amdgcn_workitem_id_x(); }
DEVICE uint thread_y() { return __builtin_amdgcn_workitem_id_y(); }
DEVICE uint block_x() { return __builtin_amdgcn_workgroup_id_x(); }
DEVICE uint block_y() { return __builtin_amdgcn_workgroup_id_y(); }
DEVICE uint block_z() { return __builtin_amdgcn_workgroup_id_z(); }
DEVICE uint global_x() { return block_x() * __builtin_amdgcn_workgroup_size_x() + thread_x(); }
DEVICE uint global_y() { return block_y() * __builtin_amdgcn_workgroup_size_y() + thread_y(); }
DEVICE uint grid_threads() { return __builtin_amdgcn_grid_size_x(); }
DEVICE uint lane_id() { return thread_x() % WAVE; }
DEVICE uint wave_id() { return thread_x() / WAVE; }

// __syncthreads: orders LDS and global memory.
DEVICE void sync_threads() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

// Orders LDS alone, so global loads stay in flight across it.
DEVICE void sync_lds() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup", "local");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup", "local");
}

// Nothing is scheduled across this point. Without it the compiler sinks a prefetch to its use.
DEVICE void pin_schedule() { __builtin_amdgcn_sched_barrier(0); }

template <class V> DEVICE V load(const void *from) { return *static_cast<const V *>(from); }
template <class V> DEVICE void store(void *to, V value) { *static_cast<V *>(to) = value; }
template <class T> DEVICE T min(T a, T b) { return a < b ? a : b; }
template <class T> DEVICE T max(T a, T b) { return a > b ? a : b; }
DEVICE float fast_exp(float x) { return __builtin_amdgcn_exp2f(x * 1.44269504f); }
DEVICE float rsqrt(float x) { return __builtin_amdgcn_rsqf(x); }

template <class T> DEVICE T atomic_add(T *to, T value) {
  return __hip_atomic_fetch_add(to, value, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
}

template <class T> DEVICE T shuffle(T value, uint lane) {
  return __builtin_bit_cast(T, __builtin_amdgcn_ds_bpermute(lane * 4, __builtin_bit_cast(int, value)));
}

template <class T> DEVICE T wave_sum(T value) {
  UNROLL for (int step = WAVE / 2; step; step /= 2) value += shuffle(value, lane_id() ^ step);
  return value;
}

DEVICE float wave_max(float value) {
  UNROLL for (int step = WAVE / 2; step; step /= 2) value = max(value, shuffle(value, lane_id() ^ step));
  return value;
}

// The sum over a block of THREADS threads, returned to all of them.
template <int THREADS> DEVICE float block_sum(float value, float *partial) {
  value = wave_sum(value);
  if (lane_id() == 0) partial[wave_id()] = value;
  sync_threads();
  float total = 0;
  UNROLL for (int wave = 0; wave < THREADS / WAVE; ++wave) total += partial[wave];
  sync_threads();
  return total;
}
