// Estimates a detector's gain and pedestal from the noise in its background.
#pragma once

#include <vector>

#include "harker/experiment/frame.h"

namespace harker {

/// The mean, less the panel's pedestal, and the variance of the pixels in a small tile.
struct TileNoise {
  double mean = 0, variance = 0;
};
std::vector<TileNoise> tile_noise(const Frame& frame, const PixelMask& mask, const Panel& panel);

struct DetectorResponse {
  double gain = 1, pedestal = 0;
};

/// Most tiles hold only background, for which variance = gain (mean - pedestal). The pedestal is 0
/// unless it is asked for and the tiles show one clearly. Empty if there are no tiles.
std::optional<DetectorResponse> estimate_response(std::vector<TileNoise> tiles, bool with_pedestal);

}  // namespace harker
