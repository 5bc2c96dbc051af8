#pragma once

#include "harker/mr/target.h"

namespace harker {

/// The angle within which two orientations of a component score much alike.
double angular_tolerance(const Sought& sought);

/// The likeliest orientations, the best first: the peaks and shoulders of the fast rotation
/// function of the likelihood's first order, rescored by the likelihood itself.
std::vector<Mat3> search_rotations(const Sought& sought, size_t most, Accelerator* accelerator);

}  // namespace harker
