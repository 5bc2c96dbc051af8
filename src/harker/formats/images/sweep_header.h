#pragma once

#include <optional>
#include <string>
#include <vector>

#include "harker/core/error.h"
#include "harker/crystal/known_crystal.h"
#include "harker/experiment/still_source.h"

namespace harker {

/// What the headers say of one sweep, or of one run of stills.
struct SweepHeader {
  Experiment experiment;
  /// A sentence for each thing that the reader had to assume.
  std::vector<std::string> notes;
  /// The options, such as "--distance", that the user must give because the header has no value.
  std::vector<std::string> missing_options;
  /// The number of the last frame that was to be collected, if the header gives it.
  std::optional<int> planned_last;
  /// The errors of the files that were given together with these stills and could not be read.
  std::vector<std::string> faults;
  /// The cell and space group, which only an XDS.INP gives.
  KnownCrystal known;
  /// The resolution range in angstroms, which only an XDS.INP gives.
  std::optional<double> d_min, d_max;
  /// The frames of events, which open_frames cannot open without their geometry file; else null.
  std::shared_ptr<const StillSource> stills;
};

/// Places a panel normal to the beam, with its fast axis along x, so that the beam meets it at this
/// pixel. The pixel size must be set, and the distance is in millimetres.
inline void face_the_beam(Panel& panel, const Pixels& beam_centre, double distance) {
  panel.fast = {1, 0, 0};
  panel.slow = {0, -1, 0};
  panel.origin = {-beam_centre.x * panel.pixel_size.x, beam_centre.y * panel.pixel_size.y,
                  -distance};
}

}  // namespace harker
