#pragma once

#include <vector>

#include "harker/integrate/references.h"

namespace harker {

/// The curve under which the references' shares of their frames are likeliest.
RockingCurve learn_rocking_curve(const Experiment& experiment,
                                 const std::vector<Reference>& references, double rough_width);

}  // namespace harker
