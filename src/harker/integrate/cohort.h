#pragma once

#include <atomic>
#include <mutex>
#include <span>

#include "harker/core/memory.h"
#include "harker/integrate/profile.h"
#include "harker/integrate/slice.h"

namespace harker {

/// A reflection some of whose frames are still to come.
struct OpenReflection {
  Prediction predicted;
  /// As at the panel's origin.
  Footprint footprint;
  /// Null for one that is not to be measured, and only keeps the others off its pixels.
  Reflection* reflection = nullptr;
  /// How heavily such a one claims them.
  double strength = 1;
  bool is_on_ring = false;
  /// How far its partials move in a frame, where that is along a straight line.
  std::optional<Pixels> drift;
};

/// The reflections that lie on the same frames. They share one block of memory: the first thread to
/// need them opens them all, and whichever reads their last frame closes them.
class Cohort {
 public:
  explicit Cohort(const FrameRange& frames) : frames_(frames), waiting_(frames.count()) {}

  const FrameRange& frames() const { return frames_; }
  /// Only the first call has an effect, and the others wait for it.
  template <class Members>
  void open(const Members& members) {
    const std::scoped_lock lock(mutex_);
    if (members_.empty()) make_room(members());
  }
  /// Those to be measured come first.
  std::span<const OpenReflection> members() const { return members_; }
  /// Of those.
  std::span<Slice> slices_on(int number) {
    return std::span(slices_).subspan((number - frames_.first) * wanted_, wanted_);
  }
  /// Counts a frame as read, and tells whether it was the last.
  bool count_frame() { return --waiting_ == 0; }

 private:
  void make_room(std::vector<OpenReflection> members);

  FrameRange frames_;
  std::atomic<int> waiting_;
  std::mutex mutex_;
  std::vector<OpenReflection> members_;
  size_t wanted_ = 0;
  std::vector<Slice> slices_;
  Scratch<float> values_;
};

using Cohorts = std::vector<std::shared_ptr<Cohort>>;

}  // namespace harker
