#pragma once

#include <span>
#include <vector>

#include "harker/experiment/mask_runs.h"
#include "harker/integrate/placed_slice.h"

namespace harker {

/// Takes the reflections' slices from one frame at a time. One thread's workspace.
class SliceReader {
 public:
  /// The slices are all those on the frame, since each keeps the others' peaks out of its own peak
  /// and background. Returns how many rows the frame's band must hold.
  int arrange(std::span<const PlacedSlice> slices);
  /// Reads those slices. The relief is for those on rings (see PowderRings).
  void read(const Detector& detector, const MaskRuns& mask, std::span<const float> relief,
            FrameBand& band);

 private:
  /// Gives these rows of the frame their places among the claims, with the mask on them.
  void admit_rows(int first, int end, const MaskRuns& mask);
  void claim(const PlacedSlice& placed, const Panel& panel);
  void take(const PlacedSlice& placed, const Panel& panel, const PixelRows& pixels);
  BackgroundSum sift_background(const PlacedSlice& placed, const Panel& panel,
                                const PixelRows& pixels);

  /// From the top of the frame down.
  std::vector<const PlacedSlice*> order_;
  int tallest_ = 0;
  std::span<const float> relief_;
  std::vector<uint16_t> claimed_, amounts_;
  ClaimRows claims_;
  /// The frame's row in each place, or -1.
  std::vector<int> rows_held_;
  std::vector<uint32_t> packed_;
  std::vector<float> densities_, background_, heights_;
};

}  // namespace harker
