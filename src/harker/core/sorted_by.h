#pragma once

#include <bit>

#include "harker/core/parallel.h"

namespace harker {

/// A stable sort on all threads, by a number that each item has.
template <class Item, class Key>
std::vector<Item> sorted_by(const std::vector<Item>& items, const Key& key) {
  std::vector<std::pair<uint64_t, uint32_t>> order(items.size());
  for (uint32_t i = 0; i < order.size(); ++i) {
    // Positive numbers sort as their bits do, and negative ones the other way.
    const auto bits = std::bit_cast<uint64_t>(std::invoke(key, items[i]) + 0.0);
    order[i] = {bits >> 63 != 0 ? ~bits : bits | uint64_t{1} << 63, i};
  }
  parallel_sort(order);
  return ordered_collect<Item>(order.size(), 4096, [&](std::vector<Item>& sorted, size_t i) {
    sorted.push_back(items[order[i].second]);
  });
}

}  // namespace harker
