#pragma once

#include <span>
#include <vector>

#include "harker/experiment/frame.h"
#include "harker/integrate/intensity.h"
#include "harker/integrate/profile.h"

namespace harker {

/// Takes the reflections' slices from one frame at a time. One thread's workspace.
class SliceReader {
 public:
  struct Request {
    const Prediction* predicted = nullptr;
    Slice* slice = nullptr;
  };

  /// The requests are all the reflections on the frame, since each keeps the others' peaks out of
  /// its own peak and background. The mask is the same in every call.
  void read(const Experiment& experiment, const ProfileModel& model, const PixelMask& mask,
            int number, const Frame& frame, std::span<const Request> requests);

 private:
  /// A request, laid onto the frame.
  struct Placed {
    const Panel* panel = nullptr;
    Slice* slice = nullptr;
    Footprint footprint;
    Pixels reflection_centre;
    /// The background's box, in the frame.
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
  std::vector<float> background_;
};

}  // namespace harker
