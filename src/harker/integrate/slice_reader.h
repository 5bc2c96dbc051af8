#pragma once

#include <span>
#include <vector>

#include "harker/experiment/frame.h"
#include "harker/integrate/placed_slice.h"

namespace harker {

/// Takes the reflections' slices from one frame at a time. One thread's workspace.
class SliceReader {
 public:
  /// The slices are all those on the frame, since each keeps the others' peaks out of
  /// its own peak and background. The mask is the same in every call.
  void read(const Detector& detector, const PixelMask& mask, const Frame& frame,
            std::span<const PlacedSlice> slices);

 private:
  struct Placed {
    const PlacedSlice* laid = nullptr;
    const Panel* panel = nullptr;
    Rectangle area;
    size_t first_claim = 0, end_claim = 0;
  };
  struct Claim {
    uint32_t at = 0;
    uint16_t amount = 0;
    PeakPixel pixel;
  };

  template <class Pixel>
  void walk_down(const Frame& frame, const Pixel* pixels);
  void claim_peak(Placed& placed);
  template <class Pixel>
  void take_peak(const Pixel* pixels, const Placed& placed) const;
  BackgroundSum take_background(const Frame& frame, uint32_t limit, const Placed& placed);
  void release_peak(const Placed& placed);

  size_t stride_ = 0;
  /// For each pixel, the sum of all the reflections' expected shares in fixed point.
  std::vector<uint16_t> claimed_;
  std::vector<Placed> placed_;
  /// The places in placed_, from the top of the frame down.
  std::vector<uint64_t> order_;
  std::vector<Claim> claims_;
  size_t claim_count_ = 0;
  std::vector<float> background_, relief_;
};

}  // namespace harker
