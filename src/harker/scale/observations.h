#pragma once

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "harker/core/parallel.h"
#include "harker/experiment/reflections.h"

namespace harker {

/// One measurement of an intensity, corrected for geometry and partiality.
struct Observation {
  Miller hkl;
  /// The index of its sweep, its row among that sweep's reflections, and its centroid in frames.
  uint32_t sweep = 0, row = 0;
  float z = 0;
  /// 1/d^2, the same for all equivalents once they are grouped.
  float s2 = 0;
  /// The diffracted beam's direction in the frame of the crystal's mount, for absorption.
  std::array<float, 3> ray{};
  /// The corrected intensity of one photon or electron, which is the counting variance per unit of
  /// intensity; 0 if the gain is not known.
  float variance_per_count = 0;
  /// ln(Reflection::flux), and the part of ln(g) that the scale model leaves to ResidualScales.
  float log_flux = 0, log_residual = 0;
  /// The fraction that the scan's end cuts off; negative if it is the scan's start.
  float cut = 0;
  /// The intensity by profile fitting, and by summation integration.
  Estimate profile_fitted, summed;

  /// The unscaled intensity in use: profile-fitted, summed, or a combination.
  Estimate raw;
  /// The inverse scale factor g: the scaled intensity is I / g.
  float scale = 1;
  /// The variance of the scaled intensity, with the error model applied.
  float variance = 0;
  /// Set by grouping: MTZ's ISYM, and whether it is the I(-) of an acentric reflection.
  uint8_t isym = 1;
  bool is_minus = false;
  bool is_outlier = false;

  double scaled() const { return raw.value / scale; }
};

struct ResolutionRange {
  std::optional<double> d_min, d_max;
  /// Shells that are left out, each as its lowest and its highest d.
  std::vector<std::pair<double, double>> excluded;

  bool contains(double d) const {
    return d >= d_min.value_or(d) && d <= d_max.value_or(d) &&
           std::ranges::none_of(excluded,
                                [&](const auto& s) { return d >= s.first && d <= s.second; });
  }
};

/// The observations for scaling: the reflections with an intensity and a partiality of 0.5 or more.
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
std::array<std::span<T>, 2> friedel_mates(std::span<T> group) {
  size_t plus = 0;
  while (plus < group.size() && !group[plus].is_minus) ++plus;
  return {group.first(plus), group.subspan(plus)};
}

/// The sets that should have one intensity: I(+) and I(-) if anomalous, or else all and nothing.
template <class T>
std::array<std::span<T>, 2> sets_to_compare(std::span<T> group, bool anomalous) {
  return anomalous ? friedel_mates(group) : std::array{group, std::span<T>()};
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
  /// A member's normalised deviation from the others: (I - <I>) / sqrt(var(I) - var(<I>)).
  double deviation_of(const Observation& o) const {
    return (o.scaled() - value) / std::sqrt(std::max(o.variance - 1 / weight, 1e-6 * o.variance));
  }
};

}  // namespace harker
