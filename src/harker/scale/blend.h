// Profile fitting is the better estimate of weak reflections. Summation may be that of strong ones,
// whose noise is smaller than the profile's errors.
#pragma once

#include <span>

#include "harker/scale/scale_fit.h"

namespace harker {

/// Puts each sweep's profile fits on the scale of its sums, as the strong reflections show it.
void level_estimates(std::span<Observation> observations, size_t sweeps);

/// Goes over from the fit to the sum around this signal-to-noise ratio.
void blend_estimates(std::span<Observation> observations, double crossover);

/// The crossover with which the sets agree best, each tried with scales of its own. The fit is of
/// those sets, and is left as for the best.
double best_crossover(ScaleFit& fit, ScaleFit::Sets sets, const ErrorModel& errors);

}  // namespace harker
