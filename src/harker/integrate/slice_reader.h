#pragma once

#include <span>
#include <vector>

#include "harker/integrate/placed_slice.h"

namespace harker {

/// A run-length form of a mask, which is quicker to go through than its pixels.
class MaskRuns {
 public:
  explicit MaskRuns(const PixelMask& mask);

  int width() const { return width_; }
  /// Writes the mark into the row's masked pixels.
  void paint_row(int y, uint16_t mark, uint16_t* row) const {
    for (const auto& [first, end] : patterns_[pattern_of_row_[y]]) {
      std::fill(row + first, row + end, mark);
    }
  }

 private:
  int width_;
  /// Most rows are alike, and share their runs, which so stay in the cache.
  std::vector<std::vector<std::pair<int, int>>> patterns_;
  std::vector<uint32_t> pattern_of_row_;
};

/// Fills the shoeboxes' slices from one frame at a time, on the CPU. One thread's workspace.
class SliceReader {
 public:
  /// The slices are all those on the frame, since each keeps the others' peaks out of its own peak
  /// and background. Returns how many rows the frame's band must hold.
  int arrange(std::span<const PlacedSlice> slices);
  /// Reads the slices that were arranged. For ring_background see IntegrateOptions.
  void read(const Detector& detector, const MaskRuns& mask, std::span<const float> ring_background,
            FrameBand& band);
  /// Leaves the pixels that neighbours overlap in the peaks, for a joint fit.
  void keep_overlaps() { harmless_claim_ = kMaskedClaim; }

 private:
  /// Gives these rows of the frame their slots in the ring buffer of claims, with the mask on them.
  void admit_rows(int first, int end, const MaskRuns& mask);
  /// Returns the fraction of the reflection that is expected in each pixel.
  std::vector<float> claim(const PlacedSlice& placed, const Panel& panel);
  void take(const PlacedSlice& placed, const Panel& panel, const PixelRows& pixels,
            const float* expected);
  BackgroundSum clip_background(const PlacedSlice& placed, const Panel& panel,
                                const PixelRows& pixels);

  /// The slices, from the top of the frame down.
  std::vector<const PlacedSlice*> order_;
  int tallest_ = 0, harmless_claim_ = kHarmlessClaim;
  std::span<const float> ring_background_;
  std::vector<uint16_t> claimed_, amounts_;
  ClaimRows claims_;
  /// The frame's row that each slot holds, or -1.
  std::vector<int> rows_held_;
  std::vector<uint32_t> packed_;
  std::vector<float> background_, ring_values_;
  /// The most pixels in a peak's box, with padding.
  size_t largest_ = 0;
  /// Each slice's expected fractions, from its claim until it is taken; and the buffers not in use.
  std::vector<std::vector<float>> expected_, spare_;
};

}  // namespace harker
