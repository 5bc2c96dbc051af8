#pragma once

#include <array>
#include <span>
#include <vector>

#include "harker/core/least_squares.h"
#include "harker/core/spline.h"
#include "harker/refine/residual.h"

namespace harker {

/// The parameters of geometry refinement. They are shifts from the current model, so the
/// derivatives are always those at zero; tests/refine checks them against finite differences.
class GeometryParameters {
 public:
  /// A scan-varying cell is so closely correlated with the detector distance that any flaw in the
  /// centroids moves both. So only one of them is free at a time.
  enum class Free : uint8_t { distance, cell_along_scan, only_crystal };

  /// The parameters that only some sweeps need.
  struct Extras {
    bool crystal_position, modules;
  };

  /// The crystal's shifts are splines over the scan with this many intervals; 0 makes them
  /// constant. A scan-varying crystal must already have its scan points, and has a step at each of
  /// the experiment's slips.
  GeometryParameters(const Experiment& experiment, int intervals, Free free, Extras extras = {});

  int size() const { return first_module() + 2 * modules_; }

  /// The derivatives of the predicted x, y (pixels) and z (frames).
  void derivatives(const Experiment& experiment, const Spot& spot, const SpotPrediction& predicted,
                   std::array<std::vector<Term>, 3>& rows) const;
  void apply(std::span<const double> shifts, Experiment& experiment) const;
  /// The restraints, which act on the sum of all shifts so far.
  const Restraints& restraints() const { return restraints_; }

 private:
  // The order of the parameters: tilts of the beam (2) and of the rotation axis (2); translations
  // (3) and rotations (3) of the detector; then at each knot and each slip the crystal's rotations
  // (3), strains and translations (3); and last each module's shift (2).
  static constexpr int kBeam = 0, kAxis = 2, kTranslation = 4, kRotation = 7, kCrystal = 10;

  int first_translation() const { return 3 + static_cast<int>(strains_.size()); }
  int per_knot() const { return first_translation() + (moves_crystal_ ? 3 : 0); }
  int first_module() const {
    return kCrystal + (spline_.size() + static_cast<int>(slips_.size())) * per_knot();
  }
  /// Calls visit(first parameter, weight) for the knots and slips that act at z.
  template <class Visit>
  void for_each_knot(double z, const Visit& visit) const;
  void restrain_crystal(const Experiment& experiment, Free free, bool is_flat);
  Mat3 crystal_shift(std::span<const double> shifts, double z) const;

  std::array<Vec3, 2> beam_tilts_, axis_tilts_;
  std::array<Vec3, 3> detector_axes_;
  Vec3 pivot_;
  std::vector<Mat3> strains_;
  SplineBasis spline_;
  std::vector<Slip> slips_;
  bool moves_crystal_;
  int modules_;
  Restraints restraints_;
};

}  // namespace harker
