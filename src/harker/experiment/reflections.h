// The rows of the tables that the steps hand on.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "harker/crystal/miller.h"
#include "harker/experiment/experiment.h"

namespace harker {

/// A shoebox's bounds: a rectangle of one panel, over z from z0 up to but not including z1.
struct Box {
  Rectangle area;
  int z0 = 0, z1 = 0;
};

struct SpotPixel {
  uint16_t x = 0, y = 0;
  int32_t z = 0;
  float value = 0;
};

/// A connected region of strong pixels.
struct Spot {
  int panel = 0;
  Pixels centroid;
  double z = 0;
  /// The centroid's variances in x, y and z; each includes 1/12 for the size of a pixel or frame.
  std::array<double, 3> variance{};
  Box box;
  /// The sum of its pixels.
  double intensity = 0;
  std::vector<SpotPixel> pixels;

  /// The indices are (0, 0, 0) if the spot is not indexed.
  Miller hkl;
  bool used_in_refinement = false;
  bool is_outlier = false;
  /// Whether another lattice explains it about as well.
  bool is_shared = false;

  bool is_indexed() const { return !hkl.is_origin(); }
};

/// One predicted crossing of the Ewald sphere by a reciprocal lattice point.
struct Prediction {
  Miller hkl;
  bool entering = false;
  Impact impact;
  double z = 0;
  /// The diffracted wave vector.
  Vec3 s1;
  /// zeta = axis . (s1 x s0) / |s1 x s0| (Kabsch 2010, Acta Cryst. D66, 133). Its magnitude is 1 in
  /// the plane at right angles to the axis, and 0 on the axis.
  float zeta = 0;
  float d = 0;
  /// The rocking curve's standard deviation, in frames.
  float sigma_z = 0;
  /// The frames of the scan that the curve reaches.
  FrameRange frames;
  /// A corrected intensity is counts * lp / (efficiency * transmission), where lp = 1 / (L P) for
  /// the Lorentz factor L and the polarization factor P.
  float lp = 1, efficiency = 1, transmission = 1;

  double correction() const { return lp / (efficiency * transmission); }
};

/// An intensity in ADU, with no correction applied. A variance that is not positive means no
/// estimate.
struct Estimate {
  float value = 0, variance = -1;

  bool exists() const { return variance > 0; }
};

/// Why a reflection has no intensity.
enum class Failure : uint8_t {
  none,
  too_little_measured,
  no_background,
  overloaded,
  overlapped,
  at_slip
};
inline constexpr std::array kFailureNames{"none",       "too_little_measured", "no_background",
                                          "overloaded", "overlapped",          "at_slip"};

struct Reflection {
  Prediction predicted;
  Box box;
  /// The intensities from summation integration and from profile fitting. Both are of the part on
  /// the frames that were read: divide by the partiality.
  Estimate summed, profile_fitted;
  float partiality = 0;
  /// The fraction of that part that fell on usable pixels.
  float measured_fraction = 0;
  /// The mean background for each pixel, in ADU.
  float background = 0;
  int background_pixels = 0, foreground_pixels = 0;
  /// The observed centroid's offset from the prediction, in pixels and frames.
  std::array<float, 3> offset{};
  Failure failure = Failure::none;
  /// The mean of Experiment::flux over its frames, weighted by their partialities. The intensities
  /// are not corrected for it.
  float flux = 1;

  /// The number of the frame that holds its predicted centre.
  int frame() const { return static_cast<int>(std::floor(predicted.z)) + 1; }
  bool is_stronger_than(double sigmas) const {
    return summed.exists() && summed.value > 0 &&
           square(summed.value) > square(sigmas) * summed.variance;
  }
};

/// A sweep with the results of the steps that it has been through.
struct Sweep {
  Experiment experiment;
  std::vector<Spot> spots;
  std::vector<Reflection> reflections;
  /// Where the spots were looked for, if not everywhere.
  std::vector<FrameRange> wedges;
  /// Reflections that coincide with one of another lattice, each with the intensity of both. They
  /// are among `reflections` too, as failures.
  std::vector<Reflection> composites;

  /// Reindexes the crystal, the spots and the reflections. Spots that the new lattice lacks lose
  /// their indices, and such reflections are dropped.
  void change_basis(const BasisChange& change, const SpaceGroup& new_group);
};

}  // namespace harker
