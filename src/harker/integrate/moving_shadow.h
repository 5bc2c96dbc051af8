// Shadows that come and go during a sweep, such as a goniometer's.
#pragma once

#include "harker/experiment/sweep_frames.h"
#include "harker/integrate/background_tiles.h"

namespace harker {

/// The tiles that are shadowed on each frame, with a margin of one tile and one frame.
class MovingShadow {
 public:
  MovingShadow() = default;
  /// `covered` has a flag for each tile of each frame in turn.
  MovingShadow(const TileGrid& grid, const FrameRange& frames, std::vector<uint8_t> covered)
      : grid_(grid), first_(frames.first), covered_(std::move(covered)) {}

  bool empty() const { return covered_.empty(); }
  /// Whether it touches this area of a frame.
  bool touches(int number, const Rectangle& any) const;
  /// The fraction of each frame that it covers.
  std::vector<double> fractions() const;

 private:
  TileGrid grid_;
  int first_ = 1;
  std::vector<uint8_t> covered_;
};

/// If enough of the shoeboxes' backgrounds are dark, reads the frames to map the shadow. Its edge
/// mostly lies between the shoeboxes.
MovingShadow find_moving_shadow(const Experiment& experiment, const SweepFrames& frames,
                                const PixelMask& mask, const BackgroundTiles& shoeboxes,
                                const BackgroundFit& fit);

}  // namespace harker
