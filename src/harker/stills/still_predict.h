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
  /// The factor that corrects for polarization, the sensor's efficiency and the gas in the path.
  double correction = 1;
};

/// Finds the reflections that lie near enough to the sphere to show on a detector.
class StillPredictor {
 public:
  /// The largest excitation error, in standard deviations. A Gaussian has fallen to 2% there.
  static constexpr double kCutoff = 2.8;

  /// Predicts between two values of 1/d. Each frame brings its own wavelength, in its s0.
  StillPredictor(const Detector& detector, const Beam& beam, double s_min, double s_max);

  std::vector<StillPrediction> predict(const ReciprocalBasis& basis, const Vec3& s0,
                                       const Rocking& rocking) const;

 private:
  void add(const Miller& hkl, const Vec3& r, const Vec3& s0, const Rocking& rocking,
           std::vector<StillPrediction>& found) const;

  std::vector<PanelOptics> optics_;
  Beam beam_;
  double s_min_, s_max_, medium_mu_;
};

}  // namespace harker
