// One crystal's orientation and cell, from where its spots lie and how near they are to the sphere
// (Sauter et al. 2014, Acta Cryst. D70, 3299).
#pragma once

#include <span>

#include "harker/core/small_system.h"
#include "harker/stills/lattice_model.h"
#include "harker/stills/still.h"

namespace harker {

/// A spot with the geometry worked in.
struct SeenSpot {
  /// Its place in the frame's list.
  uint32_t row = 0;
  int panel = 0;
  /// In the laboratory, in millimetres; and as a reciprocal vector.
  Vec3 position, point;
  /// Times a ray, over `ahead` times the ray: how many pixels further out, and further round the
  /// beam, the ray lands.
  std::array<Vec3, 2> gauges;
  Vec3 ahead;
  /// From counting, in square pixels.
  double variance = 0;
  /// The area that a pixel takes of the sphere.
  double pixel_area = 0;
};

/// By ascending resolution.
std::vector<SeenSpot> see_spots(std::span<const StillSpot> spots, const Detector& detector,
                                const Vec3& s0);

/// A spot's misfits: outwards and sideways in pixels, and from the sphere in 1/A.
using Misfits = std::array<double, 3>;

struct Match {
  uint32_t spot = 0;
  Miller hkl;
  Misfits misfits{}, weights{};
  /// Whether it is near enough to count as indexed.
  bool is_near = false;
};

struct CrystalFit {
  Mat3 turn;
  Strain strain{};
  /// The model's rocking times this.
  double widening = 1;
  /// The spots' standard deviations beyond counting, outwards and sideways, in pixels.
  std::array<double, 2> scatter{};
  std::vector<Match> matches;
  /// See lattice_evidence.
  double evidence = 0;

  size_t indexed() const;
  double rmsd() const;
};

/// A turn in the laboratory, and the strains.
inline constexpr size_t kCrystalParameters = 9;

class CrystalFitter {
 public:
  using System = SmallSystem<kCrystalParameters>;

  CrystalFitter(const StrainModes& modes, std::span<const SeenSpot> spots, const Vec3& s0)
      : modes_(modes), spots_(spots), s0_(s0) {}

  /// From a rough basis in the model's setting.
  CrystalFit fit(const ReciprocalBasis& rough) const;
  ReciprocalBasis basis_of(const CrystalFit& fit) const {
    return fit.turn * modes_.strained(fit.strain);
  }
  Rocking rocking_of(const CrystalFit& fit) const {
    return modes_.lattice().rocking.widened(fit.widening);
  }

  /// The derivatives of a match's misfits: by the crystal's parameters, and the first two's by a
  /// shift of the panel.
  struct Slopes {
    std::array<System::Row, 3> by_crystal;
    std::array<Vec3, 2> by_panel;
  };
  Slopes slopes(const CrystalFit& fit, const Match& match) const;
  /// For a step from the fit, with the strains' prior.
  System equations(const CrystalFit& fit) const;
  /// Adds the priors on the crystal's parameters, which are the system's first. The one on the
  /// rotation, of a degree, only damps the step.
  template <size_t N>
  void restrain(const CrystalFit& fit, SmallSystem<N>& system) const {
    for (size_t axis = 0; axis < 3; ++axis) system.restrain(axis, 0, radians(1));
    for (size_t mode = 0; mode < fit.strain.size(); ++mode) {
      system.restrain(3 + mode, -fit.strain[mode], modes_.spread_of(mode));
    }
  }

 private:
  void match(CrystalFit& fit, double tolerance) const;
  void weigh(CrystalFit& fit) const;

  const StrainModes& modes_;
  std::span<const SeenSpot> spots_;
  Vec3 s0_;
};

}  // namespace harker
