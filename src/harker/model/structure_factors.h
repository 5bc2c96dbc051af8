// Structure factors by FFT (Ten Eyck 1977, Acta Cryst. A33, 486), and their gradients by the same
// way back (Agarwal 1978, A34, 791).
#pragma once

#include "harker/model/density.h"

namespace harker {

/// The form factors to use, and the device, if any, that calculates the density.
struct Scattering {
  Probe probe = Probe::x_ray;
  Accelerator* accelerator = nullptr;
};

/// The spacing of the grid that samples atoms for structure factors to this resolution.
inline double density_spacing(double d_min) { return d_min / 3; }

class StructureFactors {
 public:
  /// The reflections are unique, and given as reciprocal vectors.
  StructureFactors(const UnitCell& crystal, std::span<const Vec3> reflections,
                   const Scattering& scattering);

  /// Replaces the tabulated form factors of these elements from now on.
  void use(std::map<int, FormFactor> form_factors) {
    options_.form_factors = std::move(form_factors);
  }
  std::vector<Complex> of(std::span<const Atom> atoms);
  /// The gradient of a target by the atoms of the last call to of(), from its derivatives by the
  /// real and imaginary parts of each structure factor.
  std::vector<AtomGradient> gradient(std::vector<Complex> by_factor);

 private:
  void sharpen(std::span<Complex> factors) const;

  std::vector<double> s2_;
  double spacing_, centring_;
  DensityOptions options_;
  DensityPainter painter_;
  Grid3 grid_;
  ReflectionTransform transform_;
  std::optional<Bricks> bricks_;
};

}  // namespace harker
