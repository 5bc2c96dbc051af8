#pragma once

#include <vector>

#include "harker/integrate/profile.h"
#include "harker/integrate/reference_spots.h"

namespace harker {

/// Sets the model's reference profiles and peak radius from the spots, with its shapes as they
/// stand. Where spots are few, a zone's profile is drawn towards the whole detector's, and that
/// towards a Gaussian.
void learn_reference_profiles(const std::vector<ReferenceSpot>& references, ProfileModel& model);

}  // namespace harker
