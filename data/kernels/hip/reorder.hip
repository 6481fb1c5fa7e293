// Scans, sorts and other ways of moving data.
#include "device.h"

// An inclusive prefix sum of 1,024 numbers to a block.
KERNEL(256) scan_block(const vec<uint, 4> *__restrict x, vec<uint, 4> *__restrict y,
                       uint *__restrict totals) {
  SHARED uint wave_total[256 / WAVE];
  vec<uint, 4> mine = x[global_x()];
  mine.y += mine.x, mine.z += mine.y, mine.w += mine.z;
  uint running = mine.w;
  UNROLL for (uint step = 1; step < WAVE; step *= 2) {
    const uint earlier = shuffle(running, lane_id() - step);
    if (lane_id() >= step) running += earlier;
  }
  if (lane_id() == WAVE - 1) wave_total[wave_id()] = running;
  sync_threads();
  for (uint wave = 0; wave < wave_id(); ++wave) running += wave_total[wave];
  y[global_x()] = mine + (running - mine.w);
  if (thread_x() == 255) totals[block_x()] = running;
}

// Sort 512 keys and their values in LDS.
KERNEL(256) sort_bitonic(float *keys, uint *values) {
  SHARED float key[512];
  SHARED uint value[512];
  keys += block_x() * 512, values += block_x() * 512;
  UNROLL for (uint i = 0; i < 512; i += 256)
    key[i + thread_x()] = keys[i + thread_x()], value[i + thread_x()] = values[i + thread_x()];
  ROLLED for (uint run = 2; run <= 512; run *= 2)
    ROLLED for (uint gap = run / 2; gap; gap /= 2) {
      sync_threads();
      const uint low = 2 * thread_x() - (thread_x() & (gap - 1)), high = low + gap;
      const float a = key[low], b = key[high];
      if ((a > b) == !(low & run)) {
        const uint moved = value[low];
        key[low] = b, key[high] = a, value[low] = value[high], value[high] = moved;
      }
    }
  sync_threads();
  UNROLL for (uint i = 0; i < 512; i += 256)
    keys[i + thread_x()] = key[i + thread_x()], values[i + thread_x()] = value[i + thread_x()];
}

// Transpose through a padded 32 x 32 tile, for any size.
KERNEL(256) transpose(const float *__restrict from, float *__restrict to, uint rows, uint columns) {
  SHARED float tile[32][33];
  const uint x = thread_x() % 32, y = thread_x() / 32, top = block_y() * 32, left = block_x() * 32;
  UNROLL for (int i = 0; i < 32; i += 8)
    if (top + y + i < rows && left + x < columns) tile[y + i][x] = from[(top + y + i) * columns + left + x];
  sync_threads();
  UNROLL for (int i = 0; i < 32; i += 8)
    if (left + y + i < columns && top + x < rows) to[(left + y + i) * rows + top + x] = tile[x][y + i];
}

// Keep the records whose flag is set; their places come from an earlier scan.
KERNEL(256) compact(const float4 *records, const u8 *keep, const uint *place, float4 *kept, float *lengths,
                    uint n) {
  for (uint i = global_x(); i < n; i += grid_threads()) {
    const uint flag = keep[i], to = place[i];
    const float4 record = records[i];
    if (flag) kept[to] = record;
    lengths[i] = __builtin_amdgcn_sqrtf(record.x * record.x + record.y * record.y + record.z * record.z);
  }
}
