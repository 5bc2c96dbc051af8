// What the benchmarks of a device against the CPU path share.
#pragma once

#include <functional>
#include <string>

#include "harker/device/accelerator.h"

namespace harker::bench {

/// The shortest time of several runs, which leaves out set-up and other programs' noise.
double best_seconds(int runs, const std::function<void()>& work);

/// Prints a table of times on the CPU and on a device, row by row.
class Comparison {
 public:
  explicit Comparison(const Device& device);

  /// Sets up the work for a device, or for the CPU if given null, and returns what is to be timed.
  /// The work must throw if the device failed.
  using Prepare = std::function<std::function<void()>(const Device*)>;
  void row(const std::string& name, const Prepare& prepare);
  /// Adds the row of a step that needs no set-up.
  void step_row(const std::string& name, const std::function<void(Accelerator*)>& step);
  void print_kernels() const;

 private:
  Device plain_, timed_;
};

/// Runs a benchmark on the device that argv[1] names, by default the GPU that `auto` takes.
/// Returns the exit status.
int run_on_device(int argc, char** argv, const std::function<void(const Device&)>& benchmark);

}  // namespace harker::bench
