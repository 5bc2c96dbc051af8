#pragma once

#include "harker/scale/french_wilson.h"

namespace harker {

/// The likelihood of a normalised amplitude Eo, given the model's sigma-A Ec and the variance v
/// that it leaves: Rice's distribution, or Woolfson's if centric (Read 1986, Acta Cryst. A42, 140).
/// Acentric: LLG = ln I0(2 Eo sigma-A Ec / v) - (Eo^2 + (sigma-A Ec)^2) / v - ln v + Eo^2.
struct Rice {
  /// `calculated` has been multiplied by sigma-A.
  Rice(double observed, double calculated, double variance, bool is_centric);

  /// The log-likelihood gain over Wilson's distribution.
  double gain;
  /// The figure of merit: the mean cosine of the phase's error.
  double fom;
  /// The LLG's derivatives by `calculated` and by `variance`.
  double by_calculated, by_variance;
};

/// E_eff^2 and 1 - D_obs^2, which give the Rice distribution the posterior mean and variance of the
/// normalised intensity (Read and McCoy 2016, Acta Cryst. D72, 375).
struct EffectiveIntensity {
  double e2, noise;
};
/// `amplitude` is French and Wilson's, under the prior of the `expected` intensity.
EffectiveIntensity effective_intensity(const Measured& amplitude, double expected, bool is_centric);

}  // namespace harker
