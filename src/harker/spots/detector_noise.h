// A detector's gain and pedestal, from the background: variance = gain (mean - pedestal).
#pragma once

#include <optional>
#include <vector>

#include "harker/experiment/frame.h"

namespace harker {

/// The pixels of a small tile, less the panel's pedestal.
struct TileNoise {
  double mean = 0, variance = 0;
  /// The fraction of them that is under the pedestal, and the mean square of those.
  double below = 0, below_variance = 0;
  /// Whether enough of them are over the pedestal to give the variance of the photons.
  bool is_lit = false;
};

/// A sample of the tiles that have only valid pixels.
std::vector<TileNoise> tile_noise(const Frame& frame, const PixelMask& mask, const Panel& panel);

struct NoiseModel {
  /// Empty if the tiles do not show it.
  std::optional<double> gain;
  /// What is to be added to the panel's pedestal. Read noise of variance r^2 makes it negative, by
  /// r^2 / gain: it is then as if the background had that many more counts, so that every step
  /// weights the pixels rightly.
  double pedestal_change = 0;
  /// The read noise in ADU, if pixels fall under the pedestal.
  std::optional<double> read_noise;
};

/// `may_have_pedestal` says to look for one that the header lacks.
NoiseModel fit_noise(std::vector<TileNoise> tiles, std::optional<double> known_gain,
                     bool may_have_pedestal);

}  // namespace harker
