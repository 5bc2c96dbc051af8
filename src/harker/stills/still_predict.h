#pragma once

#include <vector>

#include "harker/crystal/miller.h"
#include "harker/experiment/beam.h"
#include "harker/experiment/detector.h"
#include "harker/stills/rocking.h"

namespace harker {

struct StillPrediction {
  Miller hkl;
  int panel = 0;
  Pixels at;
  /// For polarization, the sensor and the gas in the path.
  double correction = 1;
};

/// Finds the reflections that lie near enough to the sphere to show on a detector.
class StillPredictor {
 public:
  /// In widths of the rocking.
  static constexpr double kCutoff = 2.8;

  /// Between two values of 1/d. The beam's wavelength is each frame's own.
  StillPredictor(const Detector& detector, const Beam& beam, double least_s, double most_s);

  std::vector<StillPrediction> predict(const ReciprocalBasis& basis, const Vec3& s0,
                                       const Rocking& rocking) const;

 private:
  void add(const Miller& hkl, const Vec3& r, const Vec3& s0, const Rocking& rocking,
           std::vector<StillPrediction>& found) const;

  std::vector<PanelOptics> optics_;
  Beam beam_;
  double least_s_, most_s_, gas_;
};

}  // namespace harker
