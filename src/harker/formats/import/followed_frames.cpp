#include "harker/formats/import/followed_frames.h"

#include <fmt/core.h>

#include <thread>
#include <utility>

#include "harker/core/error.h"

namespace harker {
namespace {

constexpr auto kPause = std::chrono::milliseconds(50);
// In seconds, and as a multiple of the longest pause so far.
constexpr double kLeastPatience = 5, kPauseFactor = 4;

template <class Try>
auto when_ready(double patience, const Try& attempt) {
  for (const Stopwatch waited;; std::this_thread::sleep_for(kPause)) {
    try {
      return attempt();
    } catch (const InputError& error) {
      if (waited.seconds() > patience) {
        throw InputError(fmt::format("{} (after waiting {:g} s)", error.what(), patience));
      }
    }
  }
}

}  // namespace

SweepHeader await_header(const std::vector<std::filesystem::path>& inputs, double patience) {
  std::vector<SweepHeader> headers = when_ready(patience, [&] { return read_headers(inputs); });
  if (headers.size() > 1) {
    throw InputError(inputs.front(), "--follow takes one sweep, and these are several");
  }
  return std::move(headers.front());
}

FollowedFrames::FollowedFrames(Experiment& experiment, std::optional<int> last, double patience)
    : last_(last), patience_(patience), newest_(experiment.scan.frames.first - 1) {
  mask_ = when_ready(patience, [&] {
    source_.reset();
    source_ = open_frames(experiment);
    return source_->mask();
  });
  experiment_ = experiment;
  since_newest_ = {};
}

int FollowedFrames::newest() const {
  const std::scoped_lock lock(mutex_);
  return newest_;
}

bool FollowedFrames::try_to_read(int number, Frame& frame) const {
  try {
    const std::shared_lock lock(source_mutex_);
    if (!source_) return false;
    source_->read(number, frame);
  } catch (const FrameFault&) {
    return false;
  }
  const std::scoped_lock lock(mutex_);
  if (number <= newest_) return true;
  newest_ = number;
  longest_pause_ = std::max(longest_pause_, std::exchange(since_newest_, {}).seconds());
  return true;
}

// Whether frames well after it have come, so that it never will. Writers may share the work.
bool FollowedFrames::is_passed_over(int number) const {
  Frame later;
  const std::shared_lock lock(source_mutex_);
  return source_ && std::ranges::any_of(std::array{1, 4, 16, 64}, [&](int ahead) {
           try {
             source_->read(number + ahead, later);
             return true;
           } catch (const FrameFault&) {
             return false;
           }
         });
}

void FollowedFrames::read(int number, Frame& frame) const {
  for (const Stopwatch waited; !try_to_read(number, frame);) {
    {
      const std::scoped_lock lock(mutex_);
      const double patience =
          last_ ? patience_
                : std::min(patience_, std::max(kLeastPatience, kPauseFactor * longest_pause_));
      has_ended_ = has_ended_ || since_newest_.seconds() > patience;
      if (has_ended_) throw FrameFault(FrameFault::Kind::missing, "it never came");
    }
    if (waited.seconds() > 1 && is_passed_over(number)) {
      // It may have come in the meantime.
      if (try_to_read(number, frame)) return;
      throw FrameFault(FrameFault::Kind::missing, "it was passed over");
    }
    std::this_thread::sleep_for(kPause);
    if (!experiment_.images.is_stack) continue;
    // HDF5 sees what has been added to a file only if all of it was closed first.
    const std::unique_lock lock(source_mutex_);
    source_.reset();
    Experiment copy = experiment_;
    try {
      source_ = open_frames(copy);
    } catch (const InputError&) {
      continue;  // a writer holds it
    }
  }
}

}  // namespace harker
