#pragma once

#include "harker/integrate/profile.h"
#include "harker/integrate/reference_spots.h"

namespace harker {

/// For a split crystal: leaves in each pixel of the reference spots the background, and the part of
/// the signal that the model gives to the strongest domain. It may be called again as the model
/// improves.
void unsplit_references(const Experiment& experiment, const ProfileModel& model,
                        std::vector<ReferenceSpot>& references);

}  // namespace harker
