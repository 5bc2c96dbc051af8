#pragma once

#include "harker/model/observed.h"

namespace harker {

/// An orthonormal basis of the symmetric tensors that have no trace and obey the group.
std::vector<Mat3> anisotropy_basis(const UnitCell& crystal);

/// For each row, the mean intensity by Wilson's distribution, with the anisotropy that is likeliest
/// for the working reflections (Popov and Bourenkov 2003, Acta Cryst. D59, 1145).
std::vector<double> expected_intensities(const Observed& observed);

}  // namespace harker
