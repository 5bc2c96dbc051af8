#pragma once

#include "harker/stills/partiality.h"
#include "harker/stills/partials.h"

namespace harker {

/// Refines each crystal's scale, B factor, orientation and rocking against the merged intensities
/// of the others. The rocking is restrained to the mean of all, and the model's errors are learnt
/// too.
class PostRefinement {
 public:
  /// The crystals must outlive it.
  explicit PostRefinement(std::span<const StillCrystal> crystals);

  /// Call it first, and whenever the crystals' indices have changed.
  void regroup(const LaueGroup& laue, const Cell& cell);
  /// Stops early once the fit has settled.
  void refine(int most_cycles);
  /// Leaves out the crystals that agree far less with the others than is usual. Returns how many.
  size_t reject_crystals();

  /// Merged.
  const Partials& partials() const { return partials_; }
  const PartialityParameters& typical() const { return typical_; }

 private:
  static constexpr size_t kZones = 7, kDistances = 8;

  struct State {
    PartialityParameters parameters{};
    /// Multiplies the model's variances.
    double roughness = 1;
    bool is_rejected = false;
  };
  struct Sums;
  class Crystal;

  size_t bin_of(double s2, double distance) const;
  void set_shares();
  void scale_to_trend();
  /// Returns whether the fit has settled.
  bool cycle();
  void learn(const Sums& sums);

  std::span<const StillCrystal> crystals_;
  Partials partials_;
  std::vector<State> states_;
  /// The priors' centres and widths.
  PartialityParameters typical_{}, sigmas_{};
  double typical_s2_ = 0.1;
  /// The partialities' variances, by resolution and by the distance from the sphere; and the factor
  /// on the background's.
  std::array<double, kZones * kDistances> doubts_{};
  double noise_factor_ = 1;
  bool is_scaled_ = false;
};

}  // namespace harker
