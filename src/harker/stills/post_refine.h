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
  /// Stops early once the fit has converged.
  void refine(int max_cycles);
  /// Leaves out the crystals that agree far less with the others than is usual. Returns how many.
  size_t reject_crystals();

  /// The observations, merged with the present parameters.
  const Partials& partials() const { return partials_; }
  /// The parameters of the mean crystal, to which each is restrained.
  const PartialityParameters& mean_parameters() const { return mean_; }

 private:
  /// The partiality's error is learnt in so many bins of resolution and of excitation error.
  static constexpr size_t kZones = 7, kDistances = 8;

  struct State {
    PartialityParameters parameters{};
    /// The crystal's own factor on the partialities' variances.
    double variance_factor = 1;
    bool is_rejected = false;
  };
  struct Sums;
  class Crystal;

  size_t bin_of(double s2, double distance) const;
  void update_partialities();
  void scale_to_trend();
  void update_shared(const Sums& sums);

  std::span<const StillCrystal> crystals_;
  Partials partials_;
  std::vector<State> states_;
  /// The priors' centres and widths.
  PartialityParameters mean_{}, sigmas_{};
  double median_s2_ = 0.1;
  /// The partialities' variances, by bin_of(), and the factor on every background variance.
  std::array<double, kZones * kDistances> partiality_variances_{};
  double background_factor_ = 1;
  bool is_scaled_ = false;
};

}  // namespace harker
