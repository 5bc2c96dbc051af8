// From one reflection's shoebox to its intensity.
#pragma once

#include <span>

#include "harker/experiment/reflections.h"
#include "harker/integrate/shoebox_slice.h"

namespace harker {

/// Integrates a shoebox by summation and by profile fitting, or sets the reflection's failure.
/// Outlying pixels are taken out of the slices. The gain brings the intensities back to ADU.
void estimate_intensity(std::span<const ShoeboxSlice> slices, double gain, Reflection& reflection);

}  // namespace harker
