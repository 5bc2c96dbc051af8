#pragma once

#include <optional>

#include "harker/experiment/sweep_frames.h"
#include "harker/spots/powder_rings.h"

namespace harker {

/// What a few frames from across a sweep say about the detector.
struct Survey {
  /// The declared masks, with the pixels that are never trusted, the hot pixels and the shadows.
  PixelMask mask;
  size_t shadowed_pixels = 0, hot_pixels = 0;
  BackgroundSample background;
  /// The gain, if some panel's was not known.
  std::optional<double> estimated_gain;
  /// The pedestal, if the frames show one that the header lacks.
  std::optional<double> estimated_pedestal;
  /// In ADU, if pixels fall under the pedestal. The panels' pedestal is then lowered to allow for
  /// it.
  std::optional<double> read_noise;
  /// Whether the gain is neither given nor to be told from the read noise.
  bool lacks_gain = false;

  /// A sentence on what was estimated.
  std::optional<std::string> note() const;
};

/// Surveys the frames, and sets the gain and pedestal of panels that had none. Throws InputError if
/// no frame can be read, or if the panels do not fit the frames.
Survey survey_frames(Experiment& experiment, const SweepFrames& frames, bool find_shadows = true);

}  // namespace harker
