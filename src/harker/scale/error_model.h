#pragma once

#include <optional>
#include <span>

#include "harker/scale/observations.h"

namespace harker {

/// sigma'^2 = a^2 (sigma^2 + (b I)^2), with sigma from counting. Evans (2006), Acta Cryst. D62, 72.
struct ErrorModel {
  double a = 1, b = 0.03;
  /// Whether b is the smallest that the data could have shown, which makes ISa a lower bound.
  bool is_b_at_floor = false;

  /// ISa, the asymptotic I/sigma of strong reflections (Diederichs 2010, Acta Cryst. D66, 733).
  double isa() const { return 1 / (a * b); }

  /// Sets the variances of a set of equivalents, and returns their weighted mean. Each variance is
  /// evaluated at the mean intensity, not at the observation's own: otherwise those that came out
  /// low by chance would weigh more, and weak reflections would merge too low.
  Mean set_variances(std::span<Observation> equivalents) const;
};

/// Fits a and b so that the normalised deviations within the sets have unit spread at every
/// intensity. The sets' variances are overwritten. Empty if there are too few deviations.
std::optional<ErrorModel> fit_error_model(std::span<const std::span<Observation>> sets,
                                          const ErrorModel& start);

/// Sets the variances, and flags one by one the observations that lie too far from the mean of the
/// others. If only two disagree, both stay, with variances that cover the gap.
void reject_outliers(std::span<Observation> equivalents, const ErrorModel& errors);

}  // namespace harker
