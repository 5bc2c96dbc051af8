#include "harker/device/trial.h"

#include <dlfcn.h>
#include <fmt/core.h>
#include <unistd.h>

#include <array>
#include <fstream>
#include <numeric>

#include "harker/core/parallel.h"
#include "harker/core/progress.h"
#include "harker/core/version.h"
#include "harker/device/accelerator.h"

namespace harker {
namespace {

constexpr std::string_view kOutcomeFormat = "harker-device-check-1";

// The size and date of the program or library that holds this code.
std::string build_mark() {
  Dl_info own{};
  dladdr(kOutcomeFormat.data(), &own);
  const bool is_library = own.dli_fname != nullptr && *own.dli_fname == '/';
  const std::filesystem::path file = is_library ? own.dli_fname : "/proc/self/exe";
  std::error_code ignored;
  return fmt::format("{} {} {}", version(), std::filesystem::file_size(file, ignored),
                     std::filesystem::last_write_time(file, ignored).time_since_epoch().count());
}

// Tells apart the cards of one model, on machines that share a home folder too, and the releases of
// NVIDIA's driver that serve one version of CUDA.
std::string device_mark(const DeviceInfo& info) {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  const char* const visible = std::getenv("CUDA_VISIBLE_DEVICES");
  std::string release;
  std::ifstream("/sys/module/nvidia/version") >> release;
  return fmt::format("{} {} {} {} {} {}", host.data(), info.label(),
                     visible != nullptr ? visible : "", info.name, info.driver, release);
}

// Empty if the user has no home.
std::filesystem::path outcome_file(const Device& device, const KernelTrial& trial) {
  const char *cache = std::getenv("XDG_CACHE_HOME"), *home = std::getenv("HOME");
  const bool has_cache = cache != nullptr && *cache != 0;
  if (!has_cache && home == nullptr) return {};
  std::string key =
      fmt::format("{} {} {}", device_mark(device.info()), build_mark(), thread_count());
  for (const Program* program : trial.programs) {
    key.append(program->opencl_source).append(program->ptx);
  }
  return (has_cache ? cache : std::filesystem::path(home) / ".cache") / "harker/devices" /
         fmt::format("{}-{:016x}", trial.step, std::hash<std::string>()(key));
}

// A cache that cannot be written only costs the next run its time.
void remember_outcome(const std::filesystem::path& file, const TrialOutcome& outcome) {
  if (file.empty()) return;
  std::error_code ignored;
  std::filesystem::create_directories(file.parent_path(), ignored);
  const std::string unfinished = fmt::format("{}.{}", file.string(), getpid());
  std::ofstream(unfinished) << fmt::format("{} {} {} {}\n", kOutcomeFormat, outcome.cpu_seconds,
                                           outcome.device_seconds, outcome.fault);
  std::filesystem::rename(unfinished, file, ignored);
}

struct TimedResults {
  std::vector<double> numbers;
  double seconds = HUGE_VAL;
};

TimedResults run_job(const KernelTrial& trial, Accelerator* accelerator, TrialSize size) {
  const KernelTrial::Job job = trial.prepare(accelerator, size);
  TimedResults results;
  // The first run of a large job also allocates its buffers.
  for (int run = 0; run < (size == TrialSize::large ? 2 : 1); ++run) {
    const Stopwatch stopwatch;
    results.numbers = job();
    results.seconds = std::min(results.seconds, stopwatch.seconds());
  }
  return results;
}

TrialOutcome judge(const Device& device, const KernelTrial& trial) {
  using enum TrialOutcome::Verdict;
  TrialOutcome outcome;
  for (const TrialSize size : {TrialSize::small, TrialSize::large}) {
    Accelerator accelerator(device);
    const TimedResults found = run_job(trial, &accelerator, size);
    if (accelerator.places()[trial.step] != name_of(device.info().backend)) {
      return {failed, 0, 0, accelerator.failure(), accelerator.takes(trial.step)};
    }
    const TimedResults expected = run_job(trial, nullptr, size);
    if (const auto fault = first_difference(found.numbers, expected.numbers, trial.tolerance)) {
      return {wrong, 0, 0, *fault};
    }
    outcome = {right, expected.seconds, found.seconds};
  }
  return outcome;
}

}  // namespace

std::optional<std::string> first_difference(const std::vector<double>& found,
                                            const std::vector<double>& expected, double tolerance) {
  if (found.size() != expected.size()) {
    return fmt::format("it gave {} numbers where the CPU gives {}", found.size(), expected.size());
  }
  const double typical =
      std::sqrt(std::inner_product(expected.begin(), expected.end(), expected.begin(), 0.0) /
                static_cast<double>(expected.size()));
  for (size_t n = 0; n < found.size(); ++n) {
    if (std::abs(found[n] - expected[n]) <= tolerance * std::max(std::abs(expected[n]), typical)) {
      continue;
    }
    return fmt::format("it gave {} where the CPU gives {}", found[n], expected[n]);
  }
  return std::nullopt;
}

TrialOutcome run_trial(const Device& device, const KernelTrial& trial) {
  TrialOutcome outcome;
  try {
    outcome = judge(device, trial);
  } catch (const std::bad_alloc&) {
    outcome = {
        TrialOutcome::Verdict::failed, 0, 0,
        fmt::format("There was too little memory to check the device in the step {}.", trial.step),
        true};
  } catch (const DeviceFull& fault) {
    outcome = {TrialOutcome::Verdict::failed, 0, 0, fault.what(), true};
  } catch (const DeviceFault& fault) {
    outcome = {TrialOutcome::Verdict::failed, 0, 0, fault.what()};
  } catch (const InputError& error) {
    // The input is sound, so the kernels that faulted it are not.
    outcome = {TrialOutcome::Verdict::wrong, 0, 0, error.what()};
  }
  if (outcome.verdict != TrialOutcome::Verdict::failed) {
    remember_outcome(outcome_file(device, trial), outcome);
  }
  return outcome;
}

std::optional<TrialOutcome> recall_trial(const Device& device, const KernelTrial& trial) {
  std::ifstream file(outcome_file(device, trial));
  std::string format;
  TrialOutcome outcome;
  file >> format >> outcome.cpu_seconds >> outcome.device_seconds;
  if (!std::getline(file.ignore(), outcome.fault) || format != kOutcomeFormat) return std::nullopt;
  if (!outcome.fault.empty()) outcome.verdict = TrialOutcome::Verdict::wrong;
  return outcome;
}

}  // namespace harker
