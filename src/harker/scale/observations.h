#pragma once

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "harker/core/unset_vector.h"
#include "harker/experiment/reflections.h"

namespace harker {

/// One measurement of an intensity, corrected for geometry and partiality.
struct Observation {
  Miller hkl;
  /// Where it came from.
  uint32_t sweep = 0, row = 0;
  float z = 0;
  /// 1/d^2, the same for all equivalents once they are grouped.
  float s2 = 0;
  /// The diffracted ray's direction in the crystal's mount.
  std::array<float, 3> ray{};
  /// The intensity that one photon or electron stands for; 0 if that is not known.
  float quantum = 0;
  Estimate fitted, summed;

  /// One of those two, or a blend.
  Estimate raw;
  /// Scaling divides by this.
  float scale = 1;
  /// Of the scaled intensity, with the error model.
  float variance = 0;
  /// Set by grouping: MTZ's ISYM, and whether it is the I(-) of an acentric reflection.
  uint8_t isym = 1;
  bool is_minus = false;
  bool is_outlier = false;

  double scaled() const { return raw.value / scale; }
};

struct ResolutionRange {
  std::optional<double> d_min, d_max;

  bool contains(double d) const { return d >= d_min.value_or(d) && d <= d_max.value_or(d); }
};

/// The reflections that have an intensity and of which at least half was on the frames.
UnsetVector<Observation> gather_observations(const std::vector<Sweep>& sweeps,
                                             const ResolutionRange& range);

/// Observations in the order of their indices in the asymmetric unit, with I(+) before I(-).
class Equivalents {
 public:
  Equivalents() = default;
  Equivalents(std::span<const Observation> observations, const SpaceGroup& group, const Cell& cell);

  /// The number of unique reflections.
  size_t size() const { return unique_.size(); }
  const Miller& hkl(size_t i) const { return unique_[i]; }
  std::span<Observation> operator[](size_t i) {
    return {&all_[start_[i]], start_[i + 1] - start_[i]};
  }
  std::span<const Observation> operator[](size_t i) const {
    return {&all_[start_[i]], start_[i + 1] - start_[i]};
  }
  std::span<Observation> observations() { return all_; }
  std::span<const Observation> observations() const { return all_; }

 private:
  UnsetVector<Observation> all_;
  std::vector<Miller> unique_;
  std::vector<size_t> start_;
};

/// The I(+) and the I(-) of one unique reflection; either may be empty.
template <class T>
std::array<std::span<T>, 2> friedel_halves(std::span<T> group) {
  size_t plus = 0;
  while (plus < group.size() && !group[plus].is_minus) ++plus;
  return {group.first(plus), group.subspan(plus)};
}

/// The observations that should agree: the two halves, or the whole and nothing.
template <class T>
std::array<std::span<T>, 2> agreeing_sets(std::span<T> group, bool anomalous) {
  return anomalous ? friedel_halves(group) : std::array{group, std::span<T>()};
}

/// A weighted mean of scaled intensities that are not outliers.
struct Mean {
  double value = 0, weight = 0;
  int count = 0;

  void add(const Observation& o) {
    if (o.is_outlier) return;
    weight += 1 / o.variance;
    value += (o.scaled() - value) / (o.variance * weight);
    ++count;
  }
  static Mean of(std::span<const Observation> observations) {
    Mean mean;
    for (const Observation& o : observations) mean.add(o);
    return mean;
  }
  double sigma() const { return 1 / std::sqrt(weight); }
  /// How far a member lies from the mean of the others, in standard deviations.
  double deviation_of(const Observation& o) const {
    return (o.scaled() - value) / std::sqrt(std::max(o.variance - 1 / weight, 1e-6 * o.variance));
  }
};

}  // namespace harker
