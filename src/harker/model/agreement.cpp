#include "harker/model/agreement.h"

#include <algorithm>

namespace harker {

Agreement Agreement::of(std::span<const Amplitude> rows, std::span<const double> intensities) {
  const auto r_factors = [&](size_t begin, size_t end) {
    RFactors r{1 / std::sqrt(rows[begin].s2), 1 / std::sqrt(rows[end - 1].s2)};
    std::array<double, 2> differences{}, totals{};
    for (size_t i = begin; i < end; ++i) {
      const int set = rows[i].is_free ? 1 : 0;
      ++(rows[i].is_free ? r.free : r.working);
      differences[set] += std::abs(rows[i].f - std::sqrt(intensities[i]));
      totals[set] += rows[i].f;
    }
    r.r_work = ratio_or_unmeasured(differences[0], totals[0]);
    r.r_free = ratio_or_unmeasured(differences[1], totals[1]);
    return r;
  };
  Agreement result{r_factors(0, rows.size())};
  const size_t shells = std::clamp<size_t>(rows.size() / 400, 1, 10);
  result.shells.reserve(shells);
  for (size_t n = 0; n < shells; ++n) {
    result.shells.push_back(r_factors(n * rows.size() / shells, (n + 1) * rows.size() / shells));
  }
  return result;
}

}  // namespace harker
