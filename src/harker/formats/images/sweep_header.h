#pragma once

#include <memory>
#include <string>
#include <vector>

#include "harker/core/error.h"
#include "harker/crystal/known_crystal.h"
#include "harker/experiment/still_source.h"
#include "harker/scale/observations.h"

namespace harker {

/// A value that a header lacks, or gives as something that cannot be true. The experiment holds a
/// stand-in, which the user's option must replace.
struct MissingValue {
  /// Such as "--distance", and "it has no detector distance".
  std::string option, cause;
};

/// What the headers say of one sweep, or of one run of stills.
struct SweepHeader {
  Experiment experiment;
  /// A sentence for each thing that the reader had to assume, or did not apply.
  std::vector<std::string> notes;
  std::vector<MissingValue> missing;
  /// Whether the polarized fraction is the header's, and not a default.
  bool states_polarization = false;
  /// The number of the last frame that was to be collected, if the header gives it.
  std::optional<int> planned_last;
  /// The first and the last frame that exist, if the reader knows.
  std::optional<FrameRange> on_disk;
  /// The errors of the files that were given together with these stills and could not be read.
  std::vector<std::string> faults;
  std::vector<Warning> warnings;
  /// The cell and space group, the resolution range and the reference data of an XDS.INP.
  KnownCrystal known;
  ResolutionRange range;
  std::optional<std::filesystem::path> reference;
  /// The frames of events, which open_frames cannot open without their geometry file; else null.
  std::shared_ptr<const StillSource> stills;

  bool lacks(std::string_view option) const {
    return std::ranges::count(missing, option, &MissingValue::option) > 0;
  }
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
