#pragma once

#include <array>

#include "harker/crystal/laue_group.h"
#include "harker/stills/rocking.h"

namespace harker {

using Strain = std::array<double, 6>;

/// What the crystals of one experiment have in common, and how they vary about it.
struct LatticeModel {
  /// The mean reduced cell, with the symmetry of `laue`.
  Cell cell;
  LaueGroup laue;
  Rocking rocking;
  /// The standard deviations of the strains that keep that symmetry, and of those that break it.
  double spread = 0.005, breaking_spread = 0.003;
};

/// Describes a crystal's UB matrix as orientation (1 + sum of strain[i] modes[i]) B, where B is the
/// model's reciprocal basis.
class StrainModes {
 public:
  explicit StrainModes(const LatticeModel& lattice);

  const LatticeModel& lattice() const { return lattice_; }
  /// The modes are orthonormal, and the first so many keep the symmetry.
  size_t symmetric_count() const { return symmetric_; }
  double spread_of(size_t mode) const {
    return mode < symmetric_ ? lattice_.spread : lattice_.breaking_spread;
  }
  /// The derivative of the strained B by one mode.
  const ReciprocalBasis& change(size_t mode) const { return changes_[mode]; }
  ReciprocalBasis strained(const Strain& strain) const;
  /// Splits a UB matrix into its orientation and its strain.
  std::pair<Mat3, Strain> decompose(const ReciprocalBasis& basis) const;

 private:
  LatticeModel lattice_;
  ReciprocalBasis basis_;
  std::array<ReciprocalBasis, 6> changes_;
  size_t symmetric_ = 0;
};

}  // namespace harker
