// How the mosaic spread changes along the scan, as with dose, and with direction, as in a bent
// crystal. Both are relative to the rocking curve.
#pragma once

#include <span>
#include <vector>

#include "harker/core/spline.h"
#include "harker/experiment/reflections.h"
#include "harker/predict/predict.h"
#include "harker/predict/spot_response.h"

namespace harker {

struct MosaicModel {
  SpotResponses responses;
  /// The logarithm of the spread, as a spline in z; empty if it is constant.
  SplineBasis spline;
  std::vector<double> growth;
  /// The covariance of the mosaic blocks' rotations, in the frame of the mount.
  Mat3 tensor = Mat3::identity();
  bool is_anisotropic = false;

  bool varies() const { return is_anisotropic || !growth.empty(); }
  double growth_at(double z) const {
    return growth.empty() ? 1 : std::exp(spline.value_at(z, growth));
  }
  /// A reflection's rocking width over the curve's, and a bound on that.
  double width_factor(const Prediction& p) const;
  double max_width_factor() const;
  /// Applies the factor to sigma_z and the frames, and drops the reflections that then miss the
  /// scan.
  void set_widths(std::vector<Reflection>& reflections, double cutoff, const Scan& scan) const;
  /// How much further a reflection's partials move, in pixels for each frame, than they would with
  /// an isotropic spread.
  Pixels extra_drift(const Prediction& p) const;
};

inline Partial drifted(Partial partial, const Prediction& predicted, const Pixels& drift) {
  partial.position.x += drift.x * (partial.z - predicted.z);
  partial.position.y += drift.y * (partial.z - predicted.z);
  return partial;
}

}  // namespace harker
