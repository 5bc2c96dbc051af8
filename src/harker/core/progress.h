#pragma once

#include <chrono>
#include <functional>

namespace harker {

/// An optional callback for the fraction of a step that is done, called by one thread at a time.
using Progress = std::function<void(double)>;

/// The part of a step's progress that one of its stages covers.
inline Progress stage_of(const Progress& whole, double from, double to) {
  if (!whole) return {};
  return [=](double done) { whole(from + done * (to - from)); };
}

class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

}  // namespace harker
