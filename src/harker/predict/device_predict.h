// Prediction on a device. The rows and their order are the CPU's;
// tests/predict/device_predict_test.cpp has the tolerance.
#pragma once

#include "harker/device/device.h"
#include "harker/predict/prediction_problem.h"

namespace harker {

std::vector<Prediction> predict_on_device(const Device& device, const PredictionProblem& problem);

std::vector<std::vector<Partial>> partials_on_device(const Device& device,
                                                     const Experiment& experiment,
                                                     const RockingCurve& curve,
                                                     const std::vector<Prediction>& predictions,
                                                     std::optional<size_t> cap);

}  // namespace harker
