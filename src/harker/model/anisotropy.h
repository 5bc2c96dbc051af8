#pragma once

#include "harker/model/observed.h"

namespace harker {

/// An orthonormal basis of the symmetric tensors that have no trace and obey the group.
std::vector<Mat3> anisotropy_basis(const UnitCell& crystal);

/// Wilson's distribution, with the anisotropy that is likeliest for the working reflections (Popov
/// and Bourenkov 2003, Acta Cryst. D59, 1145).
struct WilsonFit {
  /// The mean intensity, for each row.
  std::vector<double> expected;
  /// The B factors' differences from their mean, in square angstroms.
  Mat3 tensor;
};
WilsonFit fit_wilson(const Observed& observed);

inline std::vector<double> expected_intensities(const Observed& observed) {
  return fit_wilson(observed).expected;
}

}  // namespace harker
