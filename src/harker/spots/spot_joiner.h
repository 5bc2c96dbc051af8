#pragma once

#include <vector>

#include "harker/experiment/reflections.h"
#include "harker/spots/threshold.h"

namespace harker {

/// One frame's strong pixels on one panel, grouped into patches that share edges.
struct Patches {
  Patches() = default;
  /// The pixels come row by row.
  explicit Patches(std::vector<StrongPixel> strong);

  std::vector<StrongPixel> pixels;
  /// Each pixel's patch, counted from 0.
  std::vector<int> patch;
  int count = 0;
};

/// Joins one panel's patches across frames. It holds only the spots that are still growing.
class SpotJoiner {
 public:
  /// Spots outside this range of sizes, in pixels, are dropped.
  SpotJoiner(int panel, int least_pixels, int most_pixels)
      : panel_(panel), least_pixels_(least_pixels), most_pixels_(most_pixels) {}

  /// Takes the frame from z to z + 1, and appends the spots that ended before it. Frames come in
  /// order with none left out; an empty one after the last ends all spots.
  void add_frame(int z, Patches patches, std::vector<Spot>& ended);

 private:
  struct Growing {
    // Those of the latest frame are only counted, since most patches are noise and end there.
    std::vector<SpotPixel> pixels;
    size_t latest = 0;
    bool is_kept = false, too_large = false;
  };

  void absorb(Growing& into, Growing& other) const;
  void take_latest_pixels();

  int panel_;
  size_t least_pixels_, most_pixels_;
  Patches previous_;  // its patch numbers point into growing_
  int previous_z_ = 0;
  std::vector<Growing> growing_;
};

/// Works out the centroid, box and intensity.
Spot spot_from_pixels(int panel, std::vector<SpotPixel> pixels);

}  // namespace harker
