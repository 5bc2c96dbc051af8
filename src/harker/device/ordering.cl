// Prefix sums and a stable sort.
#include "harker/device/dialect.h"

HK_INTEGER(kMaxGroupSize, 256);

// Each thread scans `run` consecutive values. A work group's sum goes to `totals`.
HK_KERNEL void scan_blocks(uint32_t count, uint32_t run, HK_GLOBAL uint32_t* values, HK_GLOBAL uint32_t* totals) {
  HK_SHARED uint32_t sums[kMaxGroupSize];
  const int local_id = HK_LOCAL_ID;
  const uint32_t begin = min(HK_GLOBAL_ID * run, count);
  const uint32_t end = min(begin + run, count);
  uint32_t own = 0;
  for (uint32_t i = begin; i < end; ++i) own += values[i];
  sums[local_id] = own;
  HK_BARRIER();
  uint32_t before = 0;
  for (int other = 0; other < local_id; ++other) before += sums[other];
  if (local_id == HK_LOCAL_SIZE - 1) totals[HK_GROUP_ID] = before + own;
  for (uint32_t i = begin; i < end; ++i) {
    const uint32_t value = values[i];
    values[i] = before;
    before += value;
  }
}

HK_KERNEL void add_block_starts(uint32_t count, uint32_t block, HK_GLOBAL uint32_t* values,
                                HK_GLOBAL const uint32_t* starts) {
  const uint32_t i = HK_GLOBAL_ID;
  if (i < count) values[i] += starts[i / block];
}

// Merges sorted runs in pairs: each key finds its rank by a binary search of the other run.
HK_KERNEL void merge_runs(uint32_t count, uint32_t run, HK_GLOBAL const uint64_t* keys, HK_GLOBAL const uint32_t* items,
                          HK_GLOBAL uint64_t* merged_keys, HK_GLOBAL uint32_t* merged_items) {
  const uint32_t i = HK_GLOBAL_ID;
  if (i >= count) return;
  const uint64_t key = keys[i];
  const uint32_t own = i & ~(run - 1);
  const uint32_t other = own ^ run;
  uint32_t low = other;
  uint32_t high = max(other, min(other + run, count));
  while (low < high) {
    const uint32_t middle = low + (high - low) / 2;
    if (keys[middle] < key || (keys[middle] == key && other < own)) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  const uint32_t place = min(own, other) + (i - own) + (low - other);
  merged_keys[place] = key;
  merged_items[place] = items[i];
}

HK_KERNEL void gather_words(uint32_t count, uint32_t words, HK_GLOBAL const uint32_t* order,
                            HK_GLOBAL const uint32_t* from, HK_GLOBAL uint32_t* to) {
  const uint32_t i = HK_GLOBAL_ID;
  if (i < count) to[i] = from[(uint64_t)order[i / words] * words + i % words];
}
