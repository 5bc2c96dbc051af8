#include "harker/index/evidence.h"

#include <algorithm>
#include <cmath>

namespace harker {

double lattice_evidence(std::vector<double> chances, size_t total) {
  constexpr double kFitted = 3;  // a fit can bring this many spots onto any lattice
  std::ranges::sort(chances);
  double best = 0, log_binomial = 0;
  for (size_t i = 0; i < chances.size(); ++i) {
    const auto count = static_cast<double>(i + 1), rest = static_cast<double>(total) - count;
    log_binomial += std::log((rest + 1) / count);
    const double chance = std::clamp(chances[i], 1e-6, 0.5);
    // Fewer spots than chance would give are improbable too, but are no evidence.
    if (count <= kFitted || count < chance * static_cast<double>(total)) continue;
    best = std::max(
        best, -log_binomial - (count - kFitted) * std::log(chance) - rest * std::log1p(-chance));
  }
  return best;
}

}  // namespace harker
