// All the crystals' observations, by crystal and by unique reflection.
#pragma once

#include <span>

#include "harker/core/parallel.h"
#include "harker/crystal/laue_group.h"
#include "harker/stills/still.h"

namespace harker {

/// A normal prior for a full intensity, from Wilson's distribution and some observations.
struct IntensityPrior {
  double mean = 0, variance = 0;
};

/// A prior's variance is so many times greater for a value above its mean.
inline constexpr double kUpperTailFactor = 4;
/// In estimates of errors, no residual counts as more than three standard deviations.
inline constexpr double kMaxPartialChiSquared = 9;

/// An observation, corrected for all but its crystal's scale and partiality.
struct PartialIntensity {
  uint32_t unique = 0;
  float value = 0;
  /// The value's variance is background_variance + variance_per_count <value> + partiality_variance
  /// <I^2>, for a full intensity I.
  float background_variance = 0, variance_per_count = 0, partiality_variance = 0;
  /// The crystal's scale times the partiality, which is <value> / I; 0 if the observation is left
  /// out.
  float scaled_partiality = 0;
  float partiality = 0;
  /// The weight of full_intensity() in the merged mean.
  float weight = 0;

  double full_intensity() const { return value / scaled_partiality; }
  /// The variance of full_intensity(), if the true intensity follows the prior.
  double variance_at(const IntensityPrior& prior) const {
    return (background_variance + variance_per_count * scaled_partiality * prior.mean +
            partiality_variance * (square(prior.mean) + prior.variance)) /
           square(double{scaled_partiality});
  }
};

class Partials {
 public:
  Partials() = default;
  /// The partialities are left at zero, for post-refinement to set.
  Partials(std::span<const StillCrystal> crystals, const LaueGroup& laue, const Cell& cell);

  /// A crystal's rows, in the order of its observations.
  std::span<PartialIntensity> of_crystal(size_t n) {
    return std::span(rows_).subspan(crystal_firsts_[n],
                                    crystal_firsts_[n + 1] - crystal_firsts_[n]);
  }
  std::span<const PartialIntensity> of_crystal(size_t n) const {
    return const_cast<Partials*>(this)->of_crystal(n);
  }
  /// The indices, for row(), of a unique reflection's observations.
  std::span<const uint32_t> of_unique(size_t u) const {
    return std::span(order_).subspan(unique_firsts_[u], unique_firsts_[u + 1] - unique_firsts_[u]);
  }
  const PartialIntensity& row(size_t index) const { return rows_[index]; }
  size_t size() const { return rows_.size(); }

  struct Unique {
    /// The indices that LaueGroup::representative gives, and 1/d^2.
    Miller hkl;
    float s2 = 0;
    /// The mean intensity at its resolution.
    double expected = 1;
    /// The sums of the observations' weights, and of those times their full intensities.
    double weight = 0, sum = 0;
  };
  std::span<const Unique> uniques() const { return uniques_; }

  /// Fits the mean intensity against resolution with the present partialities, and forgets any
  /// merging.
  void fit_trend();
  /// Merges each reflection's observations, with less weight for those that lie far from the
  /// others.
  void merge();
  /// The prior from the reflection's other observations, so that no crystal is refined against
  /// itself.
  IntensityPrior prior_without(const PartialIntensity& row) const;

 private:
  void merge_one(Unique& unique, std::span<const uint32_t> indices);

  UnsetVector<PartialIntensity> rows_;
  UnsetVector<uint32_t> order_;
  std::vector<size_t> crystal_firsts_, unique_firsts_;
  std::vector<Unique> uniques_;
};

}  // namespace harker
