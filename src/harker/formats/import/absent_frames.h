#pragma once

#include "harker/formats/images/sweep_header.h"

namespace harker {

/// Narrows each sweep that names far more frames than exist, as that of an aborted collection does,
/// so that time and memory follow the frames on disk. It adds a warning. A wedge that has no frame
/// at all is dropped, unless no sweep has any.
std::vector<SweepHeader> without_absent_ends(std::vector<SweepHeader> headers);

}  // namespace harker
