// The check of a step's kernels against the CPU, which `auto` makes before it trusts a device.
#pragma once

#include <functional>
#include <optional>

#include "harker/device/device.h"

namespace harker {

class Accelerator;

/// A small input shows whether the kernels are right, and a large one whether they are faster.
enum class TrialSize : uint8_t { small, large };

/// Fixed work for one step's kernels.
struct KernelTrial {
  /// The name under which the step calls Accelerator::attempt.
  std::string step;
  std::vector<const Program*> programs;
  /// How far a number may be from the CPU's, relative to its size or, if that is more, to the root
  /// mean square of all.
  double tolerance = 0;
  /// Does the work, and returns its results as numbers.
  using Job = std::function<std::vector<double>()>;
  /// Makes the input. A null accelerator means the CPU.
  std::function<Job(Accelerator*, TrialSize)> prepare;
};

struct TrialOutcome {
  /// With `failed`, the device gave no results at all.
  enum class Verdict : uint8_t { right, wrong, failed };
  Verdict verdict = Verdict::right;
  /// For the large input; zero unless the kernels are right.
  double cpu_seconds = 0, device_seconds = 0;
  /// What was wrong, or what failed.
  std::string fault;
  /// Whether it failed only for lack of memory, which says nothing against the other steps.
  bool lacks_memory = false;

  bool is_faster() const { return verdict == Verdict::right && device_seconds < cpu_seconds; }
};

/// Says where two lists of numbers first differ by more than a KernelTrial's tolerance, if they do.
std::optional<std::string> first_difference(const std::vector<double>& found,
                                            const std::vector<double>& expected, double tolerance);

/// Runs a trial, and remembers the outcome in the user's cache folder unless the device failed.
TrialOutcome run_trial(const Device& device, const KernelTrial& trial);
/// The outcome that was remembered for this device, driver, build and number of threads.
std::optional<TrialOutcome> recall_trial(const Device& device, const KernelTrial& trial);

}  // namespace harker
