// Refines one crystal's orientation and cell against its spots' positions and excitation errors
// (Sauter et al. 2014, Acta Cryst. D70, 3299).
#pragma once

#include <span>

#include "harker/core/small_system.h"
#include "harker/stills/lattice_model.h"
#include "harker/stills/still.h"

namespace harker {

/// A spot mapped to the laboratory and to reciprocal space.
struct MappedSpot {
  /// The spot's index in the frame's list.
  uint32_t row = 0;
  int panel = 0;
  /// Its position in the laboratory, in millimetres, and its reciprocal vector, in 1/A.
  Vec3 position, point;
  /// A ray s1 lands (pixel_axes[i] . s1) / (plane . s1) pixels from the spot: radially, and
  /// tangentially to the beam.
  std::array<Vec3, 2> pixel_axes;
  Vec3 plane;
  /// The centroid's variance from counting, in square pixels.
  double variance = 0;
  /// The area that a pixel takes of the Ewald sphere, in 1/A^2.
  double pixel_area = 0;
};

/// The spots come out by ascending 1/d.
std::vector<MappedSpot> map_spots(std::span<const StillSpot> spots, const Detector& detector,
                                  const Vec3& s0);

/// A spot's radial and tangential residuals in pixels, and its excitation error in 1/A.
using SpotResiduals = std::array<double, 3>;

struct SpotMatch {
  uint32_t spot = 0;
  Miller hkl;
  SpotResiduals residuals{}, weights{};
  /// False for an outlier, which is too far from its prediction to count as indexed.
  bool is_indexed = false;
};

struct CrystalFit {
  Mat3 orientation;
  Strain strain{};
  /// The crystal's rocking widths are the model's times this.
  double rocking_factor = 1;
  /// The spots' positional errors beyond counting, radial and tangential, in pixels.
  std::array<double, 2> sigma_xy{};
  std::vector<SpotMatch> matches;
  /// How improbable it is that stray spots would fit as well; see lattice_evidence.
  double evidence = 0;

  size_t indexed() const;
  double rmsd() const;
};

/// Three rotations in the laboratory, and six strains.
inline constexpr size_t kCrystalParameters = 9;

class CrystalFitter {
 public:
  using System = SmallSystem<kCrystalParameters>;

  CrystalFitter(const StrainModes& modes, std::span<const MappedSpot> spots, const Vec3& s0)
      : modes_(modes), spots_(spots), s0_(s0) {}

  /// Refines from a rough UB matrix in the model's setting. The fit is empty if too few spots
  /// match.
  CrystalFit fit(const ReciprocalBasis& rough) const;
  ReciprocalBasis basis_of(const CrystalFit& fit) const {
    return fit.orientation * modes_.strained(fit.strain);
  }
  Rocking rocking_of(const CrystalFit& fit) const {
    return modes_.lattice().rocking.widened(fit.rocking_factor);
  }

  /// The derivatives of a match's residuals by the crystal's parameters, and of the two positional
  /// ones by a shift of the panel.
  struct Derivatives {
    std::array<System::Row, 3> by_crystal;
    std::array<Vec3, 2> by_panel;
  };
  Derivatives derivatives(const CrystalFit& fit, const SpotMatch& match) const;
  /// The normal equations for a step from the fit, with the priors.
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
  std::span<const MappedSpot> spots_;
  Vec3 s0_;
};

}  // namespace harker
