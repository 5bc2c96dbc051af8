#pragma once

#include <vector>

#include "harker/experiment/frame.h"

namespace harker {

/// The variance over the mean in small tiles of a panel. Most tiles hold only background, so the
/// median over a few frames is the gain.
std::vector<double> tile_dispersions(const Frame& frame, const PixelMask& mask, const Panel& panel);

}  // namespace harker
