#pragma once

#include "harker/diagnose/diagnosis.h"

namespace harker {

/// The resolution along each principal axis of a tensor of B factors (after Evans and Murshudov
/// 2013, Acta Cryst. D69, 1204).
std::vector<AxisLimit> axis_limits(const Uniques& uniques, const Mat3& tensor);

}  // namespace harker
