// Rotation prediction. tests/predict/predict_test.cpp holds it to brute-force enumeration.
#pragma once

#include <optional>
#include <vector>

#include "harker/experiment/reflections.h"
#include "harker/predict/rocking_curve.h"

namespace harker {

class Accelerator;

struct PredictOptions {
  RockingCurve curve;
  /// A reflection is on the frames that come within this many of the curve's widths of its centre.
  double cutoff = 3;
  /// Reflections with a smaller |zeta| graze the sphere near the axis, where the Lorentz factor and
  /// the rocking width grow without bound. They are left out. Must be positive.
  double min_zeta = 0.05;
  /// The resolution limits, in angstroms; by default all that the detector reaches.
  std::optional<double> d_min, d_max;
  Accelerator* accelerator = nullptr;
};

/// The part of a reflection that falls on one frame.
struct Partial {
  /// The reflection's index in the list of predictions.
  size_t reflection = 0;
  int frame = 0;
  double partiality = 0;
  /// The centroid of this slice of the rocking curve, on the reflection's own panel.
  Pixels position;
  double z = 0;
};

/// The reflections whose centres hit a panel and whose rocking curves reach the scan, ordered by
/// h, k, l and angle. Only those that the lattice's centring forbids are left out.
std::vector<Prediction> predict_reflections(const Experiment& experiment,
                                            const PredictOptions& options);

/// predict_reflections(), as rows that integration can fill in.
std::vector<Reflection> predict_unmeasured(const Experiment& experiment,
                                           const PredictOptions& options);

/// Gives a reflection's partiality and position on any one frame.
class PartialPredictor {
 public:
  /// The curve must outlive it.
  PartialPredictor(const Experiment& experiment, const RockingCurve& curve);
  /// Any frame may be asked for; the field `reflection` is left at zero.
  Partial on_frame(const Prediction& prediction, int frame) const;
  /// How far a reflection's partials move for each frame, in pixels, if they move along a straight
  /// line. With that, on_frame() is several times quicker.
  std::optional<Pixels> straight_drift(const Prediction& prediction) const;
  Partial on_frame(const Prediction& p, int frame, const std::optional<Pixels>& drift) const;

 private:
  const RockingCurve& curve_;
  std::vector<PanelOptics> panels_;
  Vec3 s0_, axis_;
  double frame_width_;
  bool is_displaced_;
};

/// Each frame's partials, in the order of the predictions. Where a frame has more than the cap,
/// those with the greatest partiality are kept.
std::vector<std::vector<Partial>> partials_by_frame(const Experiment& experiment,
                                                    const RockingCurve& curve,
                                                    const std::vector<Prediction>& predictions,
                                                    std::optional<size_t> cap = std::nullopt,
                                                    Accelerator* accelerator = nullptr);

}  // namespace harker
