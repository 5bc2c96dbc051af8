#pragma once

#include "harker/scale/merged_data.h"
#include "harker/scale/uniques.h"

namespace harker {

/// The merged reflections to d_min, sorted and without systematic absences, with French-Wilson
/// amplitudes and free flags.
std::vector<MergedReflection> merge(const Uniques& uniques, double d_min);

}  // namespace harker
