#include <fmt/core.h>

#include "command.h"
#include "harker/core/parallel.h"
#include "harker/core/version.h"
#include "harker/neighbors/neighbors_trial.h"
#include "harker/pme/pme_trial.h"
#include "harker/report/device_list.h"
#include "harker/trials/step_trials.h"

namespace harker::cli {
namespace {

// Returns whether all kernels are right.
bool check_device(const DeviceInfo& info) {
  std::vector<KernelTrial> trials(step_trials().begin(), step_trials().end());
  trials.insert(trials.end(), {neighbors_trial(), pme_trial()});
  fmt::print("{}", trial_heading(info));
  bool is_right = true;
  for (const KernelTrial& trial : trials) {
    TrialOutcome outcome;
    try {
      outcome = run_trial(Device::open(info.backend, info.index), trial);
    } catch (const DeviceFault& fault) {
      outcome = {TrialOutcome::Verdict::failed, 0, 0, fault.what()};
    }
    is_right = is_right && outcome.verdict == TrialOutcome::Verdict::right;
    fmt::print("{}", trial_line(trial.step, outcome));
    std::fflush(stdout);
  }
  return is_right;
}

// Returns the exit status.
int check_devices(const DeviceRequest& request, std::vector<DeviceInfo> devices) {
  std::erase_if(devices, [&](const DeviceInfo& info) {
    const bool is_named =
        info.backend == request.backend && request.index.value_or(info.index) == info.index;
    return !info.obstacles.empty() || (request.kind != DeviceRequest::Kind::automatic && !is_named);
  });
  if (devices.empty()) throw InputError("there is no usable device to check");
  fmt::print("\nharker {}\n{}\n", version(), back_end_list());
  const auto sound = std::ranges::count_if(devices, check_device);
  return sound == std::ssize(devices) ? 0 : 1;
}

int run_devices(const Arguments& arguments) {
  if (arguments.checks_devices && arguments.options.device.kind == DeviceRequest::Kind::cpu) {
    throw InputError("--check needs a device other than the CPU");
  }
  if (arguments.hides_devices) {
    fmt::print("{}", hidden_device_list(thread_count()));
    return 0;
  }
  const DeviceSurvey cuda = survey_devices(Backend::cuda), opencl = survey_devices(Backend::opencl);
  fmt::print("{}", device_list(thread_count(), cuda, opencl));
  if (!arguments.checks_devices) return 0;
  std::vector<DeviceInfo> all = cuda.devices;
  all.insert(all.end(), opencl.devices.begin(), opencl.devices.end());
  return check_devices(arguments.options.device, std::move(all));
}

}  // namespace

Command devices_command(Arguments& arguments) {
  const Option check{"--check", "", "Test and time every step's kernels against the CPU",
                     [&](const std::string&) { arguments.checks_devices = true; }};
  return {{"devices", "List the devices, and why any cannot be used", "", "", {{check}}},
          [&] { return run_devices(arguments); },
          false};
}

}  // namespace harker::cli
