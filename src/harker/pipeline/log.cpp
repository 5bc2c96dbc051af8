#include "harker/pipeline/log.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "harker/pipeline/warning_codes.h"

namespace harker {
namespace {

void add_warning(const Warning& warning, const std::string& prefix, std::vector<Warning>& all) {
  using enum WarningCode::Repeat;
  const auto* const entry = std::ranges::find(kWarningCodes, warning.code, &WarningCode::code);
  const auto repeat = entry == kWarningCodes.end() ? listed : entry->repeat;
  const auto earlier = std::ranges::find_if(all, [&](const Warning& other) {
    return other.code == warning.code && other.message.starts_with(prefix);
  });
  if (earlier == all.end() || repeat == listed) {
    all.push_back({warning.code, prefix + warning.message});
  } else if (repeat == joined) {
    earlier->message += " " + warning.message;
  }
}

}  // namespace

void Log::note(const std::vector<std::string>& texts) {
  notes_.insert(notes_.end(), texts.begin(), texts.end());
}

void Log::warn(const std::vector<Warning>& warnings, std::optional<size_t> sweep) {
  for (const auto& [code, message] : warnings) warn(code, message, sweep);
}

void Log::repaired(Repair repair, std::string message) {
  if (!message.empty()) warn(repair.code, std::move(message), repair.sweep);
  repairs_.push_back(std::move(repair));
}

StepTime& Log::time_of(const std::string& step) {
  const auto found = std::ranges::find(times_, step, &StepTime::name);
  return found != times_.end() ? *found : times_.emplace_back(StepTime{step});
}

void Log::append_entries(const Log& later) {
  note(later.notes_);
  warnings_.insert(warnings_.end(), later.warnings_.begin(), later.warnings_.end());
  repairs_.insert(repairs_.end(), later.repairs_.begin(), later.repairs_.end());
}

void Log::append(const Log& later) {
  append_entries(later);
  if (later.failure_) failure_ = later.failure_;
  append_times(later);
}

void Log::append_times(const Log& later) {
  for (const StepTime& time : later.times_) time_of(time.name) += time;
}

void Log::add_to(Report& report) const {
  for (const std::string& text : notes_) {
    if (std::ranges::count(report.notes, text) == 0) report.notes.push_back(text);
  }
  // Of many sweeps, only the first few with each warning are spelt out.
  constexpr size_t kMaxSweepsTold = 8;
  std::map<std::string, std::vector<size_t>> sweeps_with;
  for (const auto& [warning, sweep] : warnings_) {
    if (sweep) {
      std::vector<size_t>& numbers = sweeps_with[warning.code];
      const size_t place = std::ranges::find(numbers, *sweep + 1) - numbers.begin();
      if (place == numbers.size()) numbers.push_back(*sweep + 1);
      if (place >= kMaxSweepsTold) continue;
    }
    const std::string prefix =
        sweep && report.sweeps.size() > 1 ? fmt::format("Sweep {}: ", *sweep + 1) : "";
    add_warning(warning, prefix, report.warnings);
  }
  for (const auto& [code, numbers] : sweeps_with) {
    if (numbers.size() <= kMaxSweepsTold) continue;
    const auto more = std::span(numbers).subspan(kMaxSweepsTold);
    const auto named = more.first(std::min<size_t>(more.size(), 40));
    const auto last =
        std::ranges::find(report.warnings.rbegin(), report.warnings.rend(), code, &Warning::code);
    report.warnings.insert(
        last.base(),
        {code, fmt::format("Likewise {} more sweeps: {}{}.", more.size(), fmt::join(named, ", "),
                           named.size() < more.size() ? " and others" : "")});
  }
  report.repairs = repairs_;
  report.failure = failure_;
  report.steps = times_;
}

}  // namespace harker
