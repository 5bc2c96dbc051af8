#pragma once

#include "harker/model/observed.h"

namespace harker {

/// An orthonormal basis of the traceless symmetric tensors that the point group allows.
std::vector<Mat3> anisotropy_basis(const UnitCell& crystal);

/// Wilson's distribution with the maximum-likelihood anisotropy of the working set (Popov and
/// Bourenkov 2003, Acta Cryst. D59, 1145): <I> = epsilon Sigma(|s|) exp(-s.B s / 2).
struct WilsonFit {
  /// <I> for each of the observed rows.
  std::vector<double> expected;
  /// The traceless anisotropic B tensor, in A^2.
  Mat3 tensor;
};
WilsonFit fit_wilson(const Observed& observed);

inline std::vector<double> expected_intensities(const Observed& observed) {
  return fit_wilson(observed).expected;
}

}  // namespace harker
