#pragma once

#include <algorithm>
#include <functional>
#include <limits>

#include "harker/core/progress.h"

namespace harker::bench {

/// The least of several runs, which leaves out set-up and other programs' noise.
inline double best_seconds(int runs, const std::function<void()>& work) {
  double best = std::numeric_limits<double>::infinity();
  for (int i = 0; i < runs; ++i) {
    const Stopwatch stopwatch;
    work();
    best = std::min(best, stopwatch.seconds());
  }
  return best;
}

}  // namespace harker::bench
