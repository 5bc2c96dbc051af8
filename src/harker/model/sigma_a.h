#pragma once

#include "harker/model/observed.h"
#include "harker/model/rice.h"

namespace harker {

/// What the likelihood of one reflection needs beside the two amplitudes.
struct LikelihoodWeights {
  /// Eo = observed Fo, and sigma-A Ec = calculated Fc.
  double observed = 0, calculated = 0;
  /// 1 - sigma-A^2, plus the measurement's variance in Eo (twice over if acentric).
  double variance = 1;

  Rice rice(const Amplitude& a, double f_calculated) const {
    return {a.f * observed, f_calculated * calculated, variance, a.is_centric};
  }
  /// Luzzati's D, as in 2mFo - DFc: the fraction of Fc that is correlated with the true F.
  double d() const { return calculated / observed; }
};

/// The first row of each shell in which sigma-A is estimated, and then the count. The inner shells
/// are the smaller, since sigma-A changes fastest there.
std::vector<size_t> sigma_a_shells(size_t count);

/// Estimates sigma-A in resolution shells by maximum likelihood on the working set, and
/// interpolates it. `anisotropy` has the factor exp(-s.B s / 4) in both amplitudes of each row.
std::vector<LikelihoodWeights> likelihood_weights(std::span<const Amplitude> rows,
                                                  std::span<const double> calculated,
                                                  std::span<const double> anisotropy);

}  // namespace harker
