#include "harker/report/device_list.h"

#include <fmt/core.h>

#include "harker/device/accelerator.h"

namespace harker {
namespace {

std::string line(const std::string& label, const std::string& text) {
  return fmt::format("{:<10}{}\n", label, text);
}

std::string cpu_line(int threads) {
  return line("cpu", fmt::format("{} thread{}", threads, threads == 1 ? "" : "s"));
}

std::string describe(const DeviceInfo& device) {
  std::string text = line(device.label(), fmt::format("{} ({})", device.name, device.driver));
  text += line("", fmt::format("{:.1f} GB{}; FFT by {}", static_cast<double>(device.memory) / 1e9,
                               device.shares_memory ? ", shared with the host" : "",
                               device.fft_library.empty() ? "the host" : device.fft_library));
  if (!device.has_double) {
    text += line("", "no double precision: it is emulated, with the same results");
  }
  if (!device.is_gpu) text += line("", "not a GPU: it is used only when named");
  for (const std::string& obstacle : device.obstacles) {
    text += line("", "cannot be used: " + obstacle);
  }
  return text;
}

}  // namespace

std::string device_list(int threads, const DeviceSurvey& cuda, const DeviceSurvey& opencl) {
  std::string text = cpu_line(threads);
  std::optional<DeviceInfo> chosen;
  for (const Backend backend : {Backend::cuda, Backend::opencl}) {
    const DeviceSurvey& survey = backend == Backend::cuda ? cuda : opencl;
    for (const DeviceInfo& device : survey.devices) text += describe(device);
    for (const std::string& obstacle : survey.obstacles) text += line(name_of(backend), obstacle);
    if (!chosen) chosen = best_gpu(survey.devices);
  }
  if (!chosen) return text + "\n--device auto takes the CPU.\n";
  return text +
         fmt::format(
             "\n--device auto takes {}, for the steps in which it proves right and faster.\n",
             chosen->label());
}

std::string hidden_device_list(int threads) {
  return cpu_line(threads) + "\n--no-gpu hides all other devices.\n";
}

std::string trial_heading(const DeviceInfo& device) {
  return fmt::format("\n{:<12}{:>10}{:>12}{:>8}\n", device.label(), "CPU, ms", "device, ms",
                     "ratio");
}

std::string trial_line(const std::string& step, const TrialOutcome& outcome) {
  if (outcome.verdict != TrialOutcome::Verdict::right) {
    return fmt::format("{:<12}{}: {}\n", step,
                       outcome.verdict == TrialOutcome::Verdict::wrong ? "WRONG" : "FAILED",
                       outcome.fault);
  }
  return fmt::format("{:<12}{:10.1f}{:12.1f}{:8.2f}  right, {}\n", step, 1e3 * outcome.cpu_seconds,
                     1e3 * outcome.device_seconds, outcome.cpu_seconds / outcome.device_seconds,
                     outcome.is_faster() ? "and faster" : "but slower");
}

}  // namespace harker
