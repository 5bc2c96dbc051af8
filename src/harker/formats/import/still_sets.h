#pragma once

#include "harker/experiment/still_source.h"

namespace harker {

/// The share by which the distances of one set may differ; the cells' spread takes that up.
inline constexpr double kSameDistance = 0.002;

/// Whether two runs of stills can share one calibration. Their wavelengths may differ by 1%.
bool have_same_geometry(const Experiment& a, const Experiment& b);

/// Joins the runs that have the same geometry. Each is an experiment whose scan says which frames
/// are wanted, with its source unless open_frames can open it. A number that has no file is no
/// frame, since often only the hits are saved. Files are opened as they are needed.
std::vector<StillSet> join_stills(std::vector<StillSet> runs);

}  // namespace harker
