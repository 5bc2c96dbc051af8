#pragma once

#include "harker/experiment/frame.h"
#include "harker/experiment/reflections.h"

namespace harker {

/// The format_version of view.json.
inline constexpr int kViewVersion = 1;

/// What `harker view` shows of a sweep, and cannot get from its frames and its experiment.
struct SweepView {
  void set_mask(const PixelMask& mask);
  /// Takes an even sample of the spots.
  void set_spots(const Sweep& sweep);

  int width = 0, height = 0;
  /// The lengths of the runs of usable and of masked pixels in turn, through all the rows.
  std::vector<uint32_t> mask_runs;

  struct Point {
    /// The spot's reciprocal vector in the frame of the mount, in 1/A.
    Vec3 position;
    /// As in Assignment.
    int lattice = -1;
  };
  std::vector<Point> points;
};

}  // namespace harker
