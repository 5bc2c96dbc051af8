// FFT indexing: the real-space vectors along which reciprocal points repeat, unrefined and with the
// strongest first. The points are sorted by length.
#pragma once

#include <span>
#include <vector>

#include "harker/core/vector.h"

namespace harker {

class Accelerator;

/// The peaks of the points' three-dimensional transform (Bricogne 1986; Campbell 1998).
std::vector<Vec3> periods_by_3d_fft(std::span<const Vec3> points, double max_cell,
                                    Accelerator* accelerator);

/// The strongest period of the points' projection onto each direction of a hemisphere: the DPS
/// algorithm of Steller, Bolotovsky and Rossmann (1997), J. Appl. Cryst. 30, 1036.
std::vector<Vec3> periods_by_1d_fft(std::span<const Vec3> points, double max_cell,
                                    Accelerator* accelerator);

}  // namespace harker
