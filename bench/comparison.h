// What the benchmarks of a device against the CPU path share.
#pragma once

#include <functional>
#include <string>

#include "harker/device/accelerator.h"

namespace harker::bench {

/// The least of several runs, which leaves out set-up and other programs' noise.
double best_seconds(int runs, const std::function<void()>& work);

/// Prints a table, row by row.
class Comparison {
 public:
  explicit Comparison(const Device& device);

  /// Sets the work up, for a device or with null for the CPU. The work throws if the device failed.
  using Prepare = std::function<std::function<void()>(const Device*)>;
  void row(const std::string& name, const Prepare& prepare);
  /// For a step that needs no set-up.
  void step_row(const std::string& name, const std::function<void(Accelerator*)>& step);
  void print_kernels() const;

 private:
  Device plain_, timed_;
};

/// A program whose argument is a device, by default the GPU that `auto` takes.
int run_on_device(int argc, char** argv, const std::function<void(const Device&)>& benchmark);

}  // namespace harker::bench
