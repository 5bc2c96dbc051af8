#pragma once

#include <span>
#include <vector>

#include "harker/scale/error_model.h"
#include "harker/scale/scale_model.h"

namespace harker {

/// Fits a scale model so that the observations within each set agree. The sets' true intensities
/// are eliminated exactly from each Gauss-Newton step (Hamilton, Rollett and Sparks 1965).
class ScaleFit {
 public:
  using Sets = std::span<const std::span<Observation>>;

  /// The model and the sets must outlive the fit.
  ScaleFit(const ScaleModel& model, Sets sets);

  /// Refines the parameters and sets the scales of the fit's own sets. True if it converged.
  bool refine(const ErrorModel& errors);
  /// Sets the scale of each observation in these sets.
  void apply(Sets sets) const;
  void normalise() { model_.normalise(parameters_); }
  std::span<const double> parameters() const { return parameters_; }

 private:
  template <class Equations>
  Equations linearise(const ErrorModel& errors, Equations empty, size_t block) const;

  const ScaleModel& model_;
  Sets sets_;
  std::vector<double> parameters_;
};

}  // namespace harker
