// The heavy parts of the FFT searches, each for the CPU and for a device. The two differ only by
// the rounding of their FFT libraries.
#pragma once

#include <vector>

#include "harker/device/device.h"
#include "harker/index/fft_search_math.h"

namespace harker {

struct CubeProblem {
  int edge = 0;
  /// x + edge * (y + edge * z) of each cell that holds a point, none twice.
  std::vector<uint32_t> cells;
  float min_power = 0;
};

/// The peaks above min_power, sorted by z, y and x.
std::vector<FftPeak> peaks_on_cpu(const CubeProblem& problem);
std::vector<FftPeak> peaks_on_device(const Device& device, const CubeProblem& problem,
                                     size_t first_capacity = 4096);

struct LineProblem {
  int bins = 0, last_term = 0;
  std::vector<ScaledPoint> points;
  std::vector<Direction> directions;
};

/// The strongest period along each direction.
std::vector<Period> periods_on_cpu(const LineProblem& problem);
std::vector<Period> periods_on_device(const Device& device, const LineProblem& problem);

}  // namespace harker
