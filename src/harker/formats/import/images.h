// The way in for images of any format.
#pragma once

#include <filesystem>
#include <memory>
#include <vector>

#include "harker/experiment/frame.h"
#include "harker/formats/images/sweep_header.h"

namespace harker {

struct CrystfelGeom;

/// The sweeps and runs of stills among NXmx masters, frames, folders, templates, lists and XDS.INP
/// files, in the order given; with a geometry file, also among plain HDF5 files. Only headers are
/// read. An InputError names whatever is no image.
std::vector<SweepHeader> read_headers(const std::vector<std::filesystem::path>& inputs,
                                      const CrystfelGeom* geom = nullptr);

/// Also gives the panels their places in the frame, where a step file had none, and the
/// pixels of a mask that it names.
std::unique_ptr<FrameSource> open_frames(Experiment& experiment);

}  // namespace harker
