#pragma once

#include <cmath>
#include <cstddef>
#include <limits>
#include <numbers>
#include <numeric>
#include <span>
#include <vector>

namespace harker {

/// Stands for a figure that was not measured; reports write it as null.
inline constexpr double kNotMeasured = std::numeric_limits<double>::quiet_NaN();
/// A normal distribution's standard deviation over its median absolute deviation.
inline constexpr double kSigmaPerMad = 1.4826;

inline double ratio_or_unmeasured(double top, double bottom) {
  return bottom > 0 ? top / bottom : kNotMeasured;
}

/// The arithmetic mean, summed in order.
inline double mean_of(std::span<const double> values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

/// The value below which this fraction of the values lies; kNotMeasured if there are none.
double quantile(std::vector<double> values, double fraction);
double median(std::vector<double> values);

/// The median of value(item) over the items for which it is finite; kNotMeasured if there are none.
template <class Items, class Value>
double median_of(const Items& items, const Value& value) {
  std::vector<double> values;
  values.reserve(items.size());
  for (const auto& item : items) {
    if (const double v = value(item); std::isfinite(v)) values.push_back(v);
  }
  return median(std::move(values));
}

/// Schwarz's (1978) criterion: the fall in chi-squared that further parameters must bring about.
inline double required_gain(double parameters, double observations) {
  return parameters * std::log(observations + 1);
}

inline double normal_cdf(double z) { return 0.5 * std::erfc(-z / std::numbers::sqrt2); }

/// Isotonic regression: the non-increasing sequence nearest the values by weighted least squares.
std::vector<double> fit_decreasing(const std::vector<double>& values,
                                   const std::vector<double>& weights);

/// An even sample: up to `max_size` of the indices below `count`, in ascending order.
std::vector<size_t> spread_indices(size_t count, size_t max_size);

/// Pearson's correlation of weighted pairs.
class Correlation {
 public:
  void add(double x, double y, double weight = 1) {
    ++count_;
    w_ += weight;
    x_ += weight * x;
    y_ += weight * y;
    xx_ += weight * x * x;
    yy_ += weight * y * y;
    xy_ += weight * x * y;
  }
  Correlation& operator+=(const Correlation& other);
  size_t count() const { return count_; }
  /// The coefficient; kNotMeasured with fewer than three pairs, or with no variance.
  double value() const;

 private:
  size_t count_ = 0;
  double w_ = 0, x_ = 0, y_ = 0, xx_ = 0, yy_ = 0, xy_ = 0;
};

}  // namespace harker
