#pragma once

#include <complex>
#include <span>
#include <vector>

#include "harker/device/accelerator.h"

namespace harker {

/// d(l, m, n) at its least l, over sin(angle / 2)^|m - n| cos(angle / 2)^|m + n|.
double wigner_start(int m, int n);

/// The angles lie at the middles of even steps from 0 to pi.
double polar_angle(int index, int angles);

/// For each pair of orders (see rotation_math.h) and then each angle: the sum over even l of
/// d(l, m, n) times the pair's product. The products go by pair, and then by l / 2.
std::vector<std::complex<float>> wigner_sums(std::span<const std::complex<float>> products,
                                             int degree, int angles, Accelerator* accelerator);

}  // namespace harker
