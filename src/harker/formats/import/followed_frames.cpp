#include "harker/formats/import/followed_frames.h"

#include <fmt/core.h>

#include <thread>
#include <utility>

#include "harker/core/error.h"

namespace harker {
namespace {

constexpr auto kPollInterval = std::chrono::milliseconds(50);
// A sweep of unknown length has ended after a pause of this many seconds that is also this many
// times its longest pause so far. Detectors write in bursts, so a fixed limit would not suit all.
constexpr double kMinEndPause = 5, kEndPauseFactor = 4;
// Later frames are tried only after this many seconds, since writers may finish out of order.
constexpr double kSkipCheckDelay = 1;

// Repeats the attempt until it throws no InputError, or the time is up.
template <class Try>
auto when_ready(double timeout, const Try& attempt) {
  for (const Stopwatch waited;; std::this_thread::sleep_for(kPollInterval)) {
    try {
      return attempt();
    } catch (const InputError& error) {
      if (waited.seconds() > timeout) {
        throw InputError(fmt::format("{} (after waiting {:g} s)", error.what(), timeout));
      }
    }
  }
}

}  // namespace

SweepHeader await_header(const std::vector<std::filesystem::path>& inputs, double timeout) {
  std::vector<SweepHeader> headers = when_ready(timeout, [&] { return read_headers(inputs); });
  if (headers.size() > 1) {
    throw InputError(inputs.front(), "--follow takes one sweep, and these are several");
  }
  return std::move(headers.front());
}

FollowedFrames::FollowedFrames(Experiment& experiment, std::optional<int> last, double timeout)
    : last_(last), timeout_(timeout), newest_(experiment.scan.frames.first - 1) {
  mask_ = when_ready(timeout, [&] {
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
    if (source_) source_->read(number, frame);
    return source_ != nullptr;
  } catch (const FrameFault&) {
    return false;
  }
}

bool FollowedFrames::try_to_take(int number, Frame& frame) const {
  if (!try_to_read(number, frame)) return false;
  const std::scoped_lock lock(mutex_);
  if (number <= newest_) return true;
  newest_ = number;
  longest_pause_ = std::max(longest_pause_, std::exchange(since_newest_, {}).seconds());
  return true;
}

// Whether a later frame has come, so that this one is lost. Several writers may share the frames,
// so frames further ahead are tried too.
bool FollowedFrames::was_skipped(int number) const {
  Frame later;
  return std::ranges::any_of(std::array{1, 4, 16, 64},
                             [&](int ahead) { return try_to_read(number + ahead, later); });
}

void FollowedFrames::read(int number, Frame& frame) const {
  for (const Stopwatch waited; !try_to_take(number, frame);) {
    {
      const std::scoped_lock lock(mutex_);
      const double timeout =
          last_ ? timeout_
                : std::min(timeout_, std::max(kMinEndPause, kEndPauseFactor * longest_pause_));
      has_ended_ = has_ended_ || since_newest_.seconds() > timeout;
      if (has_ended_) throw FrameFault(FrameFault::Kind::missing, "it never came");
    }
    if (waited.seconds() > kSkipCheckDelay && was_skipped(number)) {
      // The frame may have come while the later ones were tried.
      if (try_to_take(number, frame)) return;
      throw FrameFault(FrameFault::Kind::missing, "it was passed over");
    }
    std::this_thread::sleep_for(kPollInterval);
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
