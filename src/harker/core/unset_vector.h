// Long arrays that all threads fill, where a plain vector would first have one thread set them.
#pragma once

#include <type_traits>

#include "harker/core/parallel.h"

namespace harker {

template <class Item>
struct LeaveUnset : std::allocator<Item> {
  static_assert(std::is_trivially_copyable_v<Item>);

  LeaveUnset() = default;
  template <class Other>
  explicit LeaveUnset(const LeaveUnset<Other>& /*other*/) {}

  void construct(Item* /*place*/) {}
};

/// A vector whose new items, after a resize, are uninitialised.
template <class Item>
using UnsetVector = std::vector<Item, LeaveUnset<Item>>;

template <class Item>
UnsetVector<Item> unset_vector(size_t count) {
  UnsetVector<Item> items(count);
  bring_in_pages(static_cast<void*>(items.data()), count * sizeof(Item));
  return items;
}

}  // namespace harker
