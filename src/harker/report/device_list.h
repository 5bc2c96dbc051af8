// What `harker devices` prints.
#pragma once

#include <string>

#include "harker/device/device.h"

namespace harker {

std::string device_list(int threads, const DeviceSurvey& cuda, const DeviceSurvey& opencl);
/// The list as it is under --no-gpu.
std::string hidden_device_list(int threads);

}  // namespace harker
