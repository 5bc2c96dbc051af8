#pragma once

#include "harker/experiment/reflections.h"

namespace harker {

/// The short reciprocal vectors between spots that were recorded at about the same angle. A beam
/// centre that is off moves both ends alike, and only the right rotation axis makes the same few
/// vectors recur along the sweep (after Kolb, Gorelik and Mugnaioli 2009, MRS Proc. 1184, 11).
class Differences {
 public:
  /// The spots are sorted by resolution. A pair's angles differ by at most `window` radians.
  Differences(const Experiment& experiment, std::span<const Spot> spots, double window);

  /// With their opposites, in the mount's frame, sorted by length.
  std::vector<Vec3> vectors(const Goniometer& goniometer) const;
  /// How many others each vector falls together with, on average.
  double recurrence(const Goniometer& goniometer) const;

 private:
  std::vector<Vec3> from_pairs(const Goniometer& goniometer) const;

  /// In the laboratory.
  std::vector<Vec3> points_;
  std::vector<double> angles_;
  std::vector<std::pair<uint32_t, uint32_t>> pairs_;
  double usual_length_ = 1;
};

}  // namespace harker
