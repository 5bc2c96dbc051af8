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
  struct Claim {
    uint32_t at = 0;
    uint16_t amount = 0;
    PeakPixel pixel;
  };

  void claim_peak(const Panel& panel, const Footprint& footprint, const Request& request);
  template <class Pixel>
  void take(const Pixel* pixels, const Panel& panel, std::span<const Claim> claims, Slice& slice);

  size_t stride_ = 0;
  /// For each pixel, the sum of all the reflections' expected shares in fixed point.
  std::vector<uint16_t> claimed_;
  std::vector<Claim> claims_;
  std::vector<size_t> first_claim_;
  std::vector<float> background_;
};

}  // namespace harker
