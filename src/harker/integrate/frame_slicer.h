#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include "harker/core/memory.h"
#include "harker/core/parallel.h"
#include "harker/integrate/device_slices.h"
#include "harker/integrate/frame_conditions.h"
#include "harker/integrate/integrate.h"
#include "harker/integrate/slice_reader.h"

namespace harker {

/// A reflection whose shoebox is still being filled, since some of its frames are yet to come.
struct OpenReflection {
  Prediction predicted;
  /// The peak region for a position of (0, 0), to which each partial's own is added.
  PeakRegion region;
  /// Null for a reflection that is not to be measured, and only keeps the others off its pixels.
  Reflection* reflection = nullptr;
  bool is_on_ring = false;
  /// How far its partials move for each frame, in pixels, if they move along a straight line.
  std::optional<Pixels> drift;
  /// As MosaicModel::extra_drift.
  Pixels extra_drift;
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

/// Fills the open shoeboxes' slices from a frame, on the device if there is one and else on the
/// CPU.
class FrameSlicer {
 public:
  FrameSlicer(const Experiment& experiment, const ProfileModel& model, const SweepFrames& frames,
              const PixelMask& mask, const IntegrateOptions& options,
              const FrameConditions& conditions);

  size_t max_open_frames() const { return on_device_ ? on_device_->max_calls() : SIZE_MAX; }
  /// Gives OpenReflection::drift.
  std::optional<Pixels> drift_of(const Prediction& p) const { return partials_.straight_drift(p); }
  /// Many threads may call it at once.
  void slice(int number, const ShoeboxGroups& present);

 private:
  struct Workspace {
    FrameBand band;
    SliceReader reader;
    std::vector<PlacedSlice> placed;
    std::vector<ShoeboxSlice> unmeasured;
  };
  void read(int number, const ShoeboxGroups& present);
  std::span<const PlacedSlice> place(int number, const ShoeboxGroups& present,
                                     Workspace& space) const;

  const Detector& detector_;
  PartialPredictor partials_;
  const SweepFrames& frames_;
  const FrameConditions& conditions_;
  MaskRuns mask_;
  std::span<const float> ring_background_;
  Accelerator* accelerator_;
  std::unique_ptr<DeviceSlices> on_device_;
  WorkspacePool<Workspace> pool_;
};

}  // namespace harker
