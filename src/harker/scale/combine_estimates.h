// Combines profile fitting and summation integration. Profile fitting is better for weak
// reflections. Summation may be better for strong ones, whose noise is smaller than the errors of
// the profile.
#pragma once

#include <span>

#include "harker/scale/scale_fit.h"

namespace harker {

/// Multiplies each sweep's I_prf by the median I_sum / I_prf of its strong reflections.
void scale_profile_fits_to_sums(std::span<Observation> observations, size_t sweeps);

/// Sets I = w I_prf + (1 - w) I_sum, where w = 1 / (1 + (I_prf / sigma / crossover)^4).
void combine_estimates(std::span<Observation> observations, double crossover);

/// The crossover at which equivalents agree best, each tried with scales of its own. `fit` is the
/// fit to these sets, and is left refined for the best crossover.
double best_crossover(ScaleFit& fit, ScaleFit::Sets sets, const ErrorModel& errors);

}  // namespace harker
