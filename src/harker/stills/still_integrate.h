#pragma once

#include "harker/experiment/frame.h"
#include "harker/stills/spot_size.h"
#include "harker/stills/still_predict.h"

namespace harker {

/// One crystal's reflections, and how large they are, their predictions' errors included.
struct PredictedCrystal {
  std::vector<StillPrediction> predictions;
  SpotSize size;
};

/// Profile fitting for stills. The profile is a Gaussian, and not a learnt reference profile as in
/// a sweep, because its size is each crystal's own. One thread may use it for frame after frame.
class StillIntegrator {
 public:
  /// For each crystal, the reflections that could be measured. Pixels that two reflections share
  /// are left out of both, and all reflections and spots are left out of every background.
  std::vector<std::vector<StillObservation>> integrate(const Frame& frame, const PixelMask& mask,
                                                       const Detector& detector, const Vec3& s0,
                                                       std::span<const PredictedCrystal> crystals,
                                                       std::span<const StillSpot> spots);

 private:
  /// For each pixel, bits that say which peaks lie on it. All are zero between calls.
  std::vector<uint8_t> claims_;
};

}  // namespace harker
