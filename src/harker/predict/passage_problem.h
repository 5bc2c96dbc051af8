#pragma once

#include <bit>

#include "harker/predict/passage_math.h"
#include "harker/predict/predict.h"

namespace harker {

/// What the CPU and the kernels both predict from.
struct PassageProblem {
  /// An InputError if there would be too many reflections.
  PassageProblem(const Experiment& experiment, const PredictOptions& options);

  size_t columns() const { return size_t{1} * (2 * setup.reach_h + 1) * (2 * setup.reach_k + 1); }

  PassageSetup setup{};
  std::vector<Mat3> bases;
  std::vector<PanelOptics> panels;
  /// Somewhat more than there will be, as a rule.
  size_t expected_count = 0;
};

// The kernels' rows are copied straight into the host's lists.
static_assert(sizeof(Passage) == sizeof(Prediction) && sizeof(FramePassage) == sizeof(Partial) &&
              offsetof(Passage, panel) == offsetof(Prediction, impact) &&
              offsetof(Passage, z) == offsetof(Prediction, z) &&
              offsetof(Passage, first_frame) == offsetof(Prediction, frames) &&
              offsetof(Passage, transmission) == offsetof(Prediction, transmission) &&
              offsetof(FramePassage, z) == offsetof(Partial, z) &&
              std::endian::native == std::endian::little);

}  // namespace harker
