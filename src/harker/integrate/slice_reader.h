#pragma once

#include <span>
#include <vector>

#include "harker/experiment/mask_runs.h"
#include "harker/integrate/placed_slice.h"

namespace harker {

/// Fills the shoeboxes' slices from one frame at a time, on the CPU. One thread's workspace.
class SliceReader {
 public:
  /// The slices are all those on the frame, since each keeps the others' peaks out of its own peak
  /// and background. Returns how many rows the frame's band must hold.
  int arrange(std::span<const PlacedSlice> slices);
  /// Reads the slices that were arranged. For ring_background see IntegrateOptions.
  void read(const Detector& detector, const MaskRuns& mask, std::span<const float> ring_background,
            FrameBand& band);

 private:
  /// Gives these rows of the frame their slots in the ring buffer of claims, with the mask on them.
  void admit_rows(int first, int end, const MaskRuns& mask);
  void claim(const PlacedSlice& placed, const Panel& panel);
  void take(const PlacedSlice& placed, const Panel& panel, const PixelRows& pixels);
  BackgroundSum clip_background(const PlacedSlice& placed, const Panel& panel,
                                const PixelRows& pixels);

  /// The slices, from the top of the frame down.
  std::vector<const PlacedSlice*> order_;
  int tallest_ = 0;
  std::span<const float> ring_background_;
  std::vector<uint16_t> claimed_, amounts_;
  ClaimRows claims_;
  /// The frame's row that each slot holds, or -1.
  std::vector<int> rows_held_;
  std::vector<uint32_t> packed_;
  std::vector<float> densities_, background_, ring_values_;
};

}  // namespace harker
