#pragma once

#include <atomic>
#include <mutex>
#include <span>

#include "harker/core/memory.h"
#include "harker/integrate/profile.h"
#include "harker/integrate/shoebox_slice.h"

namespace harker {

/// A reflection whose shoebox is still being filled, since some of its frames are yet to come.
struct OpenReflection {
  Prediction predicted;
  /// The peak region for a position of (0, 0), to which each partial's own is added.
  PeakRegion region;
  /// Null for a reflection that is not to be measured, and only keeps the others off its pixels.
  Reflection* reflection = nullptr;
  /// The weight of its claims on those pixels: under 1 for a weaker lattice's reflections.
  double strength = 1;
  bool is_on_ring = false;
  /// How far its partials move for each frame, in pixels, if they move along a straight line.
  std::optional<Pixels> drift;
};

/// The shoeboxes that span the same frames. They share one block of memory: the first thread to
/// need them opens them all, and whichever reads their last frame integrates them.
class ShoeboxGroup {
 public:
  explicit ShoeboxGroup(const FrameRange& frames) : frames_(frames), waiting_(frames.count()) {}

  const FrameRange& frames() const { return frames_; }
  /// Only the first call has an effect, and the others wait for it.
  template <class Members>
  void open(const Members& members) {
    const std::scoped_lock lock(mutex_);
    if (members_.empty()) allocate(members());
  }
  /// The reflections that are to be measured come first.
  std::span<const OpenReflection> members() const { return members_; }
  /// The slices on one frame, one for each reflection that is to be measured.
  std::span<ShoeboxSlice> slices_on(int number) {
    return std::span(slices_).subspan((number - frames_.first) * measured_count_, measured_count_);
  }
  /// Counts a frame as read, and tells whether it was the last.
  bool count_frame() { return --waiting_ == 0; }

 private:
  void allocate(std::vector<OpenReflection> members);

  FrameRange frames_;
  std::atomic<int> waiting_;
  std::mutex mutex_;
  std::vector<OpenReflection> members_;
  size_t measured_count_ = 0;
  std::vector<ShoeboxSlice> slices_;
  Scratch<float> values_;
};

using ShoeboxGroups = std::vector<std::shared_ptr<ShoeboxGroup>>;

}  // namespace harker
