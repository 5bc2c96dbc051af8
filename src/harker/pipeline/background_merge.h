#pragma once

#include <future>

#include "harker/pipeline/context.h"

namespace harker {

/// Scales and merges what has come so far, for the running statistics. That changes no result, so
/// it runs on one thread that gets only the time which the job leaves idle.
class BackgroundMerge {
 public:
  using Work = std::function<Report(Context&)>;

  BackgroundMerge() = default;
  BackgroundMerge(const BackgroundMerge&) = delete;
  BackgroundMerge& operator=(const BackgroundMerge&) = delete;
  ~BackgroundMerge() { cancel(); }

  /// Counts time in which the job had nothing to do.
  void add_idle_time(double seconds);
  /// Whether none is running, the data have grown by a tenth since the last began, and the job has
  /// been idle for well longer than that took. `amount` is any measure of the data.
  bool is_due(double amount) const;
  /// The work must own its data. `take` gets its report, on that thread.
  void start(double amount, Work work, std::function<void(const Report&)> take);
  /// Ends the work at its next step, without waiting.
  void cancel() { is_cancelled_ = true; }

 private:
  double amount_ = 0, idle_seconds_ = 0, cpu_seconds_ = 0;
  std::atomic<bool> is_cancelled_ = false;
  std::future<void> running_;
};

}  // namespace harker
