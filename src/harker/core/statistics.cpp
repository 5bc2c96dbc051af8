#include "harker/core/statistics.h"

#include <algorithm>

namespace harker {

double quantile(std::vector<double> values, double fraction) {
  if (values.empty()) return kNotMeasured;
  const auto at = values.begin() + std::lround(fraction * static_cast<double>(values.size() - 1));
  std::ranges::nth_element(values, at);
  return *at;
}

double median(std::vector<double> values) { return quantile(std::move(values), 0.5); }

std::vector<double> fit_decreasing(const std::vector<double>& values,
                                   const std::vector<double>& weights) {
  // Pools adjacent violators: a run of values that rises is replaced by its weighted mean.
  struct Run {
    double mean, weight;
    size_t length;
  };
  std::vector<Run> runs;
  for (size_t i = 0; i < values.size(); ++i) {
    Run run{values[i], weights[i], 1};
    for (; !runs.empty() && runs.back().mean < run.mean; runs.pop_back()) {
      const Run& before = runs.back();
      const double weight = before.weight + run.weight;
      run = {(before.mean * before.weight + run.mean * run.weight) / weight, weight,
             before.length + run.length};
    }
    runs.push_back(run);
  }
  std::vector<double> fitted;
  for (const Run& run : runs) fitted.insert(fitted.end(), run.length, run.mean);
  return fitted;
}

std::vector<size_t> spread_indices(size_t count, size_t max_size) {
  std::vector<size_t> indices(std::min(count, max_size));
  for (size_t i = 0; i < indices.size(); ++i) {
    indices[i] = (2 * i + 1) * count / (2 * indices.size());
  }
  return indices;
}

Correlation& Correlation::operator+=(const Correlation& other) {
  count_ += other.count_;
  w_ += other.w_;
  x_ += other.x_;
  y_ += other.y_;
  xx_ += other.xx_;
  yy_ += other.yy_;
  xy_ += other.xy_;
  return *this;
}

double Correlation::value() const {
  if (count_ < 3) return kNotMeasured;
  const double spread = (w_ * xx_ - x_ * x_) * (w_ * yy_ - y_ * y_);
  return ratio_or_unmeasured(w_ * xy_ - x_ * y_, std::sqrt(std::max(spread, 0.0)));
}

}  // namespace harker
