#pragma once

#include <vector>

#include "harker/experiment/reflections.h"
#include "harker/spots/threshold.h"

namespace harker {

/// One frame's strong pixels on one panel, labelled by patch: their 4-connected component.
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
  /// Spots outside this range of sizes, in pixels, are dropped, except smaller ones that have a
  /// pixel of at least `bright`.
  SpotJoiner(int panel, int min_pixels, int max_pixels, double bright = HUGE_VAL)
      : panel_(panel), min_pixels_(min_pixels), max_pixels_(max_pixels), bright_(bright) {}

  /// Takes the frame from z to z + 1, and appends the spots that ended before it. Frames must come
  /// in order with none left out; an empty one after the last ends all spots.
  void add_frame(int z, Patches patches, std::vector<Spot>& ended);

 private:
  struct Growing {
    // The latest frame's pixels are only counted, since most patches are noise and end there.
    std::vector<SpotPixel> pixels;
    size_t latest = 0;
    bool is_kept = false, too_large = false, is_bright = false;
  };

  void absorb(Growing& into, Growing& other) const;
  void take_latest_pixels();

  int panel_;
  size_t min_pixels_, max_pixels_;
  double bright_;
  Patches previous_;  // its patch numbers point into growing_
  int previous_z_ = 0;
  std::vector<Growing> growing_;
};

/// Works out a spot's centroid and its variance, its bounding box and its summed intensity.
Spot spot_from_pixels(int panel, std::vector<SpotPixel> pixels);

}  // namespace harker
