#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "harker/experiment/experiment.h"

namespace harker {

/// What the user says in place of the headers. Lengths on the detector are in millimetres, the
/// wavelength is in angstroms, and the oscillation is in degrees.
struct Overrides {
  std::optional<Pixels> beam_centre;
  std::optional<double> distance, wavelength, bandwidth, gain, oscillation, pixel_size;
  std::optional<Vec3> axis;
  std::optional<Medium> medium;
  std::optional<std::filesystem::path> mask;
  std::optional<FrameRange> frames;
  std::vector<FrameRange> excluded_frames;

  /// Returns a sentence for each change to the geometry.
  std::vector<std::string> apply(Experiment& experiment) const;
  /// Filters a list of flags, such as "--distance", down to those that were not given.
  std::vector<std::string> absent_of(std::vector<std::string> names) const;
};

}  // namespace harker
