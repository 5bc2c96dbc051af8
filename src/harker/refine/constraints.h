#pragma once

#include <vector>

#include "harker/experiment/experiment.h"

namespace harker {

/// Gives the crystal the nearest cell that has its group's symmetry, and keeps its orientation.
void constrain_cell(Crystal& crystal);

/// An orthonormal basis of the strain tensors, in the mount's frame, that keep the Laue symmetry:
/// from one for a cubic crystal to six for a triclinic one.
std::vector<Mat3> allowed_strains(const ReciprocalBasis& any_basis, const LaueGroup& laue);

}  // namespace harker
