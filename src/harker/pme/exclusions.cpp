#include "harker/pme/exclusions.h"

#include <fmt/core.h>

#include <numeric>

namespace harker {

ExclusionList::ExclusionList(const Array<const ScaledPair>& pairs) {
  std::vector<ScaledPair> both;
  both.reserve(2 * pairs.size);
  for (const auto& [i, j, scale] : pairs) {
    if (std::min(i, j) < 0 || std::max(i, j) >= 1 << 30 || i == j || !std::isfinite(scale)) {
      throw InputError(
          fmt::format("the pair {} {} needs two different atoms and a finite scale", i, j));
    }
    both.insert(both.end(), {{i, j, scale}, {j, i, scale}});
  }
  const auto atoms_of = [](const ScaledPair& pair) { return std::pair(pair.i, pair.j); };
  std::ranges::sort(both, {}, atoms_of);
  starts.assign(both.empty() ? 1 : both.back().i + 2, 0);
  for (size_t n = 0; n < both.size(); ++n) {
    const auto& [i, j, scale] = both[n];
    if (n > 0 && atoms_of(both[n - 1]) == atoms_of(both[n])) {
      if (both[n - 1].scale == scale) continue;
      throw InputError(fmt::format("the pair {} {} is given two scales", i, j));
    }
    all.push_back({scale, j});
    ++starts[i + 1];
  }
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
}

}  // namespace harker
