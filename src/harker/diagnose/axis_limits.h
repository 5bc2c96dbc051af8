#pragma once

#include "harker/diagnose/diagnosis.h"

namespace harker {

/// The anisotropic resolution limits: one along each principal axis of the overall B tensor, after
/// Evans and Murshudov (2013), Acta Cryst. D69, 1204.
std::vector<AxisLimit> axis_limits(const Uniques& uniques, const Mat3& tensor);

}  // namespace harker
