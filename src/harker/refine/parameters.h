#pragma once

#include <array>
#include <span>
#include <vector>

#include "harker/core/least_squares.h"
#include "harker/core/spline.h"
#include "harker/refine/residual.h"

namespace harker {

/// The small moves by which refinement changes an experiment. Each is taken from where the model
/// stands, so the derivatives (checked in tests/refine_test.cpp) are always those at zero.
class GeometryParameters {
 public:
  /// A cell that changes along the scan can mimic a change of distance so closely that the least
  /// flaw in the centroids then moves both. So only one of them is free at a time.
  enum class Free : uint8_t { distance, cell_along_scan, only_crystal };

  /// The crystal's moves are splines over the scan with this many intervals; 0 makes them constant.
  /// A crystal that is to vary must already have its scan points.
  GeometryParameters(const Experiment& experiment, int intervals, Free free);

  int size() const { return kCrystal + spline_.size() * per_knot(); }

  /// The derivatives of the predicted x, y (pixels) and z (frames).
  void derivatives(const Experiment& experiment, const Spot& spot, const SpotPrediction& predicted,
                   std::array<std::vector<Term>, 3>& rows) const;
  void apply(std::span<const double> moves, Experiment& experiment) const;
  /// On the sum of all moves made.
  const Restraints& restraints() const { return restraints_; }

 private:
  // Tilts of the beam (2) and the axis (2); shifts (3) and turns (3) of the detector; then at each
  // knot the crystal's turns (3) and strains.
  static constexpr int kBeam = 0, kAxis = 2, kShift = 4, kTurn = 7, kCrystal = 10;

  int per_knot() const { return 3 + static_cast<int>(strains_.size()); }
  Mat3 crystal_move(std::span<const double> moves, double z) const;

  std::array<Vec3, 2> beam_tilts_, axis_tilts_;
  std::array<Vec3, 3> detector_axes_;
  Vec3 pivot_;
  std::vector<Mat3> strains_;
  SplineBasis spline_;
  Restraints restraints_;
};

}  // namespace harker
