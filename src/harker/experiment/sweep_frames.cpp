#include "harker/experiment/sweep_frames.h"

#include <fmt/core.h>

namespace harker {
namespace {

// Such as "7, 20-25", cut short after a few runs.
std::string runs_text(const std::vector<int>& numbers) {
  std::string text;
  for (size_t i = 0, runs = 0; i < numbers.size(); ++i, ++runs) {
    if (runs == 6) return text + ", ...";
    const int first = numbers[i];
    while (i + 1 < numbers.size() && numbers[i + 1] == numbers[i] + 1) ++i;
    text += fmt::format("{}{}", text.empty() ? "" : ", ", first);
    if (numbers[i] != first) text += fmt::format("-{}", numbers[i]);
  }
  return text;
}

}  // namespace

bool SweepFrames::read(int number, Frame& frame) const {
  return obtain(number, [&] { source_.read(number, frame); });
}

bool SweepFrames::send(int number, DeviceFrame& frame) const {
  return obtain(number, [&] { source_.send(number, frame); });
}

bool SweepFrames::obtain(int number, const std::function<void()>& ask) const {
  if (scan_.is_excluded(number)) return false;
  try {
    ask();
    return true;
  } catch (const FrameFault& fault) {
    const std::scoped_lock lock(mutex_);
    faults_.emplace(number, fault);
    return false;
  }
}

std::string SweepFrames::first_fault() const {
  const std::scoped_lock lock(mutex_);
  return faults_.empty() ? "" : faults_.begin()->second.what();
}

std::vector<Warning> SweepFrames::warnings() const {
  const std::scoped_lock lock(mutex_);
  std::vector<Warning> warnings;
  for (const auto kind : {FrameFault::Kind::missing, FrameFault::Kind::unreadable}) {
    std::vector<int> numbers;
    for (const auto& [number, fault] : faults_) {
      if (fault.kind() == kind) numbers.push_back(number);
    }
    if (numbers.empty()) continue;
    const char* word = kind == FrameFault::Kind::missing ? "missing" : "unreadable";
    warnings.push_back({fmt::format("frames_{}", word),
                        fmt::format("{} of {} frames {} and left out: {} ({})", numbers.size(),
                                    scan_.frames.count(), word, runs_text(numbers),
                                    faults_.at(numbers.front()).what())});
  }
  return warnings;
}

}  // namespace harker
