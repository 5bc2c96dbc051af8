#pragma once

#include "harker/mr/likelihood.h"

namespace harker {

/// The angle, in radians, within which two orientations of a component have much the same LLG.
double angular_tolerance(const MovingModel& moving);

/// The likeliest orientations, best first. They are the peaks and shoulders of the fast rotation
/// function of the LLG's first-order term, rescored by the full rotation LLG (Storoni, McCoy and
/// Read 2004, Acta Cryst. D60, 432).
std::vector<Mat3> search_rotations(const MovingModel& moving, size_t max_count,
                                   Accelerator* accelerator);

}  // namespace harker
