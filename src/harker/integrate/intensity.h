// From one reflection's pixels to its intensity.
#pragma once

#include <span>

#include "harker/experiment/reflections.h"
#include "harker/integrate/slice.h"

namespace harker {

/// Sums and profile-fits a reflection; the slices may lose outlying pixels. Intensities come out
/// in stored units, which is what the gain is for.
void estimate_intensity(std::span<const Slice> slices, double gain, Reflection& reflection);

}  // namespace harker
