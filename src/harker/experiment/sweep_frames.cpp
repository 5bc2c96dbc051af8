#include "harker/experiment/sweep_frames.h"

#include <fmt/core.h>

namespace harker {

bool SweepFrames::read(int number, Frame& frame) const {
  return obtain(number, [&] { source_.read(number, frame); });
}

bool SweepFrames::send(int number, DeviceFrame& frame) const {
  return obtain(number, [&] { source_.send(number, frame); });
}

bool SweepFrames::walk(int number, FrameBand& band, int depth,
                       const std::function<void()>& use) const {
  return obtain(number, [&] {
    band.open(source_, number, depth);
    use();
    band.finish();
  });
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

bool SweepFrames::is_lost(int number) const {
  const std::scoped_lock lock(mutex_);
  return scan_.is_excluded(number) || faults_.contains(number);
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
      if (fault.kind == kind) numbers.push_back(number);
    }
    if (numbers.empty()) continue;
    const char* word = kind == FrameFault::Kind::missing ? "missing" : "unreadable";
    warnings.push_back({fmt::format("frames_{}", word),
                        fmt::format("{} of {} frames {} and left out: {} ({})", numbers.size(),
                                    scan_.frames.count(), word, ranges_text(runs_of(numbers)),
                                    faults_.at(numbers.front()).what())});
  }
  return warnings;
}

}  // namespace harker
