#pragma once

#include "harker/model/observed.h"
#include "harker/model/rice.h"

namespace harker {

/// What the likelihood of one reflection needs beside the two amplitudes.
struct LikelihoodWeights {
  /// These normalise the observed amplitude, and the calculated one with sigma-A.
  double observed = 0, calculated = 0;
  double variance = 1;

  Rice rice(const Amplitude& a, double f_calculated) const {
    return {a.f * observed, f_calculated * calculated, variance, a.is_centric};
  }
  /// Read's D: the share of the calculated amplitude that is right.
  double d() const { return calculated / observed; }
};

/// With the sigma-A that is likeliest for the working reflections, shell by shell. Both amplitudes
/// carry the factors of `anisotropy`.
std::vector<LikelihoodWeights> likelihood_weights(std::span<const Amplitude> rows,
                                                  std::span<const double> calculated,
                                                  std::span<const double> anisotropy);

}  // namespace harker
