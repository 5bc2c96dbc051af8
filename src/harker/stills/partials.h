// All the crystals' observations, by crystal and by unique reflection.
#pragma once

#include <span>

#include "harker/crystal/laue_group.h"
#include "harker/stills/still.h"

namespace harker {

/// What is believed of an intensity, from Wilson's distribution and some observations.
struct Belief {
  double mean = 0, variance = 0;
};

/// An observation, corrected for all but its crystal's scale and partiality.
struct PartialIntensity {
  uint32_t unique = 0;
  /// The variance is `noise`, plus `quantum` times the expected value, plus `doubt` times the
  /// square of the whole intensity.
  float value = 0, noise = 0, quantum = 0, doubt = 0;
  /// The expected value over the whole intensity, or 0 if it is left out; and the part of that
  /// which is not the crystal's scale.
  float share = 0, partiality = 0;
  /// Of value / share in the mean.
  float weight = 0;

  double whole() const { return value / share; }
  /// Of that, if the intensity is as believed.
  double variance_at(const Belief& b) const {
    return (noise + quantum * share * b.mean + doubt * (square(b.mean) + b.variance)) /
           square(double{share});
  }
};

class Partials {
 public:
  Partials() = default;
  /// The shares are left at zero.
  Partials(std::span<const StillCrystal> crystals, const LaueGroup& laue, const Cell& cell);

  /// In the order of the crystal's observations.
  std::span<PartialIntensity> of_crystal(size_t n) {
    return std::span(rows_).subspan(crystal_firsts_[n],
                                    crystal_firsts_[n + 1] - crystal_firsts_[n]);
  }
  std::span<const PartialIntensity> of_crystal(size_t n) const {
    return const_cast<Partials*>(this)->of_crystal(n);
  }
  /// Places among all rows, which go by crystal.
  std::span<const uint32_t> of_unique(size_t u) const {
    return std::span(order_).subspan(unique_firsts_[u], unique_firsts_[u + 1] - unique_firsts_[u]);
  }
  const PartialIntensity& row(size_t place) const { return rows_[place]; }
  size_t size() const { return rows_.size(); }

  struct Unique {
    /// LaueGroup::representative's.
    Miller hkl;
    float s2 = 0;
    /// The mean intensity at its resolution.
    double expected = 1;
    /// Of the observations' weights, and of those times their whole intensities.
    double weight = 0, sum = 0;
  };
  std::span<const Unique> uniques() const { return uniques_; }

  /// Sets the expected intensities from the shares, and forgets any merging.
  void fit_trend();
  /// Weighs the observations, the less the further they lie from the others, and sums them.
  void merge();
  /// From the other observations alone, so that no crystal is refined against itself.
  Belief belief_without(const PartialIntensity& row) const;

 private:
  void merge_one(Unique& unique, std::span<const uint32_t> places);

  std::vector<PartialIntensity> rows_;
  std::vector<uint32_t> order_;
  std::vector<size_t> crystal_firsts_, unique_firsts_;
  std::vector<Unique> uniques_;
};

}  // namespace harker
