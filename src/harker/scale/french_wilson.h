#pragma once

#include "harker/core/statistics.h"

namespace harker {

/// A value with its standard deviation.
struct Measured {
  double value = kNotMeasured, sigma = kNotMeasured;
};

/// The posterior mean and standard deviation of an amplitude, under Wilson's prior with this
/// expected intensity (French and Wilson 1978, Acta Cryst. A34, 517).
Measured posterior_amplitude(const Measured& intensity, double expected, bool centric);

}  // namespace harker
