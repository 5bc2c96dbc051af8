#pragma once

#include "harker/experiment/reflections.h"

namespace harker {

/// The short difference vectors between spots that were recorded at about the same angle. A wrong
/// beam centre moves both ends alike, and only the right rotation axis makes the same few vectors
/// recur along the sweep. After Kolb, Gorelik and Mugnaioli (2009), MRS Proc. 1184, 11.
class DifferenceVectors {
 public:
  /// The spots are sorted by resolution. A pair's angles differ by at most `window` radians.
  DifferenceVectors(const Experiment& experiment, std::span<const Spot> spots, double window);

  /// The difference vectors and their opposites, in the frame of the mount, sorted by length.
  std::vector<Vec3> vectors(const Goniometer& goniometer) const;
  /// The mean number of other vectors that each one coincides with.
  double recurrence(const Goniometer& goniometer) const;

 private:
  std::vector<Vec3> from_pairs(const Goniometer& goniometer) const;

  std::vector<Vec3> points_;  // in the laboratory frame
  std::vector<double> angles_;
  std::vector<std::pair<uint32_t, uint32_t>> pairs_;
  double median_length_ = 1;
};

}  // namespace harker
