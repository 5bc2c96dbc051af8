// Events: stills in HDF5 and CXI files that a CrystFEL geometry file describes.
#pragma once

#include "harker/formats/crystfel/geom.h"
#include "harker/formats/crystfel/image_list.h"
#include "harker/formats/images/sweep_header.h"

namespace harker {

/// Returns one header, with its source, for each camera length. A file that is named without an
/// event gives all its events. A file that cannot be opened counts as one unreadable frame; if none
/// can be opened, that is an InputError.
std::vector<SweepHeader> read_event_headers(const std::vector<ListedImage>& images,
                                            const CrystfelGeom& geom);

/// Consecutive events of one dataset.
struct EventRun {
  std::shared_ptr<const std::filesystem::path> file;
  /// The group names that stand for each '%' in the dataset's path, joined by '/'.
  std::string groups;
  int first = 0, count = 1;
};

/// The runs as one source. Unless the stored values are photon counts, they are rescaled to
/// integers above a pedestal, and the detector's gains, pedestals and limits are changed to match.
/// The detector is at the camera length `length`, in millimetres.
std::shared_ptr<const StillSource> open_events(const CrystfelGeom& geom, std::vector<EventRun> runs,
                                               bool counts_photons, double length,
                                               Detector& detector);

}  // namespace harker
