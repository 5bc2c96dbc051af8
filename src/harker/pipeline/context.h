#pragma once

#include <ctime>
#include <memory>

#include "harker/core/progress.h"
#include "harker/pipeline/log.h"
#include "harker/pipeline/options.h"

namespace harker {

/// What every stage of a job may use: the device, the MPI ranks, the progress listener and the
/// log. It holds no results. Threads and memory are limited around the whole job, by its caller.
class Context {
 public:
  /// An InputError at once, if the options name a device that cannot be had.
  explicit Context(const Options& options);
  /// The same resources with an empty log, for an attempt that may be given up.
  Context for_trial() const;
  /// Likewise for work that runs beside other work: it has no ranks, and tells of no progress.
  Context for_one_of_many() const;

  /// Starts to open the device in the background, since a GPU takes some tenths of a second.
  void prepare_device();
  /// Waits for the device to open and, the first time, for its trials.
  Accelerator* accelerator();
  bool has_opened_device() const;

  Ranks* ranks() const { return ranks_; }
  /// Ends the work that MPI ranks share. Returns whether this rank goes on to the results.
  bool leave_ranks() const;

  /// As in the options.
  SeriesStatus* status() const { return status_; }

  Log log;

 private:
  friend class TimedStep;
  struct LazyDevice;

  std::shared_ptr<LazyDevice> device_;
  Ranks* ranks_ = nullptr;
  StepProgress progress_;
  SeriesStatus* status_ = nullptr;
};

/// Announces a step to the progress listener, and logs the time until the end of the scope.
class TimedStep {
 public:
  TimedStep(Context& context, const std::string& name);
  TimedStep(const TimedStep&) = delete;
  TimedStep& operator=(const TimedStep&) = delete;
  ~TimedStep();

  const Progress& progress() const { return progress_; }

 private:
  Log& log_;
  std::string name_;
  Progress progress_;
  Stopwatch stopwatch_;
  std::clock_t cpu_at_start_ = std::clock();
  double parallel_at_start_;
};

}  // namespace harker
