// What `harker devices` prints.
#pragma once

#include <string>

#include "harker/device/trial.h"

namespace harker {

std::string device_list(int threads, const DeviceSurvey& cuda, const DeviceSurvey& opencl);
/// The list as it is under --no-gpu.
/// A line of `harker devices --check`.
std::string trial_line(const std::string& step, const TrialOutcome& outcome);
std::string trial_heading(const DeviceInfo& device);
std::string hidden_device_list(int threads);

}  // namespace harker
