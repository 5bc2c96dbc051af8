#pragma once

#include "harker/scale/merged_data.h"
#include "harker/scale/scale.h"

namespace harker {

/// The unique reflections to d_min, in order and without systematic absences.
std::vector<MergedReflection> merge(const ScaleResult& scaled, double d_min);

}  // namespace harker
