#pragma once

#include "harker/formats/images/stored_frames.h"

namespace harker {

/// Tells the frames their lowest valid value, and gives the panels the pedestal that values below
/// zero need. If the header does not say whether those are an integrating detector's noise or a
/// counting detector's markers, the first frames decide. Calling it again changes nothing.
void set_valid_range(StoredFrames& frames, Experiment& experiment);

}  // namespace harker
