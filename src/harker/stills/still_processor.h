#pragma once

#include "harker/core/parallel.h"
#include "harker/stills/calibrate.h"
#include "harker/stills/frame_indexer.h"
#include "harker/stills/still_integrate.h"

namespace harker {

/// A checksum of a sample of the pixels, which is never 0.
uint32_t mark_of(const Frame& frame);

/// Takes frames from pixels to observations, reading each once. What a frame gives depends on
/// nothing but the frame and the calibration, so any thread, process or later run gets the same.
class StillProcessor {
 public:
  /// The arguments must outlive it.
  StillProcessor(const StillSet& set, int32_t set_number, const Calibration& calibration,
                 const StillOptions& options);

  /// Many threads may call it at once. The indices are those of the calibration's reduced cell.
  IntegratedStills process(int number) const;

 private:
  struct Workspace {
    Frame frame;
    StillIntegrator integrator;
  };

  StillPredictor predictor_for(const Detector& detector) const;
  SpotSize size_of(const FrameCrystal& crystal, std::span<const StillSpot> spots,
                   const Vec3& s0) const;

  const StillSet& set_;
  int32_t set_number_;
  const Calibration& calibration_;
  const StillOptions& options_;
  IndexerChoice choice_;
  std::optional<FrameIndexer> indexer_;
  StillPredictor predictor_;
  mutable WorkspacePool<Workspace> pool_;
};

}  // namespace harker
