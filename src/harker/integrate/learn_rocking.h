// Learns the rocking curve from how the reference spots' intensities divide among their frames.
#pragma once

#include "harker/integrate/profile.h"
#include "harker/integrate/reference_spots.h"

namespace harker {

/// Sets the model's curve, cutoff and mosaic model. The search starts from the rough width, in
/// radians. The spread varies only if it may and the likelihood ratio calls for that.
void learn_rocking(const Experiment& experiment, const std::vector<ReferenceSpot>& references,
                   double rough_width, bool may_vary, ProfileModel& model);

}  // namespace harker
