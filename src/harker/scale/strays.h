// Rows of a reflection file that no experiment gives, and that would spoil or slow all the rest.
#pragma once

#include <string>
#include <vector>

#include "harker/scale/merged_data.h"

namespace harker {

/// The 1/d^2 beyond which a few reflections lie far from all others; infinite if none does.
double stray_limit(std::vector<double> s2);

/// Removes such reflections, and those whose amplitude is far outside Wilson's distribution (after
/// Read 1999, Acta Cryst. D55, 1759). Returns a sentence on each kind that it finds.
std::vector<std::string> remove_strays(MergedData& data);

}  // namespace harker
