#pragma once

#include <optional>
#include <string>
#include <vector>

#include "harker/core/error.h"
#include "harker/crystal/known_crystal.h"
#include "harker/experiment/still_source.h"

namespace harker {

/// What the headers say of one sweep.
struct SweepHeader {
  Experiment experiment;
  /// Whatever had to be assumed, in sentences.
  std::vector<std::string> notes;
  /// The options that must stand in for what the header does not say.
  std::vector<std::string> lacks;
  /// The last frame that was to be written, where the header says.
  std::optional<int> planned_last;
  /// Why other files, given together with these stills, could not be read.
  std::vector<std::string> faults;
  /// Only an XDS.INP has these.
  KnownCrystal known;
  std::optional<double> d_min, d_max;
  /// The frames, where a geometry file had to say what they are.
  std::shared_ptr<const StillSource> stills;
};

/// A panel square to the beam, with its fast axis along x, which the beam hits at this pixel.
inline void face_the_beam(Panel& panel, const Pixels& beam_centre, double distance) {
  panel.fast = {1, 0, 0};
  panel.slow = {0, -1, 0};
  panel.origin = {-beam_centre.x * panel.pixel_size.x, beam_centre.y * panel.pixel_size.y,
                  -distance};
}

}  // namespace harker
