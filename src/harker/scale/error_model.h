#pragma once

#include <optional>
#include <span>
#include <vector>

#include "harker/scale/observations.h"

namespace harker {

/// variance = a^2 (counting variance + (b I)^2) (Evans 2006, Acta Cryst. D62, 72).
struct ErrorModel {
  double a = 1, b = 0.03;

  /// The I/sigma that the strongest reflections tend to (Diederichs 2010, Acta Cryst. D66, 733).
  double isa() const { return 1 / (a * b); }

  /// Sets the variances of observations that should agree, and returns their mean. Each variance
  /// is that of the mean intensity, not of the observation's own: otherwise those that came out low
  /// by chance would weigh more, and weak reflections would merge too low.
  Mean weigh(std::span<Observation> equivalents) const;
};

/// Makes the deviations within the sets have unit spread at every intensity. The sets' variances
/// are overwritten. Empty if there are too few deviations.
std::optional<ErrorModel> fit_error_model(std::span<const std::span<Observation>> sets,
                                          const ErrorModel& start);

/// Weighs a set, and flags one by one the observations furthest from the mean of the others. Of
/// two that disagree neither can be blamed: both stay, with variances that cover the gap.
void reject_outliers(std::span<Observation> equivalents, const ErrorModel& errors);

}  // namespace harker
