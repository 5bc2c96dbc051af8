// Rough real-space vectors along which reciprocal points repeat, the strongest first. The points
// are sorted by length.
#pragma once

#include <span>
#include <vector>

#include "harker/core/vector.h"

namespace harker {

class Accelerator;

/// The peaks of the points' three-dimensional transform (Bricogne 1986; Campbell 1998).
std::vector<Vec3> periods_by_3d_fft(std::span<const Vec3> points, double max_cell,
                                    Accelerator* accelerator);

/// The strongest period of the points' projection onto each direction of a half sphere (Steller,
/// Bolotovsky and Rossmann 1997).
std::vector<Vec3> periods_by_1d_fft(std::span<const Vec3> points, double max_cell,
                                    Accelerator* accelerator);

}  // namespace harker
