#pragma once

#include <complex>
#include <span>
#include <vector>

#include "harker/device/accelerator.h"

namespace harker {

/// d(l, m, n) at its lowest l, divided by sin(beta / 2)^|m - n| cos(beta / 2)^|m + n|.
double wigner_start(int m, int n);

/// The midpoint of step `index`, when 0 to pi is cut into `angles` equal steps.
double polar_angle(int index, int angles);

/// The inner sums of the fast rotation function: over even l, d(l, m, n)(beta) times products(m, n,
/// l). `products` runs by pair of orders (see rotation_math.h) and then by l / 2; the result runs
/// by pair and then by beta.
std::vector<std::complex<float>> wigner_sums(std::span<const std::complex<float>> products,
                                             int degree, int angles, Accelerator* accelerator);

}  // namespace harker
