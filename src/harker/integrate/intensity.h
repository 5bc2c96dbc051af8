// From one reflection's shoebox to its intensity.
#pragma once

#include <span>

#include "harker/experiment/reflections.h"
#include "harker/integrate/shoebox_slice.h"

namespace harker {

/// With fewer pixels the background's error would swamp a weak reflection.
inline constexpr int kMinBackgroundPixels = 8;
/// The fractions of the peak that must be on usable pixels. Profile fitting can make up for a part
/// that is missing; summation is meant not to rely on the profile.
inline constexpr double kMinFractionToFit = 0.6, kMinFractionToSum = 0.97;
/// The profile's relative error in the part that was not measured.
inline constexpr double kUnmeasuredError = 0.25;
/// A weaker reflection's centroid would be mostly noise.
inline constexpr double kMinIOverSigmaForCentroid = 3;

/// Integrates a shoebox by summation and by profile fitting, or sets the reflection's failure.
/// Outlying pixels are taken out of the slices. The gain brings the intensities back to ADU.
void estimate_intensity(std::span<const ShoeboxSlice> slices, double gain, Reflection& reflection);

}  // namespace harker
