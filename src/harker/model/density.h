#pragma once

#include "harker/device/accelerator.h"
#include "harker/model/bricks.h"

namespace harker {

/// Sets a grid to the density of atoms and of their images in other cells. The bits are the same
/// with any device, instruction set and number of threads.
class DensityPainter {
 public:
  explicit DensityPainter(Accelerator* accelerator = nullptr) : accelerator_(accelerator) {}
  void paint(const Bricks& bricks, Grid3& grid);

 private:
  struct OnDevice;
  Accelerator* accelerator_;
  std::shared_ptr<OnDevice> on_device_;
};

struct AtomGradient {
  Vec3 position;
  double b_iso = 0;
  /// The derivative by the logarithm of the occupancy.
  double log_occupancy = 0;
  /// The derivative by the B tensor, for an anisotropic atom. Its trace is `b_iso`.
  Mat3 tensor;
};

/// For each atom, the derivatives of the integral of weights times density, by its parameters.
std::vector<AtomGradient> differentiate_density(const Bricks& bricks, const Grid3& weights);

}  // namespace harker
