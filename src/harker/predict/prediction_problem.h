#pragma once

#include <bit>

#include "harker/predict/predict.h"
#include "harker/predict/predict_math.h"

namespace harker {

/// What the CPU and the kernels both predict from.
struct PredictionProblem {
  /// Throws an InputError if there would be too many reflections.
  PredictionProblem(const Experiment& experiment, const PredictOptions& options);

  size_t columns() const { return size_t{1} * (2 * setup.max_h + 1) * (2 * setup.max_k + 1); }

  PredictionSetup setup{};
  std::vector<Mat3> bases;
  std::vector<PanelOptics> panels;
  /// An estimate of the number of predictions, which is as a rule somewhat high.
  size_t expected_count = 0;
};

// The kernels' rows are copied straight into the host's lists.
static_assert(sizeof(PredictionRow) == sizeof(Prediction) &&
              sizeof(PartialRow) == sizeof(Partial) &&
              offsetof(PredictionRow, panel) == offsetof(Prediction, impact) &&
              offsetof(PredictionRow, z) == offsetof(Prediction, z) &&
              offsetof(PredictionRow, first_frame) == offsetof(Prediction, frames) &&
              offsetof(PredictionRow, transmission) == offsetof(Prediction, transmission) &&
              offsetof(PartialRow, z) == offsetof(Partial, z) &&
              std::endian::native == std::endian::little);

}  // namespace harker
