#pragma once

#include <atomic>
#include <memory>

#include "harker/core/parallel.h"
#include "harker/integrate/device_slices.h"
#include "harker/integrate/integrate.h"
#include "harker/integrate/slice_reader.h"

namespace harker {

/// A reflection some of whose frames are still to come. Whichever thread reads the last closes it.
struct OpenReflection {
  Prediction predicted;
  /// Null for one that is not to be measured, and only keeps the others off its pixels.
  Reflection* reflection = nullptr;
  /// How heavily such a one claims them.
  double strength = 1;
  std::vector<Slice> slices;
  std::atomic<int> waiting = 0;
  bool is_on_ring = false;
};
using OpenList = std::vector<std::shared_ptr<OpenReflection>>;

/// Fills the open reflections' slices of a frame, on the device if there is one and else on the
/// CPU.
class FrameSlicer {
 public:
  FrameSlicer(const Experiment& experiment, const ProfileModel& model, const SweepFrames& frames,
              const PixelMask& mask, const IntegrateOptions& options);

  size_t most_open_frames() const { return on_device_ ? on_device_->most_calls() : SIZE_MAX; }
  /// Many threads may call it at once.
  void slice(int number, const OpenList& present);

 private:
  struct Workspace {
    Frame frame;
    SliceReader reader;
    std::vector<PlacedSlice> placed;
    std::vector<Slice> unwanted;
  };
  std::span<const PlacedSlice> place(int number, const OpenList& present, Workspace& space) const;

  const Detector& detector_;
  const ProfileModel& model_;
  PartialCutter cutter_;
  const SweepFrames& frames_;
  const PixelMask& mask_;
  std::span<const float> relief_;
  Accelerator* accelerator_;
  std::unique_ptr<DeviceSlices> on_device_;
  WorkspacePool<Workspace> pool_;
};

}  // namespace harker
