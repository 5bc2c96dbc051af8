#pragma once

#include "harker/scale/merged_data.h"
#include "harker/scale/uniques.h"

namespace harker {

/// The unique reflections to d_min, in order and without systematic absences.
std::vector<MergedReflection> merge(const Uniques& uniques, double d_min);

}  // namespace harker
