// Interpolation in a scan-varying crystal model, for the CPU and for kernels.
#pragma once

#include "harker/device/dialect.h"

HK_BEGIN

/// The scan points `first` and `first` + 1, with their weights.
HK_STRUCT(ScanInterval) {
  int first;
  double first_weight, second_weight;
};

/// Linear interpolation at a position, in frames from the start, among two or more scan points.
/// Outside the scan the model stays as it is at the nearer end.
HK_FUNCTION ScanInterval scan_interval(double position, int scan_points) {
  const double inside = min(max(0.0, position), scan_points - 1.0);
  const int first = min((int)inside, scan_points - 2);
  const ScanInterval interval = {first, first + 1 - inside, inside - first};
  return interval;
}

HK_END
