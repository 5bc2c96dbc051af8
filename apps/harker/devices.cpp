#include <fmt/core.h>

#include "command.h"
#include "harker/core/parallel.h"
#include "harker/report/device_list.h"

namespace harker::cli {

Command devices_command(Arguments& arguments) {
  const auto run = [&arguments] {
    fmt::print("{}", arguments.hides_devices
                         ? hidden_device_list(thread_count())
                         : device_list(thread_count(), survey_devices(Backend::cuda),
                                       survey_devices(Backend::opencl)));
    return 0;
  };
  return {{"devices", "List the devices, and why any cannot be used"}, run, false};
}

}  // namespace harker::cli
