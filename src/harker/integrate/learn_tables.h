#pragma once

#include <vector>

#include "harker/integrate/profile.h"
#include "harker/integrate/references.h"

namespace harker {

/// Sets the model's tables and radius from the references, with its shapes as they stand. Where
/// spots are few a zone's table leans on the whole detector's, and that on a Gaussian.
void learn_tables(const std::vector<Reference>& references, ProfileModel& model);

}  // namespace harker
