// Atomics and fences at workgroup, device and system scope.
#include "device.h"

constexpr int DEVICE_SCOPE = __HIP_MEMORY_SCOPE_AGENT, SYSTEM_SCOPE = __HIP_MEMORY_SCOPE_SYSTEM;

// A histogram of bytes, counted in LDS and then merged.
KERNEL(256) histogram(const uint *__restrict words, uint *bins, uint n) {
  SHARED uint local[256];
  local[thread_x()] = 0;
  sync_threads();
  for (uint i = global_x(); i < n; i += grid_threads()) {
    const uint word = words[i];
    UNROLL for (int byte = 0; byte < 4; ++byte) atomic_add(&local[word >> 8 * byte & 255], 1u);
  }
  sync_threads();
  if (local[thread_x()]) atomic_add(&bins[thread_x()], local[thread_x()]);
}

// Insert into an open-addressing table that has room. Key 0 marks a free slot.
KERNEL(256) hash_insert(const u64 *keys, const uint *values, u64 *table, uint *payload, uint mask) {
  const u64 key = keys[global_x()];
  const uint value = values[global_x()];
  for (uint slot = key * 0x9E3779B97F4A7C15ull >> 32;; ++slot) {
    u64 found = 0;
    __hip_atomic_compare_exchange_strong(&table[slot & mask], &found, key, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE,
                                         DEVICE_SCOPE);
    if (found == 0 || found == key) {
      payload[slot & mask] = value;
      return;
    }
  }
}

// A sum in one launch: the block that takes the last ticket adds up the others' results.
KERNEL(256) last_block_sum(const float *x, float *partials, uint *tickets, float *total, uint blocks) {
  SHARED float scratch[256 / WAVE];
  SHARED bool is_last;
  const float mine = block_sum<256>(x[global_x()], scratch);
  if (thread_x() == 0) {
    partials[block_x()] = mine;
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "agent");
    is_last = atomic_add(tickets, 1u) == blocks - 1;
  }
  sync_threads();
  if (!is_last) return;
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "agent");
  float sum = 0;
  for (uint i = thread_x(); i < blocks; i += 256) sum += partials[i];
  sum = block_sum<256>(sum, scratch);
  if (thread_x() == 0) *total = sum;
}

// One step of a ring all-reduce: wait for a peer's chunk, add ours, and hand it on.
KERNEL(256) ring_exchange(const float4 *mine, const float4 *inbox, float4 *outbox, uint *received, uint *sent,
                          uint chunks) {
  for (uint chunk = 0; chunk < chunks; ++chunk) {
    const uint at = chunk * 256 + thread_x();
    const float4 own = mine[at];
    while (__hip_atomic_load(received, __ATOMIC_ACQUIRE, SYSTEM_SCOPE) <= chunk) __builtin_amdgcn_s_sleep(1);
    outbox[at] = own + __builtin_nontemporal_load(&inbox[at]);
    sync_threads();
    if (thread_x() == 0) __hip_atomic_store(sent, chunk + 1, __ATOMIC_RELEASE, SYSTEM_SCOPE);
  }
}
