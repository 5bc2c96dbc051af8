#include "comparison.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "harker/core/parallel.h"
#include "harker/core/progress.h"

namespace harker::bench {
namespace {

double kernel_seconds(const Device& device) {
  double total = 0;
  for (const auto& [name, usage] : device.usage()) total += usage.seconds;
  return total;
}

}  // namespace

double best_seconds(int runs, const std::function<void()>& work) {
  double best = HUGE_VAL;
  for (int i = 0; i < runs; ++i) {
    const Stopwatch stopwatch;
    work();
    best = std::min(best, stopwatch.seconds());
  }
  return best;
}

Comparison::Comparison(const Device& device)
    : plain_(device), timed_(Device::open(device.info().backend, device.info().index)) {
  timed_.start_timing();
  fmt::print("{:<32}{:>10}{:>12}{:>7}{:>12}{:>7}\n", "", "CPU, s", "device, s", "ratio",
             "kernels, s", "ratio");
}

void Comparison::row(const std::string& name, const Prepare& prepare) {
  const double on_cpu = best_seconds(3, prepare(nullptr));
  const double on_device = best_seconds(3, prepare(&plain_));
  // The kernels alone are timed from one thread, since those of several queues overlap.
  const auto timed = prepare(&timed_);
  double alone = 0;
  for (int pass = 0; pass < 2; ++pass) {
    const double before = kernel_seconds(timed_);
    with_threads(1, timed);
    alone = kernel_seconds(timed_) - before;
  }
  fmt::print("{:<32}{:10.4f}{:12.4f}{:7.2f}{:12.4f}{:7.2f}\n", name, on_cpu, on_device,
             on_cpu / on_device, alone, on_cpu / alone);
  std::fflush(stdout);
}

void Comparison::step_row(const std::string& name, const std::function<void(Accelerator*)>& step) {
  row(name, [&](const Device* device) {
    return [&step, device] {
      if (device == nullptr) {
        step(nullptr);
        return;
      }
      Accelerator accelerator(*device);
      step(&accelerator);
      if (!accelerator.failure().empty()) throw DeviceFault(accelerator.failure());
    };
  });
}

void Comparison::print_kernels() const {
  fmt::print("\n{:<32}{:>10}{:>20}\n", "kernel", "launches", "microseconds each");
  for (const auto& [name, usage] : timed_.usage()) {
    fmt::print("{:<32}{:10}{:20.1f}\n", name, usage.launches,
               1e6 * usage.seconds / static_cast<double>(usage.launches));
  }
}

int run_on_device(int argc, char** argv, const std::function<void(const Device&)>& benchmark) {
  try {
    const Accelerator chosen(DeviceRequest::parse(argc > 1 ? argv[1] : "auto"));
    const std::optional<Device>& device = chosen.device();
    if (!device) throw InputError("there is no GPU: name a device, such as opencl");
    fmt::print("{} ({}) against {} CPU threads\n", device->info().label(), device->info().name,
               thread_count());
    benchmark(*device);
    return 0;
  } catch (const std::exception& error) {
    fmt::print(stderr, "{} [DEVICE]: {}\n", argv[0], error.what());
    return 2;
  }
}

}  // namespace harker::bench
