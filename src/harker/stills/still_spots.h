#pragma once

#include "harker/experiment/experiment.h"
#include "harker/experiment/frame.h"
#include "harker/spots/find_spots.h"
#include "harker/stills/still.h"

namespace harker {

/// One frame's spots, less their background. Empty if there are fewer than min_spots, which a blank
/// frame shows before any is measured.
std::vector<StillSpot> find_still_spots(const Frame& frame, const PixelMask& mask,
                                        const Detector& detector, const Beam& beam,
                                        const SpotOptions& options, size_t min_spots);

/// Converts a spot from a list that has neither backgrounds nor shapes.
StillSpot still_spot_of(const Spot& spot);

}  // namespace harker
