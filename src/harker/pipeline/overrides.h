#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "harker/formats/images/sweep_header.h"

namespace harker {

/// What the user says in place of the headers. Lengths on the detector are in millimetres, the
/// wavelength is in angstroms, and the oscillation is in degrees.
struct Overrides {
  std::optional<Pixels> beam_centre;
  std::optional<double> distance, wavelength, bandwidth, gain, oscillation, pixel_size,
      polarization;
  std::optional<Vec3> axis;
  std::optional<Medium> medium;
  std::optional<std::filesystem::path> mask;
  std::optional<FrameRange> frames;
  std::vector<FrameRange> excluded_frames;

  /// Adds a note for each change to the geometry, and takes what is given off the missing values.
  void apply(SweepHeader& header) const;
};

}  // namespace harker
