#include "harker/device/ordering.h"

namespace harker {

void PrefixSum::run(const Queue& queue, DeviceSpan<uint32_t> values, size_t level) {
  constexpr uint32_t kRun = 8;
  const int group_size = queue.device().info().group_size;
  const uint32_t block = kRun * group_size;
  const auto totals = totals_.at(level).resize(queue, (values.size + block - 1) / block);
  queue.launch({ordering_program, "scan_blocks"}, {totals.size, group_size},
               static_cast<uint32_t>(values.size), kRun, values, totals);
  if (totals.size <= 1) return;
  run(queue, totals, level + 1);
  queue.for_each({ordering_program, "add_block_starts"}, values.size, block, values, totals);
}

void KeySort::resize(const Queue& queue, size_t count) {
  for (auto& keys : keys_) keys.resize(queue, count);
  for (auto& items : items_) items.resize(queue, count);
}

void KeySort::sort(const Queue& queue, size_t count) {
  for (uint32_t run = 1; run < count; run *= 2) {
    queue.for_each({ordering_program, "merge_runs"}, count, run, keys(), items(), keys_[1].span(),
                   items_[1].span());
    std::swap(keys_[0], keys_[1]);
    std::swap(items_[0], items_[1]);
  }
}

}  // namespace harker
