// What the background says about each frame: its flux, its shadows, and whether it belongs.
#pragma once

#include "harker/integrate/moving_shadow.h"

namespace harker {

struct FrameConditions {
  int first_frame = 1;
  /// As Experiment::flux; empty stands for 1 throughout.
  std::vector<double> flux;
  MovingShadow shadow;
  /// The frames whose background is unlike their neighbours', such as an electron microscope's
  /// defocused tracking images, or that have next to none.
  std::vector<int> outlier_frames;

  double flux_on(int number) const { return flux.empty() ? 1 : flux[number - first_frame]; }
  /// Whether a slice must count as one of a frame that was not read.
  bool loses(int number, const Panel& panel, const ShoeboxSlice& slice) const;
  /// Whether a profile fit that did not know of these conditions would be biased.
  bool upset_profiles() const;
};

FrameConditions assess_frames(const Experiment& experiment, const SweepFrames& frames,
                              const PixelMask& mask, const BackgroundTiles& shoeboxes,
                              const BackgroundFit& fit);

}  // namespace harker
