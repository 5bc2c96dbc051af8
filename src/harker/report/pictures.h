// What the report's page shows beside its figures.
#pragma once

#include "harker/experiment/reflections.h"
#include "harker/experiment/still_source.h"
#include "harker/experiment/sweep_frames.h"
#include "harker/formats/bytes/file_io.h"
#include "harker/report/map_pictures.h"
#include "harker/stills/still.h"

namespace harker {

struct FramePicture {
  /// Shows the sweep's frame that has the most spots. Empty if that cannot be read.
  static std::optional<FramePicture> of(const Sweep& sweep, size_t position,
                                        const SweepFrames& frames, const PixelMask& mask);
  /// Shows a still, with its spots and its crystals' predictions.
  static std::optional<FramePicture> of(const StillSet& set, const PixelMask& mask, const Hit& hit,
                                        std::span<const StillCrystal> crystals);
  /// Shows the frame's pixels alone.
  static FramePicture of(const Frame& frame, const PixelMask& mask, const Panel& panel);
  void add_predictions(const Sweep& own);

  /// The position of the sweep, or of the set of stills, among all that were given.
  size_t sweep = 0;
  int number = 0, width = 0, height = 0;
  /// Each pixel of the PNG stands for binning x binning pixels of the frame.
  int binning = 1;
  Bytes png;
  /// The marks' positions, in pixels of the frame.
  std::vector<Pixels> spots, predictions;
};

struct Pictures {
  std::optional<FramePicture> frame;
  std::vector<MapPicture> blobs, ligands;
};

}  // namespace harker
