#pragma once

#include <span>

#include "harker/pme/direct_math.h"
#include "harker/pme/pme.h"

namespace harker {

/// Each atom's excluded and scaled pairs, in compressed sparse rows. A pair is in both atoms' rows.
struct ExclusionList {
  ExclusionList() = default;
  /// Throws InputError for an invalid pair, or one that is given two scales.
  explicit ExclusionList(const Array<const ScaledPair>& pairs);

  /// The number of rows. Atoms from this index on have no exclusions.
  size_t atoms() const { return starts.size() - 1; }
  std::span<const Exclusion> of(size_t atom) const {
    if (atom >= atoms()) return {};
    return std::span(all).subspan(starts[atom], starts[atom + 1] - starts[atom]);
  }

  std::vector<uint32_t> starts{0};
  std::vector<Exclusion> all;
};

}  // namespace harker
