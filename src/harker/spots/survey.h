#pragma once

#include <optional>

#include "harker/experiment/sweep_frames.h"
#include "harker/spots/powder_rings.h"

namespace harker {

/// What a few frames from across a sweep say about the detector.
struct Survey {
  /// The source's mask and the panels', the pixels that are never trusted, the hot ones, and the
  /// shadows.
  PixelMask mask;
  size_t shadowed_pixels = 0, hot_pixels = 0;
  BackgroundSample background;
  /// Where some panel's gain was not known.
  std::optional<double> estimated_gain;
  /// Where the frames showed one that the header lacks.
  std::optional<double> estimated_pedestal;

  /// A sentence on what was estimated.
  std::optional<std::string> note() const;
};

/// Also sets the gain of the panels that had none. An InputError if no frame can be read, or if
/// the panels do not fit the frames.
Survey survey_frames(Experiment& experiment, const SweepFrames& frames, bool find_shadows = true);

}  // namespace harker
