// What `harker devices` prints.
#pragma once

#include <string>

#include "harker/device/device.h"

namespace harker {

std::string device_list(int threads, const DeviceSurvey& cuda, const DeviceSurvey& opencl);
/// Under --no-gpu.
std::string hidden_device_list(int threads);

}  // namespace harker
