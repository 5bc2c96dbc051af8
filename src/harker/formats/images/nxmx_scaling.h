#pragma once

#include "harker/experiment/frame.h"
#include "harker/formats/hdf5/node.h"

namespace harker {

/// NXmx's scaled pixels: counts = (stored + data_offset) * data_scaling_factor. Each of the two is
/// one number, or one for each frame, for each pixel, or for both.
class NxmxScaling {
 public:
  NxmxScaling() = default;
  /// Hold hdf5_lock(). Throws an InputError if either is of another shape, or is not a number.
  NxmxScaling(const Hdf5Node& data_group, int width, int height);

  /// The typical factor and offset, which the panel's gain and pedestal stand for.
  double factor() const { return factor_.typical; }
  double offset() const { return offset_.typical; }
  bool is_uniform() const { return !factor_.field && !offset_.field; }

  /// Brings a frame to the typical factor and offset. Its pixels have `added` on top of the stored
  /// values, and those stored above `saturation` become untrusted. May throw a FrameFault.
  void apply(size_t index, int added, double saturation, Frame& frame) const;

 private:
  struct Term {
    double typical = 0;
    /// Nothing if the term is one number.
    Hdf5Node field;
    /// A frame's one value, or its value for each pixel.
    std::vector<float> on_frame(size_t index) const;
  };
  static Term read_term(const Hdf5Node& group, const std::string& name, double neutral, int width,
                        int height);

  Term factor_{1}, offset_{0};
};

}  // namespace harker
