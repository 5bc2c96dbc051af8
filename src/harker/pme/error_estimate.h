// The Ewald sum's errors for charges that lie at random, and the cheapest parameters by them.
#pragma once

#include "harker/core/vector.h"
#include "harker/pme/pme.h"

namespace harker {

struct ChargeSystem {
  /// The cell's vectors, as rows.
  Mat3 cell;
  double atoms = 0;
  /// The sum of the charges' squares.
  double strength = 0;

  /// A sample of the distances between atoms, in order. It shows a droplet's true density.
  std::vector<double> distances;

  double pairs_within(double cutoff) const;
  double volume() const { return std::abs(cell.determinant()); }
  double spacing() const { return std::cbrt(volume() / atoms); }
};

/// The cheapest whose estimated RMS error in the forces, in kJ/mol/angstrom, is within the limit,
/// or else the closest. Those of `fixed` that are not zero are kept.
PmeParameters estimate_parameters(const ChargeSystem& system, double limit,
                                  const PmeParameters& fixed);

}  // namespace harker
