#include "harker/scale/resolution_trend.h"

#include <algorithm>
#include <cmath>

#include "harker/core/parallel.h"

namespace harker {

ResolutionTrend::ResolutionTrend(std::vector<Point> points) {
  if (!std::ranges::is_sorted(points, {}, &Point::s2)) points = sorted_by(points, &Point::s2);
  // The inner bins are the smaller, since the mean changes fastest there.
  constexpr size_t kMinPerBin = 60;  // gives the mean of acentric intensities to 13%
  const size_t largest_bin = std::max(kMinPerBin, points.size() / 40);
  size_t bin = kMinPerBin;
  for (size_t begin = 0, end = 0; begin < points.size(); begin = end) {
    end = points.size() - begin < 2 * bin ? points.size() : begin + bin;
    bin = std::min(bin * 3 / 2, largest_bin);
    double s2 = 0, sum = 0, variance = 0;
    for (size_t i = begin; i < end; ++i) {
      s2 += points[i].s2;
      sum += points[i].value;
      variance += points[i].sigma * points[i].sigma;
    }
    const auto count = static_cast<double>(end - begin);
    s2_.push_back(s2 / count);
    // Where there is only noise, the mean is known only to be under its own error.
    log_mean_.push_back(std::log(std::max({sum, std::sqrt(variance), 1e-30}) / count));
  }
}

double ResolutionTrend::at(double s2) const {
  if (s2_.empty()) return 1;
  const auto above = static_cast<size_t>(std::ranges::upper_bound(s2_, s2) - s2_.begin());
  if (above == 0 || above == s2_.size()) return std::exp(log_mean_[above == 0 ? 0 : above - 1]);
  const double t = (s2 - s2_[above - 1]) / (s2_[above] - s2_[above - 1]);
  return std::exp(std::lerp(log_mean_[above - 1], log_mean_[above], t));
}

}  // namespace harker
