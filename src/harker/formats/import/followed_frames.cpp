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
// Writers may finish out of order, so a frame is given up only so many seconds after the newest.
constexpr double kLateFileDelay = 1;
// The length of the scan that is assumed when neither the header nor --frames gives its end.
constexpr int kMaxFollowedFrames = 1'000'000;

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

FollowedFrames::FollowedFrames(const std::vector<std::filesystem::path>& inputs,
                               std::optional<int> wanted_last, double timeout)
    : timeout_(timeout) {
  std::vector<SweepHeader> headers = when_ready(timeout, [&] { return read_headers(inputs); });
  if (headers.size() > 1) {
    throw InputError(inputs.front(), "--follow takes one sweep or one run, and these are several");
  }
  header_ = std::move(headers.front());
  header_.warnings.clear();  // frames that are absent now are still to come
  last_ = header_.planned_last;
  if (wanted_last) last_ = std::min(*wanted_last, last_.value_or(*wanted_last));
  FrameRange& frames = header_.experiment.scan.frames;
  frames.last = std::max(frames.first, last_.value_or(frames.first + kMaxFollowedFrames));
  experiment_ = header_.experiment;
  source_ = when_ready(timeout, [&] {
    Experiment copy = experiment_;
    return open_frames(copy);
  });
  newest_ = frames.first - 1;
  since_newest_ = {};
}

std::shared_ptr<const FrameSource> FollowedFrames::open(Experiment& experiment) {
  const std::unique_lock lock(source_mutex_);
  mask_ = when_ready(timeout_, [&] {
    source_.reset();
    source_ = open_frames(experiment);
    return source_->mask();
  });
  experiment_ = experiment;
  return shared_from_this();
}

// HDF5 sees what has been added to a file only if all of it was closed first.
void FollowedFrames::look_again() const {
  if (!experiment_.images.is_stack) return;
  const std::unique_lock lock(source_mutex_);
  source_.reset();
  try {
    Experiment copy = experiment_;
    source_ = open_frames(copy);
  } catch (const InputError&) {
    return;  // a writer holds it
  }
}

void FollowedFrames::note_arrivals() {
  look_again();
  const int held = source_ ? source_->on_disk().last : 0;
  if (held > newest_) {
    longest_pause_ = std::max(longest_pause_, std::exchange(since_newest_, {}).seconds());
    newest_ = held;
  }
  const double patience =
      last_ ? timeout_
            : std::min(timeout_, std::max(kMinEndPause, kEndPauseFactor * longest_pause_));
  has_ended_ = since_newest_.seconds() > patience;
}

Arrival FollowedFrames::await(int number, const std::function<void()>& poll) {
  Frame frame;
  // The newest file may be only half written.
  const auto is_there = [&] {
    return newest_ > number || (newest_ == number && !try_to_read(number, frame));
  };
  for (bool is_first = true; !is_there() && !has_ended_; is_first = false) {
    if (!is_first) std::this_thread::sleep_for(kPollInterval);
    poll();
    note_arrivals();
  }
  return {std::min<int>(number, newest_), newest_ < number};
}

std::optional<FrameFault> FollowedFrames::try_to_read(int number, Frame& frame) const {
  try {
    const std::shared_lock lock(source_mutex_);
    if (!source_) return FrameFault(FrameFault::Kind::missing, "its file cannot be opened");
    source_->read(number, frame);
    return std::nullopt;
  } catch (const FrameFault& fault) {
    return fault;
  }
}

void FollowedFrames::read(int number, Frame& frame) const {
  while (const auto fault = try_to_read(number, frame)) {
    if (since_newest_.seconds() > kLateFileDelay) {
      const std::scoped_lock lock(mutex_);
      given_up_.insert(number);
      throw FrameFault(*fault);
    }
    std::this_thread::sleep_for(kPollInterval);
    look_again();
  }
}

bool FollowedFrames::was_overtaken(const std::function<void()>& /*poll*/) {
  const std::set<int> numbers = std::exchange(given_up_, {});
  if (!numbers.empty()) look_again();
  Frame frame;
  return std::ranges::any_of(numbers, [&](int number) { return !try_to_read(number, frame); });
}

std::vector<Warning> FollowedFrames::warnings() const {
  if (!has_ended_ || newest_ >= last_.value_or(0)) return {};
  return {{"frames_missing",
           fmt::format("No frame came after number {}, of {} that were expected; --wait gives the "
                       "writer more than {:g} s.",
                       newest_.load(), last_.value_or(0), timeout_)}};
}

}  // namespace harker
