#pragma once

#include <span>

#include "harker/pme/direct_math.h"
#include "harker/pme/pme.h"

namespace harker {

/// Each atom's scaled pairs, in both directions.
struct Partners {
  Partners() = default;
  /// An InputError for a pair that is none, or that has two scales.
  explicit Partners(const Array<const ScaledPair>& pairs);

  /// Those from this atom on have none.
  size_t atoms() const { return starts.size() - 1; }
  std::span<const Partner> of(size_t atom) const {
    if (atom >= atoms()) return {};
    return std::span(all).subspan(starts[atom], starts[atom + 1] - starts[atom]);
  }

  std::vector<uint32_t> starts{0};
  std::vector<Partner> all;
};

}  // namespace harker
