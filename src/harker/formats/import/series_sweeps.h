#pragma once

#include <set>

#include "harker/formats/images/frame_template.h"
#include "harker/formats/images/sweep_header.h"

namespace harker {

/// Splits numbered frames into sweeps, each for as long as the angles run on in one geometry, and
/// into runs of stills of one geometry. Frames on disk that are not among the numbers are excluded.
/// Throws an InputError if no header can be read.
std::vector<SweepHeader> split_into_sweeps(const FrameTemplate& names,
                                           const std::set<int>& numbers);

/// Joins the sweeps that only a header's value kept apart, once an option has replaced it.
void join_continuing_sweeps(std::vector<SweepHeader>& sweeps);

}  // namespace harker
