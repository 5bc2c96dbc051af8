#pragma once

#include <vector>

#include "harker/integrate/reference_spots.h"

namespace harker {

/// The maximum-likelihood rocking curve, given how the reference spots' intensities divide among
/// their frames. The search starts from the rough width, in radians.
RockingCurve learn_rocking_curve(const Experiment& experiment,
                                 const std::vector<ReferenceSpot>& references, double rough_width);

}  // namespace harker
