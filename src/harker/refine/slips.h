#pragma once

#include <optional>

#include "harker/experiment/reflections.h"

namespace harker {

/// A smaller step is within the mosaic spread of any crystal, and a spline follows it well enough.
inline constexpr double kMinSlip = radians(0.05);

/// The largest sudden change of orientation that the indexed spots show and the experiment's slips
/// lack. Its rotation is rough, and refinement must confirm it.
std::optional<Slip> find_slip(const Experiment& experiment, const std::vector<Spot>& spots);

/// Whether the orientation jumps from one wedge to the next, beyond its steady drift. Each wedge
/// counts whole, since dropping the spots that its edges cut gives a false slope within it.
bool slips_between_wedges(const Sweep& sweep);

}  // namespace harker
