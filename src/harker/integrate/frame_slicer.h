#pragma once

#include <memory>

#include "harker/core/parallel.h"
#include "harker/integrate/device_slices.h"
#include "harker/integrate/integrate.h"
#include "harker/integrate/shoebox_group.h"
#include "harker/integrate/slice_reader.h"

namespace harker {

/// Fills the open shoeboxes' slices from a frame, on the device if there is one and else on the
/// CPU.
class FrameSlicer {
 public:
  FrameSlicer(const Experiment& experiment, const ProfileModel& model, const SweepFrames& frames,
              const PixelMask& mask, const IntegrateOptions& options);

  size_t max_open_frames() const { return on_device_ ? on_device_->max_calls() : SIZE_MAX; }
  /// Gives OpenReflection::drift.
  std::optional<Pixels> drift_of(const Prediction& predicted) const;
  /// Many threads may call it at once.
  void slice(int number, const ShoeboxGroups& present);

 private:
  struct Workspace {
    FrameBand band;
    SliceReader reader;
    std::vector<PlacedSlice> placed;
    std::vector<ShoeboxSlice> unmeasured;
  };
  Partial partial_of(const OpenReflection& r, int number) const;
  std::span<const PlacedSlice> place(int number, const ShoeboxGroups& present,
                                     Workspace& space) const;

  const Detector& detector_;
  const RockingCurve& curve_;
  PartialPredictor partials_;
  /// The greatest sigma_z of a reflection that has a drift.
  double max_straight_sigma_z_;
  const SweepFrames& frames_;
  MaskRuns mask_;
  std::span<const float> ring_background_;
  Accelerator* accelerator_;
  std::unique_ptr<DeviceSlices> on_device_;
  WorkspacePool<Workspace> pool_;
};

}  // namespace harker
