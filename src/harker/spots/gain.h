#pragma once

#include <vector>

#include "harker/experiment/frame.h"

namespace harker {

/// Of a small tile's pixels, less the panel's pedestal.
struct TileNoise {
  double mean = 0, variance = 0;
};
std::vector<TileNoise> tile_noise(const Frame& frame, const PixelMask& mask, const Panel& panel);

struct Response {
  double gain = 1, pedestal = 0;
};

/// Most tiles hold only background, whose variance is the gain times its height above the pedestal.
/// The pedestal is 0 unless it is wanted, and dim and bright tiles together show one clearly.
std::optional<Response> estimate_response(std::vector<TileNoise> tiles, bool with_pedestal);

}  // namespace harker
