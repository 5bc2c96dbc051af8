// One slice's part in the joint fit of overlapping reflections.
#pragma once

#include <span>
#include <vector>

#include "harker/integrate/shoebox_slice.h"

namespace harker {

/// A slice, with what the fit holds of it at present.
struct WeightedSlice {
  const ShoeboxSlice* slice = nullptr;
  /// Its expected counts are its profile times gain times the reflection's intensity. The gain is
  /// the frame's flux times the domain's fraction, or 0 for a slice that is lost.
  float gain = 0, intensity = 0;
  /// The background for each pixel, beside any ring.
  float level = 0;
  uint32_t unknown = 0;
};

/// Sums over a slice's pixels. A pixel has counts c, a background b, the fraction p of the
/// reflection from this slice and P from all its slices, the counts n of other reflections, and the
/// weight w = p / variance.
struct SliceSums {
  /// The sums of w (c - b), w P and w b / level, and that of w b less the same beside any ring.
  float right = 0, diagonal = 0, background = 0, ring = 0;
  /// The sums of w p and of w (c - b - n - I P), from which the domain's fraction comes.
  float own = 0, residual = 0;
  /// The sum of p; and with the weights p / P those of 1, b / level, the variance and c - b - n.
  float profile = 0, pixels = 0, under = 0, variance = 0, signal = 0;
  /// The last of these times the distance from the corner of the peak's box.
  float moment_x = 0, moment_y = 0;

  /// Adds those that go into an intensity.
  void operator+=(const SliceSums& s) {
    *this = {right + s.right,
             diagonal + s.diagonal,
             background + s.background,
             ring + s.ring,
             0,
             0,
             profile + s.profile,
             pixels + s.pixels,
             under + s.under,
             variance + s.variance,
             signal + s.signal,
             moment_x + s.moment_x,
             moment_y + s.moment_y};
  }
};

/// One thread's workspace.
class SliceWeigher {
 public:
  /// A pixel's variance is its expected counts, plus an error of the other reflections' profiles.
  /// With `drops_outliers`, pixels far above what all the reflections explain have no weight.
  SliceSums weigh(const WeightedSlice& own, std::span<const WeightedSlice* const> neighbors,
                  bool drops_outliers);
  /// For the slice that was last weighed: the sum of w times a neighbour's fraction.
  float coupling(const WeightedSlice& own, const WeightedSlice& neighbor) const;

 private:
  std::vector<float> scratch_;
};

}  // namespace harker
