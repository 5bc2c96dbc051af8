#pragma once

#include "harker/experiment/still_source.h"

namespace harker {

/// Whether two runs of stills can share one calibration. Their wavelengths may differ by 1%.
bool have_same_geometry(const Experiment& a, const Experiment& b);

/// Joins the runs of stills that have the same geometry into sets. Each run's scan says which
/// frames are wanted, and its source may be null if open_frames can open it. A frame number without
/// a file is skipped, since often only the hits are saved. Files are opened as they are needed.
std::vector<StillSet> join_stills(std::vector<StillSet> runs);

/// The set of one run whose frames are open already. Any that are missing keep their numbers.
StillSet stills_of(const Experiment& experiment, std::shared_ptr<const FrameSource> frames);

}  // namespace harker
