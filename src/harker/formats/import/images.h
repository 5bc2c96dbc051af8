// The way in for images of any format in image_formats.h.
#pragma once

#include <filesystem>
#include <memory>
#include <vector>

#include "harker/formats/images/stored_frames.h"
#include "harker/formats/images/sweep_header.h"

namespace harker {

struct CrystfelGeom;

/// Finds the sweeps and runs of stills among files, folders, templates and lists, in the order
/// given, and reads only their headers. With a CrystFEL geometry, the first input of a known format
/// decides whether all are read as events. An InputError names any file that cannot be used.
std::vector<SweepHeader> read_headers(const std::vector<std::filesystem::path>& inputs,
                                      const CrystfelGeom* geom = nullptr);

/// Opens a sweep's frames, and completes its detector: with the panels' positions in a frame, if a
/// step file had none; with any mask file that it names; and with its lowest valid value and the
/// pedestal that signed noise needs.
std::unique_ptr<StoredFrames> open_frames(Experiment& experiment);

}  // namespace harker
