#pragma once

#include <optional>
#include <string>
#include <vector>

#include "harker/core/error.h"
#include "harker/report/report.h"

namespace harker {

/// What a job has to tell the user beside its results. Steps append to it and never read it.
/// A sweep is named by its position among all that were given, from 0.
class Log {
 public:
  struct SweepWarning {
    Warning warning;
    std::optional<size_t> sweep;
  };

  /// Records something that was assumed or overridden.
  void note(std::string text) { notes_.push_back(std::move(text)); }
  void note(const std::vector<std::string>& texts);
  void warn(std::string code, std::string message, std::optional<size_t> sweep = std::nullopt) {
    warnings_.push_back({{std::move(code), std::move(message)}, sweep});
  }
  void warn(const Warning& warning) { warn(warning.code, warning.message); }
  void warn(const std::vector<Warning>& warnings, std::optional<size_t> sweep = std::nullopt);
  /// Records a repair, and warns of it under the same code unless the message is empty.
  void repaired(Repair repair, std::string message = {});
  /// Records why the job has no result.
  void fail(const NoResult& reason) { failure_ = {reason.code(), reason.what()}; }

  const std::optional<Warning>& failure() const { return failure_; }

  /// The running totals of a step's time. The reference is valid until the next call.
  StepTime& time_of(const std::string& step);
  const std::vector<StepTime>& times() const { return times_; }

  void append(const Log& later);
  /// These append only the notes, warnings and repairs, or only the times.
  void append_entries(const Log& later);
  void append_times(const Log& later);
  /// Hands all but the times to a function that saves or restores them.
  template <class Visit>
  void visit_entries(Visit& visit) {
    visit(notes_, warnings_, repairs_, failure_);
  }

  /// Fills in the report's notes, warnings, repairs, failure and times. Its sweeps must be there.
  void add_to(Report& report) const;

 private:
  std::vector<std::string> notes_;
  std::vector<SweepWarning> warnings_;
  std::vector<Repair> repairs_;
  std::optional<Warning> failure_;
  std::vector<StepTime> times_;
};

}  // namespace harker
