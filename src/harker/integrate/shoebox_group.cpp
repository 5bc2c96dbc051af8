#include "harker/integrate/shoebox_group.h"

#include <utility>

namespace harker {

void ShoeboxGroup::allocate(std::vector<OpenReflection> members) {
  const auto is_wanted = [](const OpenReflection& r) { return r.reflection != nullptr; };
  if (!std::ranges::is_partitioned(members, is_wanted)) {
    std::ranges::stable_partition(members, is_wanted);
  }
  measured_count_ = std::ranges::count_if(members, is_wanted);
  slices_.resize(measured_count_ * frames_.count());
  const auto size_of = [](const ShoeboxSlice& s) {
    return size_t{s.is_on_ring ? 3U : 2U} * s.capacity;
  };
  size_t on_each_frame = 0;
  for (size_t i = 0; i < measured_count_; ++i) {
    slices_[i] = {.is_on_ring = members[i].is_on_ring, .capacity = members[i].region.capacity()};
    on_each_frame += size_of(slices_[i]);
  }
  float* next = values_.resize(on_each_frame * frames_.count()).data();
  for (int number = frames_.first; number <= frames_.last; ++number) {
    const std::span<ShoeboxSlice> slices = slices_on(number);
    for (size_t i = 0; i < measured_count_; ++i) {
      slices[i] = slices_[i];
      slices[i].values = std::exchange(next, next + size_of(slices[i]));
    }
  }
  members_ = std::move(members);
}

}  // namespace harker
